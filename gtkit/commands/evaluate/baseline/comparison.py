"""Accept a stored report as the baseline of an evaluation, or refuse it. Also write what a later run needs for that."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import msgspec

from gtkit.commands.evaluate.baseline import released
from gtkit.commands.evaluate.baseline.fingerprint import (
    Fingerprint,
    are_checksums_close,
    compute_fingerprint,
    count_objects,
)
from gtkit.commands.evaluate.baseline.metrics import collect_metrics, count_cases
from gtkit.commands.evaluate.baseline.settings import (
    describe_difference,
    describe_setting_differences,
    resolve_settings,
)
from gtkit.commands.evaluate.baseline.stored_report import GateData, StoredReport, read_metrics
from gtkit.core.diagnostics import Finding, InputError, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.evaluation.base import BaseEvaluation
from gtkit.evaluation.baseline import Baseline, MetricKey
from gtkit.i18n.message import Message, _, join_messages
from gtkit.utils.normalization import casefold_name

_MAX_LISTED_DIFFERENCES = 6
_SIZE_METRIC = re.compile(r"\.A[PR][sml]$|(^|\.)size")
_UNIT_DESCRIPTIONS = {
    "object": _("`gtkit evaluate`"),
    "window": _("`gtkit windows` on windows"),
    "image": _("`gtkit windows` on whole images"),
}
_RERUN_REMEDY = _("Make a new baseline: evaluate the baseline's predictions again, with this truth and these options.")


def build_gate_data(evaluation: BaseEvaluation, report: Mapping[str, Any]) -> Any:
    """Return what the JSON `report` of `evaluation` lacks to serve as a baseline."""
    stored_metrics, by_class = read_metrics(report), dict[str | None, dict[str, float]]()
    for (name, key), value in collect_metrics(evaluation).items():
        if (name, key) not in stored_metrics and math.isfinite(value):
            by_class.setdefault(name, {})[key] = value
    class_metrics = {str(name): values for name, values in by_class.items() if name is not None}
    data = GateData(
        compute_fingerprint(evaluation), resolve_settings(evaluation), by_class.get(None, {}), class_metrics
    )
    return msgspec.to_builtins(data)


def build_baseline(evaluation: BaseEvaluation, report: StoredReport) -> Baseline:
    """Return `report` as the baseline of `evaluation`, or raise an `InputError` that names what differs."""
    if report.fields.unit != evaluation.unit:
        descriptions = (_UNIT_DESCRIPTIONS[unit] for unit in (report.fields.unit, evaluation.unit))
        _refuse_differences(report, [_("it is a report of {old}, and this is {new}", *descriptions)], _RERUN_REMEDY)
    remedy = _("Give the baseline's options, or evaluate the baseline's predictions again with these.")
    _refuse_differences(report, describe_setting_differences(evaluation, report), remedy)
    remedy = _("Score the baseline's truth and images, or evaluate the baseline's predictions again on these.")
    metrics, findings = dict(report.metrics), list[Finding]()
    if gate_data := report.fields.gate_data:
        fingerprint = compute_fingerprint(evaluation)
        _refuse_differences(report, _describe_truth_differences(gate_data.truth, fingerprint), remedy)
        if not are_checksums_close(gate_data.truth.areas, fingerprint.areas):
            if evaluation.options.geometry == "keypoints":
                _refuse_differences(report, [_("the objects have other areas, which scale OKS")], remedy)
            metrics = {key: value for key, value in metrics.items() if not _SIZE_METRIC.search(key[1])}
            message = _("The objects have other stored areas than in the baseline, so no metric by size is compared.")
            findings.append(Finding(FindingCode.BASELINE_CAVEAT, "info", message, report.name))
    else:
        _check_released_report(evaluation, report, remedy)
        metrics = released.derive_metrics(report) | metrics
        if not (report.fields.inputs.truth.sha256 and evaluation.truth.source.sha256):
            metrics = {key: value for key, value in metrics.items() if not _SIZE_METRIC.search(key[1])}
            message = _("A report of 0.1.0 cannot identify a truth in memory. Only its counts were found to be equal.")
            findings.append(Finding(FindingCode.BASELINE_CAVEAT, "warning", message, report.name, remedy=_RERUN_REMEDY))
    findings += _iterate_warnings(evaluation, report, metrics)
    stored = report.fields
    return Baseline(report.name, stored.inputs.predictions.file, _rename_classes(metrics, evaluation), tuple(findings))


def _refuse_differences(report: StoredReport, differences: Iterable[Message], remedy: Message) -> None:
    if not (phrases := list(dict.fromkeys(differences))):
        return
    if len(phrases) > _MAX_LISTED_DIFFERENCES:
        phrases[_MAX_LISTED_DIFFERENCES:] = [_("and {count:,} more", len(phrases) - _MAX_LISTED_DIFFERENCES)]
    message = _("The baseline is not comparable with this run ({differences}).", join_messages("; ", phrases))
    raise InputError(FindingCode.INCOMPARABLE_BASELINE, message, remedy, report.path)


def _check_released_report(evaluation: BaseEvaluation, report: StoredReport, truth_remedy: Message) -> None:
    differences = list(released.describe_truth_differences(evaluation, report))
    totals, counts = {row.name: row.total for row in report.fields.classes}, count_objects(evaluation.truth)
    if evaluation.unit == "object":
        differences += _describe_count_differences(totals, counts)
    else:  # a classifier's totals are of windows or images, so only the names can be compared
        names = {name for name, total in totals.items() if total} - counts.keys() | counts.keys() - totals.keys()
        differences += [_("only one of them has the class {name}", format_value(name)) for name in sorted(names)]
    _refuse_differences(report, differences, truth_remedy)
    _refuse_differences(report, released.describe_counting_changes(evaluation, report), _RERUN_REMEDY)


def _describe_truth_differences(old: Fingerprint, new: Fingerprint) -> list[Message]:
    """Describe the most specific difference between the truths that `old` and `new` identify, if there is any."""
    differences = _describe_count_differences(old.object_counts, new.object_counts)
    if old.image_count != new.image_count:
        return [describe_difference(_("scored images"), old.image_count, new.image_count), *differences]
    if differences:
        return differences
    if old.unnamed.labels != new.unnamed.labels:
        return [_("the truth has other labels, flags or masks in some images")]
    if not old.unnamed.matches(new.unnamed):
        return [_("the truth has other coordinates")]
    if old.named and new.named and not old.named.matches(new.named):
        return [_("the truth has the same labels, but under other image names")]
    return []


def _describe_count_differences(old: Mapping[str, int], new: Mapping[str, int]) -> list[Message]:
    names = {casefold_name(name): name for name in [*old, *new]}
    old_counts, new_counts = ({casefold_name(name): count for name, count in side.items()} for side in (old, new))
    return [
        describe_difference(_("truth of the class {name}", format_value(name)), old_count, new_count)
        for key, name in names.items()
        if (old_count := old_counts.get(key, 0)) != (new_count := new_counts.get(key, 0))
    ]


def _iterate_warnings(
    evaluation: BaseEvaluation, report: StoredReport, metrics: Mapping[MetricKey, float]
) -> Iterator[Finding]:
    if report.fields.passed is False:
        message = _("The baseline is the report of a run that failed its requirements.")
        remedy = _("Replace the baseline only after a run that passes.")
        yield Finding(FindingCode.BASELINE_CAVEAT, "warning", message, report.name, remedy=remedy)
    if len(evaluation.predictions) and (evaluation.predictions.score is not None) != report.has_scores:
        message = _("Only one of the two runs has scores, so a threshold applies to that one alone.")
        remedy = _("Check that the predictions without scores hold only those that the model accepts.")
        yield Finding(FindingCode.BASELINE_CAVEAT, "warning", message, report.name, remedy=remedy)
    if evaluation.truth.boxes is None and evaluation.case_noun != "image":
        message = _("The truth has no image names, so only the size of each class was compared with the baseline's.")
        yield Finding(FindingCode.BASELINE_CAVEAT, "info", message, report.name)
    if evaluation.unit != "window":
        return
    if (old_count := count_cases(metrics)) != (new_count := count_cases(collect_metrics(evaluation))):
        message = _(
            "The baseline has {old:,} windows and this run {new:,}, so the changes are not the classifier's alone.",
            old_count,
            new_count,
        )
        remedy = _("Require delta.objects.found, or with --nms delta.detector.ap, which count objects.")
        yield Finding(FindingCode.BASELINE_CAVEAT, "warning", message, report.name, remedy=remedy)


def _rename_classes(metrics: Mapping[MetricKey, float], evaluation: BaseEvaluation) -> dict[MetricKey, float]:
    """Key `metrics` by the class names of `evaluation`, whose case may differ."""
    current_names = set(evaluation.class_view.truth.classes.display_names)
    name_by_key = {casefold_name(name): name for name in current_names}
    return {
        (name if name is None or name in current_names else name_by_key.get(casefold_name(name), name), key): value
        for (name, key), value in metrics.items()
    }
