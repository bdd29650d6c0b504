"""The report data of one set in a comparison. Its size is independent of the number of predictions."""

from collections.abc import Mapping

import numpy as np

from gtkit.commands.compare.report.cell_cases import RetainedCases
from gtkit.commands.evaluate.report.about import describe_matching_rule, describe_thresholds, list_definitions
from gtkit.commands.evaluate.report.builder import EvaluationReport
from gtkit.commands.evaluate.report.confusion import build_class_matrix
from gtkit.commands.evaluate.report.scope import get_scope
from gtkit.commands.evaluate.report.size_ranges import serialize_size_ranges
from gtkit.commands.evaluate.report.tables import build_threshold_table, list_matrix_labels
from gtkit.evaluation.base import BaseEvaluation
from gtkit.evaluation.detection import DetectionEvaluation
from gtkit.i18n.message import _
from gtkit.reporting.inferences import collect_inferences
from gtkit.reporting.provenance import build_input_facts, serialize_input
from gtkit.utils.arrays import FloatArray, IntArray
lazy from gtkit.commands.evaluate.baseline.metrics import collect_metrics
lazy from gtkit.commands.evaluate.report.image_labels import LabelReport
lazy from gtkit.evaluation.baseline import Baseline

_MAX_CURVE_POINTS = 100

type SetSummaries = Mapping[str, SetSummary]


class SetSummary:
    """The values that the comparison report needs from one evaluation, so that the evaluation can be released."""

    def __init__(self, evaluation: BaseEvaluation) -> None:
        self.as_baseline: Baseline | None = None
        """The metrics that `delta.` requirements can name. None without such a requirement."""
        if any(requirement.is_delta for requirement in evaluation.options.requirements):
            # Each set is its own baseline here. `check_requirements` then substitutes the values of the real one.
            self.as_baseline = evaluation.baseline = Baseline("", "", collect_metrics(evaluation), ())
        report = (LabelReport if evaluation.truth.boxes is None else EvaluationReport)(evaluation)
        self.unit, self.totals, self.threshold = evaluation.unit, evaluation.confusion.totals, evaluation.threshold
        self.scope = get_scope(evaluation)
        self.truth_inferences = collect_inferences([evaluation.truth])
        self.inferences = collect_inferences([evaluation.predictions])
        self.image_count, self.findings, self.requirement_results = (
            self.scope.scored_image_count,
            evaluation.findings,
            evaluation.requirement_results,
        )
        macro = report.serialize_metric_group("macro")
        self.metrics, self.is_multiclass = report.metrics | {"macro_f1": macro["f1"]}, evaluation.is_multiclass
        self.is_multi_label = evaluation.aligned.is_multi_label
        protocols = evaluation.protocol_metrics if isinstance(evaluation, DetectionEvaluation) else {}
        self.serialized_metrics = {"counts": report.counts, "metrics": report.metrics, "intervals": report.intervals}
        self.serialized_metrics |= {name: report.serialize_metric_group(name) for name in protocols}
        self.serialized_metrics["macro"] = macro
        if isinstance(evaluation, DetectionEvaluation):
            self.serialized_metrics |= {
                name: report.serialize_metric_group(name) for name in ("localization", "counting")
            }
        self.serialized_metrics |= serialize_size_ranges(evaluation)
        self.classes = report.tables["classes"]()
        view = evaluation.class_view
        self.labels = list_matrix_labels(view)[: len(view.truth.classes) + view.has_background]
        self.cells, self.matrix = view.confusion.cells, build_class_matrix(evaluation)
        self.has_background = evaluation.has_background
        self.cases = RetainedCases(evaluation)
        sweep = build_threshold_table(evaluation, for_display=True)
        self.curve = sweep.take(_sample_curve(sweep.get_column("recall").values, sweep.get_column("precision").values))
        self.input_metadata = {
            "truth": serialize_input(evaluation.truth),
            "set": serialize_input(evaluation.predictions),
        }
        self.protocol = evaluation.aligned.protocol
        self.truth_facts, self.set_facts = (
            build_input_facts(_("Truth"), evaluation.truth),
            build_input_facts("", evaluation.predictions),
        )
        self.matching_rule, self.threshold_description, self.definitions = (
            describe_matching_rule(evaluation),
            describe_thresholds(evaluation),
            list_definitions(evaluation),
        )
        self.prediction_count = len(evaluation.predictions)
        self.detector: SetSummary | None = SetSummary(report.detector.evaluation) if report.detector else None


def _sample_curve(x: FloatArray, y: FloatArray) -> IntArray:
    """Return the indices of points at equal arc length intervals on the curve (`x`, `y`), including both ends."""
    x, y = np.nan_to_num(x), np.nan_to_num(y, nan=1)
    arc_length = np.cumsum(np.hypot(np.diff(x, prepend=x[:1]), np.diff(y, prepend=y[:1])))
    if len(arc_length) <= _MAX_CURVE_POINTS:
        return np.arange(len(arc_length))
    return np.unique([*arc_length.searchsorted(np.linspace(0, arc_length[-1], _MAX_CURVE_POINTS)), len(arc_length) - 1])
