<annotation>
  <filename>street_16.png</filename>
  <size><width>320</width><height>240</height></size>
  <object>
    <name>stop sign</name>
    <bndbox><xmin>14</xmin><ymin>95</ymin><xmax>44</xmax><ymax>125</ymax></bndbox>
  </object>
  <object>
    <name>car</name>
    <bndbox><xmin>220</xmin><ymin>149</ymin><xmax>300</xmax><ymax>194</ymax></bndbox>
  </object>
</annotation>
