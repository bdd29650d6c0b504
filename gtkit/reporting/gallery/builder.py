"""The gallery sheets of a report. Each command supplies a `GallerySpec` per sheet."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from gtkit.core.diagnostics import Finding
from gtkit.i18n.message import _, join_messages
from gtkit.reporting.gallery.cases import CaseSource
from gtkit.reporting.gallery.selection import Candidates, select_cases
from gtkit.reporting.gallery.thumbnails import render_thumbnails
from gtkit.reporting.model import Block, CaseSelection, Gallery, Sheet, Table, Text, Thumbnail

_BLANK_NOTE = _("Boxes are drawn on blank frames. Give --images DIR to see them on the pictures.")


@dataclass(frozen=True)
class GallerySpec:
    """A gallery sheet that shows a sample of `cases`."""

    name: str
    title: str
    note: str
    cases: CaseSource
    count_cases: Callable[[], int]
    """Returns 0 if the sheet has nothing to show."""
    list_candidates: Callable[[], Candidates]

    @cached_property
    def selection(self) -> CaseSelection:
        return select_cases(self.list_candidates(), self.cases)

    @cached_property
    def thumbnails(self) -> list[Thumbnail]:
        featured_indices = self.selection.case_indices[: self.selection.featured_count]
        return render_thumbnails(self.cases.build_cases(featured_indices), self.cases)


class GalleryBuilder:
    """Builds the sheets of `specs`, which share one image store. No image file is opened until it is requested.

    `table_linkers` maps the key of a table to the function that links its rows to their cases.
    """

    def __init__(self, specs: Sequence[GallerySpec], table_linkers: Mapping[str, Callable[[Table], Table]]) -> None:
        self._specs, self._table_linkers = specs, table_linkers
        self._image_store, self._options = specs[0].cases.image_store, specs[0].cases.options

    @cached_property
    def findings(self) -> list[Finding]:
        if self._image_store is None or self._options.images is None:
            return []
        for spec in self._visible_specs:
            spec.thumbnails  # noqa: B018 (only decoding detects a truncated file)
        return list(self._image_store.collect_findings())

    @property
    def sheets(self) -> list[Sheet]:
        return [self._build_sheet(spec) for spec in self._visible_specs]

    def link_tables(self, builders: Mapping[str, Callable[[], Table]]) -> dict[str, Callable[[], Table]]:
        """Return the table `builders`, with the rows of each table that lists cases linked to them."""

        def build_linked_table(key: str) -> Table:
            return self._table_linkers[key](builders[key]())

        return dict(builders) | {
            key: partial(build_linked_table, key) for key in self._table_linkers if key in builders
        }

    @cached_property
    def _visible_specs(self) -> list[GallerySpec]:
        is_drawable = self._image_store is not None or self._specs[0].cases.annotations.boxes is not None
        return [spec for spec in self._specs if is_drawable and self._options.gallery_size and spec.count_cases()]

    def _build_sheet(self, spec: GallerySpec) -> Sheet:
        has_images = self._image_store is not None
        blocks: list[Block] = [
            Text(join_messages(" ", [spec.note, *[_BLANK_NOTE] * (not has_images)]), "note"),
            *(Text(finding.message, "warning") for finding in self.findings),
            Gallery(spec.cases.legend, lambda: spec.thumbnails, has_images, spec.cases, lambda: spec.selection),
        ]
        return Sheet(spec.name, spec.title, blocks, is_printed=has_images)
