"""What the terminal, Markdown and the figure add to the Summary of `agree`."""

from dataclasses import replace

import numpy as np

from gtkit.i18n.message import _
from gtkit.reporting.model import Table
from gtkit.utils.arrays import argsort_by_keys


def build_class_digest(classes: Table) -> Table:
    """Return the main columns of the table `classes`, by descending dispute count. A single class has no rows."""
    columns = [classes.get_column(key) for key in ("name", "objects", "disputes", "alpha", "class_f1")]
    columns = [replace(column, is_heat_map=False, has_bars=column.key == "disputes") for column in columns]
    order = argsort_by_keys(-classes.get_column("disputes").values) if len(classes) > 1 else np.empty(0, np.intp)
    return Table("classes_in_brief", columns, _("Classes, the most disputed first")).take(order)
