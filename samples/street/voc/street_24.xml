<annotation>
  <filename>street_24.png</filename>
  <size><width>320</width><height>240</height></size>
</annotation>
