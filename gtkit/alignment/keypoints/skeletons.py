"""Give the sets one skeleton per class, with their keypoints in its order."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gtkit.alignment.keypoints.sigmas import SigmaResolver, has_coco_names, make_missing_sigmas_error
from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import InputError, format_examples, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.core.inference import Inference
from gtkit.core.keypoints import NO_SKELETON, Skeleton
from gtkit.geometry.keypoints import get_keypoints
from gtkit.i18n.message import Message, _, format_count, join_messages
from gtkit.options.matching import MatchingOptions
from gtkit.utils.arrays import IntArray, argsort_by_keys, mark_group_starts
from gtkit.utils.normalization import to_alphanumeric_key

_MAX_EVIDENCE_COUNT = 3


class _Group(NamedTuple):
    """The rows of one set that have one class and one skeleton."""

    set_index: int
    rows: IntArray
    skeleton: Skeleton


def join_skeletons(sets: Sequence[AnnotationSet], options: MatchingOptions) -> list[AnnotationSet]:
    """Return `sets`, which share a class catalog, over one list of skeletons that have the sigmas of `options`.

    Keypoints are joined by name where two sets have names, and otherwise by index or by --keypoint-order.
    """
    class_names, groups_by_class = sets[0].classes.display_names, _group_rows(sets)
    resolver, evidence = SigmaResolver(options, class_names), list[Message]()
    padded_size = max(
        (entry.size for annotations in sets for entry in get_keypoints(annotations).skeletons if entry.names), default=0
    )
    skeleton_by_class, moves = {}, defaultdict(list)
    for label, groups in groups_by_class.items():
        reference = _select_reference(groups, sets)
        skeleton, reason = resolver.resolve_skeleton(reference.skeleton, class_names[label])
        if skeleton.sigmas is None and any(_needs_sigmas(group, sets) for group in groups):
            raise make_missing_sigmas_error(skeleton, class_names[label], sets[reference.set_index].source.path)
        skeleton_by_class[label], evidence = skeleton, [*evidence, *filter(None, [reason])]
        for group in groups:
            if group.set_index and options.keypoint_order not in (None, "same"):
                order = _parse_order(options, groups[0].skeleton if groups[0].skeleton.names else skeleton, group)
                order = [order[index] for index in _find_order(reference, groups[0], sets, padded_size, options)]
            else:
                order = _find_order(reference, group, sets, padded_size, options)
            moves[group.set_index].append((group.rows, label, order))
    # A class that only the predictions have can be confused with a class of the truth, if they are as large.
    known_by_size = {entry.size: entry for entry in reversed(skeleton_by_class.values()) if entry.sigmas}
    for label, entry in skeleton_by_class.items():
        if entry.sigmas is None and entry.names is None:
            skeleton_by_class[label] = known_by_size.get(entry.size, entry)
    joined = [_reorder_points(entry, moves[index], skeleton_by_class) for index, entry in enumerate(sets)]
    if evidence:
        text = join_messages(" ", evidence[:_MAX_EVIDENCE_COUNT])
        joined[0] = joined[0].add_inference(Inference("sigmas", "dataset", text, "--sigmas"))
    return joined


def _group_rows(sets: Sequence[AnnotationSet]) -> dict[int, list[_Group]]:
    groups_by_class = defaultdict(list)
    for set_index, annotations in enumerate(sets):
        keypoints = get_keypoints(annotations)
        rows = np.flatnonzero((keypoints.skeleton >= 0) & (annotations.label >= 0))
        rows = rows[argsort_by_keys(annotations.label[rows], keypoints.skeleton[rows])]
        starts = np.flatnonzero(mark_group_starts(annotations.label[rows], keypoints.skeleton[rows]))
        for part in np.split(rows, starts)[1:]:
            skeleton = keypoints.skeletons[keypoints.skeleton[part[0]]]
            groups_by_class[int(annotations.label[part[0]])].append(_Group(set_index, part, skeleton))
    return groups_by_class


def _select_reference(groups: list[_Group], sets: Sequence[AnnotationSet]) -> _Group:
    """Return the group whose skeleton is used: a named one, the truth's first, or else one in COCO's order."""
    reference = min(
        groups,
        key=lambda group: (
            group.skeleton.names is None,
            not get_keypoints(sets[group.set_index]).is_truth,
            not has_coco_names(group.skeleton),
            group.skeleton.sigmas is None,
            group.skeleton.flip_indices is None,
        ),
    )
    if groups[0].skeleton.names is None and groups[0].skeleton.size == reference.skeleton.size:
        sigmas = groups[0].skeleton.sigmas or reference.skeleton.sigmas
        return reference._replace(skeleton=replace(reference.skeleton, sigmas=sigmas))
    return reference


def _needs_sigmas(group: _Group, sets: Sequence[AnnotationSet]) -> bool:
    """Predictions alone are compared with nothing, and neither are labels without a labelled keypoint."""
    is_prediction = group.set_index > 0 and get_keypoints(sets[0]).is_truth
    return not is_prediction and bool(get_keypoints(sets[group.set_index]).is_present[group.rows].any())


def _find_order(
    reference: _Group, group: _Group, sets: Sequence[AnnotationSet], padded_size: int, options: MatchingOptions
) -> list[int]:
    """Return the index in `group` of each keypoint of `reference`. YOLO pads all classes to `padded_size`."""
    expected, actual, annotations = reference.skeleton, group.skeleton, sets[group.set_index]
    keys, actual_keys = (list(map(to_alphanumeric_key, entry.display_names)) for entry in (expected, actual))
    is_padded = actual.names is None and actual.size == padded_size and annotations.source.keypoint_shape is not None
    file_name, path = sets[reference.set_index].source.name, annotations.source.path
    class_name = format_value(annotations.classes.display_names[annotations.label[group.rows[0]]])
    if actual.size != expected.size and not is_padded:
        message = _(
            "The class {name} has {keypoints} here, and {count} in {file}.",
            class_name,
            format_count(actual.size, "keypoint"),
            expected.size,
            file_name,
        )
        remedy = _("Write x, y and a visibility or a confidence for each keypoint of one skeleton.")
        raise InputError(FindingCode.SKELETON_MISMATCH, message, remedy, path, annotations.locate_row(group.rows[0]))
    if actual.names is None or keys == actual_keys or options.keypoint_order == "same":
        return list(range(expected.size))
    if sorted(keys) == sorted(actual_keys) and len(set(keys)) == len(keys):
        return list(map(actual_keys.index, keys))
    message = _(
        "The class {name} has the keypoints {actual} here, and {expected} in {file}.",
        class_name,
        format_examples([name for name in actual.names if to_alphanumeric_key(name) not in keys] or actual.names),
        format_examples(
            [name for name in expected.display_names if to_alphanumeric_key(name) not in actual_keys]
            or expected.display_names
        ),
        file_name,
    )
    remedy = _(
        "Use the same names in both. Or give --keypoint-order with the first set's names in the order of the other "
        "sets, or --keypoint-order same if the order is the same."
    )
    raise InputError(FindingCode.SKELETON_MISMATCH, message, remedy, path)


def _parse_order(options: MatchingOptions, skeleton: Skeleton, group: _Group) -> list[int]:
    """Return the index in `group` of each keypoint of `skeleton`, by the names or indices of --keypoint-order."""
    keys = list(map(to_alphanumeric_key, (options.keypoint_order or "").split(",")))
    for names in (skeleton.display_names, Skeleton(skeleton.size).display_names):
        expected_keys = list(map(to_alphanumeric_key, names))
        if sorted(keys) == sorted(set(expected_keys)) and len(keys) == skeleton.size == group.skeleton.size:
            return list(map(keys.index, expected_keys))
    raise options.make_option_error(
        "keypoint_order", _("same, or each of {examples} once", format_examples(skeleton.display_names, 20))
    )


def _reorder_points(
    annotations: AnnotationSet, moves: list[tuple[IntArray, int, list[int]]], skeleton_by_class: dict[int, Skeleton]
) -> AnnotationSet:
    """Apply `moves`, each of which has rows, their class, and the old index of each of its keypoints."""
    keypoints, skeletons = get_keypoints(annotations), tuple(dict.fromkeys(skeleton_by_class.values()))
    width, skeleton = max((entry.size for entry in skeletons), default=0), np.full(len(annotations), NO_SKELETON)
    is_unchanged = keypoints.points.shape[1] == width and all(move[2] == list(range(width)) for move in moves)
    points = keypoints.points if is_unchanged else np.zeros((len(annotations), width, 3))
    for rows, label, order in moves:
        skeleton[rows] = skeletons.index(skeleton_by_class[label])
        if not is_unchanged:
            points[rows, : len(order)] = keypoints.points[rows[:, None], order]
    return replace(annotations, keypoints=replace(keypoints, points=points, skeleton=skeleton, skeletons=skeletons))
