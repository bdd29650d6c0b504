names:
  0: car
  1: stop sign
