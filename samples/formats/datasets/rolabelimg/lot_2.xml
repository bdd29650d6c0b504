<annotation>
  <filename>lot_2</filename>
  <object>
    <type>robndbox</type>
    <name>stop sign</name>
    <robndbox><cx>80.5</cx><cy>272.5</cy><w>97</w><h>101</h><angle>0.0</angle></robndbox>
  </object>
  <object>
    <type>robndbox</type>
    <name>car</name>
    <robndbox><cx>275.0</cx><cy>88.0</cy><w>44</w><h>80</h><angle>0.0</angle></robndbox>
  </object>
  <object>
    <type>robndbox</type>
    <name>stop sign</name>
    <robndbox><cx>461.5</cx><cy>196.0</cy><w>67</w><h>58</h><angle>0.0</angle></robndbox>
  </object>
</annotation>
