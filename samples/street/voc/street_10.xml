<annotation>
  <filename>street_10.png</filename>
  <size><width>320</width><height>240</height></size>
  <object>
    <name>car</name>
    <bndbox><xmin>112</xmin><ymin>87</ymin><xmax>204</xmax><ymax>138</ymax></bndbox>
  </object>
  <object>
    <name>stop sign</name>
    <bndbox><xmin>247</xmin><ymin>107</ymin><xmax>282</xmax><ymax>142</ymax></bndbox>
  </object>
  <object>
    <name>car</name>
    <bndbox><xmin>138</xmin><ymin>151</ymin><xmax>199</xmax><ymax>185</ymax></bndbox>
  </object>
  <object>
    <name>stop sign</name>
    <bndbox><xmin>285</xmin><ymin>160</ymin><xmax>310</xmax><ymax>185</ymax></bndbox>
  </object>
</annotation>
