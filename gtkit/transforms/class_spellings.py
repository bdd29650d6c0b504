"""Merge spelling variants of class names in sets that have no explicit class list."""

from dataclasses import replace

import numpy as np

from gtkit.core.annotation_set import AnnotationSet, Catalog
from gtkit.core.diagnostics import format_examples
from gtkit.core.finding_codes import FindingCode
from gtkit.i18n.message import _
from gtkit.utils.arrays import factorize_values, sort_unique
from gtkit.utils.normalization import casefold_name, normalize_whitespace


def merge_class_spellings(annotations: AnnotationSet) -> AnnotationSet:
    """Return `annotations` with each class under its most frequent spelling.

    Case remains significant for single letters, and for names whose variants occur in the same image.
    """
    classes = annotations.classes
    if classes.is_explicit or not classes.names or len(set(map(casefold_name, classes.names))) == len(classes):
        return annotations
    names, case_sensitive_keys = classes.names, _find_case_sensitive_keys(annotations)
    keys = [
        normalize_whitespace(name)
        if len(casefold_name(name)) == 1 or casefold_name(name) in case_sensitive_keys
        else casefold_name(name)
        for name in names
    ]
    frequency_order = np.argsort(-np.bincount(annotations.label, minlength=len(names)), kind="stable").tolist()
    spelling_by_key = {keys[index]: names[index] for index in reversed(frequency_order)}
    merged_names, new_indices = factorize_values([spelling_by_key[key] for key in keys])
    catalog = Catalog.from_ambiguous(merged_names) if classes.is_ambiguous else Catalog(merged_names)
    annotations = replace(annotations, classes=catalog, label=new_indices[annotations.label])
    if respelled := [
        f"{old_name} = {merged_names[index]}"
        for old_name, index in zip(names, new_indices, strict=True)
        if old_name != merged_names[index]
    ]:
        message = _(
            "Class names that differ only in case, spacing or accent encoding are one: {examples}.",
            format_examples(respelled),
        )
        annotations = annotations.add_finding(
            FindingCode.CLASS_SPELLING, "warning", message, _("Spell each class one way.")
        )
    if distinct_names := [
        name for name in merged_names if len(name) > 1 and casefold_name(name) in case_sensitive_keys
    ]:
        message = _(
            "These differ only in case, but share an image, so each is a class: {examples}.",
            format_examples(distinct_names),
        )
        remedy = _("If they are one class, give --rename OLD=NEW.")
        annotations = annotations.add_finding(FindingCode.CLASS_SPELLING, "warning", message, remedy)
    return annotations


def _find_case_sensitive_keys(annotations: AnnotationSet) -> set[str]:
    """Return the casefolded names that occur in more than one case within a single image."""
    spellings, spelling_indices = factorize_values(
        [normalize_whitespace(name) for name in annotations.classes.display_names]
    )
    keys, key_indices = factorize_values([casefold_name(name) for name in spellings])
    image_spelling_codes = sort_unique(
        annotations.image.astype(np.int64) * len(spellings) + spelling_indices[annotations.label]
    )
    image_key_codes, counts = np.unique(
        image_spelling_codes // len(spellings) * len(keys) + key_indices[image_spelling_codes % len(spellings)],
        return_counts=True,
    )
    return {keys[index] for index in sort_unique(image_key_codes[counts > 1] % len(keys)).tolist()}
