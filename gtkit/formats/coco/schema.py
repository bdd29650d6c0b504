"""COCO JSON as typed records. Fields that are not declared here, polygons above all, are skipped unparsed."""

from math import nan
from typing import Any

import msgspec

RawId = int | float | str
Flag = bool | int | None
_ABSENT = msgspec.Raw()


class Attributes(msgspec.Struct, gc=False):
    rotation: Any = None


class Annotation(msgspec.Struct, gc=False):
    image_id: RawId
    category_id: RawId
    bbox: tuple[float, float, float, float] | None = None
    score: float | None = None
    attributes: Attributes | list[Any] | None = None
    keypoints: msgspec.Raw = _ABSENT


class DatasetAnnotation(Annotation, gc=False):
    id: RawId | None = None
    area: float | None = nan
    iscrowd: Flag = False
    ignore: Flag = False
    num_keypoints: Any = None


class Image(msgspec.Struct, gc=False):
    id: RawId
    file_name: str | None = None
    coco_url: Any = None
    width: float | None = None
    height: float | None = None
    split: Any = None
    neg_category_ids: list[RawId] | None = None
    not_exhaustive_category_ids: list[RawId] | None = None


class Category(msgspec.Struct, gc=False):
    id: RawId
    name: str | int | None = None
    frequency: Any = None
    keypoints: Any = None
    skeleton: Any = None


class Dataset(msgspec.Struct, gc=False):
    annotations: msgspec.Raw
    images: list[Image] | None = None
    categories: list[Category] | None = None
