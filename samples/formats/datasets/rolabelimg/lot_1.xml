<annotation>
  <filename>lot_1</filename>
  <object>
    <type>robndbox</type>
    <name>car</name>
    <robndbox><cx>69.0</cx><cy>81.0</cy><w>80</w><h>42</h><angle>0.0</angle></robndbox>
  </object>
  <object>
    <type>robndbox</type>
    <name>stop sign</name>
    <robndbox><cx>256.0</cx><cy>97.5</cy><w>50</w><h>47</h><angle>0.0</angle></robndbox>
  </object>
  <object>
    <type>robndbox</type>
    <name>stop sign</name>
    <robndbox><cx>514.0</cx><cy>229.5</cy><w>128</w><h>37</h><angle>0.0</angle></robndbox>
  </object>
</annotation>
