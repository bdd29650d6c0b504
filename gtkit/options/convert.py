"""The options of `convert`."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from gtkit.core.types import PathLike
from gtkit.i18n.message import _
from gtkit.options.base import define_option
from gtkit.options.input import InputOptions
from gtkit.utils.parsing import parse_float

SharedImagePolicy = Literal["separate", "merge", "first", "last"]

PREDICTION_OPTIONS = ("pred_boxes", "pred_format", "pred_units", "shift_ids", "image_ids", "missing_images")


@dataclass(frozen=True, kw_only=True)
class ConvertOptions(InputOptions):
    to: str | None = define_option(
        None,
        "The output format: coco, voc, yolo, cvat, labelme or csv. Default: that of the output's extension.",
        group="Conversion",
        metavar="FORMAT",
    )
    split: str | Sequence[float] | None = define_option(
        None,
        "Split the images into train, val and test in these proportions, such as 80/10/10, stratified by class.",
        group="Conversion",
        metavar="TRAIN/VAL/TEST",
        cli_type=str | None,
    )
    seed: int = define_option(0, "The random seed of --split.", group="Conversion", metavar="N")
    fix: bool = define_option(
        False, "Repair the problems that `check` finds and that have one right repair.", group="Conversion"
    )
    decisions: PathLike | None = define_option(
        None,
        "A workbook from `evaluate`, with verdicts on its Label review sheet.",
        group="Conversion",
        metavar="XLSX",
        is_input_path=True,
    )
    carry_over: bool = define_option(
        False, "Apply the --decisions although the annotations have changed since the review.", group="Conversion"
    )
    shared_images: SharedImagePolicy | None = define_option(
        None,
        "An image name in several sets: keep separate images, merge their objects, or take the first or last set's.",
        group="Conversion",
    )
    shapes: Literal["boxes", "polygons"] | None = define_option(
        None, "Write only boxes, or exactly one polygon per object. Default: what the input has.", group="Conversion"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.split, tuple | list):
            object.__setattr__(self, "split", "/".join(map(str, self.split)))
        if self.split is not None and not self.split_fractions:
            raise self.make_option_error("split", _("two or three shares that add up to 100 or to 1, such as 80/10/10"))
        if not isinstance(self.seed, int) or self.seed < 0:
            raise self.make_option_error("seed", _("a whole number, 0 or more"))
        for name in PREDICTION_OPTIONS:
            if getattr(self, name) is not None:
                raise self.make_option_error(name, _("only the options for the ground truth, which apply to every set"))

    @property
    def uses_keypoints(self) -> bool:
        return True

    @property
    def split_fractions(self) -> list[float]:
        """The fractions of train, val and, if given, test. Empty unless `split` is valid."""
        shares = [parse_float(text.removesuffix("%")) for text in re.split(r"\s*[/,:]\s*|\s+", str(self.split).strip())]
        total = sum(shares)
        is_complete = any(math.isclose(total, expected, rel_tol=0.011) for expected in (1, 10, 100))
        return [share / total for share in shares] if len(shares) in (2, 3) and is_complete and min(shares) >= 0 else []
