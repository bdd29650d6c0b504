"""The options that define when two annotations match."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from gtkit.core.types import Geometry, PathLike, Protocol
from gtkit.i18n.message import _
from gtkit.options.base import define_option
from gtkit.options.input import InputOptions

type Sigmas = Any
"""A number, a sequence of numbers, a path, "coco", or a mapping from class names to those. It is stored as strings."""

_FILE_SUFFIXES = (".txt", ".csv", ".json", ".yaml", ".yml")


@dataclass(frozen=True, kw_only=True)
class MatchingOptions(InputOptions):
    iou: float = define_option(
        0.5, "The IoU threshold at which a prediction matches a ground truth object.", group="Matching"
    )
    protocol: Protocol | None = define_option(
        None, "The evaluation protocol. Default: that of the ground truth's format, or else coco.", group="Matching"
    )
    geometry: Geometry = define_option(
        "box",
        "What is compared: bounding boxes, pixel masks or exact polygons by IoU, or keypoints by OKS.",
        group="Matching",
    )
    sigmas: Sigmas = define_option(
        (),
        "The OKS sigmas of a skeleton other than COCO's: one value, a comma-separated value per keypoint, coco, or a "
        "file. CLASS=VALUES applies to one class.",
        group="Matching",
        metavar="VALUES",
    )
    keypoint_order: str | None = define_option(
        None,
        "The ground truth's keypoint names, comma-separated, in the order of the other inputs; or same.",
        group="Matching",
        metavar="NAMES",
    )

    def __post_init__(self) -> None:
        if isinstance(self.sigmas, Mapping):  # the text of a NumPy array is rounded
            entries = [f"{name}={_join_values(values)}" for name, values in self.sigmas.items()]
            object.__setattr__(self, "sigmas", entries)
        super().__post_init__()
        for name in ("sigmas", "keypoint_order"):
            if getattr(self, name) and not self.uses_keypoints:
                raise self.make_option_error(name, _("it only with --geometry keypoints"))
        if not 0 < self.iou <= 1:
            raise self.make_option_error("iou", _("a number above 0 and at most 1, such as 0.5"))

    @property
    def uses_keypoints(self) -> bool:
        return self.geometry == "keypoints"

    @property
    def paths(self) -> dict[str, PathLike]:
        """Includes --sigmas if its only value is a file's path."""
        entries = self.sigmas
        is_path = len(entries) == 1 and (os.path.isfile(entries[0]) or entries[0].lower().endswith(_FILE_SUFFIXES))
        return super().paths | ({"sigmas": entries[0]} if is_path and entries[0] != "coco" else {})


def _join_values(values: object) -> str:
    return ",".join(map(str, values)) if isinstance(values, Iterable) and not isinstance(values, str) else str(values)
