"""The table and the sheet of the error per keypoint."""

import numpy as np

from gtkit.evaluation.base import BaseEvaluation
from gtkit.i18n.message import _
from gtkit.metrics.keypoint_errors import CORRECT_SIMILARITY, KeypointError, compute_keypoint_errors
from gtkit.reporting.metric_definitions import truncate_text
from gtkit.reporting.model import Block, Column, Sheet, Table, Text


def build_keypoint_table(evaluation: BaseEvaluation) -> Table:
    """Return a row per class and keypoint of `evaluation`, in the order of the skeleton."""
    errors = list(compute_keypoint_errors(evaluation.table))
    values = {name: np.array([getattr(error, name) for error in errors]) for name in KeypointError._fields}
    labelled = values["labelled_count"]
    correct_share = values["correct_count"] / np.where(labelled > 0, labelled, np.nan)
    columns = [
        Column("class", _("Class"), "text", values["label"].astype(int), evaluation.truth.classes.display_names),
        Column.from_text("keypoint", _("Keypoint"), [error.name for error in errors]),
        Column("labelled", _("Labelled", context="keypoints"), "count", labelled),
        Column("absent", _("Not predicted"), "count", values["absent_count"]),
        Column("correct", _("Well placed"), "percent", correct_share, has_bars=True),
        Column("similarity", _("Mean similarity"), "ratio", values["mean_similarity"]),
        Column("mean_error", _("Mean error (pixels)"), "pixels", values["mean_distance"]),
        Column("median_error", _("Median error (pixels)"), "pixels", values["median_distance"]),
        Column("relative_error", _("Mean relative error"), "percent", values["mean_relative_distance"]),
        Column("sigma", _("Sigma"), "ratio", values["sigma"]),
    ]
    return Table("keypoints", columns, empty=_("No object was found, so no keypoint has an error."))


def build_keypoint_sheet(table: Table) -> Sheet:
    """Return the sheet of `table`, which `build_keypoint_table` built."""
    blocks: list[Block] = []
    shares, names = table.get_column("correct").values, table.get_column("keypoint").to_list()
    if (shares < 1).any():
        row = int(np.nanargmin(shares))
        lead = _(
            'The least accurate keypoint is "{keypoint}" of "{name}": it is well placed in {share:.0%} of cases.',
            truncate_text(names[row], 40),
            truncate_text(table.get_column("class").to_list()[row], 40),
            shares[row],
        )
        blocks.append(Text(lead, "lead"))
    terms = [
        (_("Mean similarity"), _("The keypoint's term of OKS: 1 at the labelled position, and 0 far from it.")),
        (_("Well placed"), _("The share of cases with a similarity of at least {limit:g}.", CORRECT_SIMILARITY)),
        (_("Mean relative error"), _("The distance, divided by the square root of the object's area.")),
        (_("Not predicted"), _("The prediction has no position for it. It is left out of the distances.")),
    ]
    note = _("Only objects that were found count, and only their labelled keypoints.")
    blocks += [Text(note, "note"), table, *(Text(term + ": " + meaning, "note") for term, meaning in terms)]
    return Sheet(_("Keypoints"), _("Error by keypoint"), blocks)
