"""The options of `gtkit sample`."""

from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, Literal

from gtkit.core.diagnostics import InputError
from gtkit.core.finding_codes import FindingCode
from gtkit.core.limits import MAX_FILES
from gtkit.core.types import ScoreScale
from gtkit.i18n.message import _
from gtkit.options.base import define_option
from gtkit.options.input import InputOptions, Size, parse_size
from gtkit.options.scoring import ScoreMeaning, Table, WindowMatchingOptions

type SampleMode = Literal["crops", "hard-negatives", "scan"]

NEGATIVES_PER_IMAGE = 10
MAX_CROP_SIDE = 4096
# field name: the type, the minimum and the maximum of its value
_RANGES: dict[str, tuple[Any, float, float]] = {
    "padding": (Real, 0, 2),
    "jitter": (Integral, 0, 1000),
    "jitter_amount": (Real, 0.001, 0.5),
    "negatives": (Integral, 0, MAX_FILES),
    "test_fraction": (Real, 0, 0.99),
    "seed": (Integral, 0, 2**32 - 1),
    "nms": (Real, 0, 0.99),
    "stride": (Integral, 1, MAX_CROP_SIDE),
    "scale_step": (Real, 1.01, 100),
}
_MODES_BY_OPTION: dict[str, tuple[SampleMode, ...]] = {
    **dict.fromkeys(("jitter", "jitter_amount", "mirror"), ("crops",)),
    **dict.fromkeys(("negatives", "keep_aspect"), ("crops", "hard-negatives")),
    **dict.fromkeys(("hard_negatives", "nms", "score"), ("hard-negatives",)),
    **dict.fromkeys(("stride", "scale_step"), ("scan",)),
    "unsure": ("hard-negatives", "scan"),
}


def _copy_option(name: str) -> Any:
    """Return a field with the default and the help of the field `name` of `WindowMatchingOptions`."""
    original = WindowMatchingOptions.__dataclass_fields__[name]
    return field(default=original.default, metadata=original.metadata)


@dataclass(frozen=True, kw_only=True)
class SampleOptions(InputOptions):
    size: Size | None = define_option(
        None,
        "The size of each crop, including its padding. Required.",
        group="Sampling",
        metavar="WxH",
        cli_type=str | None,
    )
    padding: float = define_option(
        0.0,
        "The context on each side of a window, as a fraction of its width and height.",
        group="Sampling",
        metavar="FRACTION",
    )
    keep_aspect: bool = define_option(
        False, "Extend each crop to the aspect ratio of --size instead of stretching it.", group="Sampling"
    )
    jitter: int = define_option(
        0, "The number of randomly shifted and scaled copies of each object.", group="Sampling", metavar="N"
    )
    jitter_amount: float = define_option(
        0.1,
        "The maximum shift and change of scale for --jitter, as a fraction of the object's size.",
        group="Sampling",
        metavar="FRACTION",
    )
    mirror: bool = define_option(False, "Add a left-right mirrored copy of each crop of an object.", group="Sampling")
    negatives: int | None = define_option(
        None, f"The total number of negatives. Default: {NEGATIVES_PER_IMAGE} per image.", group="Sampling", metavar="N"
    )
    test_fraction: float = define_option(
        0.0,
        "Assign this fraction of the images to the split test, and the others to train.",
        group="Sampling",
        metavar="FRACTION",
    )
    seed: int = define_option(0, "The seed of the negatives, the jitter and the split.", group="Sampling", metavar="N")
    hard_negatives: Table | None = define_option(
        None,
        "Crop only the highest-scoring false positives of this table of scored windows.",
        group="Sampling",
        metavar="WINDOWS",
        is_input_path=True,
    )
    nms: float = define_option(
        0.3, "The maximum IoU between two hard negatives of one image.", group="Sampling", metavar="IOU"
    )
    scan: bool = define_option(
        False, "Write the labelled windows of a sliding-window pyramid, and no crops.", group="Sampling"
    )
    stride: int = define_option(
        8, "The step between the windows of --scan, in pixels of their pyramid level.", group="Sampling", metavar="N"
    )
    scale_step: float = define_option(
        1.2, "The ratio of the window sizes of consecutive pyramid levels.", group="Sampling", metavar="FACTOR"
    )
    iou: float = _copy_option("iou")
    unsure: float | None = _copy_option("unsure")
    score: float | str | None = _copy_option("score")
    score_scale: ScoreScale | None = _copy_option("score_scale")  # noqa: RUF009
    score_meaning: ScoreMeaning | None = _copy_option("score_meaning")  # noqa: RUF009
    multi_label: bool = _copy_option("multi_label")

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.size, tuple | list):
            object.__setattr__(self, "size", "x".join(map(str, self.size)))
        if self.size is None:
            raise InputError(FindingCode.BAD_OPTION, _("{option} is required.", "--size"), _("Give --size WxH."))
        if not 0 < max(self.crop_size) <= MAX_CROP_SIDE:
            raise self.make_option_error(
                "size", _("a width and a height of up to {maximum:,}, such as 64x128", MAX_CROP_SIDE)
            )
        self._check_ranges()
        self._check_mode()
        _validated = self.matching_options  # the constructor raises on an invalid value

    def _check_ranges(self) -> None:
        for name, (number_type, minimum, maximum) in _RANGES.items():
            value, is_integer = getattr(self, name), number_type is Integral
            if value is None and getattr(SampleOptions, name) is None:
                continue
            if not (isinstance(value, number_type) and minimum <= value <= maximum):
                template = (
                    _("an integer from {minimum:,} to {maximum:,}")
                    if is_integer
                    else _("a number from {minimum:g} to {maximum:g}")
                )
                raise self.make_option_error(name, template.format(minimum, maximum))
            object.__setattr__(self, name, int(value) if is_integer else float(value))  # JSON has no NumPy scalars

    def _check_mode(self) -> None:
        """Raise `InputError` if `mode` lacks an option that it requires, or would ignore one that is set."""
        if self.images is None and not self.scan:
            remedy = _("Give --images the directory of the image files.")
            raise InputError(FindingCode.BAD_OPTION, _("{option} is required.", "--images"), remedy)
        if self.unknown_images == "empty":  # `windows.csv` may name only images of the truth
            raise self.make_option_error("unknown_images", _("skip, or add those images to the truth"))
        for name, modes in _MODES_BY_OPTION.items():
            value, default = getattr(self, name), getattr(SampleOptions, name)
            if self.mode not in modes and (value is not None if default is None else value != default):
                message = (
                    _("{option} requires {mode}.", self.get_flag(name), f"--{modes[-1]}")
                    if self.mode == "crops"
                    else _("{option} does not apply to {mode}.", self.get_flag(name), f"--{self.mode}")
                )
                raise InputError(FindingCode.BAD_OPTION, message, _("Leave it out."))

    @property
    def mode(self) -> SampleMode:
        return "scan" if self.scan else "crops" if self.hard_negatives is None else "hard-negatives"

    @property
    def crop_size(self) -> tuple[int, int]:
        return parse_size(self.size) or (0, 0)

    @property
    def matching_options(self) -> WindowMatchingOptions:
        """These options for the matcher. They omit `images`, from which it would follow any symbolic link."""
        names = {option.name for option in fields(self)} & {option.name for option in fields(WindowMatchingOptions)}
        return WindowMatchingOptions(**{name: getattr(self, name) for name in names - {"images"}})

    def get_negative_count(self, image_count: int) -> int:
        """Return `negatives`, or its default for `image_count` images."""
        return NEGATIVES_PER_IMAGE * image_count if self.negatives is None else self.negatives
