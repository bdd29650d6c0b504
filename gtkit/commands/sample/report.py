"""The summary, sheets and JSON document of `sample`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, SupportsInt

import numpy as np

from gtkit.commands.sample.analysis import SampleRun
from gtkit.core.diagnostics import Finding
from gtkit.core.source import to_display_path
from gtkit.i18n.message import Message, _, format_count
from gtkit.options.sample import SampleOptions
from gtkit.reporting.builders import build_findings_sheet, build_findings_table, build_warning_blocks, sort_by_severity
from gtkit.reporting.inferences import build_inference_facts, collect_inferences
from gtkit.reporting.model import Block, Column, FileInference, KeyValueTable, MetricValue, Report, Sheet, Table, Text
from gtkit.reporting.provenance import (
    build_input_facts,
    build_json_report,
    build_run_facts,
    describe_input,
    format_command_line,
    serialize_input,
    serialize_options,
)

_COUNT_LABELS = {
    "images": _("Images"),
    "sampled_images": _("Images with a window"),
    "windows": _("Windows"),
    "positives": _("Positive windows"),
    "negatives": _("Negative windows"),
    "objects": _("Objects"),
    "reached_objects": _("Objects with a window"),
    "ignored_objects": _("Crowd or ignored"),
    "ignored_windows": _("Ignored windows"),
    "false_positives": _("False positives"),
    "distinct_false_positives": _("False positives after NMS"),
    "train_images": _("Training images"),
    "val_images": _("Validation images"),
    "test_images": _("Test images"),
}


class SampleReport(Report):
    """The report of a `SampleRun`."""

    def __init__(self, run: SampleRun) -> None:
        self._run, self._dataset, self._options = run, run.dataset, run.dataset.options
        truth, windows = run.dataset.truth, run.scored_windows
        self._sets = {"truth": truth} | ({} if windows is None else {"scored_windows": windows})
        self._is_counted_object = self._dataset.is_chosen_class[truth.label] & ~truth.ignored

    @cached_property
    def findings(self) -> Sequence[Finding]:
        return sort_by_severity(self._run.findings)

    @cached_property
    def inferences(self) -> Sequence[FileInference]:
        return collect_inferences(self._sets.values())

    @cached_property
    def counts(self) -> dict[str, int]:
        run, dataset = self._run, self._dataset
        counts: dict[str, SupportsInt] = {
            "images": len(run.image_counts),
            "sampled_images": np.count_nonzero(run.image_counts),
            "windows": run.label_counts.sum(),
            "positives": run.label_counts[:, :-1].sum(),
            "negatives": run.label_counts[:, -1].sum(),
            "objects": self._is_counted_object.sum(),
            "reached_objects": run.is_reached.sum(),
            "ignored_objects": np.sum(dataset.is_chosen_class[dataset.truth.label] & dataset.truth.ignored),
            **run.mode_counts,
        }
        for index, name in enumerate(dataset.split.names):
            counts[f"{name}_images"] = np.sum(dataset.split.indices == index)
        return {key: int(count) for key, count in counts.items()}

    @cached_property
    def metric_values(self) -> Sequence[MetricValue]:
        return [MetricValue(key, _COUNT_LABELS[key], "count", count) for key, count in self.counts.items()]

    @cached_property
    def tables(self) -> dict[str, Callable[[], Table]]:
        return {"classes": self._build_class_table, "findings": partial(build_findings_table, self.findings)}

    def _build_class_table(self) -> Table:
        """Return a row per label that has an object or a window. The negatives come last."""
        run, dataset, options = self._run, self._dataset, self._options
        object_counts, reached_counts = (
            np.append(np.bincount(dataset.truth.label[mask], minlength=len(dataset.labels) - 1), np.nan)
            for mask in (self._is_counted_object, run.is_reached)
        )
        columns = [Column.from_text("name", _("Class"), dataset.labels)]
        if options.mode != "hard-negatives":
            columns += [
                Column("objects", _("Objects"), "count", object_counts, optional=True),
                Column("reached_objects", _("Objects with a window"), "count", reached_counts, optional=True),
            ]
        window_counts = run.label_counts.sum(axis=0)
        columns.append(Column("windows", _("Windows"), "count", window_counts))
        titles = {"train": _("Training windows"), "val": _("Validation windows"), "test": _("Test windows")}
        splits = zip(dataset.split.names, run.label_counts, strict=False)
        columns += [Column(name, titles[name], "count", counts) for name, counts in splits]
        if not options.scan:
            columns.append(Column.from_text("directory", _("Directory"), dataset.directory_names))
        is_shown = (window_counts > 0) | ((object_counts > 0) & (options.mode != "hard-negatives"))
        return Table("classes", columns, _("Windows by class")).take(np.flatnonzero(is_shown))

    @cached_property
    def summary(self) -> Sheet:
        counts = self.counts
        lead = _(
            "Wrote {items} from {count:,} of {images} to {directory}: {positives:,} positive and "
            "{negatives:,} negative.",
            format_count(counts["windows"], "window")
            if self._options.scan
            else format_count(counts["windows"], "crop"),
            counts["sampled_images"],
            format_count(counts["images"], "image"),
            to_display_path(self._run.output_directory),
            counts["positives"],
            counts["negatives"],
        )
        blocks: list[Block] = [
            Text(describe_input(self._dataset.truth) + ".", "note"),
            Text(lead, "lead"),
            *map(Text, self._describe_counts()),
            *build_warning_blocks(self.findings),
            self._build_class_table(),
        ]
        return Sheet(_("Summary"), _("Sampled windows"), blocks, is_single_page=True)

    def _describe_counts(self) -> list[Message]:
        counts, objects = self.counts, format_count(self.counts["objects"], "object")
        match self._options.mode:
            case "hard-negatives":
                template = _("False positives on background: {count:,}, and {distinct:,} without near-duplicates.")
                sentences = [template.format(counts["false_positives"], counts["distinct_false_positives"])]
            case "scan":
                template = _("The grid reaches {count:,} of {objects} at IoU {iou:g}.")
                sentences = [template.format(counts["reached_objects"], objects, self._options.iou)]
                if counts["ignored_windows"]:
                    template = _("Omitted {windows} on crowd or difficult objects, or in the range of --unsure.")
                    sentences.append(template.format(format_count(counts["ignored_windows"], "window")))
            case "crops":
                sentences = [_("The crops show {count:,} of {objects}.", counts["reached_objects"], objects)]
                if counts["ignored_objects"]:
                    template = _("Omitted {objects} marked as crowd or difficult.")
                    sentences.append(template.format(format_count(counts["ignored_objects"], "object")))
        if self._options.test_fraction:
            train, test = (format_count(counts[f"{name}_images"], "image") for name in ("train", "test"))
            sentences.append(_("The split has {train} for training and {test} for testing.", train, test))
        elif names := self._dataset.split.names:
            sentences.append(_("The truth's own splits are kept apart: {names}.", ", ".join(names)))
        return sentences

    def build_sheets(self, max_rows: int) -> list[Sheet]:
        """Return the sheets. None has a long table, so `max_rows` does not apply."""
        roles = {"truth": _("Truth"), "scored_windows": _("Windows")}
        facts = [fact for key, annotations in self._sets.items() for fact in build_input_facts(roles[key], annotations)]
        about = [
            KeyValueTable(_("How this report was made"), [*facts, *build_run_facts(self._command_line)]),
            *build_inference_facts(self.inferences),
        ]
        about_sheet = Sheet(_("About"), _("About this report"), about, is_single_page=True)
        return [self.summary, build_findings_sheet(self.tables["findings"]()), about_sheet]

    @cached_property
    def _reported_options(self) -> SampleOptions:
        """The options with a name in place of `hard_negatives`, which may be a DataFrame."""
        windows = self._run.scored_windows
        return self._options if windows is None else replace(self._options, hard_negatives=windows.source.path)

    @property
    def _command_line(self) -> str:
        arguments = [self._dataset.truth.source.name, "-o", to_display_path(self._run.output_directory)]
        return format_command_line("sample", arguments, self._reported_options)

    def to_dict(self) -> dict[str, Any]:
        body = {
            "mode": self._options.mode,
            "output": to_display_path(self._run.output_directory),
            "counts": self.counts,
            "classes": self._build_class_table().to_records(),
        }
        inputs = {key: serialize_input(annotations) for key, annotations in self._sets.items()}
        return build_json_report(self._command_line, self, body, serialize_options(self._reported_options) | inputs)
