"""Sequential evaluation of many sets against one ground truth, and their differences from a baseline.

To bound memory, a set's ranked predictions are retained only while a later test may need them.
"""

import logging
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, reduce

import numpy as np

from gtkit.commands.compare.differences import ComparedSet, PairTest, compute_differences, compute_metrics
from gtkit.commands.compare.ranking import Ranking, rank_sets, select_label_metric, select_ranking_metric
from gtkit.commands.compare.report.set_summary import SetSummary
from gtkit.commands.compare.series import CheckpointSeries
from gtkit.commands.compare.set_result import SetResult
from gtkit.commands.compare.truth import PairLoader
from gtkit.commands.compare.worker import SetEvaluator
from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import Finding, InputError
from gtkit.core.extra_fields import ExtraFields
from gtkit.core.finding_codes import FindingCode
from gtkit.core.source import to_display_path
from gtkit.evaluation.dask_executor import MapFunction
from gtkit.formats.loading import Input
from gtkit.i18n.message import _, make_noun
from gtkit.metrics.bootstrap import MetricDifference, apply_holm_correction
from gtkit.options.compare import CompareOptions
from gtkit.utils.arrays import IntArray

_logger = logging.getLogger(__name__)


class ComparisonAnalysis:
    """The state of a comparison, which `evaluate_sets` fills in."""

    def __init__(self, truth: AnnotationSet, options: CompareOptions, series: CheckpointSeries | None) -> None:
        # ExtraFields tracks row selections, so fresh instances map each evaluation's rows back to this truth.
        images = replace(truth.images, fields=ExtraFields(truth.images.fields.get))
        self._input_truth, self.options = replace(truth, images=images, fields=ExtraFields(truth.fields.get)), options
        self.has_boxes, self.series = truth.boxes is not None, series
        self.truth = truth = self._input_truth if self.has_boxes else _build_row_per_image(truth)
        """The objects that a set finds or misses. Without boxes, they are the images that it gets right or wrong."""
        self.entries: dict[str, ComparedSet] = {}
        """The baseline first."""
        self.set_summaries: dict[str, SetSummary] = {}
        """In input order."""
        self.requested_baseline = ""
        """Differs from `baseline` if that set is invalid."""
        self.failures: dict[str, Finding] = {}
        self.findings: list[Finding] = []
        self.boxes, self.class_names = np.zeros((len(truth), 4)), np.full(len(truth), "", object)
        """The box and class name of each object, after alignment."""
        self._is_positive, self._is_found = np.zeros(len(truth), bool), np.zeros(len(truth), bool)
        self._results: dict[str, SetResult] = {}
        self._pair_differences: dict[tuple[str, str], MetricDifference] = {}
        """The tests between two sets of which neither is the baseline, by (reference, set)."""
        self.is_ranked_by_objects = False
        """Whether the sets contain different windows, so that per-window metrics are not comparable."""
        self.common_metrics: dict[str, dict[str, float]] = {}
        """Each set's metrics on the common images and objects. Empty if the original metrics are comparable."""
        self.common_image_count: int | None = None
        """None unless the sets cover different images."""
        self.detector: ComparisonAnalysis | None = None
        """The comparison of the same window sets as detectors, after NMS."""

    def evaluate_sets(
        self, sets: Mapping[str, Input], baseline: str, map_function: MapFunction, load_pair: PairLoader | None
    ) -> None:
        """Evaluate `sets` through `map_function`, starting with `baseline`. `load_pair` is that of the `Truth`.

        An invalid set is recorded in `failures` and skipped. If all are invalid, raise the first `InputError`.
        """
        self.requested_baseline = baseline
        errors, names = [], sorted(sets, key=lambda name: name != baseline)
        results = SetEvaluator(self._input_truth, self.options, SetSummary, load_pair).evaluate_sets(
            [sets[name] for name in names], map_function
        )
        for number, name in enumerate(names, 1):
            _logger.info("Set %d of %d: %s", number, len(sets), name.encode(errors="backslashreplace").decode())
            try:
                if isinstance(outcome := next(results), InputError):
                    raise outcome
                self._add_result(name, *outcome)
                del outcome  # release the set before the next is evaluated
            except InputError as error:
                if error.finding.code == FindingCode.CLUSTER:
                    raise
                errors.append(error)
                self.failures[name] = replace(error.finding, file=to_display_path(error.finding.file or name))
        if not self.entries:
            raise errors[0]
        if baseline in self.failures:
            message = _("The baseline cannot be used, so {name} is the baseline instead.", self.baseline)
            self.findings.append(Finding(FindingCode.OTHER_BASELINE, "warning", message, baseline))
        analyses = [self, *filter(None, [self.detector])]
        for analysis in analyses:
            analysis.set_summaries = {name: analysis.set_summaries[name] for name in sets if name in analysis.entries}
            analysis._equalize_comparison()
            analysis._test_selected_pairs()
        p_values = [p for analysis in analyses for p in analysis._list_p_values()]
        # Holm's method gives equal p-values the same adjusted value, so a dict can hold the result.
        adjusted_p_values = dict(zip(p_values, apply_holm_correction(p_values).tolist(), strict=True))
        for analysis in analyses:
            analysis._replace_p_values(adjusted_p_values)

    @property
    def baseline(self) -> str:
        return next(iter(self.entries))

    @cached_property
    def ranking(self) -> Ranking:
        key = "object_f1" if self.is_ranked_by_objects else select_ranking_metric(self.set_summaries)
        if not self.has_boxes:
            key = select_label_metric(self.set_summaries[self.baseline])
        if self.common_metrics:
            return Ranking(key, {name: self.common_metrics[name][key] for name in self.set_summaries})
        return rank_sets(self.set_summaries, key)

    @property
    def checkpoints(self) -> dict[str, float]:
        """The step of each valid set of `series`, in ascending order. Empty unless there are at least two."""
        steps = {name: step for name, step in self.series.steps.items() if name in self.entries} if self.series else {}
        return steps if len(steps) > 1 else {}

    @property
    def lead(self) -> PairTest | None:
        """The best set against the runner-up. None for a single set."""
        names = self.ranking.names
        return self.get_pair_test(names[1], names[0]) if len(names) > 1 else None

    @property
    def decline(self) -> PairTest | None:
        """The last checkpoint against the best one, which may be the same. None without a series."""
        pair = self._find_best_and_last(self.ranking)
        return self.get_pair_test(pair[0], pair[1]) if pair else None

    @property
    def never_found(self) -> IntArray:
        """The ground truth rows of the objects that no set finds."""
        return np.flatnonzero(self._is_positive & ~self._is_found)

    @property
    def positive_count(self) -> int:
        """The number of objects that at least one set does not ignore."""
        return int(np.count_nonzero(self._is_positive))

    def collect_differences(self, name: str) -> dict[str, MetricDifference]:
        """Return the differences of the set `name` from the baseline by key, with those after NMS as `detector_*`."""
        after_nms = self.detector.collect_differences(name) if self.detector and name in self.detector.entries else {}
        differences = {difference.key: difference for difference in self.entries[name].differences}
        return differences | {f"detector_{key}": difference for key, difference in after_nms.items()}

    def get_pair_test(self, reference: str, name: str) -> PairTest:
        """Return the test of the set `name` against `reference`. One must be the baseline, or the pair selected."""
        key, values = self.ranking.key, self.ranking.values
        difference = self._find_difference(reference, name) or (
            (opposite := self._find_difference(name, reference)) and opposite.swap_sets()
        )
        return PairTest(name, reference, difference or MetricDifference(key, values[reference], values[name]))

    def _find_difference(self, reference: str, name: str) -> MetricDifference | None:
        if reference == self.baseline:
            return self.entries[name].find_difference(self.ranking.key)
        return self._pair_differences.get((reference, name))

    def _find_best_and_last(self, ranking: Ranking) -> list[str]:
        """Return the best checkpoint in `ranking`, the earliest among equals, and the last. Empty without a series."""
        names = list(self.checkpoints)
        return names and [Ranking(ranking.key, {name: ranking.values[name] for name in names}).names[0], names[-1]]

    def _add_result(self, name: str, result: SetResult, summary: SetSummary) -> None:
        entry = self._compare_with_baseline(name, result) if self.entries else ComparedSet(name, result.source)
        self.boxes[result.object_indices], self.class_names[result.object_indices] = result.boxes, result.class_names
        self._is_positive |= result.is_positive
        self._is_found |= result.is_found
        self.entries[name], self.set_summaries[name] = entry, summary
        self._results[name] = replace(result, detector=None)
        if self.options.missing_policy != "skip" and not self.truth.images.splits:  # all sets have the same images
            self._release_ranked_predictions()
        if result.detector and summary.detector:
            self.detector = self.detector or ComparisonAnalysis(self.truth, self.options, self.series)
            self.detector._add_result(name, result.detector, summary.detector)

    def _release_ranked_predictions(self) -> None:
        """Keep the inputs of AP only for the baseline, and for the sets that `lead` or `decline` may yet test."""
        ranking = rank_sets(self.set_summaries, "ap")
        leading_names = [name for name in ranking.names if name != self.baseline][:2]
        ends = self._find_best_and_last(ranking) or list(self.series.steps if self.series else ())
        for name in self._results.keys() - {self.baseline, *leading_names, *ends}:
            self._results[name] = self._results[name].drop_ranking()

    def _compare_with_baseline(self, name: str, result: SetResult) -> ComparedSet:
        baseline = self._results[self.baseline]
        _check_same_task(result, baseline, self.baseline)
        is_common_positive = baseline.is_positive & result.is_positive
        newly_found, newly_missed = (
            np.flatnonzero(is_common_positive & first.is_found & ~second.is_found)
            for first, second in ((result, baseline), (baseline, result))
        )
        if not (has_baseline_images := np.array_equal(baseline.truth_images, result.truth_images)):
            message = _(
                "This set and the baseline cover different images. Their differences are taken on the common ones."
            )
            self.findings.append(Finding(FindingCode.DIFFERENT_IMAGES, "warning", message, name))
        differences = list(compute_differences(baseline, result, self.options))
        return ComparedSet(name, result.source, differences, newly_found, newly_missed, has_baseline_images)

    def _equalize_comparison(self) -> None:
        """Recompute the metrics on the common images, and per object if the sets contain different windows."""
        common_images = reduce(np.intersect1d, (result.truth_images for result in self._results.values()))
        if any(len(result.truth_images) > len(common_images) for result in self._results.values()):
            self.common_image_count = len(common_images)
        if not len(common_images):
            remedy = _("Choose one split with --image-set, or score the whole truth with --missing-images empty.")
            raise InputError(
                FindingCode.NO_COMMON_IMAGES, _("No image is scored for every set, so they cannot be ranked."), remedy
            )
        self.is_ranked_by_objects = len({result.window_digest for result in self._results.values()}) > 1
        if self.is_ranked_by_objects:
            self._results = {name: result.to_object_level() for name, result in self._results.items()}
            for name in list(self.entries)[1:]:
                self.entries[name].differences[:] = self._compute_differences(self.baseline, name)
        if self.is_ranked_by_objects or self.common_image_count is not None:
            for name, result in self._results.items():
                metrics = compute_metrics(result, result.find_images(common_images, result.added_images))
                self.common_metrics[name] = {self._key_prefix + key: value for key, value in metrics.items()}

    @property
    def _key_prefix(self) -> str:
        return "object_" * self.is_ranked_by_objects

    def _compute_differences(self, reference: str, name: str) -> Iterator[MetricDifference]:
        for difference in compute_differences(self._results[reference], self._results[name], self.options):
            yield replace(difference, key=self._key_prefix + difference.key)

    def _test_selected_pairs(self) -> None:
        """Test the pairs of `lead` and `decline` that have no test yet, and release the results."""
        for pair in (self.ranking.names[:2], self._find_best_and_last(self.ranking)):
            if len({*pair} - {self.baseline}) == 2 and {*pair} not in map(set, self._pair_differences):
                for difference in self._compute_differences(*pair):
                    if difference.key == self.ranking.key:
                        self._pair_differences[pair[0], pair[1]] = difference
        self._results.clear()

    def _list_p_values(self) -> list[float]:
        """Return the family of tests. The results select the pairs to test, so every other pair counts as p = 1."""
        differences = [difference for entry in self.entries.values() for difference in entry.differences]
        untested_count = math.comb(len(self.entries) - 1, 2) - len(self._pair_differences)
        return [difference.p for difference in (*differences, *self._pair_differences.values())] + [1] * untested_count

    def _replace_p_values(self, adjusted: Mapping[float, float]) -> None:
        def adjust_differences(differences: Iterable[MetricDifference]) -> list[MetricDifference]:
            return [replace(difference, p=adjusted.get(difference.p, math.nan)) for difference in differences]

        for entry in self.entries.values():
            entry.differences[:] = adjust_differences(entry.differences)
        pairs = self._pair_differences
        self._pair_differences = dict(zip(pairs, adjust_differences(pairs.values()), strict=True))


def _check_same_task(result: SetResult, baseline: SetResult, baseline_name: str) -> None:
    if result.unit != baseline.unit:
        message = _(
            "This set is evaluated per {unit}, but {baseline} per {other}.",
            make_noun(result.unit),
            baseline_name,
            make_noun(baseline.unit),
        )
        remedy = _("Compare sets of one kind. For boxes, --kind windows or --kind detections applies to all sets.")
        raise InputError(FindingCode.MIXED_UNITS, message, remedy, result.source.path)
    if result.positive_class != baseline.positive_class:
        message = _("This set and {baseline} do not have the same positive class.", baseline_name)
        remedy = _("Name it for all sets with --positive NAME.")
        raise InputError(FindingCode.MIXED_UNITS, message, remedy, result.source.path)


def _build_row_per_image(truth: AnnotationSet) -> AnnotationSet:
    rows, flags = np.arange(len(truth.images)), np.zeros(len(truth.images), bool)
    return AnnotationSet(truth.source, truth.images, truth.classes, rows, np.zeros_like(rows), rows, None, flags, flags)
