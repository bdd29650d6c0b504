<?xml version='1.0' encoding='ISO-8859-1'?>
<dataset>
<images>
  <image file='lot_1.jpg' width='640' height='400'>
    <box top='60' left='29' width='80' height='42'><label>car</label></box>
    <box top='74' left='231' width='50' height='47'><label>stop sign</label></box>
    <box top='211' left='450' width='128' height='37'><label>stop sign</label></box>
  </image>
  <image file='lot_2.jpg' width='640' height='400'>
    <box top='222' left='32' width='97' height='101'><label>stop sign</label></box>
    <box top='48' left='253' width='44' height='80'><label>car</label></box>
    <box top='167' left='428' width='67' height='58'><label>stop sign</label></box>
  </image>
  <image file='lot_3.v2.jpg' width='640' height='400'>
    <box top='106' left='29' width='57' height='67'><label>car</label></box>
    <box top='234' left='231' width='118' height='63'><label>stop sign</label></box>
    <box top='233' left='435' width='73' height='30'><label>car</label></box>
  </image>
</images>
</dataset>
