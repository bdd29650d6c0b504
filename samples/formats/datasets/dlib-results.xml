<?xml version='1.0' encoding='ISO-8859-1'?>
<dataset>
<images>
  <image file='lot_1.jpg' width='640' height='400'>
    <box top='63' left='33' width='78' height='36' detection_score='0.72'><label>car</label></box>
    <box top='77' left='234' width='44' height='42' detection_score='0.77'><label>stop sign</label></box>
    <box top='208' left='450' width='128' height='36' detection_score='0.96'><label>stop sign</label></box>
    <box top='360' left='300' width='80' height='30' detection_score='0.47'><label>stop sign</label></box>
  </image>
  <image file='lot_2.jpg' width='640' height='400'>
    <box top='223' left='31' width='97' height='97' detection_score='0.58'><label>stop sign</label></box>
    <box top='47' left='253' width='48' height='78' detection_score='0.64'><label>car</label></box>
    <box top='171' left='429' width='62' height='50' detection_score='0.53'><label>stop sign</label></box>
    <box top='360' left='300' width='80' height='30' detection_score='0.51'><label>stop sign</label></box>
  </image>
  <image file='lot_3.v2.jpg' width='640' height='400'>
    <box top='110' left='33' width='55' height='67' detection_score='0.41'><label>car</label></box>
    <box top='232' left='234' width='112' height='64' detection_score='0.48'><label>stop sign</label></box>
    <box top='360' left='300' width='80' height='30' detection_score='0.38'><label>stop sign</label></box>
  </image>
</images>
</dataset>
