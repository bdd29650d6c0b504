"""The part of one set's evaluation that a comparison retains."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from gtkit.core.annotation_set import ImageCatalog
from gtkit.core.extra_fields import ExtraFields
from gtkit.core.source import Source
from gtkit.evaluation.base import BaseEvaluation
from gtkit.evaluation.classification import ClassificationEvaluation
from gtkit.evaluation.detection import DetectionEvaluation
from gtkit.metrics.bootstrap import resample_metrics
from gtkit.metrics.weighted import RankedPredictions, WeightedMetrics
from gtkit.metrics.weighted_labels import WeightedLabelMetrics
from gtkit.options.compare import CompareOptions
from gtkit.utils.arrays import Array, BoolArray, FloatArray, IntArray, indices_to_mask


@dataclass(frozen=True)
class SetResult:
    """An evaluated set, indexed by the full ground truth regardless of which images or classes it excluded."""

    source: Source
    unit: str
    image_indices: IntArray
    """The ground truth index of each image, or -1 for an image that was added as empty."""
    added_images: Sequence[str]
    object_indices: IntArray
    """The ground truth row of each object. `boxes` and `class_names` hold their values after alignment."""
    boxes: FloatArray
    class_names: Array
    is_positive: BoolArray
    is_found: BoolArray
    metrics: WeightedMetrics
    object_metrics: WeightedMetrics
    """Computed from found objects, missed objects and false positives, so comparable across different windows."""
    window_digest: bytes
    """Equal for two sets that have as many windows on each image and on each object. Empty for other units."""
    detector: SetResult | None
    """The result of the windows that NMS keeps, evaluated as detections."""
    positive_class: str | None = None
    """For a truth without boxes, the class that is scored against the rest, if there is one."""
    _resample_cache: dict[str, FloatArray] = field(default_factory=dict)

    @staticmethod
    def from_evaluation(evaluation: BaseEvaluation, object_count: int) -> SetResult:
        """Extract the result of `evaluation`. `object_count` is the row count of the full ground truth."""
        truth = evaluation.truth
        image_indices, object_indices = (
            _get_original_indices(truth.images.fields, len(truth.images)),
            _get_original_indices(truth.fields, len(truth)),
        )
        names = np.array(truth.classes.display_names, object)[truth.label]
        is_positive, is_found = (
            indices_to_mask(object_indices[rows], object_count) for rows in (~truth.ignored, evaluation.is_detected)
        )
        source = evaluation.predictions.source
        added_images = [truth.images.identifiers[index] for index in np.flatnonzero(image_indices < 0).tolist()]
        object_counts = {
            key: np.bincount(truth.image[rows], minlength=len(image_indices))
            for key, rows in (("tp", evaluation.is_detected), ("fn", ~evaluation.is_detected & ~truth.ignored))
        }
        object_metrics = WeightedMetrics({**object_counts, "fp": evaluation.confusion.by_image["fp"]}, None)
        window_digest, detector = b"", None
        if isinstance(evaluation, ClassificationEvaluation):
            window_digest, detector = evaluation.compute_window_digest(), evaluation.detector
        return SetResult(
            source,
            evaluation.unit,
            image_indices,
            added_images,
            object_indices,
            truth.xywh,
            names,
            is_positive,
            is_found,
            build_weighted_metrics(evaluation),
            object_metrics,
            window_digest,
            SetResult.from_evaluation(detector, object_count) if detector else None,
        )

    @staticmethod
    def from_label_evaluation(evaluation: BaseEvaluation, images: ImageCatalog) -> SetResult:
        """Extract the result of `evaluation` on a truth without boxes. Its `images` take the role of the objects."""
        truth, metrics = evaluation.truth, _build_label_metrics(evaluation)
        image_indices = _find_images(truth.images, images)
        is_known, object_indices = image_indices >= 0, image_indices[image_indices >= 0]
        return SetResult(
            evaluation.predictions.source,
            evaluation.unit,
            image_indices,
            list(compress(truth.images.identifiers, ~is_known)),
            object_indices,
            np.full((len(object_indices), 4), np.nan),
            _list_image_labels(evaluation)[is_known],
            is_positive=indices_to_mask(object_indices, len(images)),
            is_found=indices_to_mask(image_indices[is_known & metrics.is_correct], len(images)),
            metrics=metrics,
            object_metrics=metrics,
            window_digest=b"",
            detector=None,
            positive_class=None if evaluation.is_multiclass else truth.classes.display_names[0],
        )

    @property
    def truth_images(self) -> IntArray:
        """The ground truth indices of the scored images."""
        return self.image_indices[self.image_indices >= 0]

    def find_images(self, truth_rows: IntArray, added_images: Sequence[str]) -> IntArray:
        """Return this set's indices of the truth images `truth_rows`, followed by those of `added_images`.

        An added image that this set lacks has the index -1, and contributes no counts.
        """
        index_by_name = dict(zip(self.added_images, np.flatnonzero(self.image_indices < 0).tolist(), strict=True))
        truth_image_indices = np.flatnonzero(self.image_indices >= 0)
        return np.append(
            truth_image_indices[self.image_indices[truth_image_indices].searchsorted(truth_rows)],
            [index_by_name.get(name, -1) for name in added_images],
        ).astype(np.intp)

    def resample_images(self, image_indices: IntArray, options: CompareOptions) -> dict[str, FloatArray]:
        """Return each metric on bootstrap resamples of `image_indices`, with the count and seed in `options`."""
        samples = self._resample_cache if np.array_equal(image_indices, np.arange(len(self.image_indices))) else {}
        if not samples:
            samples |= resample_metrics(self.metrics, image_indices, options.resamples, options.seed)
        return samples

    def drop_ranking(self) -> SetResult:
        """Return a copy without AP and the objects' boxes, which take most of the memory."""
        metrics, object_metrics = (replace(weighted, ranking=None) for weighted in (self.metrics, self.object_metrics))
        return replace(self, metrics=metrics, object_metrics=object_metrics, boxes=np.empty((0, 4)))

    def to_object_level(self) -> SetResult:
        """Return a copy whose `metrics` are the `object_metrics`."""
        return replace(self, metrics=self.object_metrics, _resample_cache={})


def build_weighted_metrics(evaluation: BaseEvaluation) -> WeightedMetrics:
    """Return the metrics of `evaluation` as a function of per-image weights, for bootstrapping."""
    score, ranked_predictions = evaluation.predictions.score, None
    if score is not None and isinstance(evaluation, DetectionEvaluation) and evaluation.ranked:
        ranked_predictions = RankedPredictions.from_detections(evaluation.table, score, evaluation.ranked)
    elif score is not None:
        ranked_predictions = RankedPredictions.from_windows(evaluation.table, score)
    return WeightedMetrics(evaluation.confusion.by_image, ranked_predictions)


def _find_images(scored_images: ImageCatalog, images: ImageCatalog) -> IntArray:
    """Return the index in `images` of each of `scored_images`, or -1."""
    # Alignment may rename the images of class directories, but it keeps their paths.
    scored_keys, keys = (list(catalog.image_paths or catalog.identifiers) for catalog in (scored_images, images))
    if scored_keys == keys:  # the names of rows may repeat
        return np.arange(len(keys))
    index_by_key = {key: index for index, key in enumerate(keys)}
    return np.array([index_by_key.get(key, -1) for key in scored_keys], np.intp)


def _build_label_metrics(evaluation: BaseEvaluation) -> WeightedLabelMetrics:
    """Return the metrics that apply to `evaluation`, which is binary, multi-class or multi-label."""
    if evaluation.is_multiclass and not evaluation.aligned.is_multi_label:  # micro averages would repeat accuracy
        return WeightedLabelMetrics.from_confusion(evaluation.class_view.confusion, None, ("accuracy", "macro_f1"))
    keys = "macro_f1" if evaluation.is_multiclass else "accuracy", "f1", "precision", "recall"
    return WeightedLabelMetrics.from_confusion(evaluation.confusion, build_weighted_metrics(evaluation).ranking, keys)


def _list_image_labels(evaluation: BaseEvaluation) -> Array:
    """Return the true labels of each image of `evaluation`, as text."""
    truth = evaluation.truth
    texts = np.full(len(truth.images), "", object)
    is_first = indices_to_mask(np.unique(truth.image, return_index=True)[1], len(truth))
    names = np.array(truth.classes.display_names, object)[truth.label]
    np.add.at(texts, truth.image, np.where(is_first, names, "; " + names))
    texts[texts == ""] = evaluation.aligned.negative_name or ""
    return texts


def _get_original_indices(fields: ExtraFields, count: int) -> IntArray:
    return np.arange(count) if fields.rows is None else fields.rows
