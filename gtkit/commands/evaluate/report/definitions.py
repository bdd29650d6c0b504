"""Report text that describes the score threshold and defines each analysis."""

from gtkit.evaluation.base import BaseEvaluation
from gtkit.evaluation.error_analysis import CONFIDENT_SCORE_RANGE, MIN_REVIEW_PRECISION
from gtkit.i18n.message import _, lowercase_first
from gtkit.metrics.error_attribution import Reason
from gtkit.reporting.metric_definitions import describe_reasons, describe_rule, format_threshold
from gtkit.reporting.model import KeyValueTable

_REASONS_BY_UNIT: dict[str, list[Reason]] = {
    "object": [reason for reason in Reason if reason != Reason.REJECTED],
    "window": [Reason.WRONG_CLASS, Reason.POOR_BOX, Reason.BOTH, Reason.BACKGROUND, Reason.REJECTED],
    "image": [Reason.WRONG_CLASS, Reason.BACKGROUND, Reason.REJECTED],
}
_SIZE_DEFINITION = _(
    "Small is below 32 x 32 pixels in area, and large is above 96 x 96. A false alarm goes by its own size."
)
_ERROR_COST_DEFINITION = _(
    "The AP that would be gained if that type alone were mended, as TIDE defines it (Bolya and others, 2020). Every "
    "prediction counts, whatever its score. The costs need not add up to what AP lacks: a class whose objects are all "
    "missed, for one, keeps its AP of 0."
)
_MISS_RATE_DEFINITION = _(
    "The geometric mean of the share of objects missed, at nine rates from 0.01 to 1 false alarm per image, over all "
    "classes together. One rate with nothing missed pulls it close to 0."
)
_CALIBRATION_DEFINITION = _(
    "Predictions are put in ten bins by score. This is the gap between a bin's mean score and the share of it that is "
    "right, averaged over the predictions."
)
_LABEL_ERROR_DEFINITION = _(
    "A false alarm on background or on another class that scores as much as the median hit. Between 0 and 1, a score "
    "needs at least {least:g}, and {enough:g} is enough. Of several at one place, the best is listed.",
    CONFIDENT_SCORE_RANGE[0],
    CONFIDENT_SCORE_RANGE[1],
) + _(
    " None is listed unless at least {precision:.0%} of the predictions with such a score are right.",
    MIN_REVIEW_PRECISION,
)
_WRONG_LABEL_DEFINITION = _(
    "A wrong prediction that scores as much as the median right one, if most such scores are right."
)


def describe_threshold(evaluation: BaseEvaluation, threshold: float) -> str:
    """Describe the score `threshold` of `evaluation`, and the rule that selected it, if any."""
    rule, is_per_class = evaluation.options.rule, evaluation.operating_point.by_class is not None
    if is_per_class:
        sentence = _("The score that counts as yes differs by class, as the Classes sheet shows.")
    else:
        sentence = _("A score of {threshold} or more counts as yes.", format_threshold(threshold))
    if not rule:
        return sentence
    caveat = _(
        "It was chosen on this same data (for the {aim}), so expect somewhat worse figures on new data.",
        lowercase_first(describe_rule(rule)),
    )
    return sentence + " " + caveat


def build_analysis_definitions(evaluation: BaseEvaluation) -> list[KeyValueTable]:
    """Return the definitions of the error reasons and analyses that apply to `evaluation`."""
    has_scores, has_boxes = evaluation.curves is not None, evaluation.unit != "image"
    reasons = describe_reasons(evaluation.options.geometry, evaluation.unit)
    terms = [
        (_("Size"), _SIZE_DEFINITION, has_boxes),
        (_("AP that an error costs"), _ERROR_COST_DEFINITION, has_scores and has_boxes),
        (_("Log-average miss rate"), _MISS_RATE_DEFINITION, has_scores and has_boxes),
        (_("Calibration error"), _CALIBRATION_DEFINITION, has_scores),
        (_("Likely label error"), _LABEL_ERROR_DEFINITION, has_scores and evaluation.truth.boxes is not None),
        (_("Likely label error"), _WRONG_LABEL_DEFINITION, has_scores and evaluation.truth.boxes is None),
    ]
    possible_reasons = _REASONS_BY_UNIT[evaluation.unit] if evaluation.has_background else []
    blocks = [
        KeyValueTable(_("Reasons for mistakes"), [reasons[reason] for reason in possible_reasons]),
        KeyValueTable(
            _("Analysis"), [(term, definition) for term, definition, is_applicable in terms if is_applicable]
        ),
    ]
    return [block for block in blocks if block.items]
