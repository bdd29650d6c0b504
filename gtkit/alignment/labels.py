"""What each label stands for, before the classes are joined: a class, a yes, or a no."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from gtkit.alignment.multi_label import is_multi_label
from gtkit.core.annotation_set import NO_CLASS, AnnotationSet, Catalog
from gtkit.core.diagnostics import InputError, format_examples, format_option, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.core.inference import Inference
from gtkit.core.labels import is_background_name, is_negative_label
from gtkit.formats.tabular.column_mapping import ColumnMapper
from gtkit.i18n.message import _, format_count
from gtkit.io.sample_manifest import MANIFEST_NAME
from gtkit.options.input import InputOptions
from gtkit.utils.arrays import factorize_values, take_with_fill
from gtkit.utils.normalization import casefold_name, normalize_id, parse_bool

TRUTH_COLUMN_REMEDY = _("If that column holds the true class, leave it out with {option}.")


def resolve_truth_labels(
    truth: AnnotationSet, options: InputOptions, predicted_names: Sequence[str] = (), *, is_classifier: bool
) -> AnnotationSet:
    """Return `truth` with a class for every object, and without the rows that mark background.

    A truth with no class column has the class that `options` selects, or else the only one of `predicted_names`.
    """
    check_classes_are_named(truth)
    if not len(truth.classes):
        class_names = [name for name in predicted_names if parse_bool(name) is None and not is_negative_label(name)]
        return assign_class(truth, (*options.classes, *class_names * (len(class_names) == 1), "object")[0])
    if options.classes:
        return truth
    names = {index: truth.classes.display_names[index] for index in truth.used_classes}
    negatives = [index for index, name in names.items() if _is_possible_negative_label(name, names.values(), options)]
    if not negatives or len(names) == 1:
        return truth
    if not truth.classes.is_explicit and all(is_background_name(names[index]) for index in negatives):
        new_names = [None if index in negatives else name for index, name in enumerate(truth.classes.display_names)]
        truth = _rename_labels(truth, new_names)
        message = _(
            "The truth's {rows} labelled {names} {rows:is|are} read as background, not as objects.",
            format_count(np.count_nonzero(truth.label == NO_CLASS), "row"),
            format_examples(names[index] for index in negatives),
        )
        return truth.take(truth.label != NO_CLASS).add_inference(
            Inference("negative_labels", "background", message, "--class")
        )
    if not is_classifier:
        return truth
    message = _(
        "The truth's label {name} may be a class, or may mark negative examples.", format_value(names[negatives[0]])
    )
    remedy = _(
        "If it marks negatives, give {positives}. If it is a class, give {all}.",
        " ".join(format_option("--class", name) for index, name in names.items() if index not in negatives),
        " ".join(format_option("--class", name) for name in names.values()),
    )
    raise InputError(FindingCode.TWO_ANSWERS, message, remedy, truth.source.path)


def has_separate_negatives(truth: AnnotationSet, windows: AnnotationSet) -> bool:
    """Return whether `windows` shows that a label of `truth` such as 0 is a class, and does not mark negatives.

    Either the table is in an output directory of `gtkit sample`, or it has every class and a background label.
    """
    class_keys, keys = ({*map(casefold_name, side.classes.display_names)} for side in (truth, windows))
    if class_keys < keys and any(key and is_background_name(key) for key in keys - class_keys):
        return True
    return "label" in windows.source.column_names and (windows.source.path.parent / MANIFEST_NAME).is_file()


def resolve_predicted_labels(
    truth: AnnotationSet, predictions: AnnotationSet, options: InputOptions, *, is_classifier: bool
) -> AnnotationSet:
    """Return `predictions` with NO_CLASS for negative labels, and the scored class of `truth` for positive ones.

    Each label is parsed independently, so no row changes what another means.
    """
    if not len(predictions.classes):
        return (
            assign_class(predictions, _get_only_class(truth, predictions, options)) if len(predictions) else predictions
        )
    if predictions.classes.names is None:
        return predictions
    answers = parse_labels(truth, predictions, options, is_classifier=is_classifier)
    if not answers:
        return predictions
    names = predictions.classes.display_names
    positive_name = _get_only_class(truth, predictions, options) if any(answers.values()) else None
    if not is_classifier and "" in answers:
        rows = np.flatnonzero(predictions.label == names.index(""))
        message = _("Left out: {predictions} with no class.", format_count(len(rows), "prediction"))
        predictions = predictions.add_finding(
            FindingCode.NO_CLASS, "warning", message, _("Name the class in every row."), rows
        )
    resolved = _rename_labels(
        predictions, [name if name not in answers else positive_name if answers[name] else None for name in names]
    )
    if (
        is_classifier
        and resolved.verdict is not None
        and len(rows := np.flatnonzero((resolved.label == NO_CLASS) & resolved.verdict))
    ):
        message = _("The verdict is yes, but the label is {label}.", format_value(names[predictions.label[rows[0]]]))
        remedy = TRUTH_COLUMN_REMEDY.format(predictions.source.format_column_option("none", "class"))
        raise InputError(
            FindingCode.TWO_ANSWERS, message, remedy, predictions.source.path, predictions.locate_row(rows[0])
        )
    if negatives := [name for name, answer in answers.items() if name and not answer]:
        message = _("These labels are read as no: {examples}.", format_examples(negatives))
        resolved = resolved.add_inference(Inference("negative_labels", "no", message, "--rename"))
        if not all(is_background_name(name) or parse_bool(name) is False for name in negatives):
            resolved = resolved.add_finding(FindingCode.NEGATIVE_LABEL, "info", message)
    return resolved


def parse_labels(
    truth: AnnotationSet, predictions: AnnotationSet, options: InputOptions, *, is_classifier: bool
) -> dict[str, bool]:
    """Return the labels of `predictions` that are verdicts and not classes of `truth`, each with its boolean value."""
    class_names = truth.classes.display_names
    known_keys = {*map(casefold_name, class_names), *options.distinct_classes}
    names = [predictions.classes.display_names[index] for index in predictions.used_classes]
    label_names = [
        name
        for name in names
        if casefold_name(name) not in known_keys and not isinstance(normalize_id(name.lstrip("+")), int)
    ]
    # Only a classifier denies a class. To a detector, "no helmet" is a class of its own.
    answers = {name: False for name in label_names if is_negative_label(name, class_names if is_classifier else ())}
    # Where classes are letters, "N" and "Y" are two more.
    is_yes_or_no = len(_list_scored_classes(truth, options)) == 1 or all(parse_bool(name) is not None for name in names)
    answers |= {
        name: bool(parse_bool(name))
        for name in label_names
        if (is_yes_or_no or name[1:]) and parse_bool(name) is not None
    }
    numbers = [name for name in names if name not in answers]
    if is_classifier and predictions.classes.is_ambiguous and _are_verdicts(numbers, truth, predictions, options):
        answers |= {name: bool(parse_bool(name)) for name in numbers}
    return answers


def check_classes_are_named(annotation_set: AnnotationSet) -> None:
    """Raise `InputError` if a row of `annotation_set` has an empty class name."""
    names = annotation_set.classes.display_names
    if "" in names and names.index("") in annotation_set.used_classes:
        location = annotation_set.locate_row(int(np.argmax(annotation_set.label == names.index(""))))
        raise InputError(
            FindingCode.BAD_CELL, _("The object has no class."), _("Name it."), annotation_set.source.path, location
        )


def assign_class(annotation_set: AnnotationSet, name: str) -> AnnotationSet:
    """Return `annotation_set`, which has no class column, with every row in the class `name`."""
    return replace(annotation_set, classes=Catalog([name]), label=np.zeros(len(annotation_set), np.int32))


def choose_only_class(names: Sequence[str], annotation_set: AnnotationSet) -> str:
    """Return the only item of `names` as the class of `annotation_set`, which names none, or raise `InputError`."""
    if len(names) > 1:
        message = _("The table does not name the class, and there are several classes.")
        remedy = _("Give --class exactly one of {examples}.", format_examples(names, 20))
        if "pred" in annotation_set.source.columns.get("verdict", "").casefold():
            option = annotation_set.source.format_column_option("class", "verdict")
            remedy = _("If the answers are class ids, give {option}. Otherwise: {remedy}", option, remedy)
        raise InputError(FindingCode.CLASS_NEEDED, message, remedy, annotation_set.source.path)
    return names[0]


def _get_only_class(truth: AnnotationSet, predictions: AnnotationSet, options: InputOptions) -> str:
    for name in options.classes:
        truth.find_class_index(name)
    return choose_only_class(
        [truth.classes.display_names[index] for index in _list_scored_classes(truth, options)], predictions
    )


def _list_scored_classes(truth: AnnotationSet, options: InputOptions) -> list[int]:
    known_keys = set(map(casefold_name, truth.classes.display_names))
    chosen = sorted({truth.find_class_index(name) for name in options.classes if casefold_name(name) in known_keys})
    return chosen or truth.used_classes or list(range(len(truth.classes)))


def _is_possible_negative_label(name: str, truth_names: Collection[str], options: InputOptions) -> bool:
    is_binary = len(truth_names) == 2 and {parse_bool(other) for other in truth_names} == {True, False}
    return casefold_name(name) not in options.distinct_classes and (
        is_negative_label(name) or (is_binary and not parse_bool(name))
    )


def _are_verdicts(numbers: Sequence[str], truth: AnnotationSet, windows: AnnotationSet, options: InputOptions) -> bool:
    """Return whether labels such as 0 and 1 are verdicts, not class ids. Raise if both fit, with different results."""
    is_stated = "class" in ColumnMapper.from_options(options).stated_roles.values()
    if is_stated or not numbers or any(parse_bool(number) is None for number in numbers):
        return False
    scored = _list_scored_classes(truth, options)
    known_ids = {
        **truth.classes.index_by_id,
        **{normalize_id(name): index for index, name in enumerate(truth.classes.display_names)},
    }
    as_ids = [known_ids.get(normalize_id(number)) for number in numbers]
    has_other_answer = windows.score is not None or windows.verdict is not None
    if len(numbers) == len(truth.used_classes) == 1 and has_other_answer:  # a model with one class may give it any id
        as_ids = [*truth.used_classes]
    fits_as_ids = set(as_ids) <= set(truth.used_classes) and "-1" not in numbers
    if fits_as_ids and (len(scored) > 1 or windows.verdict is not None or is_multi_label(truth, windows, options)):
        return False
    if len(scored) == 1 and (
        not fits_as_ids or [index in scored for index in as_ids] == list(map(parse_bool, numbers))
    ):
        return True
    message = _("The labels {examples} may be no and yes, or class ids.", format_examples(sorted(numbers)))
    remedy = _(
        "If they are no and yes, give {verdict}. If they are class ids, give {ids}.",
        "--class NAME " * (len(scored) > 1) + windows.source.format_column_option("verdict", "class"),
        windows.source.format_column_option("class", "class"),
    )
    raise InputError(FindingCode.TWO_ANSWERS, message, remedy, windows.source.path)


def _rename_labels(annotation_set: AnnotationSet, new_names: Sequence[str | None]) -> AnnotationSet:
    """Give each class its new name, merging equal ones. The rows of a class whose name is None get NO_CLASS."""
    classes = annotation_set.classes
    retained_indices = [index for index, name in enumerate(new_names) if name is not None]
    names, codes = factorize_values([str(new_names[index]) for index in retained_indices])
    indices = np.full(len(new_names), NO_CLASS, np.int32)
    indices[retained_indices] = codes
    ids = None
    if classes.ids and names == [classes.display_names[index] for index in retained_indices]:
        ids = [classes.ids[index] for index in retained_indices]
    catalog = Catalog(names, ids, classes.is_explicit, identifier_type="ambiguous" if ids == names else "explicit")
    return replace(annotation_set, classes=catalog, label=take_with_fill(indices, annotation_set.label, NO_CLASS))
