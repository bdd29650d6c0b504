"""Rules for classes across splits: classes that training lacks, and ids that mean different classes."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from gtkit.commands.check.problems import Problem
from gtkit.commands.check.splits import get_split_role
from gtkit.core.annotation_set import AnnotationSet, Catalog, Id
from gtkit.core.diagnostics import Finding, format_examples, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.i18n.message import _, format_count
from gtkit.utils.arrays import IntArray


def find_untrained_classes(labels: AnnotationSet, counts_by_split: Mapping[str, IntArray]) -> Iterator[Problem]:
    """Yield the classes of `labels` that occur in some split but in no training split, by `counts_by_split`."""
    training_counts = [counts for split, counts in counts_by_split.items() if get_split_role(split).startswith("train")]
    if not np.any(training_counts):
        return
    indices = np.flatnonzero(np.any([*counts_by_split.values()], axis=0) & ~np.any(training_counts, axis=0))
    if names := [labels.classes.display_names[index] for index in indices.tolist()]:
        message = _(
            "The training split lacks {classes} of the other splits: {names}.",
            format_count(len(names), "class"),
            format_examples(names),
        )
        remedy = _("Move some of their images to the training split, or remove the class.")
        yield Problem(
            Finding(FindingCode.EMPTY_CLASS, "warning", message, labels.source.name, "", remedy),
            [_("The class is not in the training split.")] * len(names),
            [_("class {name}", name) for name in names],
        )


def find_class_id_conflicts(catalogs: Sequence[tuple[str, Catalog]]) -> Iterator[Problem]:
    """Yield the class ids that have different names in two of `catalogs`, which are pairs of a file and its classes."""
    first_entries, findings = dict[Id, tuple[str, str]](), []
    for file, classes in catalogs:
        if classes.names is None or classes.ids is None:
            continue
        for id_, name in zip(classes.ids, classes.names, strict=True):
            first_file, first_name = first_entries.setdefault(id_, (file, name))
            if first_name != name:
                message = _(
                    "The class id {id} is {name} here, but {other} in {file}.",
                    id_,
                    format_value(name),
                    format_value(first_name),
                    first_file,
                )
                remedy = _("Give each class the same id in every split, since training code goes by the id.")
                record = _("class {name}", name)
                findings.append(Finding(FindingCode.SHIFTED_CLASSES, "warning", message, file, record, remedy))
    if findings:
        yield Problem.from_findings(findings)
