<annotations>
  <version>1.1</version>
  <image id="0" name="lot_1.jpg" width="640" height="400">
    <box label="car" xtl="29" ytl="60" xbr="109" ybr="102" occluded="0"/>
    <box label="stop sign" xtl="231" ytl="74" xbr="281" ybr="121" occluded="0"/>
    <box label="stop sign" xtl="450" ytl="211" xbr="578" ybr="248" occluded="0"/>
  </image>
  <image id="1" name="lot_2.jpg" width="640" height="400">
    <box label="stop sign" xtl="32" ytl="222" xbr="129" ybr="323" occluded="0"/>
    <box label="car" xtl="253" ytl="48" xbr="297" ybr="128" occluded="0"/>
    <box label="stop sign" xtl="428" ytl="167" xbr="495" ybr="225" occluded="0"/>
  </image>
  <image id="2" name="lot_3.v2.jpg" width="640" height="400">
    <box label="car" xtl="29" ytl="106" xbr="86" ybr="173" occluded="0"/>
    <box label="stop sign" xtl="231" ytl="234" xbr="349" ybr="297" occluded="0"/>
    <box label="car" xtl="435" ytl="233" xbr="508" ybr="263" occluded="0"/>
  </image>
</annotations>
