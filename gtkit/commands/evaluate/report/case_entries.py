"""The cases of an evaluation as parallel arrays, and their captions."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gtkit.evaluation.base import BaseEvaluation
from gtkit.i18n.message import _, join_messages
from gtkit.metrics.error_attribution import Reason
from gtkit.reporting.gallery.cases import Case
from gtkit.reporting.metric_definitions import describe_reasons, format_ratio, truncate_text
from gtkit.utils.arrays import FloatArray, IntArray, argsort_by_keys, take_with_fill


@dataclass(frozen=True)
class CaseEntries:
    """`truth` and `prediction` are row indices, and `reason` is a `Reason`. Each is -1 where absent."""

    image: IntArray
    truth: IntArray
    prediction: IntArray
    overlap: FloatArray
    true_label: IntArray
    predicted_label: IntArray
    reason: IntArray

    def __len__(self) -> int:
        return len(self.image)

    @staticmethod
    def concatenate(parts: Sequence[CaseEntries]) -> CaseEntries:
        """Return the entries of all `parts`, in order."""
        return CaseEntries(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def take(self, rows: IntArray) -> CaseEntries:
        """Return the entries at `rows`."""
        return CaseEntries(*(column[rows] for column in vars(self).values()))

    @property
    def cell_keys(self) -> IntArray:
        """An integer that identifies each entry's cell of the confusion matrix."""
        label_count = int(self.predicted_label.max(initial=0)) + 1
        return np.asarray(self.true_label.astype(np.int64) * label_count + self.predicted_label)


@dataclass(frozen=True)
class CaptionContext:
    """The values of an evaluation that captions need. Unlike the evaluation, it is small enough to retain."""

    class_names: Sequence[str]
    unit: str
    threshold: float
    iou_thresholds: list[float]
    reason_labels: dict[int, str]

    @staticmethod
    def from_evaluation(evaluation: BaseEvaluation) -> CaptionContext:
        """Extract the context of `evaluation`."""
        iou_thresholds = np.unique(evaluation.iou_threshold).tolist()
        reasons = describe_reasons(evaluation.options.geometry, evaluation.unit)
        labels = {int(reason): reasons[reason][0] for reason in Reason if reason != Reason.MISSED}
        names = evaluation.truth.classes.display_names
        return CaptionContext(names, evaluation.unit, evaluation.effective_threshold, iou_thresholds, labels)

    def describe_entries(self, entries: CaseEntries, scores: FloatArray) -> Iterator[Case]:
        """Yield a case without objects for each of `entries`, whose predictions have `scores`."""
        names = [*self.class_names, None]
        columns = entries.image, entries.true_label, entries.predicted_label, entries.overlap, entries.reason, scores
        for image, true_label, predicted_label, overlap, reason, score in zip(
            *(column.tolist() for column in columns), strict=True
        ):
            details = [self.reason_labels[reason]] if reason in self.reason_labels else []
            if math.isfinite(score):
                details.append(_("Score\xa0{score}", format_ratio(score, self.threshold)))
            if self.unit != "image" and math.isfinite(overlap):
                details.append(_("Overlap\xa0{overlap}", format_ratio(overlap, *self.iou_thresholds)))
            true_name, predicted_name = names[true_label], names[predicted_label]
            kind, heading = _describe_outcome(true_name, predicted_name)
            class_name, detail = true_name or predicted_name or "", join_messages(" · ", details)
            yield Case(image, kind, class_name, heading, detail, is_whole_image=self.unit == "image")


def build_legend(unit: str) -> list[str]:
    """Return the legend of the cases of an evaluation per `unit`."""
    return [_("Truth"), _("Window") if unit == "window" else _("Prediction")]


def get_scores(evaluation: BaseEvaluation, entries: CaseEntries) -> FloatArray:
    """Return the score in `evaluation` of each of `entries`, or NaN where there is none."""
    score = evaluation.predictions.score
    return np.full(len(entries), np.nan) if score is None else take_with_fill(score, entries.prediction)


def collect_counted_entries(evaluation: BaseEvaluation) -> CaseEntries:
    """Return the true positives and the errors of `evaluation`, once each and without reasons."""
    entries = evaluation.table.entries
    columns = entries.image, entries.truth, entries.prediction, entries.overlap
    return CaseEntries(*columns, entries.true_label, entries.predicted_label, np.full(len(entries.image), -1))


def collect_true_negatives(evaluation: BaseEvaluation) -> CaseEntries:
    """Return the true negatives of `evaluation` by descending score. A detector has none."""
    table, score = evaluation.table, evaluation.predictions.score
    rows = np.empty(0, np.intp) if table.is_one_to_one else np.flatnonzero(table.background & ~table.accepted)
    rows = rows if score is None else rows[argsort_by_keys(-score[rows])]
    absent, background = np.full(len(rows), -1), np.full(len(rows), len(evaluation.truth.classes))
    return CaseEntries(
        evaluation.predictions.image[rows], absent, rows, np.full(len(rows), np.nan), background, background, absent
    )


def _describe_outcome(true_name: str | None, predicted_name: str | None) -> tuple[str, str]:
    """Return the kind and the heading of a case. None stands for the background."""
    if true_name is None:
        if predicted_name is None:
            return _("Rightly turned down"), _("Rightly turned down")
        return _("False alarm (FP)"), _("False alarm: {predicted}", truncate_text(predicted_name))
    if predicted_name is None:
        return _("Miss (FN)"), _("Miss: {actual}", truncate_text(true_name))
    if predicted_name == true_name:
        return _("Hit (TP)"), _("Hit: {actual}", truncate_text(true_name))
    return _("Mix-up"), _(
        "Mix-up: {actual} taken for {predicted}", truncate_text(true_name), truncate_text(predicted_name)
    )
