"""Evaluate a large set of detections, computing its overlaps in shards on a cluster."""

from dataclasses import replace
from functools import partial

import numpy as np

from gtkit.core.annotation_set import AnnotationSet
from gtkit.evaluation.dask_executor import MapFunction
from gtkit.evaluation.detection import DetectionEvaluation
from gtkit.geometry.pairs import Pairs
from gtkit.options.scoring import ScoringOptions

SHARD_SIZE = 1 << 16  # predictions


class ShardedDetectionEvaluation(DetectionEvaluation):
    """A detection evaluation whose overlapping pairs are computed through `map_function`."""

    def __init__(
        self, truth: AnnotationSet, predictions: AnnotationSet, options: ScoringOptions, map_function: MapFunction
    ) -> None:
        super().__init__(truth, predictions, options)
        all_predictions, rows = self.predictions.without_metadata, np.arange(len(self.predictions))
        starts = range(0, len(all_predictions), SHARD_SIZE)
        shards = [all_predictions.take(rows[start : start + SHARD_SIZE]) for start in starts]
        shard_pairs = map_function(partial(_find_shard_pairs, self.truth.without_metadata, options), shards)
        self._pairs = Pairs.concatenate(
            [
                replace(pairs, prediction=pairs.prediction + start)
                for pairs, start in zip(shard_pairs, starts, strict=True)
            ]
        )


def _find_shard_pairs(truth: AnnotationSet, options: ScoringOptions, shard: AnnotationSet) -> Pairs:
    evaluation = object.__new__(DetectionEvaluation)
    evaluation.truth, evaluation.predictions, evaluation.options = truth, shard, options
    return evaluation._pairs
