"""The boolean flags of objects, for comparison between sets."""

from collections.abc import Sequence

import numpy as np

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import Finding, Severity
from gtkit.core.finding_codes import FindingCode
from gtkit.i18n.message import _, format_count, join_messages, make_message_table
from gtkit.utils.arrays import BoolArray, IntArray, factorize_values
from gtkit.utils.normalization import parse_bool

FLAGS = ("crowd", "difficult", "occluded", "truncated")
_FLAG_NAMES = make_message_table("crowd", "difficult", "occluded", "truncated")
FIELD_FLAGS = FLAGS[2:]  # these have no column of their own
_FIELD_NAMES = {"crowd": ("iscrowd",), "difficult": ("difficult", "ignore")}


def encode_comparable_flags(sets: Sequence[AnnotationSet]) -> tuple[list[IntArray], list[Finding]]:
    """Return, for each of `sets`, a bit field of flags per row, and findings for the flags that cannot be compared.

    A flag that a set's format cannot store is not treated as cleared.
    """
    bits: list[IntArray] = [np.zeros(len(annotations), np.int64) for annotations in sets]
    findings = []
    has_one_format = len({annotations.source.format for annotations in sets}) == 1
    for bit, flag in enumerate(FLAGS):
        values = [get_flag(annotations, flag) for annotations in sets]
        names_without_flag = [
            annotations.source.name for annotations, mask in zip(sets, values, strict=True) if mask is None
        ]
        for annotations, mask, row_bits in zip(sets, values, bits, strict=True):
            if mask is not None and (has_one_format or not names_without_flag):
                row_bits |= mask << bit
            elif mask is not None and mask.any():
                message = _(
                    "It flags {objects} as {flag}, which {file} does not record.",
                    format_count(mask.sum(), "object"),
                    _FLAG_NAMES[flag],
                    names_without_flag[0],
                )
                severity: Severity = (
                    "warning" if flag in _FIELD_NAMES else "info"
                )  # these two change how a model is scored
                findings.append(Finding(FindingCode.UNRECORDED_FLAG, severity, message, annotations.source.name))
    return bits, findings


def list_flag_descriptions() -> list[str]:
    """Return the description of each value of the bit field."""
    return [
        join_messages(", ", (_FLAG_NAMES[flag] for bit, flag in enumerate(FLAGS) if bits >> bit & 1))
        or _("none", context="flags")
        for bits in range(1 << len(FLAGS))
    ]


def get_flag(annotations: AnnotationSet, flag: str) -> BoolArray | None:
    """Return the mask of the rows of `annotations` that have `flag`, or None if the set does not record it."""
    column = {"crowd": annotations.crowd, "difficult": annotations.ignored & ~annotations.crowd}.get(flag)
    if column is not None and (column.any() or (flag == "difficult" and annotations.source.traits.has_difficult_flag)):
        return column
    for field in _FIELD_NAMES.get(flag, (flag,)):
        if (values := annotations.fields.get(field)) is not None:
            texts, text_indices = factorize_values(list(map(str, values)))
            flags: BoolArray = np.array([bool(parse_bool(text)) for text in texts], bool)[text_indices]
            return flags
    return None
