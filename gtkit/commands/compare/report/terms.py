"""The text of a comparison that depends on whether the truth has boxes, or labels whole images."""

from dataclasses import dataclass

from gtkit.commands.compare.analysis import ComparisonAnalysis
from gtkit.i18n.message import Message, _


@dataclass(frozen=True)
class Terms:
    """With boxes, a set finds or misses objects. Without, it gets images right or wrong."""

    noun: str
    total_label: Message
    change_labels: tuple[Message, Message]
    change_sentence: Message
    change_note: Message
    never_found_label: Message
    never_found_sentence: Message
    never_found_sheet: Message
    never_found_title: Message
    never_found_note: Message
    change_gallery_note: Message
    never_found_heading: Message
    never_found_gallery: tuple[Message, Message, Message]
    """The name, title and note of that sheet."""


_OBJECT_TERMS = Terms(
    noun="object",
    total_label=_("Labelled objects"),
    change_labels=(_("Newly missed"), _("Newly found")),
    change_sentence=_("{name} finds {objects} that the baseline misses, and misses {missed:,} that it finds."),
    change_note=_("Objects that a set finds and the baseline misses, and the reverse. {boxes}"),
    never_found_label=_("Found by no set"),
    never_found_sentence=_("{missed:,} of the {objects} {missed:is|are} found by no set."),
    never_found_sheet=_("Never found"),
    never_found_title=_("Objects that no set finds"),
    never_found_note=_("The largest come first: those may be wrong labels. {boxes}"),
    change_gallery_note=_(
        "Objects on which the most sets differ from the baseline, spread over the classes and the images."
    ),
    never_found_heading=_("Never found", context="an object"),
    never_found_gallery=(
        _("Never found gallery"),
        _("Objects that no set finds, in pictures"),
        _("The largest objects, which may be wrong labels, spread over the classes and the images."),
    ),
)
_IMAGE_TERMS = Terms(
    noun="image",
    total_label=_("Labelled images"),
    change_labels=(_("Newly wrong"), _("Newly right")),
    change_sentence=_(
        "{name} is right on {images} where the baseline is wrong, and wrong on {count:,} where it is right."
    ),
    change_note=_("Images that a set gets right and the baseline wrong, and the reverse."),
    never_found_label=_("Wrong in every set"),
    never_found_sentence=_("Every set is wrong on {count:,} of the {images}."),
    never_found_sheet=_("Always wrong"),
    never_found_title=_("Images that every set gets wrong"),
    never_found_note=_("These may be wrong labels."),
    change_gallery_note=_(
        "Images on which sets differ from the baseline. Those that the most sets differ on come first."
    ),
    never_found_heading=_("Wrong in every set"),
    never_found_gallery=(
        _("Always wrong gallery"),
        _("Images that every set gets wrong"),
        _("These may be wrong labels."),
    ),
)


def get_terms(analysis: ComparisonAnalysis) -> Terms:
    """Return the terms for the truth of `analysis`."""
    return _OBJECT_TERMS if analysis.has_boxes else _IMAGE_TERMS
