"""Build a set from the regions of a Label Studio export, or else from its choices for whole images."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import InputError, format_examples
from gtkit.core.finding_codes import FindingCode
from gtkit.core.format_traits import FormatTraits
from gtkit.core.source import Source
from gtkit.formats.builder import Shape
from gtkit.formats.context import LoadContext
from gtkit.formats.image_records import (
    NO_BOX,
    ImageRecord,
    Record,
    build_from_images,
    report_unlabelled_images,
    select_label_field,
)
from gtkit.formats.label_studio.regions import collect_fields, group_results, list_choices, parse_region
from gtkit.formats.label_studio.selection import (
    Section,
    infer_section,
    is_truth_file,
    report_repeated_annotations,
    select_annotations,
)
from gtkit.formats.label_studio.tasks import Annotation, Result, Task, decode_tasks
from gtkit.i18n.message import _, make_noun

_ANNOTATOR_FIELD = "completed_by"
TRAITS = FormatTraits(
    "Label Studio", has_fixed_box_format=True, has_continuous_pixels=True, annotator_field=_ANNOTATOR_FIELD
)
PREDICTION_TRAITS = replace(TRAITS, name=_("Label Studio predictions"), holds_results=True, annotator_field=None)


class _GroupedAnnotation(NamedTuple):
    annotation: Annotation
    regions: list[list[Result]]
    image_results: list[Result]


def read_tasks(files: Mapping[str, str], context: LoadContext, section: Section | None = None) -> AnnotationSet:
    """Read `section` of the one path in `files`. By default, the role in `context` decides the section."""
    (file,) = files.values()
    tasks = decode_tasks(file, context)
    section = section or infer_section(tasks, context)
    unlabelled_names = [task.name for task in tasks if not task.annotations and section == "annotations"]
    entry_lists = select_annotations(tasks, section, context)
    if section == "predictions" and is_truth_file(context):  # the truth lacks the tasks that nobody labelled
        truth_lists = select_annotations(tasks, "annotations", context)
        entry_lists = [entries if truth else [] for entries, truth in zip(entry_lists, truth_lists, strict=True)]
    skipped_counts: Counter[str] = Counter()
    groups = [
        (task, [_GroupedAnnotation(entry, *group_results(entry.result or (), skipped_counts)) for entry in entries])
        for task, entries in zip(tasks, entry_lists, strict=True)
        if entries
    ]
    control = _select_choice_control([entry for _task, entries in groups for entry in entries], file, context)
    images = [_build_image(task, entries, section, control, file, context) for task, entries in groups]
    if skipped_counts and not any(image.shapes for image in images):
        message = _("The results have only types that are not read: {examples}.", format_examples(skipped_counts))
        raise InputError(FindingCode.UNKNOWN_FORMAT, message, _("Draw objects as boxes, polygons or masks."), file)
    source = Source(
        context.path, TRAITS if section == "annotations" else PREDICTION_TRAITS, (file,), make_noun("shape")
    )
    result = build_from_images(source, images, context, skipped_counts, has_boxes=control is None)
    result = replace(
        result,
        is_normalized=control is None and bool(result.images.is_unsized[result.image].any()),
        excluded_image_count=len(tasks) - len(images) - len(unlabelled_names) if section == "annotations" else 0,
    )
    return report_repeated_annotations(
        report_unlabelled_images(result, unlabelled_names), entry_lists, section, context
    )


def _select_choice_control(entries: list[_GroupedAnnotation], file: str, context: LoadContext) -> str | None:
    """Return the control tag whose choices label whole images, or None if the regions are to be read."""
    controls = dict.fromkeys(
        result.from_name for entry in entries for result in entry.image_results if list_choices(result)
    )
    is_stated = not controls.keys().isdisjoint(context.options.label_fields)
    if is_stated or (controls and not any(entry.regions for entry in entries)):
        return select_label_field(controls, file, context)
    return None


def _build_image(
    task: Task,
    entries: list[_GroupedAnnotation],
    section: Section,
    choice_control: str | None,
    file: str,
    context: LoadContext,
) -> ImageRecord:
    image = ImageRecord(task.name, [], task.size, dict(task.fields))
    if section == "annotations":  # `agree` reads who had an image from this list
        image.fields[_ANNOTATOR_FIELD] = [entry.annotation.author for entry in entries]
    if len({(region[0].to_name, region[0].item_index or 0) for entry in entries for region in entry.regions}) > 1:
        message = _("The regions of this task are on several images.")
        remedy = _("Give a project of single images.")
        raise InputError(FindingCode.UNKNOWN_FORMAT, message, remedy, file, _("image {name}", task.name))

    def add_region(annotation: Annotation, results: list[Result]) -> None:
        number = len(image.shapes) + 1
        location = _("{record} {number} (image {image})", make_noun("shape"), number, task.name)
        shape = parse_region(results, number, image.size, context.options.label_fields, file, location)
        shape.fields |= _get_provenance(annotation, results, section)
        image.shapes.append(shape)

    for annotation, regions, image_results in entries:
        image.fields |= collect_fields(result for result in image_results if result.from_name != choice_control)
        if choice_control is None:
            context.map_valid(lambda item: add_region(*item), ((annotation, results) for results in regions))
        for result in (result for result in image_results if result.from_name == choice_control):
            for name in list_choices(result):
                fields = _get_provenance(annotation, [result], section)
                image.shapes.append(Shape(name, len(image.shapes) + 1, NO_BOX, fields=fields))
    return image


def _get_provenance(annotation: Annotation, results: list[Result], section: Section) -> Record:
    """Return the fields that say who made `results`. An annotation keeps the scores of the prediction it corrects."""
    scores = (score for result in results for score in (result.score, result.value.get("score")) if score is not None)
    if section == "predictions":
        return {"model_version": annotation.model_version, "score": next(scores, annotation.score)}
    return {_ANNOTATOR_FIELD: annotation.author, "annotation_id": annotation.id, "prediction_score": next(scores, None)}
