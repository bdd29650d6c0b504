"""Open Images CSV: a table with fixed column names, normalized corner coordinates and class codes."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from gtkit.core.annotation_set import AnnotationSet, Catalog
from gtkit.core.format_traits import FormatTraits
from gtkit.formats.class_names import read_names
from gtkit.io.filesystem import list_directory
from gtkit.transforms.units import is_normalized
from gtkit.utils.normalization import to_alphanumeric_key

TRAITS = FormatTraits(
    "Open Images", default_protocol="openimages", has_fixed_box_format=True, has_continuous_pixels=True
)

_REQUIRED_COLUMNS = {"imageid", "labelname", "xmin", "xmax", "ymin", "ymax"}


def matches_format(table: AnnotationSet) -> bool:
    """Return whether `table` has the column names and the normalized boxes of Open Images."""
    has_columns = set(map(to_alphanumeric_key, table.source.column_names)) >= _REQUIRED_COLUMNS
    return has_columns and (is_normalized(table.boxes) or not len(table))


def convert_table(table: AnnotationSet, encoding: str | None) -> AnnotationSet:
    """Return `table` as an Open Images set. `encoding` applies to the class description files beside it."""
    # The labels' Confidence is a placeholder of 1.
    is_placeholder = (
        table.score is not None
        and "score" not in map(to_alphanumeric_key, table.source.column_names)
        and (table.score == 1).all()
    )
    description_paths = [
        directory / name
        for directory in (Path(file).parent for file in table.source.files[:1])  # a DataFrame has no file
        for name in filter(is_description_name, list_directory(directory))
    ]
    return replace(
        table,
        source=replace(table.source, traits=TRAITS, files=(*table.source.files, *map(str, description_paths))),
        images=replace(table.images, names=table.images.identifiers, ids=None),
        classes=apply_class_descriptions(table.classes, description_paths, encoding),
        is_normalized=True,
        pixel_convention="continuous",
        score=None if is_placeholder else table.score,
    )


def is_description_name(name: str) -> bool:
    """Return whether the file `name` is that of a list of class descriptions."""
    return "class" in name and "description" in name and ".csv" in name


def apply_class_descriptions(classes: Catalog, description_paths: list[Path], encoding: str | None) -> Catalog:
    """Name `classes` from the files at `description_paths`. A name that is not unique gets its code appended."""
    names_by_code = {code: name for path in description_paths for code, name in read_names(path, encoding).items()}
    if names_by_code.keys().isdisjoint(classes.display_names):
        return classes
    name_counts = Counter(names_by_code.values())
    names = [
        names_by_code.get(code, code) + f" ({code})" * (name_counts[names_by_code.get(code, "")] > 1)
        for code in classes.display_names
    ]
    return Catalog(names, list(classes.display_names))
