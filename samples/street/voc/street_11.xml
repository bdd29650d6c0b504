<annotation>
  <filename>street_11.png</filename>
  <size><width>320</width><height>240</height></size>
  <object>
    <name>stop sign</name>
    <bndbox><xmin>151</xmin><ymin>59</ymin><xmax>175</xmax><ymax>83</ymax></bndbox>
  </object>
  <object>
    <name>pedestrian</name>
    <bndbox><xmin>221</xmin><ymin>92</ymin><xmax>238</xmax><ymax>136</ymax></bndbox>
  </object>
  <object>
    <name>stop sign</name>
    <bndbox><xmin>56</xmin><ymin>165</ymin><xmax>93</xmax><ymax>202</ymax></bndbox>
  </object>
  <object>
    <name>stop sign</name>
    <bndbox><xmin>162</xmin><ymin>168</ymin><xmax>195</xmax><ymax>201</ymax></bndbox>
  </object>
</annotation>
