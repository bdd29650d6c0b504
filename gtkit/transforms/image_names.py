"""Apply --rename-images."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import InputError, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.i18n.message import _
lazy from gtkit.options.image_renaming import RenameRule


def apply_rename_rules(names: Iterable[str], rule_texts: Collection[str]) -> list[str]:
    """Return `names` with each PATTERN=REPLACEMENT of `rule_texts` applied, in order."""
    for rule in filter(None, map(RenameRule.parse, rule_texts)):
        names = map(rule.apply, names)
    return list(names)


def rename_images(annotations: AnnotationSet, rule_texts: Collection[str]) -> AnnotationSet:
    """Return `annotations` with each PATTERN=REPLACEMENT of `rule_texts` applied to its image names, in order.

    Raise `InputError` if two images get the same name.
    """
    if not rule_texts:
        return annotations
    annotations = replace(annotations, source=replace(annotations.source, rename_rules=tuple(rule_texts)))
    images = annotations.images
    names = apply_rename_rules(images.identifiers, rule_texts)
    aliases = images.aliases and apply_rename_rules(images.aliases, rule_texts)
    if (names, aliases) == (list(images.identifiers), images.aliases):
        return annotations
    first_indices: dict[str, int] = {}
    for index, name in enumerate(names):
        if images.identifiers[first_index := first_indices.setdefault(name, index)] != images.identifiers[index]:
            message = _(
                "--rename-images gives {first} and {second} the same name.",
                format_value(images.display_names[first_index]),
                format_value(images.display_names[index]),
            )
            remedy = _("Keep the part of the name that tells them apart.")
            raise InputError(FindingCode.AMBIGUOUS_IMAGE, message, remedy, annotations.source.path)
    ids = None if images.names is None or images.is_ambiguous else images.ids  # ids that were renamed are now names
    return replace(annotations, images=replace(images, names=names, ids=ids, aliases=aliases))
