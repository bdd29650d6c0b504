"""The untruncated result tables of an evaluation."""

from collections.abc import Mapping, Sequence

import numpy as np

from gtkit.evaluation.base import BaseEvaluation
from gtkit.evaluation.classification import ClassificationEvaluation
from gtkit.evaluation.detection import DetectionEvaluation
from gtkit.i18n.message import _, make_message_table, make_plural
from gtkit.metrics.confusion import ConfusionCells, build_dense_matrix
from gtkit.metrics.curves import floor_to_spreadsheet_precision
from gtkit.metrics.error_attribution import AttributedErrors, Reason
from gtkit.metrics.expression import Expression
from gtkit.metrics.intervals import GroupIntervals
from gtkit.metrics.rates import Counts, compute_rates
from gtkit.reporting.metric_definitions import METRIC_COLUMN_HEADERS, METRIC_DEFINITIONS, describe_reasons
from gtkit.reporting.model import Column, Table, ValueType
from gtkit.utils.arrays import (
    Array,
    FloatArray,
    IntArray,
    argsort_by_keys,
    mark_group_starts,
    rank_within_group,
    take_with_fill,
)

MAX_DENSE_LABELS = 2000  # a larger confusion matrix is output as its nonzero cells
BACKGROUND = _("background")
RATE_LABELS = make_message_table("precision", "recall")
_BOX_COLUMN_LABELS = {"x": _("Left"), "y": _("Top"), "w": _("Width"), "h": _("Height")}


def build_metric_columns(values: Mapping[str, Array | Expression]) -> list[Column]:
    """Return a labelled column for each metric in `values`."""
    columns = []
    for key, value in values.items():
        label, value_type, _description = METRIC_DEFINITIONS[key]
        numbers, formula = (value.value, value.formula) if isinstance(value, Expression) else (value, None)
        columns.append(Column(key, METRIC_COLUMN_HEADERS.get(key, label), value_type, numbers, formula=formula))
    return columns


def build_count_and_rate_columns(counts: Mapping[str, Array], *rate_keys: str) -> list[Column]:
    """Return a column for each of `counts`, then for each of `rate_keys` that the counts define."""
    rates = compute_rates(Counts.from_table({key: column for key, column in counts.items() if key != "ignored"}))
    return build_metric_columns({**counts, **{key: rates[key] for key in rate_keys if key in rates}})


def build_interval_columns(parts: Sequence[Mapping[str, GroupIntervals]]) -> list[Column]:
    """Return the bounds of precision and recall, with a row for each group of each of `parts`."""
    label_templates = {"low": _("{rate} from (95%)"), "high": _("{rate} to (95%)")}
    return [
        Column(
            f"{rate}_{bound}",
            template.format(rate_name).capitalize(),
            "percent",
            np.concatenate([np.empty(0), *(getattr(part[rate].inside, bound) for part in parts)]),
        )
        for rate, rate_name in RATE_LABELS.items()
        for bound, template in label_templates.items()
    ]


def format_positives_label(evaluation: BaseEvaluation) -> str:
    """Return the column label for the number of positives, in the unit of `evaluation`."""
    return _("{units} to find", make_plural(evaluation.unit)).capitalize()


def list_matrix_labels(evaluation: BaseEvaluation) -> list[str]:
    """Return the class names of `evaluation`, then "background". A class with that name gets a suffix.

    A truth without boxes has its own name for the background, or no background at all.
    """
    if (negative_name := evaluation.aligned.negative_name) or not evaluation.has_background:
        return [*evaluation.truth.classes.display_names, *filter(None, [negative_name])]
    return [
        *(
            _("{name} (class)", name) if name.lower() == BACKGROUND else name
            for name in evaluation.truth.classes.display_names
        ),
        BACKGROUND,
    ]


def build_cell_table(labels: Sequence[str], cells: ConfusionCells) -> Table:
    """Build a table with a row for each of `cells`, whose rows and columns index `labels`."""
    true_label, predicted_label, count = cells
    columns = [
        Column("truth", _("Really"), "text", true_label, labels),
        Column("predicted", _("Taken for"), "text", predicted_label, labels),
        Column("count", _("Times"), "count", count),
    ]
    return Table("confusion", columns)


def build_confusion_table(evaluation: BaseEvaluation) -> Table:
    """Build the confusion matrix of `evaluation` as a table: dense up to `MAX_DENSE_LABELS`, and otherwise sparse."""
    labels, cells = list_matrix_labels(evaluation), evaluation.confusion.cells
    if len(labels) > MAX_DENSE_LABELS:
        return build_cell_table(labels, cells)
    matrix = build_dense_matrix(cells, len(labels))
    values: list[Array] = list(matrix.T)
    if evaluation.table.is_one_to_one:
        values[-1] = np.append(matrix[:-1, -1], [np.nan])
    columns = [Column(label, label, "count", counts) for label, counts in zip(labels, values, strict=True)]
    return Table("confusion", [Column.from_text("truth \\ predicted", _("Truth"), labels), *columns])


def build_confused_pair_table(evaluation: BaseEvaluation) -> Table:
    """Build the table of the confused class pairs of `evaluation`, by descending count."""
    true_label, predicted_label, count = evaluation.confusion.cells
    names = evaluation.truth.classes.display_names
    rows = np.flatnonzero((true_label != predicted_label) & (true_label < len(names)) & (predicted_label < len(names)))
    rows = rows[argsort_by_keys(-count[rows])]
    total = evaluation.table.positives[true_label[rows]]
    proportion = Expression.from_variable("count", count[rows]) / Expression.from_variable("total", total)
    columns = [
        *build_cell_table(names, (true_label[rows], predicted_label[rows], count[rows])).columns,
        Column("total", _("Out of"), "count", total),
        Column("share", _("Share"), "percent", proportion.value, formula=proportion.formula),
    ]
    return Table("confused", columns, _("Most confused pairs"), empty=_("No class was taken for another."))


def build_class_table(evaluation: BaseEvaluation) -> Table:
    """Build the table of per-class counts and metrics of `evaluation`."""
    counts = evaluation.confusion.by_class
    columns = [
        Column.from_text("name", _("Class"), evaluation.truth.classes.display_names),
        Column("total", format_positives_label(evaluation), "count", evaluation.table.positives),
        *build_count_and_rate_columns(counts, "precision", "recall", "f1"),
        *build_metric_columns(
            {"ap": evaluation.class_ap}
            | ({"ap50": evaluation.class_ap50} if isinstance(evaluation, DetectionEvaluation) else {})
        ),
        *build_interval_columns([evaluation.confusion.class_intervals]),
    ]
    if isinstance(evaluation, DetectionEvaluation):
        columns += build_metric_columns(evaluation.localization.by_class | evaluation.counting.by_class)
    if isinstance(evaluation.iou_threshold, np.ndarray):
        columns.insert(2, Column("iou_threshold", _("Overlap threshold"), "threshold", evaluation.iou_threshold))
    if (thresholds := evaluation.operating_point.by_class) is not None:
        columns.insert(2, Column("threshold", _("Score threshold"), "threshold", thresholds))
    return Table("classes", columns)


def find_used_classes(evaluation: BaseEvaluation) -> IntArray:
    """Return the indices of the classes of `evaluation` with an object or a prediction, even an ignored one."""
    labels = np.concatenate([evaluation.truth.label, evaluation.predictions.label])
    return np.flatnonzero(np.bincount(labels + 1, minlength=1)[1:])  # NO_CLASS is -1


def build_image_table(evaluation: BaseEvaluation) -> Table:
    """Build the table of per-image counts of `evaluation`, by descending error count."""
    counts, names = evaluation.confusion.by_image, evaluation.truth.images.display_names
    mistake_counts = counts["fp"] + counts["fn"]
    object_counts = np.bincount(evaluation.truth.image[~evaluation.truth.ignored], minlength=len(names))
    columns = [
        Column.from_text("image", _("Image"), names),
        Column("mistakes", _("Mistakes"), "count", mistake_counts),
        Column("objects", _("Labelled objects"), "count", object_counts),
        *build_count_and_rate_columns(
            {key: values for key, values in counts.items() if key != "ignored" or values.any()}, "precision", "recall"
        ),
    ]
    if isinstance(evaluation, ClassificationEvaluation) and len(evaluation.unreached):
        unreached = np.bincount(evaluation.truth.image[evaluation.unreached], minlength=len(names))
        columns.insert(3, Column("unreached", METRIC_DEFINITIONS["objects_unreached"][0], "count", unreached))
    name_ranks = np.argsort(np.argsort(np.array(names, object), kind="stable"))
    return Table("images", columns).take(argsort_by_keys(-mistake_counts, name_ranks))


def build_unreached_table(evaluation: ClassificationEvaluation) -> Table:
    """Build the table of the objects of `evaluation` that no window overlaps sufficiently."""
    truth = evaluation.truth.take(evaluation.unreached)
    columns = [
        Column("image", _("Image"), "text", truth.image, truth.images.display_names),
        Column("class", _("Class"), "text", truth.label, truth.classes.display_names),
        *_build_box_columns(evaluation, truth.xywh),
    ]
    return Table("unreached", columns)


def _build_box_columns(evaluation: BaseEvaluation, boxes: FloatArray) -> list[Column]:
    value_type: ValueType = (
        "ratio" if evaluation.truth.is_normalized or evaluation.predictions.is_normalized else "pixels"
    )
    return [
        Column(key, label, value_type, values)
        for (key, label), values in zip(_BOX_COLUMN_LABELS.items(), boxes.T, strict=True)
    ]


def build_presence_table(evaluation: DetectionEvaluation) -> Table:
    """Build the table of image-level counts per class of `evaluation`."""
    keys = ("tp", "fp", "fn", "tn", "ignored")
    columns = build_count_and_rate_columns(
        {key: evaluation.presence[key] for key in keys}, "accuracy", "precision", "recall", "specificity"
    )
    return Table("presence", [Column.from_text("name", _("Class"), evaluation.truth.classes.display_names), *columns])


def build_mistake_table(evaluation: BaseEvaluation, mistakes: AttributedErrors) -> Table:
    """Build a table with a row for each of `mistakes`, which index the sets of `evaluation`."""
    truth, predictions, names = evaluation.truth, evaluation.predictions, evaluation.truth.classes.display_names
    is_fp, reasons = mistakes.is_fp, describe_reasons(evaluation.options.geometry, evaluation.unit)
    other_labels = np.where(
        is_fp,
        take_with_fill(truth.label, mistakes.truth, -1),
        take_with_fill(predictions.label, mistakes.prediction, -1),
    )
    columns = [
        Column("image", _("Image"), "text", mistakes.image, truth.images.display_names),
        Column("mistake", _("Mistake"), "text", is_fp.astype(np.int8), [_("Miss (FN)"), _("False alarm (FP)")]),
        Column("class", _("Class"), "text", mistakes.label, names),
        Column("reason", _("Reason"), "text", mistakes.reason, [reasons[reason][0] for reason in Reason]),
    ]
    if evaluation.is_multiclass:
        columns.append(
            Column(
                "other_class",
                _("Other class"),
                "text",
                np.where(mistakes.reason == Reason.WRONG_CLASS, other_labels, -1),
                names,
            )
        )
    if predictions.score is not None:
        columns.append(
            Column("score", _("Score"), "score", take_with_fill(predictions.score, mistakes.prediction), optional=True)
        )
    # A missed object shows the ground truth box. A window always shows the window's box.
    uses_truth_box = ~is_fp & evaluation.table.is_one_to_one
    if evaluation.unit != "image":
        boxes = np.where(
            uses_truth_box[:, None],
            take_with_fill(truth.xywh, mistakes.truth),
            take_with_fill(predictions.xywh, mistakes.prediction),
        )
        columns.append(Column("iou", _("Overlap (IoU)"), "ratio", mistakes.overlap, optional=True))
        columns += _build_box_columns(evaluation, boxes)
    return Table(
        "mistakes", columns, priority=rank_within_group(mark_group_starts(is_fp)), empty=_("There are no mistakes.")
    )


def build_threshold_table(evaluation: BaseEvaluation, *, for_display: bool = False) -> Table:
    """Build the table of counts and rates of `evaluation` at each score threshold.

    If `for_display`, round the thresholds down to the precision of a spreadsheet first.
    """
    thresholds = np.empty(0)
    counts: dict[str, IntArray] = dict.fromkeys(("tp", "fp", "fn"), np.empty(0, np.intp))
    if evaluation.curves:
        thresholds = evaluation.curves.list_thresholds(evaluation.effective_threshold)
        if for_display:
            thresholds = np.unique([floor_to_spreadsheet_precision(threshold) for threshold in thresholds])[::-1]
        counts = evaluation.curves.count_at_thresholds(thresholds)
    columns = build_count_and_rate_columns(counts, "precision", "recall", "f1", "false_positive_rate")
    return Table(
        "thresholds",
        [Column("threshold", _("Score threshold"), "threshold", thresholds), *columns],
        _("The counts at each threshold"),
    )
