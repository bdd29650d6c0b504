<annotation>
  <filename>street_13.png</filename>
  <size><width>320</width><height>240</height></size>
  <object>
    <name>cyclist</name>
    <bndbox><xmin>5</xmin><ymin>53</ymin><xmax>52</xmax><ymax>115</ymax></bndbox>
  </object>
  <object>
    <name>stop sign</name>
    <bndbox><xmin>127</xmin><ymin>82</ymin><xmax>168</xmax><ymax>123</ymax></bndbox>
  </object>
  <object>
    <name>stop sign</name>
    <bndbox><xmin>237</xmin><ymin>56</ymin><xmax>267</xmax><ymax>86</ymax></bndbox>
  </object>
  <object>
    <name>car</name>
    <bndbox><xmin>119</xmin><ymin>184</ymin><xmax>210</xmax><ymax>235</ymax></bndbox>
  </object>
  <object>
    <name>car</name>
    <bndbox><xmin>225</xmin><ymin>183</ymin><xmax>280</xmax><ymax>214</ymax></bndbox>
  </object>
</annotation>
