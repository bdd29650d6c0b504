"""The terms of a report on labels without boxes, where they differ from those of windows and detections."""

from dataclasses import replace

from gtkit.evaluation.base import BaseEvaluation
from gtkit.geometry.registry import get_wording
from gtkit.geometry.wording import GeometryWording
from gtkit.i18n.message import _, make_noun, make_plural

_LABEL_OVERRIDES = {
    "Share of the empty {units} that it turns down.": _("Share of the negative {units} that it turns down."),
    "Share of the empty {units} that it accepts.": _("Share of the negative {units} that it accepts."),
    "Background": _("No class"),
    "background": _("no class"),
}
_MULTI_LABEL_OVERRIDES = _LABEL_OVERRIDES | {
    "Share of all {units} judged correctly.": _("Share of the yes or no answers, one per class, that are right."),
    "Share of the empty {units} that it turns down.": _("Share of the absent labels that it turns down."),
    "Share of the empty {units} that it accepts.": _("Share of the absent labels that it accepts."),
}
_ROW_OVERRIDES = {
    "image": make_noun("row"),
    "images": make_plural("row"),
    "Image": _("Row"),
    "Where the figure would probably lie on more data of the same kind (Wilson's interval). Cases in one image are not "
    "independent, so the sample size is reduced by how much the images differ. It takes the images as independent, so "
    "it is too narrow for frames of one video.": _(
        "Where the figure would probably lie on more data of the same kind (Wilson's interval), if the rows are "
        "independent."
    ),
    "Image classifier report": _("Classifier report"),
    "Results by image": _("Results by row"),
    "The images with the most mistakes come first.": _("The rows with the most mistakes come first."),
    "The image shows another class.": _("The row has another class."),
    "The image does not show that class.": _("The row does not have that class."),
    "Try that threshold, and confirm it on other images. It needs no retraining.": _(
        "Try that threshold, and confirm it on other data. It needs no retraining."
    ),
}


def build_label_wording(evaluation: BaseEvaluation) -> GeometryWording:
    """Return the terms for `evaluation`, whose truth has no boxes."""
    overrides = _MULTI_LABEL_OVERRIDES if evaluation.aligned.is_multi_label else _LABEL_OVERRIDES
    return replace(get_wording("box"), overrides=overrides | (_ROW_OVERRIDES if evaluation.case_noun == "row" else {}))
