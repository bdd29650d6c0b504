<annotation>
  <filename>street_05.png</filename>
  <size><width>320</width><height>240</height></size>
  <object>
    <name>pedestrian</name>
    <bndbox><xmin>219</xmin><ymin>174</ymin><xmax>242</xmax><ymax>232</ymax></bndbox>
  </object>
</annotation>
