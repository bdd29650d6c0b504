"""The options that every command takes: how inputs are read and aligned, and the language."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, cast

from gtkit.core.limits import MAX_IMAGE_SIDE
from gtkit.core.types import BoxFormat, PathLike, PixelConvention, ScorePosition
from gtkit.i18n.message import _
from gtkit.options.base import Options, define_option
from gtkit.utils.normalization import casefold_name
from gtkit.utils.parsing import parse_float
lazy from gtkit.options.image_renaming import RenameRule

ImagePolicy = Literal["empty", "skip"]
ImageIds = Literal["ids", "stems", "from-0", "from-1"]
ResizeMethod = Literal["stretch", "letterbox", "longest", "shortest", "scale"]
LineFormatName = Literal["shape", "shape-score", "pose", "pose-score"]
KeyValuePairs = Sequence[str] | Mapping[str, str]
Size = str | tuple[int, int]
ClassNames = PathLike | Sequence[str] | Mapping[int, str]

BOX_FORMAT_DESCRIPTIONS = {
    "xywh": _("left, top, width, height"),
    "xyxy": _("two corners"),
    "cxcywh": _("centre, width, height"),
    "yxyx": _("two corners, y first"),
}
_MAX_GALLERY_SIZE = 1_000
_UNITS = _("pixels, fractions (0..1), or for resized images WxH, letterbox:N, longest:N, shortest:N or scale:FACTOR")


@dataclass(frozen=True)
class Resize:
    """How the images were resized before the boxes were measured on them."""

    method: ResizeMethod
    x: float
    y: float
    """With `x`: the new size, the side that `method` names, or for "scale" the factors."""

    def __str__(self) -> str:
        if self.method == "stretch":
            return f"{self.x:.0f}x{self.y:.0f}"
        return f"{self.method}:{self.x:g}" + f"x{self.y:g}" * (self.y != self.x)


@dataclass(frozen=True, kw_only=True)
class InputOptions(Options):
    classes: Sequence[str] = define_option((), "Use only this class.", group="Classes", flag="--class", metavar="NAME")
    rename: KeyValuePairs = define_option(
        (),
        "Rename a class in every input. Classes with the same new name are merged.",
        group="Classes",
        metavar="OLD=NEW",
    )
    names: ClassNames | None = define_option(
        None,
        "Class names for class ids: a file with one name per line from id 0, or a data.yaml.",
        group="Classes",
        metavar="FILE",
        is_input_path=True,
    )
    shift_ids: int | None = define_option(
        None, "Add this offset to the predictions' class ids.", group="Classes", metavar="N"
    )
    image_set: PathLike | None = define_option(
        None,
        "Use only these images: a split such as val, or the path of an image list.",
        group="Images",
        metavar="NAME",
        is_input_path=True,
    )
    missing_images: ImagePolicy | None = define_option(
        None,
        "Ground truth images that are absent from the predictions: treat them as empty, or skip them.",
        group="Images",
    )
    unknown_images: ImagePolicy | None = define_option(
        None,
        "Predicted images that are absent from the ground truth: treat them as empty, or skip their predictions.",
        group="Images",
    )
    common_images: bool = define_option(False, "Skip both the missing and the unknown images.", group="Images")
    image_ids: ImageIds | None = define_option(
        None,
        "What the predictions' image ids refer to: ground truth ids, file stems, or indices from 0 or from 1.",
        group="Images",
    )
    rename_images: KeyValuePairs = define_option(
        (),
        "Replace a regular expression in the image names of every input.",
        group="Images",
        metavar="PATTERN=REPLACEMENT",
    )
    images: PathLike | None = define_option(
        None,
        "The directory of the image files, for the gallery and for image sizes.",
        group="Images",
        metavar="DIR",
        is_input_path=True,
    )
    image_size: Size | None = define_option(
        None, "The size of images whose size is otherwise unknown.", group="Images", metavar="WxH", cli_type=str | None
    )
    pixels: PixelConvention = define_option(
        "auto", "The pixel convention of VOC files, text files and tables.", group="Input"
    )
    truth_boxes: BoxFormat | None = define_option(
        None, "The box format of the ground truth, if it is not the default of its file format.", group="Input"
    )
    pred_boxes: BoxFormat | None = define_option(
        None, "The box format of the predictions, if it is not the default of their file format.", group="Input"
    )
    truth_format: str | None = define_option(
        None, "Read the ground truth as this format instead of detecting it.", group="Input", metavar="FORMAT"
    )
    pred_format: str | None = define_option(
        None, "Read the predictions as this format instead of detecting it.", group="Input", metavar="FORMAT"
    )
    truth_units: str | None = define_option(
        None, f"The units of the ground truth boxes: {_UNITS}.", group="Input", metavar="UNITS"
    )
    pred_units: str | None = define_option(
        None, f"The units of the predicted boxes: {_UNITS}.", group="Input", metavar="UNITS"
    )
    score_position: ScorePosition | None = define_option(
        None,
        "The position of the confidence score in each line of a text file, if it is not the default.",
        group="Input",
    )
    columns: KeyValuePairs = define_option(
        (),
        "Assign a role to a table column, as in score=p. Several columns may identify the image.",
        group="Input",
        flag="--column",
        metavar="ROLE=NAME",
    )
    label_fields: Sequence[str] = define_option(
        (),
        "The VIA attribute, SageMaker label attribute or Label Studio control that holds the labels.",
        group="Input",
        flag="--label-field",
        metavar="NAME",
    )
    annotators: Sequence[str] = define_option(
        (),
        "In a Label Studio export, read only this annotator or model version, or the latest annotation of each task.",
        group="Input",
        flag="--annotator",
        metavar="ID|latest",
    )
    sheet: str | None = define_option(
        None, "The worksheet to read, if a workbook has several tables.", group="Input", metavar="NAME"
    )
    encoding: str | None = define_option(
        None, "The encoding of text files that are not Unicode, such as gbk or cp1251.", group="Input", metavar="NAME"
    )
    lang: Literal["en", "es"] = define_option(
        "en", "The language of the reports. JSON and CSV stay English.", group="Report"
    )
    title: str | None = define_option(None, "The title of the report's Summary.", group="Report", metavar="TEXT")
    gallery_size: int = define_option(
        48, "The number of thumbnails in a gallery. With 0, a report holds no pictures.", group="Report", metavar="N"
    )
    gallery_view: Literal["crop", "whole"] = define_option(
        "crop", "Whether a thumbnail is a crop around its case, or the whole image.", group="Report"
    )
    line_format: LineFormatName | None = define_option(
        None, "The fields of each YOLO line, if they are ambiguous. A shape is a box or a polygon.", group="Input"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.names, Iterable) and not isinstance(self.names, str):
            items = self.names.items() if isinstance(self.names, Mapping) else enumerate(self.names)
            object.__setattr__(self, "names", {str(class_id): str(name) for class_id, name in items})
        if isinstance(self.image_size, tuple | list):
            object.__setattr__(self, "image_size", "x".join(map(str, self.image_size)))
        if self.image_size is not None and not parse_size(self.image_size):
            raise self.make_option_error(
                "image_size", _("a width and a height of up to {maximum:,}, such as 640x480", MAX_IMAGE_SIDE)
            )
        for name in ("truth_units", "pred_units"):
            if getattr(self, name) not in (None, "pixels", "fractions") and not parse_resize(getattr(self, name)):
                raise self.make_option_error(name, _UNITS)
        for name, example in (("rename", "automobile=car"), ("columns", "score=p")):
            if not all(key and value for key, value in parse_pairs(getattr(self, name))):
                raise self.make_option_error(name, _("two names joined by =, such as {example}", example))
        for text in self.rename_images:
            if RenameRule.parse(text) is None:
                expected = _("a regular expression and its replacement joined by =, such as {example}", "^clip_=frame_")
                raise self.make_option_error("rename_images", expected, text)
        if not (isinstance(self.gallery_size, int) and 0 <= self.gallery_size <= _MAX_GALLERY_SIZE):
            raise self.make_option_error("gallery_size", _("a whole number from 0 to {maximum:,}", _MAX_GALLERY_SIZE))
        if self.encoding is not None and not _is_text_encoding(self.encoding):
            raise self.make_option_error("encoding", _("the name of a text encoding, such as gbk, shift_jis or cp1251"))
        if len(dict(parse_pairs(self.rename))) < len(set(parse_pairs(self.rename))):
            raise self.make_option_error("rename", _("only one new name per class"))

    @property
    def names_source(self) -> Path | Mapping[str, str] | None:
        """`names` as the path of a file, or as the names by class id."""
        path = self.paths.get("names")
        return cast("Mapping[str, str] | None", self.names) if path is None else Path(path)

    @property
    def missing_policy(self) -> ImagePolicy | None:
        return self.missing_images or ("skip" if self.common_images else None)

    @property
    def unknown_policy(self) -> ImagePolicy | None:
        return self.unknown_images or ("skip" if self.common_images else None)

    @property
    def distinct_classes(self) -> set[str]:
        """The case-folded names that `--rename NAME=NAME` declares to be distinct classes."""
        return {casefold_name(old) for old, new in parse_pairs(self.rename) if old == new}

    @property
    def ignores_scores(self) -> bool:
        return ("none", "score") in parse_pairs(self.columns)

    @property
    def uses_keypoints(self) -> bool:
        """Whether the command needs the keypoints of its inputs."""
        return False

    @property
    def group_fields(self) -> Sequence[str]:
        """The fields that `--by` names."""
        return ()

    @property
    def separates_sets(self) -> bool:
        """Whether `group_fields` split the input into sets, rather than slice the result."""
        return False

    @property
    def requires_explicit_coverage(self) -> bool:
        """Whether the result passes, fails or ranks a set, so that images may be skipped only by an explicit option."""
        return False


def parse_resize(units: object) -> Resize | None:
    """Parse `units`: `640x480`, `letterbox:640`, `longest:640`, `shortest:800`, `scale:0.5` or `scale:0.5x0.75`."""
    if size := parse_size(units):
        return Resize("stretch", *size)
    match = re.fullmatch(r"(letterbox|longest|shortest):([^x]+)|(scale):([^x]+)(?:x(.+))?", str(units))
    if not match:
        return None
    x, y = parse_float(match[2] or match[4]), parse_float(match[5] or match[2] or match[4])
    is_valid = all(1 / MAX_IMAGE_SIDE <= value <= MAX_IMAGE_SIDE for value in (x, y))
    return Resize(cast(ResizeMethod, match[1] or match[3]), x, y) if is_valid else None


def _is_text_encoding(name: str) -> bool:
    try:
        "a".encode(name)
    except LookupError, TypeError, ValueError:
        return False
    return True


def parse_size(text: object) -> tuple[int, int] | None:
    """Parse `text` such as `640x480` as a width and a height. Return None if it is invalid."""
    match = re.fullmatch(r"\s*(\d{1,9})\s*[xX\u00d7,]\s*(\d{1,9})\s*", str(text))
    size = (int(match[1]), int(match[2])) if match else (0, 0)
    return size if min(size) > 0 and max(size) <= MAX_IMAGE_SIDE else None


def parse_pairs(texts: KeyValuePairs) -> list[tuple[str, str]]:
    """Split each of `texts` at its last `=` into a key and a value."""
    return [(key.strip(), value.strip()) for key, _separator, value in (text.rpartition("=") for text in texts)]
