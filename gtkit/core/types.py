"""Enumerations and aliases that several packages share."""

import os
from typing import Literal

PathLike = str | os.PathLike[str]
PixelConvention = Literal["auto", "inclusive", "continuous"]
BoxFormat = Literal["xywh", "xyxy", "cxcywh", "yxyx"]
ScorePosition = Literal["second", "last"]
Protocol = Literal["coco", "voc", "lvis", "openimages"]
Geometry = Literal["box", "mask", "polygon", "keypoints"]
ScoreScale = Literal["unit", "percent", "raw"]
