"""The options of the commands that compare annotation sets, none of which is the ground truth."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from gtkit.core.types import PathLike, Protocol
from gtkit.i18n.message import _
from gtkit.options.base import define_option
from gtkit.options.input import ImagePolicy
from gtkit.options.matching import MatchingOptions


@dataclass(frozen=True, kw_only=True)
class SymmetricOptions(MatchingOptions):
    iou: float = define_option(0.5, "The IoU threshold at which two annotations are the same object.", group="Matching")
    protocol: Protocol | None = define_option(
        None,
        "The protocol that sets the pixel convention of tables. Default: voc if any set is VOC, or else coco.",
        group="Matching",
    )
    common_images: bool = define_option(False, "Keep only the images that every set has.", group="Images")
    missing_images: ImagePolicy | None = define_option(
        None, "Images that are absent from a set: treat them as empty, or skip them for that set.", group="Images"
    )
    unknown_images: ImagePolicy | None = define_option(
        None,
        "Images that are absent from the first set: treat them as empty there, or skip them for all sets.",
        group="Images",
    )


@dataclass(frozen=True, kw_only=True)
class AgreeOptions(SymmetricOptions):
    by: str | None = define_option(None, "Split one set into annotators by this field.", group="Input", metavar="FIELD")
    all_images: bool = define_option(
        False,
        "Assume that every annotator saw every image, so an image that is absent from a set is empty.",
        group="Images",
    )
    multi_label: bool = define_option(
        False, "For sets without boxes: an image may have several labels, or none.", group="Input"
    )
    consensus: PathLike | None = define_option(
        None,
        "Write the consensus annotations: COCO to a .json file, Pascal VOC to a directory, or labels without boxes to "
        "a .csv file.",
        group="Consensus",
        metavar="PATH",
        cli_type=str | None,
    )
    quorum: int | None = define_option(
        None,
        "The number of annotators who must have annotated an object. Default: a majority of those who saw its image.",
        group="Consensus",
        metavar="N",
    )
    decisions: PathLike | None = define_option(
        None,
        "An earlier workbook, with decisions on its Disputes sheet.",
        group="Consensus",
        metavar="XLSX",
        is_input_path=True,
    )
    carry_over: bool = define_option(
        False, "Apply the --decisions that still match, although the annotations have changed.", group="Consensus"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.quorum is not None and (self.quorum < 1 or self.quorum % 1):
            raise self.make_option_error("quorum", _("a whole number of annotators, 1 or more"))

    @property
    def group_fields(self) -> Sequence[str]:
        return () if self.by is None else (self.by,)

    @property
    def separates_sets(self) -> bool:
        return True

    @property
    def missing_policy(self) -> ImagePolicy | None:
        return "empty" if self.all_images else super().missing_policy


@dataclass(frozen=True, kw_only=True)
class DiffOptions(SymmetricOptions):
    tolerance: float = define_option(
        1.0, "The largest shift of a box edge that does not count as a change.", group="Matching", metavar="PIXELS"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= self.tolerance < math.inf:
            raise self.make_option_error("tolerance", _("a number of pixels, 0 or more"))
