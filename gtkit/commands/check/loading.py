"""Load the input of `check`: one set, an export with a file per split, or a table of true and predicted labels."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from gtkit.commands.check.splits import drop_union_splits
from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import InputError, format_examples
from gtkit.core.finding_codes import FindingCode
from gtkit.formats.discovery import group_by_format
from gtkit.formats.listed_splits import add_listed_splits
from gtkit.formats.loading import Input, convert_os_errors, load_input, load_paired_labels
from gtkit.formats.splits import build_split_masks
from gtkit.i18n.message import _
from gtkit.io.filesystem import walk_files
from gtkit.options.input import InputOptions, parse_pairs
from gtkit.utils.normalization import find_split_name
lazy from gtkit.formats.tabular.column_mapping import is_prediction_column, is_truth_column, split_class_column

_LISTED_SPLITS = ("train", "val", "valid", "trainval", "test")
_PATH_SEPARATOR = re.compile(r"([/_. -])")


@dataclass(frozen=True)
class CheckInput:
    """A set to check, with its predictions if there are any."""

    labels: AnnotationSet
    predictions: AnnotationSet | None = None
    split: str = ""
    """The split's name, if `labels` is one file of an export."""
    relative_path: str = ""
    """The path of that file within the export."""


def load_inputs(source: Input, predictions: Input | None, options: InputOptions) -> list[CheckInput]:
    """Load `source` and `predictions` leniently, with `options`. There are several items only for a file per split."""
    try:
        labels = load_input(source, options, "labels", lenient=True)
    except InputError as error:
        if predictions is None and error.finding.code == FindingCode.BAD_HEADER:
            with suppress(InputError):  # a table with both labels needs no image column
                return [CheckInput(*load_paired_labels(source, options))]
        is_export = error.finding.code == FindingCode.SEVERAL_DATASETS and predictions is options.image_set is None
        if is_export and (inputs := _load_split_files(Path(error.finding.file), options)):
            return inputs
        raise
    if not isinstance(source, AnnotationSet):
        if predictions is None and _holds_both_labels(labels):
            return [_load_label_pair(source, labels, options)]
        if predictions is None:
            labels = _qualify_names_by_split(source, labels, options)
        if options.image_set is None:
            labels = add_listed_splits(labels, _LISTED_SPLITS, options.encoding)
    if predictions is None:
        return [CheckInput(labels)]
    class_names = labels.classes.display_names if labels.boxes is None else ()
    loaded_predictions = load_input(
        predictions, options, "predictions", lenient=True, truth_source=labels.source, truth_classes=class_names
    )
    return [CheckInput(labels, loaded_predictions)]


def _holds_both_labels(labels: AnnotationSet) -> bool:
    """Return whether the table `labels` has a column of predictions or scores beside its true labels."""
    source = labels.source
    if labels.boxes is not None or not source.column_names:
        return False
    unread_names = set(source.column_names) - set(source.columns.values())
    return any(is_prediction_column(name) or split_class_column(name) for name in unread_names) or (
        labels.score is not None and is_truth_column(source.columns.get("class", ""))
    )


def _load_label_pair(source: Input, labels: AnnotationSet, options: InputOptions) -> CheckInput:
    """Load both label columns of `source`. If that fails, return `labels`, its lenient reading, with the cause."""
    try:
        return CheckInput(*load_paired_labels(source, options))
    except InputError as error:
        finding = replace(error.finding, file=labels.source.name)
        is_new = finding.code not in (FindingCode.BAD_HEADER, *(existing.code for existing in labels.findings))
        return CheckInput(replace(labels, findings=(*labels.findings, *[finding] * is_new)))


def _qualify_names_by_split(source: Input, labels: AnnotationSet, options: InputOptions) -> AnnotationSet:
    """If the table `labels` has an image name in two splits, load `source` again with the split in each name."""
    for column in labels.source.group_columns:
        if column.kind == "split" and column.varies_within_image and labels.images.splits and not options.image_set:
            pairs = [*parse_pairs(options.columns), ("image", column.name), ("image", column.key_name)]
            options = replace(options, columns=list(dict.fromkeys(f"{role}={name}" for role, name in pairs)))
            labels = load_input(source, options, "labels", lenient=True)
            splits = build_split_masks([name.partition("/")[0] for name in labels.images.identifiers])
            return replace(labels, images=replace(labels.images, splits=splits))
    return labels


def _load_split_files(directory: Path, options: InputOptions) -> list[CheckInput]:
    """Load the label file of each split in `directory`. Return [] unless there are at least two."""
    with convert_os_errors(directory):
        groups = group_by_format(directory, walk_files(directory))
    names = [name for spec, names in groups.items() if not spec.is_file_per_image for name in names]
    if not (paths := _select_split_files(names)):
        return []
    inputs = []
    for split, path in paths.items():
        labels = load_input(directory / path, options, "labels", lenient=True)
        images = replace(labels.images, splits={split: np.ones(len(labels.images), bool)})
        inputs.append(CheckInput(replace(labels, images=images), None, split, path))
    if unread_names := sorted(set(names) - set(paths.values())):
        first = inputs[0].labels
        message = _("The export was read as a file per split, without {files}.", format_examples(unread_names))
        first = first.add_finding(FindingCode.UNREAD_FILE, "info", message, _("To read those, give their own path."))
        inputs[0] = replace(inputs[0], labels=first)
    return inputs


def _select_split_files(paths: list[str]) -> dict[str, str]:
    """Return, by split, the `paths` that differ only in the split's name. Return {} if no one such family stands out.

    COCO keeps `captions_val2017.json` and `person_keypoints_val2017.json` beside `instances_val2017.json`.
    """
    families: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for path in paths:
        tokens = _PATH_SEPARATOR.split(path)
        if split := find_split_name(reversed(tokens)):
            families["".join("*" if token == split else token for token in tokens)][split] = path
    candidates = {pattern: drop_union_splits(family) for pattern, family in families.items() if len(family) > 1}
    preferred = [family for pattern, family in candidates.items() if "instances" in pattern] or [*candidates.values()]
    return preferred[0] if len(preferred) == 1 else {}
