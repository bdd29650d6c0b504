"""What merging the images and merging the classes of several sets have in common."""

from collections.abc import Mapping, Sequence

import numpy as np

from gtkit.core.annotation_set import Catalog, Id
from gtkit.core.image_index import is_absolute_path
from gtkit.formats.class_names import is_numbered
from gtkit.utils.arrays import IntArray


def argsort_by_completeness(catalogs: Sequence[Catalog]) -> list[int]:
    """Return an order of `catalogs` that depends on content alone. The merged catalog uses the first's spellings."""

    def compute_key(index: int) -> tuple[object, ...]:
        catalog = catalogs[index]
        names = catalog.identifiers
        lengths = -len(catalog), -sum(map(len, names))
        return (
            is_numbered(catalog),
            not catalog.is_explicit,
            catalog.ids is None,
            lengths,
            sorted(names),
            str(catalog.ids),
        )

    return sorted(range(len(catalogs)), key=compute_key)


def sort_merged_catalog(
    names: Sequence[str], catalogs: Sequence[Catalog], indices_by_set: Mapping[int, IntArray]
) -> tuple[Catalog, list[IntArray]]:
    """Sort the merged `names`. Return their catalog, and the new indices of the entries of each of `catalogs`.

    `indices_by_set` maps each catalog's position to the indices of its entries in the unsorted `names`.
    """
    order = np.argsort(np.array(names, object), kind="stable")
    new_indices = np.append(np.argsort(order), -1)  # the last item serves index -1
    index_lists = [new_indices[indices_by_set[set_index]] for set_index in range(len(catalogs))]
    ids = _find_agreed_ids(catalogs, index_lists, len(names))
    return Catalog([names[index] for index in order.tolist()], ids, is_explicit=True), index_lists


def _find_agreed_ids(catalogs: Sequence[Catalog], index_lists: Sequence[IntArray], count: int) -> list[Id] | None:
    """Return the ids, if every entry has one of its own and no two sets differ on it."""
    entries = {
        (index, entry_id)
        for catalog, indices in zip(catalogs, index_lists, strict=True)
        if catalog.ids and not catalog.is_ambiguous
        for index, entry_id in zip(indices.tolist(), catalog.ids, strict=True)
        if index >= 0 and not is_absolute_path(str(entry_id))
    }
    ids = dict(entries)
    is_complete = len(entries) == len(ids) == len(set(ids.values())) == count
    return [ids[index] for index in range(count)] if is_complete else None
