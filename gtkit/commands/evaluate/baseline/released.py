"""Reports of 0.1.0, which have no fingerprint, lack some metrics, and may count differently from today's code."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path

from gtkit.alignment.classes import to_spelling_key
from gtkit.alignment.verdicts import is_score_mirrored
from gtkit.commands.evaluate.baseline.metrics import collect_metrics, count_cases
from gtkit.commands.evaluate.baseline.settings import OUTPUT_OPTIONS, describe_difference, get_default_settings
from gtkit.commands.evaluate.baseline.stored_report import StoredReport
from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import format_examples
from gtkit.core.extra_fields import SEGMENTATION_FIELD
from gtkit.core.finding_codes import FindingCode
from gtkit.evaluation.base import BaseEvaluation
from gtkit.evaluation.baseline import MetricKey
from gtkit.evaluation.classification import ClassificationEvaluation
from gtkit.evaluation.detection import DetectionEvaluation
from gtkit.i18n.message import Message, _
from gtkit.reporting.provenance import serialize_input, serialize_options


def describe_truth_differences(evaluation: BaseEvaluation, report: StoredReport) -> Iterator[Message]:
    """Yield a phrase for each difference in the scored truth that `report` reveals, besides its class totals."""
    truth, fields, stored = evaluation.truth, report.fields, report.fields.inputs.truth
    if (image_count := _count_images(evaluation, report)) not in (None, len(truth.images)):
        yield describe_difference(_("scored images"), image_count, len(truth.images))
    if isinstance(evaluation, ClassificationEvaluation) and fields.objects.get("total") != evaluation.objects["total"]:
        yield describe_difference(_("objects"), fields.objects.get("total"), evaluation.objects["total"])
    if isinstance(evaluation, DetectionEvaluation):
        old_counts = sorted(count for row in fields.presence if (count := row.tp + row.fn))
        new_counts = evaluation.presence["tp"] + evaluation.presence["fn"]
        if old_counts != sorted(new_counts[new_counts > 0].tolist()):
            yield _("the objects are in other images")
    if not (stored.sha256 and truth.source.sha256):
        return
    if stored.sha256 != truth.source.sha256 and stored.sha256 not in _hash_line_endings(truth):
        yield _("the truth's file has another SHA-256, and a report of 0.1.0 has no fingerprint of its content")
        return
    old = {"truth_boxes": stored.boxes, "pixels": stored.pixels, "truth_units": report.settings.get("truth_units")}
    current = serialize_input(truth)
    new = {"truth_boxes": current["boxes"], "pixels": current["pixels"], "truth_units": evaluation.options.truth_units}
    if report.settings.get("image_set") and evaluation.options.image_set:
        old["image_set"] = Path(str(report.settings["image_set"])).name
        new["image_set"] = Path(evaluation.options.image_set).name
    for name in old:
        if old[name] != new[name]:
            yield describe_difference(evaluation.options.get_flag(name), old[name], new[name])


def _count_images(evaluation: BaseEvaluation, report: StoredReport) -> int | None:
    """Return the number of images that `report` scored, or None if its counts do not imply it."""
    if presence := report.fields.presence:
        return presence[0].tp + presence[0].fp + presence[0].fn + presence[0].tn + presence[0].ignored
    if report.fields.unit != "image":
        return None
    case_count = count_cases({**derive_metrics(report), **report.metrics})
    return case_count // (len(report.fields.classes) or 1) if evaluation.aligned.is_multi_label else case_count


def _hash_line_endings(truth: AnnotationSet) -> list[str]:
    """Return the SHA-256 that the files of `truth` have with LF, and with CRLF."""
    digests = {b"\n": sha256(), b"\r\n": sha256()}
    for file in truth.source.files:
        data = Path(file).read_bytes()
        for line_ending, digest in digests.items():
            digest.update(re.sub(rb"\r?\n", line_ending, data))
    return [digest.hexdigest() for digest in digests.values()]


def describe_counting_changes(evaluation: BaseEvaluation, report: StoredReport) -> Iterator[Message]:
    """Yield a phrase for each changed rule by which 0.1.0 would have counted these inputs differently.

    The baseline's predictions are unavailable. If they had the same format, they are assumed to resemble these.
    """
    fields, predictions = report.fields, evaluation.aligned.predictions
    has_same_format = fields.inputs.predictions.format == predictions.source.format
    has_rejected_rows = predictions.verdict is not None and not predictions.verdict.all()
    if has_same_format:
        if evaluation.unit == "object" and has_rejected_rows and fields.threshold.score is not None:
            yield _("0.1.0 kept the rows whose verdict is no under --score")
        was_mirrored = any(finding.code == FindingCode.CONFIDENCE_IN_ANSWER for finding in fields.findings)
        if is_score_mirrored(evaluation.predictions) and not was_mirrored:
            yield _("0.1.0 did not read each score as the confidence in its own answer")
        if predictions.source.format == "LabelMe" and predictions.score is not None and not fields.thresholds:
            yield _("0.1.0 found no scores in the LabelMe files")
    for annotations in [evaluation.truth, *[predictions] * has_same_format]:
        if any(finding.code == FindingCode.GROUPED_SHAPES for finding in annotations.findings):
            yield _("0.1.0 counted grouped shapes separately")
        line_format = annotations.inferences.get("line_format")
        if line_format and (line_format.value.startswith("pose") or "track id" in line_format.evidence):
            yield _("0.1.0 misread some YOLO lines with keypoints or track ids")
        if annotations.source.format == "Pascal VOC" and any(annotations.fields.get(SEGMENTATION_FIELD) or ()):
            yield _("0.1.0 ignored rotations in Pascal VOC files")
    key_counts = Counter(to_spelling_key(row.name) for row in fields.classes)
    key_counts -= Counter(map(to_spelling_key, evaluation.truth.classes.display_names))
    truth_keys = {to_spelling_key(row.name) for row in fields.classes if row.total}
    if names := [row.name for row in fields.classes if to_spelling_key(row.name) in truth_keys & key_counts.keys()]:
        yield _("0.1.0 counted {names} as different classes", format_examples(names))
    if _has_same_inputs(evaluation, report):
        values = collect_metrics(evaluation)
        if any(abs(value - values.get(key, math.nan)) > 1e-9 for key, value in report.metrics.items()):
            yield _("0.1.0 computed other metrics from these same predictions")


def _has_same_inputs(evaluation: BaseEvaluation, report: StoredReport) -> bool:
    """Return whether `report` is of the same predictions as `evaluation`, read with the same options."""
    old, new = get_default_settings(evaluation.options) | dict(report.settings), serialize_options(evaluation.options)
    names = new.keys() - OUTPUT_OPTIONS - {"score", "protocol", "missing_images"}
    is_same_file = report.fields.inputs.predictions.sha256 == (evaluation.predictions.source.sha256 or "")
    return is_same_file and all(old[name] == new[name] for name in names)


def derive_metrics(report: StoredReport) -> dict[MetricKey, float]:
    """Return the metrics of --require that `report` does not hold, but that follow from those that it does."""
    fields, metrics = report.fields, report.metrics
    derived: dict[MetricKey, float] = {(None, "macro.ap"): metrics.get((None, "ap"), math.nan)}
    class_rows = enumerate(fields.confusion.matrix[:-1])  # the last row and column are the background
    derived[None, "wrong_class"] = sum(
        sum(filter(None, row[:index] + row[index + 1 : -1])) for index, row in class_rows
    )
    tp, fn, found, unreached, total = (
        metrics.get((None, key), 0) for key in ("tp", "fn", "objects.found", "objects.unreached", "objects.total")
    )
    if total and tp + fn + unreached:
        recall = derived[None, "recall_with_unreached"] = min(tp / (tp + fn + unreached), found / total)
        if len(fields.classes) == 1:
            derived[None, "macro.recall_with_unreached"] = recall
            derived[fields.classes[0].name, "recall_with_unreached"] = recall
        elif not unreached:  # the plain recall is an upper bound, so a requirement cannot pass wrongly
            recalls = {key: value for key, value in metrics.items() if key[1] in ("recall", "macro.recall")}
            derived = {(name, f"{key}_with_unreached"): value for (name, key), value in recalls.items()} | derived
    return derived
