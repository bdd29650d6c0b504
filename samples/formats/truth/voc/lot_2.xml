<annotation>
  <filename>lot_2.jpg</filename>
  <size><width>640</width><height>400</height></size>
  <object>
    <name>stop sign</name>
    <truncated>0</truncated>
    <bndbox><xmin>33</xmin><ymin>223</ymin><xmax>129</xmax><ymax>323</ymax></bndbox>
  </object>
  <object>
    <name>car</name>
    <truncated>0</truncated>
    <bndbox><xmin>254</xmin><ymin>49</ymin><xmax>297</xmax><ymax>128</ymax></bndbox>
  </object>
  <object>
    <name>stop sign</name>
    <truncated>0</truncated>
    <bndbox><xmin>429</xmin><ymin>168</ymin><xmax>495</xmax><ymax>225</ymax></bndbox>
  </object>
</annotation>
