"""The user interface text of the HTML page. The script fills in the placeholders."""

from gtkit.i18n.message import _
from gtkit.reporting.metric_definitions import UNDEFINED

UI_MESSAGES = {
    "sheets": _("Sheets"),
    "skip": _("Skip to the sheet"),
    "no_script": _(
        "Scripts are off here. Open this file in a browser for the pictures and for all rows of long tables."
    ),
    "undefined": UNDEFINED,
    "value": _("Value"),
    "interval": _("95% interval"),
    "range": _("{low} to {high}"),
    "meaning": _("What it means"),
    "filter": _("Filter the rows"),
    "any": _("{column}: all"),
    "rows": _("Rows {first} to {last} of {count}"),
    "rows_filtered": _("Rows {first} to {last} of {count} that match, out of {total}"),
    "no_rows": _("No row matches."),
    "previous": _("Previous"),
    "next": _("Next"),
    "choose_cell": _("Choose a cell to see what is in it."),
    "cell": "{row_title}: {row}. {column_title}: {column}.",
    "choose_row": _("Choose a row to see its case."),
    "decide_in_workbook": _(
        "This page cannot record decisions. Make them on this sheet of the workbook, which -o report.xlsx writes."
    ),
    "scroll": _("Scroll sideways for more columns"),
    "sort": _("Sort by this column"),
    "listed": _("Cases: {count}."),
    "listed_in_part": _("Cases: {count}. This page holds {listed} of them."),
    "matching": _("Matching: {count}."),
    "shown": _("Shown: {count}."),
    "filter_cases": _("Filter the cases"),
    "kind": _("Kind"),
    "class": _("Class"),
    "whole_image": _("Whole image"),
    "position": _("{index} of {count}"),
    "image_omitted": _("The picture is left out, to keep this file small."),
    "rounded_up": _("Rounded up to {threshold}, the next threshold in this report."),
    "out_of_range": _("Type a number up to {threshold}."),
    "more": _("Show more"),
    "close": _("Close"),
    "reset": _("Back to the start"),
}
