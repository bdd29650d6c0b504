"""The report of `diff` on labels of whole images: the tables and text that differ from those for boxes."""

from collections.abc import Callable, Mapping
from typing import ClassVar

from gtkit.commands.diff.analysis import DiffAnalysis
from gtkit.commands.diff.report.builder import DifferenceReport
from gtkit.commands.diff.report.messages import NOTES
from gtkit.i18n.message import _
from gtkit.reporting.model import Table
from gtkit.reporting.symmetric_builders import adapt_table_builders

_MATCHING_RULE = _("Images are identified by name, whichever class directory they are in.")
_BOX_KEYS = {f"{version}_{key}" for version in ("old", "new") for key in (*"xywh", "flags")} | {"shift", "iou"}


class LabelDifferenceReport(DifferenceReport):
    """The report of a `DiffAnalysis` of sets without boxes."""

    notes = NOTES | {
        "changes": _("A row per changed label. A renamed or merged class is on Class changes instead."),
        "classes": _(
            "The images of each class before and after, and what became of them. The most changed come first."
        ),
    }
    definitions = (
        (_("Unchanged"), _("The image has this label in both versions.")),
        (_("Relabelled"), _("The image lost exactly one label, and gained exactly one.")),
        (_("Added, removed"), _("Any other label that only one version has. The other may lack its whole image.")),
        (
            _("Renamed, merged"),
            _(
                "A class is no longer used, and nearly all its images now have one other class. It was merged if that "
                "class had images before, or took several classes. Its labels count as relabelled."
            ),
        ),
    )
    meanings: ClassVar[Mapping[str, str]] = {
        "unchanged": _("The image has this label in both versions."),
        "relabelled": _("The image lost exactly one label, and gained exactly one."),
        "added": _("Labels only in the new version."),
        "removed": _("Labels only in the old version."),
    }
    omitted_keys = frozenset({"moved", "flag_changed", "relabelled_and_moved", "possibly_moved", *_BOX_KEYS})
    total_labels = (_("Labels"), _("Labels before"), _("Labels after"), _("Old labels unchanged"))

    def _get_table_builders(self) -> Mapping[str, Callable[[DiffAnalysis], Table]]:
        return adapt_table_builders(
            super()._get_table_builders(),
            omitted_keys=self.omitted_keys,
            titles={"objects": _("Images")},
            empty_texts={"changes": _("There is no change to list image by image.")},
        )

    def _describe_rules(self) -> list[str]:
        return []

    def _list_rule_facts(self) -> list[tuple[str, str]]:
        return [(_("Matching rule"), _MATCHING_RULE)]
