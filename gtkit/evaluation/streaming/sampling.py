"""Read a large table in chunks, and reduce it to a sample that determines how all of it is interpreted.

The sample has rows of each image and of each answer, but of each combination only in `DETAILED_IMAGE_COUNT` images,
so its size does not grow with images times classes. It is independent of the chunk boundaries.
"""

import os
from collections.abc import Sequence
from collections.abc import Set as AbstractSet
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from gtkit.core.annotation_set import AnnotationSet, compute_fingerprints
from gtkit.core.limits import MAX_COORDINATE
from gtkit.core.types import BoxFormat
from gtkit.evaluation.dask_executor import MapFunction
from gtkit.evaluation.streaming.grouping import (
    GroupKey,
    RowGroups,
    assign_strata,
    group_rows,
    list_answer_columns,
    list_image_columns,
)
from gtkit.formats.context import LoadContext
from gtkit.formats.loading import Input, convert_os_errors
from gtkit.formats.tabular.chunking import is_chunkable
from gtkit.formats.tabular.column_mapping import ColumnMapper, Header
from gtkit.formats.tabular.columns import CategoricalColumn, ChunkingUnsupportedError, ChunkReader, ColumnBatch
from gtkit.formats.tabular.reader import build_from_batch, open_table
from gtkit.formats.validation import validate_values
from gtkit.options.input import InputOptions
from gtkit.utils.arrays import Array, BoolArray, IntArray, indices_to_mask, scatter_with_fill
from gtkit.utils.stages import log_items

SAMPLE_SIZE = 50_000  # rows for the checks on box format and scale
DETAILED_IMAGE_COUNT = 200
_SCORE_MIDPOINTS = (0, 0.5, 50)  # of margins, probabilities and percentages
_MAX_CACHED_ROWS = 20_000_000
_EXAMPLES_PER_ANOMALY = 11  # a finding lists ten, and says whether there are more


@dataclass(frozen=True)
class TableSample:
    """The sample of a chunked table, and the readers for a second pass over it."""

    annotations: AnnotationSet
    """The `weight` of a row is the number of table rows that it represents, which have its answer. The `fingerprint`
    is 0 outside the detailed images."""
    chunk_readers: Sequence[ChunkReader]
    """Each returns a batch with the anomaly columns that belong to the answer."""
    batch: ColumnBatch
    """The rows that `annotations` was built from."""

    def index_images(self, aligned: AnnotationSet) -> dict[GroupKey, int]:
        """Return the index of each image that has rows in `aligned`, which derives from `annotations`."""
        return group_rows(*list_image_columns(self.batch)).index_values(self._scatter_values(aligned, aligned.image))

    def index_answers(self, aligned: AnnotationSet) -> dict[GroupKey, int]:
        """Return a row index of `aligned`, which derives from `annotations`, for each answer that it has."""
        rows = self._scatter_values(aligned, np.arange(len(aligned)))
        return group_rows(*list_answer_columns(self.batch)).index_values(rows)

    def find_misrepresented_images(self, aligned: AnnotationSet) -> set[GroupKey]:
        """Return the images that `aligned` excludes, if their rows may have been sampled in place of other images'."""
        images = set(group_rows(*list_image_columns(self.batch)).iterate_keys())
        return images - self.index_images(aligned).keys() if len(images) > DETAILED_IMAGE_COUNT else set()

    def _scatter_values(self, aligned: AnnotationSet, values: IntArray) -> IntArray:
        """Return the `values` of the rows of `aligned` for each row of `batch`, and -1 for the rows that it lacks."""
        line_numbers = self.batch.line_numbers
        return scatter_with_fill(values, line_numbers.searchsorted(aligned.record), len(line_numbers), -1)


class ChunkedTable:
    """A CSV or Parquet file with one column per box coordinate.

    Any other input raises `ChunkingUnsupportedError`, at construction or while it is read.
    """

    def __init__(self, source: Input, options: InputOptions) -> None:
        if not isinstance(source, str | os.PathLike):
            raise ChunkingUnsupportedError
        path, mapper = Path(source), ColumnMapper.from_options(options)
        context = LoadContext(path, options, "predictions")
        with convert_os_errors(path):
            if not path.is_file() or not is_chunkable(context):
                raise ChunkingUnsupportedError
            self._context, self._table = context, open_table(str(path), mapper, context)
            self.header = mapper.map_columns(self._table.column_names, path, self._table.header_location)
        if not self.header.box_roles:
            raise ChunkingUnsupportedError

    def read_sample(
        self, map_function: MapFunction, excluded_images: AbstractSet[GroupKey] = frozenset()
    ) -> TableSample:
        """Read every chunk through `map_function`, and return the table's sample. Call it once per instance.

        Rows of `excluded_images` represent no rows of other images.
        """
        context, header = self._context, self.header
        with convert_os_errors(context.path):
            chunk_readers, row_count = self._table.split_into_chunks(header)
            if len(chunk_readers) < 2:
                raise ChunkingUnsupportedError
            chunk_readers = [
                partial(_read_with_anomalies, read_chunk, context.options.pred_boxes or header.box_format)
                for read_chunk in chunk_readers
            ]
            if row_count <= _MAX_CACHED_ROWS:
                chunk_readers = [_CachedChunk(read_chunk) for read_chunk in chunk_readers]
            sampler, parts = _Sampler(row_count // SAMPLE_SIZE or 1, excluded_images), list[ColumnBatch]()
            for part in log_items(
                "Reading chunks", map_function(sampler.sample_chunk, chunk_readers), len(chunk_readers)
            ):
                parts.append(part)
                if sum(len(pending.line_numbers) for pending in parts) > 4 * len(parts[0].line_numbers):
                    parts = [sampler.downsample_rows(ColumnBatch.concatenate(parts))]
            batch = sampler.downsample_rows(ColumnBatch.concatenate(parts))
            sample = validate_values(build_from_batch(self._table, batch, (str(context.path),), context), context)
        return TableSample(sample, chunk_readers, batch)


class _CachedChunk:
    """A chunk reader that parses once for both passes. Between them, integers are cached as int16 if they fit."""

    def __init__(self, read_chunk: ChunkReader) -> None:
        self._read_chunk, self._cache = read_chunk, list[ColumnBatch]()

    def __call__(self) -> ColumnBatch:
        if self._cache:
            return self._cache.pop()
        batch = self._read_chunk()
        categorical = {
            role: CategoricalColumn(column.values, _downcast_to_int16(column.codes))
            for role, column in batch.categorical.items()
        }
        numbers = {role: _downcast_to_int16(column) for role, column in batch.numbers.items()}
        self._cache = [replace(batch, categorical=categorical, numbers=numbers)]
        return batch


def _downcast_to_int16(column: Array) -> Array:
    with np.errstate(invalid="ignore", over="ignore"):
        downcast = column.astype(np.int16)
    return downcast if np.array_equal(downcast, column) else column


def mask_top_k(values: Array, count: int) -> BoolArray:
    """Return a mask of the `count` highest `values`. Ties keep the lower index."""
    if len(values) <= count:
        return np.ones(len(values), bool)
    cutoff = np.partition(values, -count)[-count]
    mask: BoolArray = values > cutoff
    mask[np.flatnonzero(values == cutoff)[: count - np.count_nonzero(mask)]] = True
    return mask


def _read_with_anomalies(read_chunk: ChunkReader, box_format: BoxFormat | None) -> ColumnBatch:
    """Read a chunk, adding a column that encodes numeric anomalies: NaN, out of range, or a box without area."""
    batch = read_chunk()
    batch = batch.take(~batch.mask_empty_rows(batch.header.columns))
    left, top, width, height = (batch.numbers[role] for role in batch.header.box_roles)
    with np.errstate(invalid="ignore", over="ignore"):
        min_side = (
            np.minimum(width - left, height - top) if box_format in ("xyxy", "yxyx") else np.minimum(width, height)
        )
    anomaly_codes = (min_side <= 0).astype(np.int32) + (min_side < 0)
    for digit, (role, column) in enumerate(batch.numbers.items(), 1):
        limit = np.inf if role == "score" else MAX_COORDINATE
        if not -limit < column.min(initial=0) <= column.max(initial=0) < limit:
            anomaly_codes += 3**digit * (np.isnan(column) + 2 * (np.abs(column) >= limit))
    categorical = {"anomaly": CategoricalColumn(list(map(str, range(anomaly_codes.max(initial=0) + 1))), anomaly_codes)}
    # The meaning of the scores depends on how many are low.
    if "score" in batch.numbers and _has_label_column(batch.header):
        categorical["score range"] = CategoricalColumn(
            list("0123"), np.digitize(batch.numbers["score"], _SCORE_MIDPOINTS).astype(np.int32)
        )
    return replace(batch, categorical=batch.categorical | categorical)


def _has_label_column(header: Header) -> bool:
    return not header.columns.keys().isdisjoint({"class", "class_id", "verdict"})


@dataclass(frozen=True)
class _Sampler:
    """Reduces batches to the rows that the sample needs. It is picklable, for workers."""

    stride: int
    excluded_images: AbstractSet[GroupKey]

    def sample_chunk(self, read_chunk: ChunkReader) -> ColumnBatch:
        batch = read_chunk()
        sums: dict[str, Array] = {"weight": np.ones(len(batch.line_numbers), np.int64)}
        if _has_label_column(batch.header):
            sums["fingerprint"] = compute_fingerprints([batch.numbers[role] for role in batch.header.box_roles])
        return self.downsample_rows(replace(batch, numbers=batch.numbers | sums))

    def downsample_rows(self, batch: ColumnBatch) -> ColumnBatch:
        """Reduce `batch` to representatives of each image and of each answer in each stratum, and to its examples."""
        images = group_rows(*list_image_columns(batch), batch.categorical["anomaly"])
        strata = assign_strata(group_rows(*list_image_columns(batch)), DETAILED_IMAGE_COUNT, self.excluded_images)
        stratum_column = CategoricalColumn(list(map(str, range(DETAILED_IMAGE_COUNT + 2))), strata)
        answers = group_rows(stratum_column, *list_answer_columns(batch))
        score = np.fmax(batch.numbers["score"], -np.inf) if "score" in batch.numbers else None
        is_retained = _mask_representatives(images, score) | _mask_representatives(answers, score)
        is_retained |= batch.line_numbers % self.stride == 0 if score is None else mask_top_k(score, SAMPLE_SIZE)
        is_retained[-2:] = True  # the last rows may hold a total
        anomalies = batch.categorical["anomaly"]
        for code in np.unique(anomalies.codes[answers.first_rows]).tolist():
            if anomalies.values[code] != "0":
                is_retained[np.flatnonzero(anomalies.codes == code)[:_EXAMPLES_PER_ANOMALY]] = True
        rows, retained = np.flatnonzero(is_retained), batch.take(is_retained)
        for name in batch.numbers.keys() & {"weight", "fingerprint"}:  # dropped rows add to the first of their answer
            dropped = np.zeros(len(answers.first_rows), batch.numbers[name].dtype)
            np.add.at(dropped, answers.codes, batch.numbers[name] * ~is_retained)
            retained.numbers[name][rows.searchsorted(answers.first_rows)] += dropped
        if "fingerprint" in retained.numbers:  # a sum over several images identifies nothing
            retained.numbers["fingerprint"][strata[rows] >= DETAILED_IMAGE_COUNT] = 0
        return retained


def _mask_representatives(groups: RowGroups, score: Array | None) -> BoolArray:
    """Return a mask of the first row of each of `groups`, and of its rows with the highest and the lowest `score`."""
    mask = indices_to_mask(groups.first_rows, len(groups.codes))
    if score is not None:
        for ufunc in (np.minimum, np.maximum):
            ufunc.at(extreme := score[groups.first_rows], groups.codes, score)
            rows = np.flatnonzero(score == extreme.take(groups.codes))[::-1]
            mask[scatter_with_fill(rows, groups.codes[rows], len(groups.first_rows), -1)] = True
    return mask
