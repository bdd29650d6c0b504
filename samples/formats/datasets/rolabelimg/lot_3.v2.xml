<annotation>
  <filename>lot_3.v2</filename>
  <object>
    <type>robndbox</type>
    <name>car</name>
    <robndbox><cx>57.5</cx><cy>139.5</cy><w>57</w><h>67</h><angle>0.0</angle></robndbox>
  </object>
  <object>
    <type>robndbox</type>
    <name>stop sign</name>
    <robndbox><cx>290.0</cx><cy>265.5</cy><w>118</w><h>63</h><angle>0.0</angle></robndbox>
  </object>
  <object>
    <type>robndbox</type>
    <name>car</name>
    <robndbox><cx>471.5</cx><cy>248.0</cy><w>73</w><h>30</h><angle>0.0</angle></robndbox>
  </object>
</annotation>
