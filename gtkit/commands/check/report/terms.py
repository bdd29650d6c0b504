"""The words that differ between a set with boxes and a set that labels whole images."""

from typing import NamedTuple

from gtkit.commands.check.analysis import DatasetCheck
from gtkit.i18n.message import Message, _, derive_message, make_plural

ERRORS_LABEL = derive_message(str.capitalize, make_plural("error"))  # the template "Errors" is a sheet's name


class Terms(NamedTuple):
    annotations: Message
    empty_images: Message
    per_image: Message
    by_class: Message


_BOX_TERMS = Terms(
    _("Annotations"),
    _("Images with no annotation"),
    _("Annotations per image"),
    _("Annotations by class"),
)
_LABEL_TERMS = Terms(_("Labels"), _("Images with no label"), _("Labels per image"), _("Labels by class"))


def get_terms(analysis: DatasetCheck) -> Terms:
    """Return the terms for the set of `analysis`."""
    return _BOX_TERMS if analysis.has_boxes else _LABEL_TERMS
