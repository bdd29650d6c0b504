"""Load an input as an AnnotationSet."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np
lazy from pandas import DataFrame

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import InputError
from gtkit.core.file_versions import pin_versions
from gtkit.core.finding_codes import FindingCode
from gtkit.core.format_traits import FormatTraits
from gtkit.core.source import Source
from gtkit.core.types import BoxFormat, Geometry, PathLike, PixelConvention, ScorePosition
from gtkit.formats.class_names import apply_class_names, rename_classes
from gtkit.formats.context import LoadContext, Role
from gtkit.formats.detection import get_explicit_format
from gtkit.formats.dispatch import apply_image_set, read_path
from gtkit.formats.validation import validate_values
from gtkit.i18n.message import _
from gtkit.io.filesystem import cache_archives, find_disk_path, is_directory
from gtkit.options.input import ClassNames, InputOptions, KeyValuePairs, LineFormatName, Size, parse_pairs
from gtkit.options.matching import MatchingOptions
from gtkit.transforms import image_names
from gtkit.transforms.image_sizes import apply_box_options, fill_sizes_from_options
from gtkit.transforms.units import parse_deferred_resize, undo_resize
from gtkit.utils.stages import log_stage
lazy from gtkit.formats.memory.detection import is_annotation_object
lazy from gtkit.formats.memory.reader import read_object
lazy from gtkit.formats.tabular.attributes import read_attributes
lazy from gtkit.formats.tabular.column_mapping import IMAGE_ROLES, ColumnMapper, infer_column_role
lazy from gtkit.formats.tabular.dataframe import wrap_data_frame
lazy from gtkit.formats.tabular.paired_labels import open_paired_table, read_paired_labels
lazy from gtkit.formats.tabular.reader import open_table, read_table

type Input = PathLike | AnnotationSet | DataFrame | Any
"""`Any` stands for the objects that `formats.memory` recognizes by duck typing."""


def is_data_frame(source: object) -> TypeGuard[DataFrame]:
    """Return whether `source` is a DataFrame, without importing pandas."""
    return "pandas" in sys.modules and isinstance(source, DataFrame)


def load(
    path: Input,
    *,
    format: str | None = None,
    image_set: PathLike | None = None,
    names: ClassNames | None = None,
    rename: KeyValuePairs = (),
    rename_images: KeyValuePairs = (),
    classes: Sequence[str] = (),
    images: PathLike | None = None,
    image_size: Size | None = None,
    boxes: BoxFormat | None = None,
    units: str | None = None,
    pixels: PixelConvention = "auto",
    score_position: ScorePosition | None = None,
    columns: KeyValuePairs = (),
    label_fields: Sequence[str] = (),
    annotators: Sequence[str] = (),
    sheet: str | None = None,
    encoding: str | None = None,
    line_format: LineFormatName | None = None,
    geometry: Geometry = "box",
) -> AnnotationSet:
    """Load ground truth or predictions, in any registered format.

    The keywords are the options of the commands. `format`, `boxes` and `units` stand for `--truth-format`,
    `--truth-boxes` and `--truth-units`.

    Args:
        path: A file, a directory, a zip, a pandas DataFrame, a loaded set, or an object such as a COCO dict.
        format: "coco", "voc", "cvat", "labelme", "table", "directories", "yolo", "dota", "text", "per-class",
            "auto-text" (any of the last four), or the name of a format that you registered. By default it is detected.
        image_set: A split such as "val", or the path of an image list. Only those images are loaded.
        names: Class names from id 0: a list, a dict by id, a file with one per line, or a data.yaml.
        rename: New class names, as `{"old": "new"}` or `["old=new"]`. Classes with the same new name are merged.
        rename_images: Regular expressions to replace in image names, as `{"^clip_": "frame_"}` or `["^clip_=frame_"]`.
        classes: The classes to keep, by their names after `rename`. By default all are kept.
        images: The directory of the image files, from which image sizes are read.
        image_size: The size of images that have no other, as `(width, height)` or "640x480".
        boxes: The box format, "xywh", "xyxy", "cxcywh" or "yxyx", where the file format does not define it.
        units: "pixels", "fractions" (0..1), or for boxes on resized images "WxH", "letterbox:N", "longest:N",
            "shortest:N" or "scale:FACTOR".
        pixels: The pixel convention of VOC files, text files and tables. "auto" uses that of the format.
        score_position: Whether the score is "second" or "last" in a line of text.
        columns: The column name for each role in a table, as `{"score": "p"}` or `["score=p"]`.
        label_fields: The VIA attribute, SageMaker label attribute or Label Studio control that holds the labels.
        annotators: The Label Studio annotators or model versions to read, or "latest" for one annotation per task.
        sheet: The sheet to read, if a workbook has several tables.
        encoding: The encoding of text files that are not Unicode, such as "gbk".
        line_format: What ambiguous YOLO lines hold: "shape", "shape-score", "pose" or "pose-score".
        geometry: With "keypoints", CVAT's skeletons are objects. COCO's and YOLO's keypoints are always read.

    Returns:
        An `AnnotationSet` with a row per object, which every command accepts in place of a path. Its `findings`
        list the warnings from loading.

    Raises:
        InputError: The input cannot be read, or an option is invalid.

    Example:
        >>> truth = gtkit.load("VOC2007", format="voc", image_set="val", rename={"automobile": "car"})
        >>> gtkit.evaluate(truth, "detections.json").save("report.xlsx")
    """
    options = MatchingOptions(
        geometry=geometry,
        truth_format=format,
        image_set=image_set,
        names=names,
        rename=rename,
        rename_images=rename_images,
        classes=classes,
        images=images,
        image_size=image_size,
        truth_boxes=boxes,
        truth_units=units,
        pixels=pixels,
        score_position=score_position,
        columns=columns,
        label_fields=label_fields,
        annotators=annotators,
        sheet=sheet,
        encoding=encoding,
        line_format=line_format,
    )
    result = image_names.rename_images(load_input(path, options, None), options.rename_images)
    with convert_os_errors(result.source.path):
        result = apply_box_options(result, boxes, units, pixels)
        result = fill_sizes_from_options(
            result
            if options.names_source is None
            else apply_class_names(result, options.names_source, encoding=encoding),
            options,
        )
    if resize := parse_deferred_resize(units):
        result = undo_resize(result, resize)
    result = rename_classes(result, dict(parse_pairs(options.rename)))
    if not options.classes:
        return result
    return result.take(np.isin(result.label, [result.find_class_index(name) for name in options.classes]))


def load_input(
    source: Input,
    options: InputOptions,
    role: Role | None,
    *,
    lenient: bool = False,
    truth_source: Source | None = None,
    truth_classes: Sequence[str] = (),
) -> AnnotationSet:
    """Load `source` as a command's input in `role`, with `options`.

    If `lenient`, drop each invalid record and add a finding for it, instead of raising `InputError`. For predictions,
    `truth_source` is the source of their ground truth, and `truth_classes` are its class names if it has no boxes.
    """
    is_object = not isinstance(source, str | os.PathLike | AnnotationSet) and not is_data_frame(source)
    path = Path(f"in-memory {role or 'set'}") if is_object else _get_input_path(source)
    context = LoadContext(path, options, role, lenient, [], truth_source, truth_classes)
    get_explicit_format(context)  # an unknown name is an error even for an input that is already in memory
    with convert_os_errors(context.path), log_stage(f"Reading {path}"):
        if is_data_frame(source):
            source = read_table(wrap_data_frame(source, context), (), context)
        elif is_object:
            source = read_object(source, context)
        if isinstance(source, AnnotationSet):
            return validate_values(apply_image_set(source, context), context)
        return validate_values(read_path(context), context)


def is_label_array(truth: object, predictions: object) -> bool:
    """Return whether `truth` and `predictions` are `y_true` and `y_pred` in memory, rather than annotation sets."""
    if any(isinstance(source, str | os.PathLike | AnnotationSet) for source in (truth, predictions)):
        return False
    if is_annotation_object(truth) or is_annotation_object(predictions):
        return False
    if is_data_frame(truth) and is_data_frame(predictions):  # two matrices have the same classes and name no image
        roles = [infer_column_role(str(name)) for name in (*truth.columns, *truth.index.names)]
        return list(truth.columns) == list(predictions.columns) and set(roles).isdisjoint({*IMAGE_ROLES, "class"})
    return True


def load_paired_labels(source: Input, options: InputOptions) -> tuple[AnnotationSet, AnnotationSet]:
    """Load the truth and the predictions from the one table `source`, with `options`."""
    context = LoadContext(_get_input_path(source), options, "labels")
    with convert_os_errors(context.path):
        if is_data_frame(source):
            return read_paired_labels(wrap_data_frame(source, context), (), context)
        if isinstance(source, AnnotationSet) or is_directory(context.path):
            message = _("There is one input, and it is not a table with true and predicted labels.")
            raise InputError(
                FindingCode.NO_VERDICT, message, _("Give the predictions as a second input."), context.path
            )
        table = open_paired_table(context)
        return read_paired_labels(table, (str(find_disk_path(context.path)),), context)


def load_image_attributes(source: Input, encoding: str | None = None) -> tuple[AnnotationSet, dict[str, Sequence[Any]]]:
    """Load the table `source`, which has a row per image, in `encoding`.

    Return its rows as a set without boxes, and the values of every other column by column name.
    """
    context = LoadContext(_get_input_path(source), InputOptions(encoding=encoding), "attributes")
    with convert_os_errors(context.path):
        if is_data_frame(source):
            return read_attributes(
                wrap_data_frame(source, context), Source(context.path, FormatTraits("DataFrame"), (), "row")
            )
        file = str(context.path)
        table = open_table(file, ColumnMapper(min_known_columns=0), context)
        table_source = Source(
            context.path, FormatTraits(table.format), (file,), table.record_noun, encoding=table.encoding
        )
        return read_attributes(table, table_source)


def _get_input_path(source: Input) -> Path:
    if isinstance(source, AnnotationSet):
        return source.source.path
    if is_data_frame(source):
        return Path("DataFrame")
    if not isinstance(source, str) and not hasattr(source, "__fspath__"):
        message = _("A {type} cannot be read.", type(source).__name__)
        raise InputError(
            FindingCode.UNKNOWN_FORMAT, message, _("Give a path, a pandas DataFrame, or a set from gtkit.load.")
        )
    return Path(source)  # type: ignore[arg-type]


@contextmanager
def convert_os_errors(path: Path) -> Iterator[None]:
    """Convert an `OSError` to an `InputError` about `path`, pin the version of each file, and close any zip."""
    try:
        with pin_versions(), cache_archives():
            yield
    except OSError as error:
        message = _("This cannot be read: {error}.", error.strerror or error)
        raise InputError(FindingCode.UNREADABLE, message, _("Check the path."), error.filename or path) from None
