"""The cases of the page. A case is serialized once, however many galleries, rows and matrix cells show it."""

from base64 import b64encode
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np

from gtkit.reporting.gallery.cases import Case, CaseSource
from gtkit.reporting.gallery.image_store import ImageStore, Size
from gtkit.reporting.gallery.thumbnails import MAX_DETAIL_LENGTH, format_image_name
from gtkit.reporting.gallery.views import CaseView, lay_out_case, select_viewport
from gtkit.reporting.localization import Language
from gtkit.reporting.metric_definitions import truncate_text
from gtkit.utils.arrays import IntArray
from gtkit.utils.escaping import escape_control_characters
from gtkit.writers.html.images import EmbeddedImages, ImageFile, ImageRequest
from gtkit.writers.theme import get_overlay_style

_MAX_CASES_WITH_CONTOURS = 2_000


class Tier(IntEnum):
    """The order in which cases get image data."""

    FEATURED = 0
    FIRST_IN_ERROR_CELL = 1
    FIRST_IN_CORRECT_CELL = 2
    ERROR = 3
    CORRECT = 4


@dataclass
class CaseRegistry:
    """Collects the cases that the blocks of a page refer to. A case's id is its index in the serialized list."""

    language: Language
    _sources: dict[Hashable, CaseSource] = field(default_factory=dict)
    _ids: dict[Hashable, dict[int, int]] = field(default_factory=dict)
    """By source key and case index."""
    _priorities: list[tuple[Tier, int]] = field(default_factory=list)
    _text_ids: dict[str, int] = field(default_factory=dict)

    def add_cases(self, source: CaseSource, indices: IntArray, tiers: Iterable[Tier]) -> list[int]:
        """Register the cases of `source` at `indices`, with their `tiers`, and return their ids. -1 stays -1."""
        self._sources.setdefault(source.key, source)
        id_by_index, case_ids = self._ids.setdefault(source.key, {}), []
        for rank, (index, tier) in enumerate(zip(indices.tolist(), tiers, strict=False)):
            case_id = -1 if index < 0 else id_by_index.setdefault(index, len(self._priorities))
            if case_id == len(self._priorities):
                self._priorities.append((tier, rank))
            elif case_id >= 0:
                self._priorities[case_id] = min(self._priorities[case_id], (tier, rank))
            case_ids.append(case_id)
        return case_ids

    def serialize(self) -> dict[str, Any]:
        """Return the registered cases with their images. Records hold each string as an index into "texts"."""
        sources, cases = list(self._sources.values()), dict[int, tuple[int, Case]]()
        for source_id, source in enumerate(sources):
            id_by_index = self._ids[source.key]
            built_cases = source.build_cases(np.array(list(id_by_index), np.intp)) if id_by_index else []
            cases |= zip(id_by_index.values(), ((source_id, case) for case in built_cases), strict=True)
        views, requests = dict[int, CaseView](), dict[int, ImageRequest]()
        for rank, case_id in enumerate(sorted(cases, key=self._priorities.__getitem__)):
            source, case = sources[cases[case_id][0]], cases[case_id][1]
            views[case_id] = view = lay_out_case(case, source, with_contours=rank < _MAX_CASES_WITH_CONTOURS)
            if (store := source.image_store) and source.options.gallery_size and store.read_size(case.image):
                requests[case_id] = ImageRequest(ImageFile(store, case.image), select_viewport(view, source))
        embedded = EmbeddedImages()
        embedded.embed(list(requests.values()), sum(self._priorities[case_id][0] < Tier.ERROR for case_id in requests))
        image_ids: dict[tuple[ImageStore | int, int, Size | None], int] = {}
        crop_ids = {request: crop_id for crop_id, request in enumerate(embedded.crops)}
        images, records = list[Any](), []
        for case_id, (source_id, case) in sorted(cases.items()):
            source, view, request = sources[source_id], views[case_id], requests.get(case_id)
            image_id = image_ids.setdefault((source.image_store or source_id, case.image, view.size), len(images))
            if image_id == len(images):
                images.append(self._serialize_image(source, case.image, view.size, embedded))
            crop_id = [crop_ids[request]] if request in crop_ids else []
            records.append([source_id, image_id, *self._serialize_case(case, view), *crop_id])
        return {
            "sources": list(map(self._serialize_source, sources)),
            "images": images,
            "crops": [[_round(request.viewport), _encode(jpeg)] for request, jpeg in embedded.crops.items()],
            "records": records,
            "texts": list(map(escape_control_characters, self._text_ids)),
        }

    def _serialize_source(self, source: CaseSource) -> dict[str, Any]:
        legend = [[self._add_text(label), *get_overlay_style(index)] for index, label in enumerate(source.legend)]
        return {"legend": legend, "is_whole": source.options.gallery_view == "whole"}

    def _serialize_image(self, source: CaseSource, index: int, size: Size | None, embedded: EmbeddedImages) -> Any:
        """Return the name, the size, the overview, and the file's error (None if the report shows no files)."""
        store = source.image_store if source.options.gallery_size else None
        overview = store and embedded.overviews.get(ImageFile(store, index))
        note = store and self._add_text(store.describe_error(index) or "")
        return [self._add_text(format_image_name(source, index)), size, overview and _encode(overview), note]

    def _serialize_case(self, case: Case, view: CaseView) -> list[Any]:
        texts = case.kind, case.class_name, case.heading, truncate_text(case.detail, MAX_DETAIL_LENGTH)
        overlays = [[legend_index, *points.ravel().round(1).tolist()] for legend_index, points in view.overlays]
        return [*map(self._add_text, texts), _round(view.close_up), overlays]

    def _add_text(self, text: str) -> int:
        return self._text_ids.setdefault(self.language(text), len(self._text_ids))


def _round(values: Iterable[float]) -> list[float]:
    return [round(value, 1) for value in values]


def _encode(jpeg: bytes) -> str:
    return b64encode(jpeg).decode()
