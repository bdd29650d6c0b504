"""What the terminal, Markdown and the figure add to the Summary of `diff`."""

import numpy as np

from gtkit.commands.diff.report.views import CHANGE_KEYS, sort_by_change_count
from gtkit.i18n.message import _
from gtkit.reporting.model import Table
from gtkit.reporting.symmetric_builders import select_columns


def build_class_digest(classes: Table) -> Table:
    """Return the changed rows of the table `classes`, by descending change count."""
    change_keys = [column.key for column in classes.columns if column.key in CHANGE_KEYS]  # image labels cannot move
    columns = select_columns(sort_by_change_count(classes), "name", "old", "new", *change_keys, "changes")
    table = Table("classes_in_brief", columns, _("Classes, the most changed first"))
    return table.take(np.flatnonzero(columns[-1].values))
