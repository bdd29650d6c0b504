"""The record of a question about an input that the data, not an option, has answered."""

from dataclasses import dataclass
from typing import Literal

Question = Literal[
    "encoding",
    "line_format",
    "column_roles",
    "box_format",
    "units",
    "score_position",
    "score_meaning",
    "class_names",
    "negative_labels",
    "positive_class",
    "image_ids",
    "image_names",
    "sigmas",
    "split",
    "missing_images",
    "hierarchy",
    "image_labels",
    "kind",
]


@dataclass(frozen=True)
class Inference:
    """One answer. It is decided once; later stages read `value`, and reports show the rest."""

    question: Question
    value: str
    """The answer as a stable English key, such as "fractions" or "cp1252"."""
    evidence: str
    """A translatable sentence that states the answer and what supports it."""
    option: str = ""
    """The command-line option that overrides the answer."""
