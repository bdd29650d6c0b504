<annotation>
  <filename>lot_1.jpg</filename>
  <size><width>640</width><height>400</height></size>
  <object>
    <name>car</name>
    <truncated>0</truncated>
    <bndbox><xmin>30</xmin><ymin>61</ymin><xmax>109</xmax><ymax>102</ymax></bndbox>
  </object>
  <object>
    <name>stop sign</name>
    <truncated>0</truncated>
    <bndbox><xmin>232</xmin><ymin>75</ymin><xmax>281</xmax><ymax>121</ymax></bndbox>
  </object>
  <object>
    <name>stop sign</name>
    <truncated>0</truncated>
    <bndbox><xmin>451</xmin><ymin>212</ymin><xmax>578</xmax><ymax>248</ymax></bndbox>
  </object>
</annotation>
