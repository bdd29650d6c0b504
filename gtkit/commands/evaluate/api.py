"""The `evaluate` and `windows` functions, and their result classes."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

lazy from pandas import DataFrame

from gtkit.commands.decorators import expand_options
from gtkit.commands.result import Result
from gtkit.core.annotation_set import AnnotationSet
from gtkit.evaluation.base import BaseEvaluation
from gtkit.evaluation.classification import ClassificationEvaluation
from gtkit.evaluation.dask_executor import open_executor
from gtkit.evaluation.detection import DetectionEvaluation
from gtkit.evaluation.sharding import ShardedDetectionEvaluation
from gtkit.evaluation.slicing import Attributes, join_attributes
from gtkit.evaluation.streaming.accumulator import evaluate_windows
from gtkit.formats.loading import Input, is_label_array, load_image_attributes, load_input, load_paired_labels
from gtkit.metrics.rates import nan_to_none
from gtkit.options.scoring import EvaluateOptions, WindowsOptions
from gtkit.reporting.localization import Language
from gtkit.transforms.image_names import rename_images
lazy from gtkit.commands.evaluate.baseline.comparison import build_baseline
lazy from gtkit.commands.evaluate.baseline.stored_report import StoredReport, load_report
lazy from gtkit.commands.evaluate.report.builder import EvaluationReport
lazy from gtkit.commands.evaluate.report.image_labels import LabelReport
lazy from gtkit.commands.evaluate.report.label_wording import build_label_wording
lazy from gtkit.evaluation.image_labels import LabelEvaluation
lazy from gtkit.formats.label_arrays import load_label_arrays


@expand_options(EvaluateOptions)
def evaluate(truth: Input, predictions: Input, *, options: EvaluateOptions) -> Evaluation:
    """Evaluate an object detector by matching its predictions one to one with the ground truth.

    The keyword options are those of `gtkit evaluate`. Each metric is computed on first access.

    Args:
        truth: The ground truth: the path of a file or directory, a DataFrame, or the result of `gtkit.load`.
            Also a COCO dict or object, or the objects of supervision, Ultralytics, torchvision or Hugging Face.
        predictions: The detector's output, in any of the same forms.

    Returns:
        An `Evaluation`, with the counts, metrics (including COCO mAP) and tables. Its `save` method writes reports.

    Raises:
        InputError: An input cannot be read, the inputs do not correspond, or an option is invalid.

    Example:
        >>> result = gtkit.evaluate("truth.json", "detections.json", iou=0.5, score=0.3)
        >>> recall, mean_ap = result.metrics["recall"], result.coco["AP"]
        >>> paths = result.save("report.xlsx")
    """
    return evaluate_inputs(truth, predictions, options)


def evaluate_inputs(truth: Input, predictions: Input, options: EvaluateOptions) -> Evaluation:
    """Implement `evaluate` for `options` that are already built."""
    options, attributes = _load_attributes(options)
    options, baseline_report = _load_baseline(options)
    with open_executor(options.scheduler) as map_function:
        truth = load_input(truth, options, "labels")
        annotation_sets = truth, load_input(predictions, options, "predictions", truth_source=truth.source)
        evaluation = (
            ShardedDetectionEvaluation(*annotation_sets, options.without_scheduler, map_function)
            if options.scheduler
            else DetectionEvaluation(*annotation_sets, options)
        )
    if baseline_report:
        evaluation.baseline = build_baseline(evaluation, baseline_report)
    return Evaluation(evaluation, attributes and join_attributes(evaluation.truth, *attributes))


@expand_options(WindowsOptions)
def windows(truth: Input, windows: Input | None = None, *, options: WindowsOptions) -> WindowEvaluation:
    """Evaluate a classifier on sliding windows or on whole images.

    Each window is scored independently, so several can be true positives for one object, and true negatives are
    counted. The keyword options are those of `gtkit windows`.

    Args:
        truth: The ground truth: the path of a file or directory, a DataFrame, or the result of `gtkit.load`. It
            may have no boxes: a directory per class, a table of image and label, or `y_true` as a list, array, Series
            or tensor.
        windows: The classifier's output, in any of the same forms, with a verdict, label or score in each row. Rows
            without boxes apply to whole images. `y_pred` holds labels, scores, or a column of scores per class. Omit
            it if `truth` is a table of both true and predicted labels.

    Returns:
        A `WindowEvaluation`, with the counts, metrics and tables. Its `save` method writes reports.

    Raises:
        InputError: An input cannot be read, the inputs do not correspond, or an option is invalid.

    Example:
        >>> result = gtkit.windows("truth.json", "windows.csv", classes="stop sign")
        >>> accuracy, true_negatives = result.metrics["accuracy"], result.counts["tn"]
        >>> paths = result.save("report.xlsx")
        >>> macro_f1 = gtkit.windows(["cat", "dog", "fox"], ["cat", "dog", "dog"]).macro["f1"]
    """
    options, attributes = _load_attributes(options)
    options, baseline_report = _load_baseline(options)
    evaluation: ClassificationEvaluation
    if windows is None:
        evaluation = LabelEvaluation(*load_paired_labels(truth, options), options.without_scheduler)
    elif is_label_array(truth, windows):
        evaluation = LabelEvaluation(*load_label_arrays(truth, windows, options), options.without_scheduler)
    else:
        with open_executor(options.scheduler) as map_function:
            evaluation = evaluate_windows(
                load_input(truth, options, "labels"), windows, options.without_scheduler, map_function
            )
    if baseline_report:
        evaluation.baseline = build_baseline(evaluation, baseline_report)
    return WindowEvaluation(evaluation, attributes and join_attributes(evaluation.truth, *attributes))


def _load_attributes[S: EvaluateOptions](options: S) -> tuple[S, tuple[AnnotationSet, Attributes] | None]:
    """Load the table in `options.attributes`, and return it with options that hold only its path.

    The option may be a DataFrame, which must not be serialized with the other options.
    """
    if options.attributes is None:
        return options, None
    rows, columns = load_image_attributes(options.attributes, options.encoding)
    return replace(options, attributes=rows.source.path), (rename_images(rows, options.rename_images), columns)


def _load_baseline[S: EvaluateOptions](options: S) -> tuple[S, StoredReport | None]:
    """Load the report in `options.baseline`, and return it with options that hold only its path."""
    if options.baseline is None:
        return options, None
    report = load_report(options.baseline)
    return replace(options, baseline=report.path), report


class _EvaluationResult(Result):
    """The attributes that `Evaluation` and `WindowEvaluation` share."""

    def __init__(self, evaluation: BaseEvaluation, attributes: Attributes | None = None) -> None:
        super().__init__([evaluation.truth.source, evaluation.predictions.source], evaluation.options)
        self._evaluation, self._attributes = evaluation, attributes

    @cached_property
    def report(self) -> EvaluationReport:
        """The report model that `save` and `to_dict` render."""
        report_type = LabelReport if self._evaluation.truth.boxes is None else EvaluationReport
        return report_type(self._evaluation, self._attributes)

    @property
    def unit(self) -> str:
        """The unit of the counts: "object", "window" or "image"."""
        return self._evaluation.unit

    @property
    def counts(self) -> dict[str, int | None]:
        """The totals "tp", "fp", "fn", "tn" and "ignored". "tn" is None for detections."""
        return self.report.counts

    @property
    def metrics(self) -> dict[str, float | None]:
        """Precision, recall, F1, AP and related metrics over all classes. An undefined metric is None."""
        return dict(self.report.metrics)

    @property
    def intervals(self) -> dict[str, list[float] | None]:
        """The 95% confidence interval of each proportion in `metrics`, as `[low, high]`."""
        return dict(self.report.intervals)

    @property
    def macro(self) -> dict[str, float | None]:
        """Precision, recall and F1, each averaged over the classes for which it is defined."""
        return _replace_nan_with_none(
            {key: float(self._evaluation.macro[key].value) for key in ("precision", "recall", "f1")}
        )

    @property
    def confusion(self) -> DataFrame:
        """The confusion matrix: rows are true classes, columns are predicted classes, and any background is last.

        Past 2,000 labels it has a `count` for each nonzero cell instead, indexed by `truth` and `predicted`.
        """
        frame = self.table("confusion")
        if frame.columns[0] == "truth":
            return frame.set_index(["truth", "predicted"])
        return frame.set_index(frame.columns[0]).rename_axis(index="truth", columns="predicted")

    @property
    def classes(self) -> DataFrame:
        """One row per class, with its counts, precision, recall, F1, AP and confidence intervals."""
        return self.table("classes")

    @property
    def images(self) -> DataFrame:
        """One row per image, with its counts, in descending order of false positives plus false negatives."""
        return self.table("images")

    @property
    def mistakes(self) -> DataFrame:
        """One row per false positive and per false negative, with its reason."""
        return self.table("mistakes")

    @property
    def thresholds(self) -> DataFrame:
        """The counts and rates at each score threshold: the precision-recall and ROC curves."""
        return self.table("thresholds")

    @property
    def threshold(self) -> float | None:
        """The score threshold, or None if scores do not decide. Per-class thresholds are in `classes`."""
        return self._evaluation.threshold

    @property
    def advice(self) -> DataFrame:
        """The optimal score threshold for each objective, such as the best F1, with its counts."""
        return self.table("advice")

    @property
    def class_advice(self) -> DataFrame:
        """The optimal score threshold for each class and objective, with its counts."""
        return self.table("class_advice")

    @property
    def insights(self) -> list[str]:
        """Up to four sentences on the causes that account for the most errors."""
        return list(self.report.insights)

    @property
    def reasons(self) -> DataFrame:
        """The false positive and false negative counts for each reason."""
        return self.table("reasons")

    @property
    def errors(self) -> DataFrame:
        """The TIDE error types, with the AP that each costs. Windows require the `nms` option."""
        return self.table("errors")

    @property
    def slices(self) -> DataFrame:
        """Counts, rates and intervals by size, directory, field and attribute, the weakest slice of each first."""
        return self.table("slices")

    @property
    def size_ranges(self) -> dict[str, dict[str, float | None]]:
        """The counts, rates, "ap", "ap50" and "ar" within each range of the `size_range` option, by its name."""
        return {name: _replace_nan_with_none(result.overall) for name, result in self._evaluation.size_ranges.items()}

    @property
    def miss_rates(self) -> DataFrame:
        """The miss rate as a function of false positives per image (FPPI)."""
        return self.table("miss_rates")

    @property
    def log_average_miss_rate(self) -> float | None:
        """The geometric mean of the miss rate at nine FPPI values from 0.01 to 1, or None if undefined."""
        return nan_to_none(self._evaluation.miss_rates.log_average)

    @property
    def calibration(self) -> DataFrame:
        """The reliability table: the proportion of correct predictions in each score bin."""
        return self.table("calibration")

    @property
    def calibration_error(self) -> float | None:
        """The expected calibration error. None unless scores lie in 0..1."""
        return nan_to_none(self._evaluation.calibration.expected_error)

    @property
    def label_errors(self) -> DataFrame:
        """Likely label errors: confident predictions on background or on another class, by descending score."""
        return self.table("label_errors")

    @property
    def gates(self) -> DataFrame:
        """One row per requirement in the `require` option, with its value and PASS or FAIL."""
        return self.table("gates")

    @property
    def deltas(self) -> DataFrame:
        """One row per metric, overall and per class, with its change against the `baseline` option."""
        return self.table("deltas")

    @property
    def exit_code(self) -> int:
        """The command's exit code: 1 if a requirement fails, otherwise 0."""
        return int(not all(result.passed for result in self._evaluation.requirement_results))


class Evaluation(_EvaluationResult):
    """The result of `gtkit.evaluate` and of `Evaluator.result`.

    Scalar results are dicts, such as `counts`, `metrics` and `coco`. Tables are pandas DataFrames, such as `confusion`,
    `classes` and `mistakes`. `save` writes reports, and `to_dict` returns the JSON report.

    Example:
        >>> result = gtkit.evaluate("truth.json", "detections.json")
        >>> weakest_classes = result.classes.sort_values("recall").head()
    """

    _evaluation: DetectionEvaluation

    @property
    def coco(self) -> dict[str, float | None]:
        """The 12 COCO metrics, such as "AP" (mAP at IoU 0.50:0.95) and "AP50". For keypoints, COCO's 10."""
        return _replace_nan_with_none(self._evaluation.coco)

    @property
    def voc(self) -> dict[str, float | None]:
        """Pascal VOC's all-point AP and 11-point AP11, at the IoU threshold."""
        return _replace_nan_with_none(self._evaluation.voc)

    @property
    def lvis(self) -> dict[str, float | None]:
        """The 13 LVIS metrics, for ground truth in LVIS format."""
        return _replace_nan_with_none(self._evaluation.lvis)

    @property
    def openimages(self) -> dict[str, float | None]:
        """The Open Images metrics: "AP" ignores group-of boxes, and "APgroups" counts each as one object."""
        return _replace_nan_with_none(self._evaluation.openimages)

    @property
    def localization(self) -> dict[str, float | None]:
        """The "mean_iou" and "mean_dice" of the true positives. `classes` has them per class."""
        return _replace_nan_with_none(self._evaluation.localization.overall)

    @property
    def counting(self) -> dict[str, float | None]:
        """The "mae", "rmse" and "bias" of the predicted object count per image. `classes` has them per class."""
        return _replace_nan_with_none(self._evaluation.counting.overall)

    @property
    def presence(self) -> DataFrame:
        """Image-level counts per class: whether an image contains the class, and whether it was predicted there."""
        return self.table("presence")


class WindowEvaluation(_EvaluationResult):
    """The result of `gtkit.windows`.

    `counts` and `metrics` are per window or per image (see `unit`), and `objects` is per labelled object. Tables are
    pandas DataFrames. `save` writes reports, and `to_dict` returns the JSON report.

    Example:
        >>> result = gtkit.windows("truth.json", "windows.csv", classes="stop sign", nms=0.3)
        >>> found_count, detector_ap = result.objects["found"], result.detector.metrics["ap"]
    """

    _evaluation: ClassificationEvaluation

    @property
    def language(self) -> Language:
        """The language of every output but JSON and CSV, as `lang` selects it."""
        if self._evaluation.truth.boxes is not None:
            return super().language
        return replace(super().language, wording=build_label_wording(self._evaluation))

    @property
    def objects(self) -> dict[str, int]:
        """The object counts "total", "found", "rejected" (by the classifier) and "unreached" (by any window)."""
        return dict(self._evaluation.objects)

    @property
    def window_miss_rates(self) -> DataFrame:
        """The false negative rate of windows as a function of false positives per window (FPPW)."""
        return self.table("window_miss_rates")

    @property
    def weighted(self) -> dict[str, float | None]:
        """Precision, recall and F1, averaged over the classes by their true counts. Empty if the truth has boxes."""
        return self.report.serialize_metric_group("weighted") if "weighted" in self.report.metric_groups else {}

    @property
    def top_k(self) -> DataFrame:
        """The top-k accuracy for each k up to 10. It needs a truth without boxes, and a score per class."""
        return self.table("top_k")

    @property
    def class_curves(self) -> DataFrame:
        """The ROC and precision-recall points of each class against the rest, for the same input as `top_k`."""
        return self.table("class_curves")

    @cached_property
    def detector(self) -> Evaluation | None:
        """The windows that non-maximum suppression keeps, evaluated as detections. None without the `nms` option."""
        return Evaluation(self._evaluation.detector, self._attributes) if self._evaluation.detector else None


def _replace_nan_with_none(values: Mapping[str, float]) -> dict[str, float | None]:
    return {key: nan_to_none(value) for key, value in values.items()}
