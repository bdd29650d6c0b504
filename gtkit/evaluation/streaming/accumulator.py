"""Evaluate a large table of windows in chunks.

Most windows are true negatives, which are aggregated into counts and scores. The other rows are retained, and go
through the same `ClassificationEvaluation` as a small table.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from gtkit.core.annotation_set import AnnotationSet
from gtkit.evaluation.classification import ClassificationEvaluation, find_window_pairs
from gtkit.evaluation.dask_executor import MapFunction
from gtkit.evaluation.operating_point import OperatingPoint
from gtkit.evaluation.streaming.grouping import GroupKey, group_rows, list_answer_columns, list_image_columns
from gtkit.evaluation.streaming.sampling import ChunkedTable, TableSample, mask_top_k
from gtkit.formats.loading import Input, convert_os_errors, load_input
from gtkit.formats.tabular.columns import ChunkingUnsupportedError, ChunkReader
from gtkit.geometry.areas import compute_prediction_areas
from gtkit.geometry.registry import GEOMETRIES
from gtkit.matching.match_table import SIZE_BUCKETS, AggregatedNegatives, assign_size_buckets
from gtkit.options.scoring import WindowMatchingOptions, WindowsOptions
from gtkit.utils.arrays import BoolArray, FloatArray, IntArray, argsort_by_keys, indices_to_mask
from gtkit.utils.normalization import to_alphanumeric_key
from gtkit.utils.stages import log_items
lazy from gtkit.evaluation.image_labels import LabelEvaluation

MAX_RETAINED_NEGATIVES = 10_000  # the highest-scoring true negatives, which a report's gallery may show


def evaluate_windows(
    truth: AnnotationSet, source: Input, options: WindowMatchingOptions, map_function: MapFunction
) -> ClassificationEvaluation:
    """Evaluate the windows in `source` against `truth`, in chunks through `map_function` if `options` allow."""
    if truth.boxes is None:
        class_names = truth.classes.display_names
        predictions = load_input(source, options, "predictions", truth_source=truth.source, truth_classes=class_names)
        return LabelEvaluation(truth, predictions, options)
    with suppress(ChunkingUnsupportedError):
        return _evaluate_in_chunks(truth, source, options, map_function)
    return ClassificationEvaluation(
        truth, load_input(source, options, "predictions", truth_source=truth.source), options
    )


def _evaluate_in_chunks(
    truth: AnnotationSet, source: Input, options: WindowMatchingOptions, map_function: MapFunction
) -> ClassificationEvaluation:
    """Raise `ChunkingUnsupportedError` if `options` need data that aggregated windows do not keep."""
    table = ChunkedTable(source, options)
    by = options.by if isinstance(options, WindowsOptions) else ()
    if (
        not GEOMETRIES[options.geometry].is_box_only
        or options.nms is not None
        or set(map(to_alphanumeric_key, by)) & set(map(to_alphanumeric_key, table.header.column_names))
    ):
        raise ChunkingUnsupportedError
    table_sample = table.read_sample(map_function)
    evaluation = ClassificationEvaluation(truth, table_sample.annotations, options)
    if excluded_images := table_sample.find_misrepresented_images(evaluation.aligned.predictions):
        del table_sample  # frees its cached chunks
        table_sample = ChunkedTable(source, options).read_sample(map_function, excluded_images)
        evaluation = ClassificationEvaluation(truth, table_sample.annotations, options)
    if (
        evaluation.predictions.is_normalized
        or evaluation.predictions.was_normalized
        or options.pred_units not in (None, "pixels")
    ):
        raise ChunkingUnsupportedError
    with convert_os_errors(table_sample.annotations.source.path), ThreadPoolExecutor(1) as executor:
        executor.submit(lambda: table_sample.annotations.source.sha256)  # every report needs it; hashing uses one core
        operating_point = evaluation.operating_point
        if options.rule:  # selecting the threshold needs every window's score
            operating_point = _evaluate_all_chunks(
                evaluation, table_sample, OperatingPoint(np.inf), map_function
            ).operating_point
        return _evaluate_all_chunks(evaluation, table_sample, operating_point, map_function)


@dataclass(frozen=True)
class _WindowRows:
    """Windows, each with the index of a sample row that has the same class and verdict."""

    sample_index: IntArray
    image: IntArray
    record: IntArray
    boxes: FloatArray
    score: FloatArray

    def take(self, rows: IntArray) -> _WindowRows:
        return _WindowRows(*(column.take(rows, axis=0) for column in vars(self).values()))

    @staticmethod
    def concatenate(parts: list[_WindowRows]) -> _WindowRows:
        return _WindowRows(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def to_annotation_set(self, sample: AnnotationSet) -> AnnotationSet:
        representatives = replace(sample, boxes=None, score=None, weight=None, fingerprint=None).take(self.sample_index)
        return replace(
            representatives,
            image=self.image,
            record=self.record,
            boxes=self.boxes,
            score=None if sample.score is None else self.score,
        )


@dataclass(frozen=True)
class _NegativeCounts:
    """Aggregated true negatives: counts per bin of (sample row, size bucket) and per image, and scores per class."""

    bins: IntArray
    counts: IntArray
    image_counts: IntArray
    scores: dict[int, FloatArray]


@dataclass(frozen=True)
class _ChunkEvaluator:
    """The picklable state that a worker needs to evaluate a chunk."""

    truth: AnnotationSet
    sample: AnnotationSet
    image_indices: dict[GroupKey, int]
    """The index of each image that is scored."""
    answer_rows: dict[GroupKey, int]
    """A sample row for each answer that is scored."""
    operating_point: OperatingPoint
    options: WindowMatchingOptions
    is_multi_label: bool

    def partition_chunk(self, read_chunk: ChunkReader) -> tuple[_WindowRows, _WindowRows, _NegativeCounts]:
        """Partition the windows that `read_chunk` returns.

        Return the retained rows (accepted, overlapping an object, or in the sample), the `MAX_RETAINED_NEGATIVES`
        highest-scoring true negatives, and the aggregate of the other true negatives.
        """
        rows, windows, negative_indices = self._find_negatives(read_chunk)
        top_indices = negative_indices[mask_top_k(rows.score.take(negative_indices), MAX_RETAINED_NEGATIVES)]
        is_aggregated = indices_to_mask(negative_indices, len(windows))
        retained_indices = np.flatnonzero(~is_aggregated)
        is_aggregated[top_indices] = False
        return (
            rows.take(retained_indices),
            rows.take(top_indices),
            self.aggregate_negatives(rows, windows, np.flatnonzero(is_aggregated)),
        )

    def list_negatives(self, read_chunk: ChunkReader) -> tuple[IntArray, IntArray, IntArray, FloatArray]:
        """Return the record number, class, image and score of each true negative that `read_chunk` returns."""
        rows, windows, indices = self._find_negatives(read_chunk)
        return rows.record[indices], windows.label[indices], rows.image[indices], rows.score[indices]

    def aggregate_negatives(self, rows: _WindowRows, windows: AnnotationSet, indices: IntArray) -> _NegativeCounts:
        """Aggregate the true negatives at `indices` of `rows`, which `windows` holds as an annotation set."""
        size_codes = assign_size_buckets(compute_prediction_areas(windows))
        counts = np.bincount((rows.sample_index * len(SIZE_BUCKETS) + size_codes).take(indices))
        bins, label = np.flatnonzero(counts), windows.label.take(indices)
        scores = {} if windows.score is None else _split_by_label(windows.score.take(indices), label)
        return _NegativeCounts(bins, counts[bins], np.bincount(rows.image.take(indices)), scores)

    def _find_negatives(self, read_chunk: ChunkReader) -> tuple[_WindowRows, AnnotationSet, IntArray]:
        """Return the chunk as rows and as a set, and the indices of its true negatives outside the sample."""
        rows, sample = self._read_rows(read_chunk), self.sample
        windows = rows.to_annotation_set(sample)
        is_retained = self.operating_point.mask_accepted(windows) | _mask_members(rows.record, sample.record)
        is_retained[find_window_pairs(self.truth, windows, self.options, self.is_multi_label).prediction] = True
        return rows, windows, np.flatnonzero(~is_retained)

    def _read_rows(self, read_chunk: ChunkReader) -> _WindowRows:
        batch, sample_scores = read_chunk(), self.sample.score
        image = group_rows(*list_image_columns(batch)).map_rows(self.image_indices).astype(np.int32)
        sample_index = group_rows(*list_answer_columns(batch)).map_rows(self.answer_rows)
        score = np.zeros(len(image))
        if sample_scores is not None and len(sample_scores):
            score = (
                batch.numbers["score"].astype(float) if "score" in batch.numbers else sample_scores.take(sample_index)
            )
            if (is_never_accepted := sample_scores == -np.inf).any():
                score = np.where(is_never_accepted.take(sample_index), -np.inf, score)
        boxes = np.stack([batch.numbers[role] for role in batch.header.box_roles], axis=1).astype(float, copy=False)
        rows, is_scored = (
            _WindowRows(sample_index, image, batch.line_numbers, boxes, score),
            (image >= 0) & (sample_index >= 0),
        )
        return rows if is_scored.all() else rows.take(np.flatnonzero(is_scored))


def _split_by_label(scores: FloatArray, label: IntArray) -> dict[int, FloatArray]:
    if not len(label) or label.min() == label.max():
        return dict.fromkeys(label[:1].tolist(), scores)
    order = argsort_by_keys(label)
    labels, starts = np.unique(label[order], return_index=True)
    return dict(zip(labels.tolist(), np.split(scores.take(order), starts[1:]), strict=True))


def _evaluate_all_chunks(
    evaluation: ClassificationEvaluation,
    table_sample: TableSample,
    operating_point: OperatingPoint,
    map_function: MapFunction,
) -> ClassificationEvaluation:
    """Extend `evaluation`, which covers only `table_sample`, to every window of the table."""
    sample = evaluation.predictions
    evaluator = _ChunkEvaluator(
        evaluation.truth.without_metadata,
        sample.without_metadata,
        table_sample.index_images(evaluation.aligned.predictions),
        table_sample.index_answers(sample),
        operating_point,
        evaluation.options,
        evaluation.aligned.is_multi_label,
    )
    accumulator, retained_parts, top_parts = _NegativeAccumulator(sample), list[_WindowRows](), list[_WindowRows]()
    partitions = map_function(evaluator.partition_chunk, table_sample.chunk_readers)
    for retained, top_negatives, negatives in log_items("Scoring chunks", partitions, len(table_sample.chunk_readers)):
        retained_parts.append(retained)
        accumulator.add(negatives)
        top_negatives = _WindowRows.concatenate([*top_parts, top_negatives])
        is_top = mask_top_k(top_negatives.score, MAX_RETAINED_NEGATIVES)
        windows = top_negatives.to_annotation_set(sample)
        accumulator.add(evaluator.aggregate_negatives(top_negatives, windows, np.flatnonzero(~is_top)))
        top_parts = [top_negatives.take(np.flatnonzero(is_top))]
    sample.source.check_unchanged()
    rows = _WindowRows.concatenate(retained_parts + top_parts)
    rows = rows.take(argsort_by_keys(rows.record))
    sample_positions = rows.record.searchsorted(sample.record)
    counts = np.zeros((len(rows.record), len(SIZE_BUCKETS)), np.int64)
    counts[sample_positions] = accumulator.counts.reshape(-1, len(SIZE_BUCKETS))

    def iterate_negatives() -> Iterator[tuple[IntArray, IntArray, FloatArray]]:
        for record, label, image, score in map_function(evaluator.list_negatives, table_sample.chunk_readers):
            is_aggregated = ~_mask_members(record, rows.record)
            yield label[is_aggregated], image[is_aggregated], score[is_aggregated]
        sample.source.check_unchanged()

    aggregated = AggregatedNegatives(counts, accumulator.image_counts, accumulator.sort_scores(), iterate_negatives)
    return evaluation.extend_to_all_windows(rows.to_annotation_set(sample), aggregated)


def _mask_members(records: IntArray, reference_records: IntArray) -> BoolArray:
    """Return a mask of the `records` in `reference_records`. Both are sorted, so only one slice is searched."""
    start, stop = reference_records.searchsorted([records[0], records[-1] + 1]) if len(records) else (0, 0)
    return np.isin(records, reference_records[start:stop], kind="table")


class _NegativeAccumulator:
    """Accumulates aggregated true negatives. Buffers are sized from the sample's weights, to copy each score once."""

    def __init__(self, sample: AnnotationSet) -> None:
        self.counts = np.zeros(len(sample) * len(SIZE_BUCKETS), np.int64)
        self.image_counts = np.zeros(len(sample.images), np.int64)
        capacities = (
            np.bincount(sample.label + 1, sample.weight).astype(int).tolist() if sample.score is not None else []
        )
        self._scores = {label: np.empty(size) for label, size in enumerate(capacities, -1)}
        self._lengths = dict.fromkeys(self._scores, 0)

    def add(self, negatives: _NegativeCounts) -> None:
        self.counts[negatives.bins] += negatives.counts
        self.image_counts[: len(negatives.image_counts)] += negatives.image_counts
        for label, scores in negatives.scores.items():
            start = self._lengths[label]
            self._lengths[label] = start + len(scores)
            self._scores[label][start : start + len(scores)] = scores

    def sort_scores(self) -> dict[int, FloatArray]:
        """Sort the accumulated scores in place, and return them by class."""
        scores = {label: self._scores[label][:count] for label, count in self._lengths.items() if count}
        for class_scores in scores.values():
            class_scores.sort()
        return scores
