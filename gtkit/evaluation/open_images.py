"""Apply a class hierarchy and image-level labels to a ground truth, by the rules of the Open Images Challenge.

A box is also an object of each ancestor of its class. A label that is present verifies the ancestors of its class, and
one that is absent verifies the descendants. Predictions are not expanded.
"""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gtkit.alignment.images import join_images
from gtkit.core.annotation_set import NO_CLASS, AnnotationSet, Catalog, compute_fingerprints
from gtkit.core.diagnostics import InputError, format_examples
from gtkit.core.extra_fields import ExtraFields
from gtkit.core.finding_codes import FindingCode
from gtkit.core.inference import Inference, Question
from gtkit.core.source import to_display_path
from gtkit.formats.loading import convert_os_errors
from gtkit.formats.open_images_metadata import (
    find_class_descriptions,
    find_metadata_file,
    read_hierarchy,
    read_image_labels,
)
from gtkit.formats.tabular.open_images import apply_class_descriptions
from gtkit.i18n.message import _, format_count
from gtkit.io.filesystem import find_disk_path
from gtkit.matching.lvis import CLASS_KEY_FIELD, VERIFIED_CLASSES_FIELD
from gtkit.options.scoring import ScoringOptions
from gtkit.utils.arrays import IntArray, concatenate_ranges, sort_unique
from gtkit.utils.normalization import normalize_id

_OFFICIAL_CLASS_CODE = re.compile(r"/m/0[0-9a-z_]{3,}")
_MAX_LABEL_CLASSES = 2000  # the boxable classes are 600; all 20,000 include those that have no boxes
OFFICIAL_BOXES_MESSAGE = _(
    "The classes have official Open Images codes. Such boxes give wrong figures without both the class hierarchy and "
    "the image-level labels."
)

type Ancestors = dict[str, list[str]]


def apply_open_images_files(truth: AnnotationSet, options: ScoringOptions) -> AnnotationSet:
    """Return `truth` with the hierarchy and the image-level labels that `options` names or that are beside it."""
    if "hierarchy" in truth.inferences or "image_labels" in truth.inferences or truth.boxes is None:
        return truth
    with convert_os_errors(truth.source.path):
        hierarchy_path, labels_path = _resolve_paths(truth, options)
        ancestors = read_hierarchy(hierarchy_path, options.encoding) if hierarchy_path else {}
        if hierarchy_path:
            truth = _apply_hierarchy(truth, ancestors, hierarchy_path, options)
        if labels_path:
            truth = _apply_image_labels(truth, read_image_labels(labels_path, options.encoding), ancestors, options)
    return truth


def _resolve_paths(truth: AnnotationSet, options: ScoringOptions) -> list[Path | None]:
    """Return the paths of the hierarchy and of the labels. Raise if official boxes lack one that is not declined."""
    is_open_images = _uses_challenge_rules(truth, options)
    paths, missing_options = list[Path | None](), []
    for option, value in (("--hierarchy", options.hierarchy), ("--image-labels", options.image_labels)):
        if value is not None:
            paths.append(None if str(value).lower() == "none" else Path(value))
        else:
            paths.append(find_metadata_file(truth.source, option) if is_open_images else None)
            missing_options += [option] * (paths[-1] is None)
    if missing_options and has_official_boxes(truth, options):
        remedy = _(
            "Give {options}, or put the official files beside the boxes. To score the boxes as they are, give {none}.",
            " ".join(f"{option} FILE" for option in missing_options),
            " ".join(f"{option} none" for option in missing_options),
        )
        raise InputError(FindingCode.OPEN_IMAGES_FILES, OFFICIAL_BOXES_MESSAGE, remedy, truth.source.path)
    return paths


def has_official_boxes(truth: AnnotationSet, options: ScoringOptions) -> bool:
    """Return whether `truth` has boxes with official class codes, and `options` keeps their protocol."""
    codes = [str(code) for code in truth.classes.ids or truth.classes.identifiers]
    is_official = 2 * sum(bool(_OFFICIAL_CLASS_CODE.fullmatch(code)) for code in codes) > len(codes)
    return is_official and truth.boxes is not None and _uses_challenge_rules(truth, options)


def _uses_challenge_rules(truth: AnnotationSet, options: ScoringOptions) -> bool:
    return truth.source.traits.default_protocol == "openimages" and options.protocol in (None, "openimages")


def _apply_hierarchy(truth: AnnotationSet, ancestors: Ancestors, path: Path, options: ScoringOptions) -> AnnotationSet:
    """Return `truth` with every class of `ancestors`, which were read from `path`, and with its boxes expanded."""
    truth, class_indices = _append_classes(truth, list(ancestors), options)
    names, known_indices = truth.classes.display_names, set(class_indices.values())
    if unknown_names := [names[index] for index in truth.used_classes if index not in known_indices]:
        message = _(
            "The hierarchy lacks {classes} of the truth: {examples}.",
            format_count(len(unknown_names), "class"),
            format_examples(unknown_names),
        )
        remedy = _("Give --hierarchy the file of this dataset, or --hierarchy none.")
        if len(unknown_names) == len(truth.used_classes):
            raise InputError(FindingCode.OPEN_IMAGES_FILES, message, remedy, path)
        truth = truth.add_finding(FindingCode.OPEN_IMAGES_FILES, "warning", message, remedy)
    rows, labels = _expand_labels(truth.label, _list_edges(ancestors, class_indices))
    existing, copied = (
        compute_fingerprints([truth.image[indices], label, *truth.xywh[indices].T])
        for indices, label in ((np.arange(len(truth)), truth.label), (rows, labels))
    )
    # The official tool writes an expanded file. In any other, a box equals that of an ancestor only by chance.
    if 2 * np.isin(copied, existing).sum() > len(copied):
        evidence = _("The boxes are already expanded by the class hierarchy in {file}.", to_display_path(path))
    else:
        expanded = truth.take(np.append(np.arange(len(truth)), rows))
        truth = replace(expanded, label=np.append(truth.label, labels).astype(truth.label.dtype))
        evidence = _(
            "By the hierarchy in {file}, each object is also one of every class above its own, which adds {objects}. "
            "The model must predict those classes too.",
            to_display_path(path),
            format_count(len(rows), "object"),
        )
    return _record_file(truth, path, "hierarchy", evidence)


def _apply_image_labels(
    truth: AnnotationSet, labels: AnnotationSet, ancestors: Ancestors, options: ScoringOptions
) -> AnnotationSet:
    """Return `truth` with the classes that `labels` verifies in each image, directly or through `ancestors`."""
    path, codes = labels.source.path, labels.classes.identifiers
    if (options.protocol or truth.source.traits.default_protocol) == "lvis":
        raise options.make_option_error("image_labels", _("another --protocol, as LVIS lists its own verified classes"))
    if not ancestors and len(codes) > _MAX_LABEL_CLASSES:
        message = _("The labels have {classes}, which is too many to score.", format_count(len(codes), "class"))
        remedy = _("Give the labels of the boxable classes, or a --hierarchy that lists the classes.")
        raise InputError(FindingCode.OPEN_IMAGES_FILES, message, remedy, path)
    has_truth_codes = _has_codes(truth.classes)
    truth, class_indices = _append_classes(truth, list(ancestors or codes), options)
    truth, image_indices = _append_labelled_images(truth, labels, options)
    index_by_code = _index_classes(truth.classes)
    label = np.array([index_by_code.get(code, NO_CLASS) for code in codes], np.intp)[labels.label]
    image = image_indices[labels.image]
    is_known = (image >= 0) & (label != NO_CLASS)
    # Otherwise the labels would verify nothing, and every prediction of an absent class would be ignored.
    has_common_classes = np.isin(label, truth.label).any() or _has_codes(labels.classes) == has_truth_codes
    if len(truth) and not (has_common_classes and np.isin(image[is_known], truth.image).any()):
        message = _("No label has both an image and a class of the truth.")
        remedy = _("Give --image-labels the file of these boxes, or --image-labels none.")
        raise InputError(FindingCode.OPEN_IMAGES_FILES, message, remedy, path)
    assert labels.verdict is not None
    class_count, edges = len(truth.classes), _list_edges(ancestors, class_indices)
    offsets = image.astype(np.int64) * class_count
    cells = [(offsets + label)[is_known]]
    for is_selected, directed_edges in ((labels.verdict, edges), (~labels.verdict, edges[:, ::-1])):
        selected_rows = np.flatnonzero(is_known & is_selected)
        rows, implied_labels = _expand_labels(label[selected_rows], directed_edges)
        cells.append(offsets[selected_rows[rows]] + implied_labels)
    # As fields, the labels follow every later selection of images and classes.
    cell_images, cell_labels = np.divmod(sort_unique(np.concatenate(cells)), class_count)
    image_starts = cell_images.searchsorted(np.arange(1, len(truth.images)))
    verified = [image_labels.tolist() for image_labels in np.split(cell_labels, image_starts)]
    truth = replace(
        truth,
        images=replace(truth.images, fields=_add_field(truth.images.fields, VERIFIED_CLASSES_FIELD, verified)),
        classes=replace(truth.classes, fields=_add_field(truth.classes.fields, CLASS_KEY_FIELD, range(class_count))),
    )
    evidence = _(
        "A class is scored only in the images where it has a box, or {file} verifies it as present or absent.",
        to_display_path(path),
    )
    return _record_file(truth, path, "image_labels", evidence)


def _append_labelled_images(
    truth: AnnotationSet, labels: AnnotationSet, options: ScoringOptions
) -> tuple[AnnotationSet, IntArray]:
    """Return `truth` with the images that have `labels` but no box, and the index in it of each image of `labels`."""
    if not truth.images.is_explicit:
        labels = replace(labels, images=replace(labels.images, names=labels.images.identifiers, ids=None))
    indices = join_images(truth, labels)
    is_subset = truth.excluded_image_count or (options.image_set is not None and os.path.isfile(options.image_set))
    if is_subset or truth.images.is_explicit:
        return truth, indices
    new_indices = np.flatnonzero(indices < 0)
    indices[new_indices] = len(truth.images) + np.arange(len(new_indices))
    images = truth.images.append_images([labels.images.identifiers[index] for index in new_indices.tolist()])
    return replace(truth, images=images), indices


def _has_codes(classes: Catalog) -> bool:
    """Return whether `classes` are identified by codes such as /m/01g317, and not only by names."""
    return any(str(code).startswith("/") for code in classes.ids or classes.identifiers)


def _index_classes(classes: Catalog) -> dict[str, int]:
    """Return the index in `classes` of each name and of each id."""
    indices = {str(class_id): index for class_id, index in classes.index_by_id.items()}
    return indices | {name: index for index, name in enumerate(classes.identifiers)}


def _append_classes(
    truth: AnnotationSet, codes: Sequence[str], options: ScoringOptions
) -> tuple[AnnotationSet, dict[str, int]]:
    """Return `truth` with each of `codes` as a class, and the class index of each code."""
    classes, indices = truth.classes, _index_classes(truth.classes)
    new_codes = [code for code in codes if code not in indices]
    indices |= {code: len(classes) + offset for offset, code in enumerate(new_codes)}
    description_paths = find_class_descriptions(truth.source)
    new_classes = apply_class_descriptions(Catalog.from_ambiguous(new_codes), description_paths, options.encoding)
    classes = replace(
        classes,
        names=[*classes.identifiers, *new_classes.identifiers],
        ids=None if classes.ids is None else [*classes.ids, *new_codes],
        merged_ids=classes.merged_ids and {**classes.merged_ids, **{normalize_id(c): indices[c] for c in new_codes}},
        fields=classes.fields.take(np.append(np.arange(len(classes)), np.full(len(new_codes), -1))),
    )
    return replace(truth, classes=classes), {code: indices[code] for code in codes}


def _list_edges(ancestors: Ancestors, class_indices: dict[str, int]) -> IntArray:
    """Return the distinct (class index, ancestor index) rows of `ancestors`."""
    edges = {(class_indices[code], class_indices[other]) for code, others in ancestors.items() for other in others}
    return np.array(sorted(edge for edge in edges if edge[0] != edge[1]), np.intp).reshape(-1, 2)


def _expand_labels(labels: IntArray, edges: IntArray) -> tuple[IntArray, IntArray]:
    """For each (source, target) row of `edges` whose source is in `labels`, return the index there and the target."""
    sources, targets = edges[edges[:, 0].argsort(kind="stable")].T
    starts = sources.searchsorted(labels)
    counts = sources.searchsorted(labels, "right") - starts
    return np.repeat(np.arange(len(labels)), counts), targets[concatenate_ranges(starts, counts)]


def _add_field(fields: ExtraFields, name: str, values: Sequence[Any]) -> ExtraFields:
    return ExtraFields(partial(_read_field, fields, name, values))  # a partial can be pickled for a cluster


def _read_field(fields: ExtraFields, added_name: str, values: Sequence[Any], name: str) -> Sequence[Any] | None:
    return values if name == added_name else fields.get(name)


def _record_file(truth: AnnotationSet, path: Path, question: Question, evidence: str) -> AnnotationSet:
    """Add `path` to the files of `truth`, which are hashed and never overwritten, and record it under `question`."""
    if files := truth.source.files:
        files = tuple(dict.fromkeys([*files, os.path.abspath(find_disk_path(path))]))
    truth = replace(truth, source=replace(truth.source, files=files))
    return truth.add_inference(Inference(question, path.name, evidence, ScoringOptions.get_flag(question)))
