"""The limits of a headline result: unscored images and unscored keypoints."""

from collections.abc import Sequence
from dataclasses import dataclass

from gtkit.evaluation.base import BaseEvaluation
from gtkit.i18n.message import _, format_count, join_messages, make_plural


@dataclass(frozen=True)
class Scope:
    """How much of the input an evaluation covers."""

    scored_image_count: int
    total_image_count: int
    has_keypoints: bool

    def to_dict(self) -> dict[str, int]:
        return {"scored": self.scored_image_count, "total": self.total_image_count}


def get_scope(evaluation: BaseEvaluation) -> Scope:
    """Return the scope of `evaluation`."""
    scored_count = len(evaluation.truth.images)
    return Scope(
        scored_count,
        max(evaluation.aligned.truth_image_count, scored_count),
        evaluation.predictions.source.has_keypoints and not evaluation.options.uses_keypoints,
    )


def qualify_headline(headline: str, scopes: Sequence[Scope], geometry: str) -> str:
    """Append the limits of `scopes`, one per set of predictions, to `headline`."""
    parts, total = [headline], max(scope.total_image_count for scope in scopes)
    min_count, max_count = (select(scope.scored_image_count for scope in scopes) for select in (min, max))
    if min_count < max_count:
        parts.append(
            _(
                "The sets are scored on {fewest:,} to {most:,} of {images}.",
                min_count,
                max_count,
                format_count(total, "image"),
            )
        )
    elif min_count < total:
        parts.append(_("Scored on {count:,} of {images}.", min_count, format_count(total, "image")))
    if any(scope.has_keypoints for scope in scopes):
        parts.append(_("Keypoint results are scored by their {shapes}, not by their keypoints.", make_plural(geometry)))
        parts.append(_("Give --geometry keypoints to score those."))
    return join_messages(" ", parts)
