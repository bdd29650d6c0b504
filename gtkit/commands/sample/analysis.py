"""Run `sample`: select the windows, write their crops and table, and count what was written."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from gtkit.commands.sample.crops import write_crops
from gtkit.commands.sample.dataset import Dataset, load_truth
from gtkit.commands.sample.naming import TABLE_NAME
from gtkit.commands.sample.output_directory import StagingDirectory, replace_outputs
from gtkit.commands.sample.scan import Scan
from gtkit.commands.sample.selection import (
    check_crop_count,
    select_hard_negatives,
    select_positives,
    select_random_negatives,
)
from gtkit.commands.sample.table import WindowTable
from gtkit.commands.sample.windows import Windows
from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import Finding
from gtkit.core.finding_codes import FindingCode
from gtkit.evaluation.dask_executor import map_locally
from gtkit.evaluation.streaming.accumulator import evaluate_windows
from gtkit.formats.loading import Input
from gtkit.i18n.message import Message, _, format_count
from gtkit.options.sample import SampleOptions
from gtkit.utils.arrays import BoolArray, IntArray


@dataclass(frozen=True)
class _ModeResult:
    """What one `SampleOptions.mode` adds to the report."""

    truth: AnnotationSet
    """With the mode's findings on objects."""
    is_reached: BoolArray
    """Per object: it has a window."""
    counts: dict[str, int] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()
    scored_windows: AnnotationSet | None = None


@dataclass(frozen=True)
class SampleRun:
    """A complete run, whose files are in `output_directory`."""

    dataset: Dataset
    output_directory: Path
    image_counts: IntArray
    label_counts: IntArray
    """As in `WindowTable`."""
    is_reached: BoolArray
    mode_counts: dict[str, int]
    findings: tuple[Finding, ...]
    scored_windows: AnnotationSet | None


def write_sample(source: Input, output_directory: Path, options: SampleOptions) -> SampleRun:
    """Sample the ground truth `source` under `options`, and replace the last run in `output_directory`."""
    loaded_truth = load_truth(source, options)
    dataset = Dataset.from_truth(loaded_truth, options)
    inputs = [*loaded_truth.source.files, *options.paths.values(), *filter(None, loaded_truth.images.image_paths or ())]
    with replace_outputs(output_directory, inputs) as staging, staging.create_file(TABLE_NAME) as file:
        table = WindowTable(file, dataset)
        match options.mode:
            case "scan":
                result = _write_scan(dataset, table)
            case "hard-negatives":
                result = _write_hard_negatives(dataset, loaded_truth, staging, table)
            case "crops":
                result = _write_training_crops(dataset, staging, table)
        table.append_empty_images()
        dataset.check_usable_images()  # a file with a valid header may have failed to decode
    findings = (*dataset.collect_image_findings(), *result.truth.findings, *result.findings)
    return SampleRun(
        dataset,
        output_directory,
        table.image_counts,
        table.label_counts,
        result.is_reached,
        result.counts,
        tuple(dict.fromkeys(findings)),
        result.scored_windows,
    )


def _write_training_crops(dataset: Dataset, staging: StagingDirectory, table: WindowTable) -> _ModeResult:
    options, truth = dataset.options, dataset.truth
    is_visible = dataset.mask_visible(truth)
    object_rows = np.flatnonzero(dataset.is_target & is_visible)
    negative_count = options.get_negative_count(int(dataset.is_usable.sum()))
    check_crop_count(len(object_rows) * (1 + options.jitter) * (1 + options.mirror) + negative_count)
    # With a generator each, --jitter does not change the negatives.
    jitter_generator, negative_generator = np.random.default_rng(options.seed).spawn(2)
    positives = select_positives(dataset, object_rows, jitter_generator)
    negatives = select_random_negatives(dataset, negative_count, negative_generator)
    write_crops(Windows.concatenate([positives, negatives]), dataset, staging, table)
    has_area = truth.xywh[:, 2:].min(axis=1) > 0
    for code, template, is_affected in (
        (FindingCode.EMPTY_BOX, _("Skipped {objects} with no width or height."), ~has_area),
        (FindingCode.OUTSIDE_IMAGE, _("Skipped {objects} outside the image."), has_area & ~is_visible),
    ):
        if len(rows := np.flatnonzero(dataset.is_target & is_affected)):
            message = template.format(format_count(len(rows), "object"))
            truth = truth.add_finding(code, "warning", message, _("Correct or remove those labels."), rows)
    remedy = _("The images have too little area without objects. Add such images, or reduce --negatives.")
    return _ModeResult(
        truth,
        dataset.is_target & is_visible & (table.image_counts[truth.image] > 0),
        findings=_report_shortfall(table, negative_count, remedy),
    )


def _write_hard_negatives(
    dataset: Dataset, loaded_truth: AnnotationSet, staging: StagingDirectory, table: WindowTable
) -> _ModeResult:
    options = dataset.options
    assert options.hard_negatives is not None
    # A scan of only some images, such as the training split, is the usual input.
    matching_options = replace(options.matching_options, missing_images=options.missing_images or "skip")
    matching_options = replace(matching_options, hierarchy="none", image_labels="none")  # `sample` has no such options
    evaluation = evaluate_windows(loaded_truth, options.hard_negatives, matching_options, map_locally)
    negatives, false_positive_count = select_hard_negatives(dataset, evaluation)
    negative_count = options.get_negative_count(len(evaluation.truth.images))
    write_crops(negatives.take(slice(negative_count)), dataset, staging, table)
    remedy = _("The scan has no more distinct false positives. Lower --score, or raise --nms.")
    # The default count is only a maximum, but no hard negative at all deserves a warning.
    shortfall = _report_shortfall(table, negative_count, remedy) if options.negatives or not len(negatives) else ()
    findings = [
        finding
        for finding in evaluation.predictions.findings
        if finding.code not in (FindingCode.ABSENT_IMAGES, FindingCode.UNPREDICTED_IMAGES)
    ]
    counts = {"false_positives": false_positive_count, "distinct_false_positives": len(negatives)}
    is_reached = np.zeros(len(dataset.truth), bool)
    return _ModeResult(dataset.truth, is_reached, counts, (*findings, *shortfall), evaluation.predictions)


def _write_scan(dataset: Dataset, table: WindowTable) -> _ModeResult:
    scan = Scan(dataset)
    for windows in scan.iterate_blocks():
        table.append_windows(windows)
    counts = {"ignored_windows": scan.window_count - int(table.image_counts.sum())}
    truth = dataset.truth
    if unreached_count := np.count_nonzero(dataset.is_target & ~scan.is_reached):
        message = _(
            "No window matches {objects} at IoU {iou:g}.", format_count(unreached_count, "object"), dataset.options.iou
        )
        remedy = _("Reduce --size, --stride or --scale-step, or give --size the aspect ratio of the objects.")
        truth = truth.add_finding(FindingCode.UNREACHED_OBJECTS, "warning", message, remedy)
    return _ModeResult(truth, scan.is_reached & dataset.is_target, counts)


def _report_shortfall(table: WindowTable, requested_count: int, remedy: Message) -> tuple[Finding, ...]:
    """Return a warning with `remedy` if `table` has fewer negatives than `requested_count`."""
    written_count = int(table.label_counts[:, -1].sum())
    message = _("Only {count:,} of {total:,} negatives were written.", written_count, requested_count)
    finding = Finding(FindingCode.FEW_NEGATIVES, "warning", message, remedy=remedy)
    return (finding,) if written_count < requested_count else ()
