"""The steps of a conversion: load, correct, repair, merge, select and split."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from gtkit.alignment.boxes import report_degenerate_boxes
from gtkit.alignment.special_classes import find_ignore_regions, select_classes
from gtkit.commands.check.rules.boxes import find_out_of_bounds_boxes
from gtkit.commands.check.rules.segmentations import find_box_segmentation_mismatches, find_malformed_segmentations
from gtkit.commands.convert.editing import Change, Edited, list_row_changes, read_columns, store_fields
from gtkit.commands.convert.loading import load_sets, prepare_sets
from gtkit.core.annotation_set import AnnotationSet, Catalog
from gtkit.core.diagnostics import Finding
from gtkit.core.finding_codes import FindingCode
from gtkit.formats.export import get_target_name
from gtkit.formats.loading import Input
from gtkit.formats.spec import FormatSpec
from gtkit.formats.writing.fields import ID_FIELD, get_integer_ids, make_unique_ids
from gtkit.formats.writing.losses import Loss, count_segmentations, make_losses
from gtkit.formats.writing.shapes import read_segmentations
from gtkit.i18n.message import _, format_count
from gtkit.options.convert import ConvertOptions
from gtkit.utils.normalization import casefold_name
lazy from gtkit.commands.convert.decisions import apply_review
lazy from gtkit.commands.convert.merging import merge_sets
lazy from gtkit.commands.convert.repairs import repair_set
lazy from gtkit.commands.convert.reshaping import convert_to_polygons
lazy from gtkit.commands.convert.splitting import split_images
lazy from gtkit.commands.review_workbook import read_review
lazy from gtkit.formats.writing.keypoints import count_dropped_rows

# These concern scoring, or are listed as changes or as dropped data.
_IRRELEVANT_CODES = (
    FindingCode.ANNOTATION_ID_ZERO,
    FindingCode.IGNORE_FLAG,
    FindingCode.INVERTED_BOX,
    FindingCode.REPEATED_ANNOTATION_ID,
    FindingCode.ROTATED_BOX,
    FindingCode.UNREAD_COLUMN,
)


class ConversionAnalysis:
    """The `labels` to write as `spec`, made from `sources` with `options`, and how they differ from those."""

    def __init__(self, sources: Sequence[Input], spec: FormatSpec, options: ConvertOptions) -> None:
        self.options, self.target = options, get_target_name(spec)
        self.inputs = load_sets(sources, options)
        self._has_only_files = not any(isinstance(source, AnnotationSet) for source in sources)
        self.sets = prepare_sets(self.inputs, options)
        self.changes = [change for labels in self.sets for change in _list_inverted_boxes(labels)]
        self.losses = list(_list_input_losses(self.sets))
        self.labels = self._edit_labels()
        self.losses += spec.list_losses(self.labels) if self.labels.boxes is not None or self.target == "csv" else []
        if self.labels.keypoints is not None:
            self.losses += make_losses(keypoints=count_dropped_rows(self.labels, self.target))
        findings = [finding for labels in (*self.sets, self.labels) for finding in labels.findings]
        self.findings = [finding for finding in dict.fromkeys(findings) if finding.code not in _IRRELEVANT_CODES]
        if self.target not in ("csv", "yolo"):
            self.findings += _report_unknown_sizes(self.labels)
        if options.fix and self.labels.boxes is not None:
            self.findings += _list_unrepaired_problems(self.labels)

    def _edit_labels(self) -> AnnotationSet:
        options = self.options
        sets = [self._remove_rejected_rows(labels) for labels in self.sets]
        if options.decisions is not None:
            review = read_review(Path(options.decisions))
            index = next((index for index, labels in enumerate(sets) if review.is_made_for(labels.source)), 0)
            sets[index] = self._record_changes(apply_review(sets[index], review, self._has_only_files, options))
        if options.shapes == "boxes":
            self.losses += make_losses(segmentation=sum(map(count_segmentations, sets)))
            sets = [replace(labels, fields=store_fields(labels.fields.get_all())) for labels in sets]
        if options.fix:  # before the merge, so that each change refers to its own file
            sets = [self._record_changes(repair_set(labels)) for labels in sets]
        labels = self._record_changes(merge_sets(sets, options)) if sets[1:] else sets[0]
        if options.classes:
            region_count = find_ignore_regions(labels).sum()
            labels = _filter_by_class(labels, options.classes)
            self.losses += make_losses(ignore_region=region_count - find_ignore_regions(labels).sum())
            kept_names = {"", *map(casefold_name, labels.classes.display_names)}
            self.changes = [change for change in self.changes if casefold_name(change.class_name) in kept_names]
        if options.shapes == "polygons" and labels.boxes is not None:
            labels = self._record_changes(convert_to_polygons(labels))
        if options.split is not None:
            self.losses += [Loss("split", int(mask.sum()), name) for name, mask in labels.images.splits.items()]
            labels = split_images(labels, options.split_fractions, options.seed)
        if self.target == "coco":
            self.changes += _list_new_ids(labels)
        return replace(labels, fields=store_fields(read_columns(labels))) if labels.fields.rows is not None else labels

    def _record_changes(self, edited: Edited) -> AnnotationSet:
        self.changes += edited[1]
        return edited[0]

    def _remove_rejected_rows(self, labels: AnnotationSet) -> AnnotationSet:
        """Only a table can hold verdicts. In any other format, a rejected window would become an object."""
        if labels.verdict is None or (self.target == "csv" and all(other.verdict is not None for other in self.sets)):
            return labels
        self.losses += make_losses(rejected=(~labels.verdict).sum())
        return replace(labels.take(labels.verdict), verdict=None)


def _report_unknown_sizes(labels: AnnotationSet) -> Iterator[Finding]:
    if image_count := int(labels.images.is_unsized.sum()):
        message = _(
            "The output has no size for {images}, so other tools may reject it.", format_count(image_count, "image")
        )
        yield Finding(FindingCode.NO_IMAGE_SIZE, "warning", message, remedy=_("Give --images DIR or --image-size WxH."))


def _list_inverted_boxes(labels: AnnotationSet) -> Iterator[Change]:
    """Every command reads inverted corners in order, so they are written in order even without --fix."""
    for finding, (original, rows) in labels.finding_row_indices.items():
        if finding.code == FindingCode.INVERTED_BOX:
            yield from list_row_changes("inverted", original, rows)


def _list_input_losses(sets: Sequence[AnnotationSet]) -> Iterator[Loss]:
    """Yield the data that is lost in reading or merging `sets`, in any output format."""
    if any(labels.score is None and len(labels) for labels in sets):
        yield from make_losses(score=sum(len(labels) for labels in sets if labels.score is not None))
    metadata = sets[0].images.read_metadata() if sets[1:] else {}
    names = (
        name
        for labels in sets[1:]
        for name, value in labels.images.read_metadata().items()
        if value != metadata.get(name)
    )
    yield from (Loss("file_field", 1, name) for name in names)


def _filter_by_class(labels: AnnotationSet, names: Sequence[str]) -> AnnotationSet:
    """Keep the objects and the catalog entries of the classes `names`. Images that become empty are kept."""
    indices = sorted({labels.find_class_index(name) for name in names})
    selected, catalog = labels.take(np.isin(labels.label, indices)), select_classes(labels.classes, indices)
    return replace(selected, classes=catalog, label=np.searchsorted(indices, selected.label).astype(np.int32))


def _list_new_ids(labels: AnnotationSet) -> Iterator[Change]:
    """Yield the ids that the COCO writer replaces, because they repeat or are not integers."""

    def describe_new_ids(ids: Sequence[object]) -> dict[int, str]:
        pairs = enumerate(zip(ids, make_unique_ids(ids), strict=True))
        return {index: _("{old} is now {new}.", str(old), new) for index, (old, new) in pairs if old not in (None, new)}

    def describe_catalog(catalog: Catalog) -> dict[str, str]:
        details = describe_new_ids(get_integer_ids(catalog) if catalog.names else ())
        return {catalog.display_names[index]: detail for index, detail in details.items()}

    yield from (
        Change("class-id", class_name=name, detail=text) for name, text in describe_catalog(labels.classes).items()
    )
    yield from (Change("image-id", image=name, detail=text) for name, text in describe_catalog(labels.images).items())
    details = describe_new_ids(labels.fields.get(ID_FIELD) or ())
    yield from list_row_changes("id", labels, np.array(list(details), np.intp), details.values())


def _list_unrepaired_problems(labels: AnnotationSet) -> list[Finding]:
    """Return the problems of `labels` that need a person's decision, as warnings."""
    segmentations, labels = read_segmentations(labels), replace(labels, findings=())
    problems = (
        *find_out_of_bounds_boxes(labels, True),
        *find_malformed_segmentations(labels, segmentations),
        *find_box_segmentation_mismatches(labels, segmentations),
    )
    degenerate = report_degenerate_boxes(labels, labels.take(np.empty(0, np.intp)))[0].findings
    findings = [
        *(problem.finding for problem in problems),
        *(found for found in degenerate if found.severity != "info"),
    ]
    return [
        replace(finding, severity="warning", message=_("Not repaired: {message}", finding.message))
        for finding in findings
    ]
