"""The format of YOLO lines: a class id, a shape or a pose, then an optional score and an optional track id.

Ultralytics' `save_txt` writes the score on all lines or on none, but the track id only in frames that have tracks. So
a set has one `LineFormat`, and the length of each line tells whether it ends in a track id.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gtkit.core.diagnostics import InputError, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.core.inference import Inference
from gtkit.formats.context import LoadContext
from gtkit.formats.line_parser import Lines
from gtkit.i18n.message import _
from gtkit.utils.arrays import BoolArray, FloatArray, IntArray, sort_unique

type KeypointShape = tuple[int, int]

_SAMPLE_LINE_COUNT = 1000
_MAX_STEP_RATIO = 0.75
_MAX_KEYPOINT_OFFSET = 0.6  # from the centre of the box, in units of its size


@dataclass(frozen=True)
class LineFormat:
    has_score: bool
    keypoint_shape: KeypointShape | None = None
    """The number of keypoints and of values per keypoint. None for boxes and polygons."""

    @property
    def name(self) -> str:
        """The value of --line-format that states this format."""
        return ("pose" if self.keypoint_shape else "shape") + "-score" * self.has_score

    def count_coordinates(self, lines: Lines) -> IntArray:
        """Count the values in each of `lines` that belong to its box, polygon or pose."""
        if self.keypoint_shape:
            return np.full(len(lines), 4 + self.keypoint_shape[0] * self.keypoint_shape[1])
        return (lines.count - 1 - self.has_score) // 2 * 2

    def count_track_ids(self, lines: Lines) -> IntArray:
        """Count the values in each of `lines` that remain after its coordinates and score."""
        return lines.count - 1 - self.has_score - self.count_coordinates(lines)

    def match_lines(self, lines: Lines) -> BoolArray:
        """Return a mask of the `lines` that are valid in this format."""
        id_counts, last_values = self.count_track_ids(lines), _get_last_values(lines)
        is_integer = (last_values % 1 == 0) & (last_values >= 0)
        is_valid: BoolArray = (self.count_coordinates(lines) >= 4) & (
            (id_counts == 0) | ((id_counts == 1) & is_integer)
        )
        if not self.has_score and not self.keypoint_shape:
            is_valid &= (id_counts == 1) | (lines.count == 5) | ~is_integer | (last_values <= 1)
        return is_valid

    def describe_fields(self, score_position: str) -> str:
        """Return the fields of a line with its score at `score_position`, without its track id."""
        fields = "x y width height" + " keypoints" * bool(self.keypoint_shape)
        if self.has_score:
            fields = f"score {fields}" if score_position == "second" else f"{fields} score"
        return f"class_id {fields}"


def infer_line_format(lines: Lines, declared_shapes: Sequence[KeypointShape], context: LoadContext) -> LineFormat:
    """Return the format of most `lines`. Raise `InputError` if they have two valid interpretations.

    `declared_shapes` are the values of `kpt_shape` that may apply. --line-format applies only where it matches,
    since the truth and the predictions of one command have different formats.
    """
    if not len(lines):
        return LineFormat(has_score=context.role == "predictions")
    declared_shape = next((shape for shape in declared_shapes if _match_pose(lines, shape).mean() >= 0.5), None)
    if explicit_name := context.options.line_format:
        pose_shapes = [declared_shape] if declared_shape else list(_list_keypoint_shapes(lines))
        for shape in pose_shapes if explicit_name.startswith("pose") else [None]:
            explicit_format = LineFormat(explicit_name.endswith("score"), shape)
            if explicit_format.match_lines(lines).mean() > 0.5:
                return explicit_format
    shape = declared_shape or _infer_keypoint_shape(lines, context)
    return LineFormat(_infer_has_score(lines, shape, context), shape)


def make_inference(line_format: LineFormat, lines: Lines) -> Inference:
    """Return the inference that records how `lines`, all valid in `line_format`, are read."""
    subject = _("a box with keypoints") if line_format.keypoint_shape else _("a box or a polygon")
    evidence = (
        _("Each line is read as {subject}, with a score.", subject)
        if line_format.has_score
        else _("Each line is read as {subject}, without a score.", subject)
    )
    if id_count := int(line_format.count_track_ids(lines).sum()):
        evidence += " " + _("A track id ends {count:,} of {total:,} lines.", id_count, len(lines))
    return Inference("line_format", line_format.name, evidence, "--line-format")


def _get_last_values(lines: Lines) -> FloatArray:
    return lines.numbers[lines.start + lines.count - 1]


def _match_pose(lines: Lines, shape: KeypointShape) -> BoolArray:
    return LineFormat(False, shape).match_lines(lines) | LineFormat(True, shape).match_lines(lines)


def _list_keypoint_shapes(lines: Lines) -> Iterator[KeypointShape]:
    """Yield the shapes that the median line length allows, with 3 and then with 2 values per keypoint."""
    value_counts, last_values = lines.count - 5, _get_last_values(lines)
    has_id = (last_values % 1 == 0) & (last_values >= 1)
    for dimension, counts in ((3, value_counts), (2, value_counts - has_id)):
        if (keypoint_count := int(np.median(counts)) // dimension) > 0:
            yield keypoint_count, dimension


def _infer_keypoint_shape(lines: Lines, context: LoadContext) -> KeypointShape | None:
    """Return the shape of keypoints that no `kpt_shape` declares, or None for boxes and polygons."""
    for shape in _list_keypoint_shapes(lines):
        keypoint_count, dimension = shape
        indices = np.flatnonzero(_match_pose(lines, shape))
        if 2 * len(indices) <= len(lines):
            continue
        indices = indices[:: len(indices) // _SAMPLE_LINE_COUNT + 1]
        values = lines.numbers[lines.start[indices, None] + 1 + np.arange(4 + keypoint_count * dimension)]
        flags = values[:, 6::3]
        if dimension == 3 and np.isin(flags, (0, 1, 2)).all(axis=1).mean() > 0.5 and (flags == 2).any():
            return shape
        if keypoint_count >= 3 and _resembles_pose(values, dimension).mean() > 0.5:
            if dimension == 3:
                return shape
            # Without a third value per keypoint, only (width, height) is an outlier in a polygon.
            suffix = "-score" * _infer_has_score(lines, shape, context)
            message = _(
                "The line {text} may hold a box with keypoints, or a polygon.", format_value(lines.text[indices[0]])
            )
            remedy = _(
                "Give --line-format {pose} for keypoints, or --line-format {shape} for polygons.",
                f"pose{suffix}",
                f"shape{suffix}",
            )
            raise InputError(FindingCode.BAD_LINE, message, remedy, context.path)
    return None


def _resembles_pose(values: FloatArray, dimension: int) -> BoolArray:
    """Mask the rows whose keypoints lie in their box, and closer together than the same `values` do as vertices."""
    centres, sizes = values[:, None, :2], values[:, None, 2:4]
    keypoints = values[:, 4:].reshape(len(values), -1, dimension)[..., :2]
    keypoints = np.where((keypoints > 0).any(axis=2, keepdims=True), keypoints, centres)  # (0, 0) is invisible
    vertices = values[:, : values.shape[1] // 2 * 2].reshape(len(values), -1, 2)
    keypoint_step, vertex_step = (
        np.abs(np.diff(points, axis=1)).mean(axis=(1, 2)) for points in (np.hstack([centres, keypoints]), vertices)
    )
    is_inside = (np.abs(keypoints - centres) <= _MAX_KEYPOINT_OFFSET * sizes).all(axis=2)
    is_pose: BoolArray = (is_inside.mean(axis=1) >= 0.75) & (keypoint_step < _MAX_STEP_RATIO * vertex_step)
    return is_pose


def _infer_has_score(lines: Lines, shape: KeypointShape | None, context: LoadContext) -> bool:
    """Decide by the lines that are valid in one format only, unless those that are valid in both outnumber them."""
    scored_format, unscored_format = LineFormat(True, shape), LineFormat(False, shape)
    matches_scored, matches_unscored = scored_format.match_lines(lines), unscored_format.match_lines(lines)
    scored_count, unscored_count = (
        int((matches_scored & ~matches_unscored).sum()),
        int((matches_unscored & ~matches_scored).sum()),
    )
    has_score, evidence_count = scored_count > unscored_count, max(scored_count, unscored_count)
    ambiguous_indices = np.flatnonzero(matches_scored & matches_unscored)
    if evidence_count >= len(ambiguous_indices):
        return has_score
    last_values = _get_last_values(lines)[ambiguous_indices]
    if unscored_format.count_track_ids(lines)[ambiguous_indices].mean() < 0.5:
        inferred_has_score = _has_score_and_id(lines, ambiguous_indices, context)
        message = _("The line {text} may end in a score and a track id, or in a point of a polygon.")
    elif last_values.max() <= 1:
        return has_score or not evidence_count  # a score of 1 and a track id of 1 give the same counts
    else:
        inferred_has_score = (
            True if context.options.score_position else _are_percentages(lines.file[ambiguous_indices], last_values)
        )
        message = _("The line {text} may end in a score, or in a track id.")
    if inferred_has_score is None and evidence_count > 1:
        return has_score
    if inferred_has_score is not None and (not evidence_count or inferred_has_score == has_score):
        return inferred_has_score
    remedy = _(
        "Give --line-format {scored} if the lines have scores, or --line-format {unscored} if not.",
        scored_format.name,
        unscored_format.name,
    )
    raise InputError(
        FindingCode.BAD_LINE, message.format(format_value(lines.text[ambiguous_indices[0]])), remedy, context.path
    )


def _has_score_and_id(lines: Lines, indices: IntArray, context: LoadContext) -> bool | None:
    """Return whether a final 0 or 1 is a track id, not the y of a vertex on the image's edge. None if undecidable."""
    is_id = np.array([lines.text[index].split()[-1] == "1" for index in indices.tolist()])
    if is_id.mean() <= 0.5 or 2 * len(sort_unique(lines.file[indices])) <= len(indices):  # an id occurs once per frame
        return False
    if context.role != "predictions":
        is_box_length = np.isin(lines.count[indices], (7, 11))
        return None if is_box_length.mean() > 0.5 else False
    has_edge_vertex = lines.numbers[(lines.start + lines.count - 3)[indices]] == 1
    return None if has_edge_vertex.mean() > 0.5 else True


def _are_percentages(file_indices: IntArray, values: FloatArray) -> bool | None:
    """Return False if the integers in `values` can only be track ids, or None if they may also be percent scores."""
    is_unique_per_file = len(set(zip(file_indices.tolist(), values.tolist(), strict=True))) == len(values)
    has_percent_range = values.min() != 1 and 25 <= values.max() <= 100  # ids start at 1; 25% is the default threshold
    return False if is_unique_per_file and not has_percent_range else None
