"""Find and read the class hierarchy and the image-level labels that accompany the boxes of Open Images."""

import os
import re
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from gtkit.core.annotation_set import AnnotationSet, Catalog
from gtkit.core.diagnostics import InputError, format_examples, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.core.source import Source
from gtkit.formats.loading import load_image_attributes
from gtkit.formats.tabular.open_images import is_description_name
from gtkit.i18n.message import _
from gtkit.io.filesystem import is_directory, is_file, list_directory, walk_files
from gtkit.io.json import decode_json
from gtkit.io.text import read_text
from gtkit.utils.arrays import factorize_values
from gtkit.utils.normalization import parse_bool, to_alphanumeric_key
from gtkit.utils.parsing import parse_float

# The official names, and those of FiftyOne's download. Machine-generated labels are not verified.
_FILE_PATTERNS = {
    "--hierarchy": re.compile(r".*hierarchy.*\.json", re.IGNORECASE),
    "--image-labels": re.compile(r"(?!.*machine)(.*image[-_ ]?labels.*|classifications)\.csv", re.IGNORECASE),
}
_SPLIT_NAME = re.compile(r"(?<![a-z])(train|val|test)(?:idation)?(?![a-z])")


class _HierarchyNode(msgspec.Struct, rename="pascal"):
    """A node's "Part" list is not read, as a part is not an instance of the whole."""

    label_name: str
    subcategory: list[_HierarchyNode] = []


def find_metadata_file(source: Source, option: str) -> Path | None:
    """Return the file for `option` beside the boxes of `source`, or None. Raise if several fit equally well."""
    if not source.files:
        return None
    box_name = Path(source.files[0]).name
    splits = set(_SPLIT_NAME.findall(box_name.lower()))
    ranks = {
        path: ("boxable" in path.name, _count_common_words(path.name, box_name))
        for path in _list_adjacent_files(source)
        if _FILE_PATTERNS[option].fullmatch(path.name)
        and not box_name.startswith(path.name)
        and (not splits or splits.issuperset(_SPLIT_NAME.findall(path.name.lower())))
    }
    best_rank = max(ranks.values(), default=None)
    candidates = [path for path, rank in ranks.items() if rank == best_rank]
    if len(candidates) > 1:
        message = _(
            "Several files beside the boxes fit {option}: {examples}.",
            option,
            format_examples(path.name for path in candidates),
        )
        remedy = _("Give {option} FILE, or {option} none to score without one.", option)
        raise InputError(FindingCode.OPEN_IMAGES_FILES, message, remedy, source.path)
    return candidates[0] if candidates else None


def find_class_descriptions(source: Source) -> list[Path]:
    """Return the files that name the class codes of `source`."""
    return [path for path in _list_adjacent_files(source) if is_description_name(path.name)]


def _list_adjacent_files(source: Source) -> list[Path]:
    """List the files in the directory or archive `source.path`, or beside that file."""
    if not source.files:
        return []
    if is_directory(source.path):
        return [source.path / name for name in walk_files(source.path)]
    directories = [source.path.parent]
    if source.path.name == "detections.csv":  # FiftyOne has labels/detections.csv and metadata/hierarchy.json
        directories.append(Path(os.path.normpath(source.path.parent / "../metadata")))
    return [directory / name for directory in filter(is_directory, directories) for name in list_directory(directory)]


def _count_common_words(first_name: str, second_name: str) -> int:
    """Count the words in both file names that tell the releases and tracks of Open Images apart."""
    first, second = (set(re.findall(r"[a-z]+|\d+", name.lower())) for name in (first_name, second_name))
    return len(first & second & {"challenge", "2018", "2019", "detection", "segmentation", "expanded"})


def read_hierarchy(path: Path, encoding: str | None) -> dict[str, list[str]]:
    """Return the ancestors of each class in the JSON tree at `path`, in `encoding`. The root is not a class.

    A class may occur several times, and then has the ancestors of every occurrence.
    """
    if not is_file(path):
        raise InputError(FindingCode.UNREADABLE, _("There is no such file."), _("Check the path."), path)
    document = decode_json(read_text(path, encoding=encoding).encode(), object, path)
    remedy = _('Give a JSON tree whose nodes have a "LabelName" and a "Subcategory" list, as in Open Images.')
    try:
        root = msgspec.convert(document, _HierarchyNode)
    except (msgspec.ValidationError, RecursionError) as error:
        message = _("This is not a class hierarchy: {error}.", error)
        raise InputError(FindingCode.OPEN_IMAGES_FILES, message, remedy, path) from None
    ancestors: dict[str, dict[str, None]] = {}
    pending = [(node, dict[str, None]()) for node in reversed(root.subcategory)]
    while pending:
        node, node_ancestors = pending.pop()
        code = node.label_name.strip()
        if code in node_ancestors:
            message = _("The class {name} is its own ancestor.", format_value(code))
            raise InputError(FindingCode.OPEN_IMAGES_FILES, message, _("Correct or remove it."), path)
        ancestors.setdefault(code, {}).update(node_ancestors)
        pending += [(child, node_ancestors | {code: None}) for child in reversed(node.subcategory)]
    return {code: list(codes) for code, codes in ancestors.items()}


def _parse_confidence(value: object) -> bool | None:
    """Return whether the Confidence `value` means present or absent, or None if it means neither."""
    if value is None:
        return None
    number = parse_float(str(value))
    return bool(number) if number in (0, 1) else parse_bool(str(value))


def read_image_labels(path: Path, encoding: str | None) -> AnnotationSet:
    """Read the table at `path` in `encoding`: a row per verified label, whose `verdict` is true if it is present."""
    rows, columns = load_image_attributes(path, encoding)
    columns = {to_alphanumeric_key(name): values for name, values in columns.items()}
    remedy = _("Give the human-verified labels: the columns ImageID, LabelName and Confidence, which is 1 or 0.")
    if "labelname" not in columns or "confidence" not in columns or "xmin" in columns:
        raise InputError(FindingCode.OPEN_IMAGES_FILES, _("This is not a table of image-level labels."), remedy, path)
    (codes, labels), (values, value_indices) = map(factorize_values, (columns["labelname"], columns["confidence"]))
    verdicts = list(map(_parse_confidence, values))
    is_invalid = np.array([verdict is None for verdict in verdicts], bool)[value_indices]
    is_invalid |= np.array([code is None for code in codes], bool)[labels]
    if is_invalid.any():
        message = _("This label has no LabelName, or a Confidence other than 1 or 0.")
        raise InputError(FindingCode.OPEN_IMAGES_FILES, message, remedy, path, rows.locate_row(is_invalid.argmax()))
    return replace(
        rows, classes=Catalog(list(map(str, codes))), label=labels, verdict=np.array(verdicts, bool)[value_indices]
    )
