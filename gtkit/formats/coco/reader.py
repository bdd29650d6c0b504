"""COCO JSON: a dataset, a list of results, or results wrapped in a dataset."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from gtkit.core.annotation_set import AnnotationSet, Catalog, Id, ImageCatalog
from gtkit.core.diagnostics import Finding, InputError, format_examples, format_value
from gtkit.core.extra_fields import ExtraFields
from gtkit.core.finding_codes import FindingCode
from gtkit.core.format_traits import FormatTraits
from gtkit.core.source import Source
from gtkit.formats.coco.boxes import apply_rotations, fill_missing_boxes
from gtkit.formats.coco.decoder import RECORD_NOUNS, DecodedFile, decode_coco
from gtkit.formats.coco.extra_fields import SectionReader
from gtkit.formats.coco.schema import Category, Image, RawId
from gtkit.formats.splits import build_split_masks
from gtkit.i18n.message import _, format_count
from gtkit.utils.arrays import BoolArray, IntArray
from gtkit.utils.normalization import is_split, normalize_id
lazy from gtkit.formats.coco.skeletons import attach_keypoints

DATASET_TRAITS = FormatTraits("COCO", has_continuous_pixels=True)
LVIS_TRAITS = FormatTraits("LVIS", default_protocol="lvis", has_continuous_pixels=True, has_label_coverage=True)
RESULTS_TRAITS = FormatTraits(_("COCO results"), has_continuous_pixels=True, holds_results=True, has_result_areas=True)

_LVIS_FIELDS = ("neg_category_ids", "not_exhaustive_category_ids", "frequency")


def read_coco(
    path: Path,
    lenient: bool = False,
    encoding: str | None = None,
    reads_keypoints: bool = False,
    content: bytes | None = None,
) -> AnnotationSet:
    """Read the COCO dataset or results at `path`, with `encoding` as the value of --encoding.

    If `lenient`, drop each invalid record and add a finding for it. Otherwise raise `InputError`. Keypoints are
    parsed only if `reads_keypoints`. `content` is JSON to read instead of the file.
    """
    decoded = decode_coco(path, lenient, encoding, reads_keypoints, content)
    columns = decoded.columns
    if decoded.is_dataset:
        is_lvis = any(
            (image.neg_category_ids, image.not_exhaustive_category_ids) != (None, None)
            for image in decoded.images or ()
        )
        traits, section_name = LVIS_TRAITS if is_lvis else DATASET_TRAITS, "annotations"
    else:
        traits, section_name = RESULTS_TRAITS, "results"
    source = Source(
        path,
        traits,
        () if content else (str(path),),
        RECORD_NOUNS[section_name],
        content=content,
        column_names=decoded.score_like_keys,
        encoding=decoded.inferred_encoding,
        has_keypoints=bool((columns["has_keypoints"] & ~(columns["lacks_score"] & decoded.is_dataset)).any()),
    )
    section = SectionReader(source, section_name, encoding=decoded.encoding)
    annotations = _add_findings(_build_annotation_set(section, decoded), (error.finding for error in decoded.errors))
    if decoded.is_dataset:
        crowd = columns["crowd"]
        annotations = replace(annotations, area=columns["area"], crowd=crowd, ignored=crowd | columns["ignore"])
        annotations = _report_pycocotools_differences(annotations, columns["id"].tolist())
    annotations = apply_rotations(annotations, columns["rotation"], section)
    if reads_keypoints and columns["keypoint_value_count"].any():
        annotations = attach_keypoints(annotations, columns.arrays, decoded.categories or ())
    if columns["lacks_box"].any():
        annotations = fill_missing_boxes(annotations, columns, section)
    if decoded.images:
        annotations = _attach_images(annotations, decoded.images, decoded, lenient)
    if decoded.categories:
        annotations = _attach_classes(annotations, decoded.categories, decoded, lenient)
    for error in (finding for finding in annotations.findings if finding.severity == "error" and not lenient):
        raise InputError(error.code, error.message, error.remedy, path, error.record)
    return annotations


def _add_findings(annotations: AnnotationSet, findings: Iterable[Finding]) -> AnnotationSet:
    located = (replace(finding, file=annotations.source.name) for finding in findings)
    return replace(annotations, findings=(*annotations.findings, *located))


def _build_annotation_set(section: SectionReader, decoded: DecodedFile) -> AnnotationSet:
    columns, count = decoded.columns, len(decoded.columns["image"])
    rows = decoded.get_record_indices(section.name, count)
    return AnnotationSet(
        source=section.source,
        images=ImageCatalog(ids=[_normalize_float_id(id_) for id_ in columns.ids["image"]]),
        classes=Catalog(ids=[_normalize_float_id(id_) for id_ in columns.ids["label"]]),
        image=columns["image"],
        label=columns["label"],
        record=rows + 1,
        boxes=columns["boxes"],
        crowd=np.zeros(count, bool),
        ignored=np.zeros(count, bool),
        score=None if count and columns["lacks_score"].all() else columns["score"],
        fields=ExtraFields(section, rows if decoded.errors else None, section.read_all),
    )


def _normalize_float_id(id_: RawId) -> Id:
    return normalize_id(id_) if isinstance(id_, float) else id_


def _deduplicate_entries[Entry: (Image, Category)](
    annotations: AnnotationSet, entries: list[Entry], section: str, decoded: DecodedFile
) -> tuple[AnnotationSet, list[Entry], ExtraFields]:
    """Return `annotations` with errors for repeated ids, the distinct `entries`, and their extra fields.

    The entries are sorted by id, which is how COCO breaks ties between scores. An exact duplicate counts once.
    """
    row_by_id: dict[Id, int] = {}
    record_indices, noun, errors = decoded.get_record_indices(section, len(entries)), RECORD_NOUNS[section], []
    for row, entry in enumerate(entries):
        if entries[row_by_id.setdefault(_normalize_float_id(entry.id), row)] != entry:
            message = _("The id {id} belongs to more than one {entry}.", format_value(entry.id), noun)
            remedy = _("Give each {entry} its own id.", noun)
            location = _("{record} {number}", noun, record_indices[row] + 1)
            errors.append(Finding(FindingCode.REPEATED_ID, "error", message, record=location, remedy=remedy))
    rows = [row_by_id[id_] for id_ in sorted(row_by_id, key=lambda id_: (isinstance(id_, str), id_))]
    # The LVIS protocol needs these fields, and its files are too large to parse again for each.
    cached_names = () if decoded.errors else {"id", *_LVIS_FIELDS}.intersection(entries[0].__struct_fields__)
    cached_fields: dict[str, Sequence[object]] = {
        name: [getattr(entry, name) for entry in entries] for name in cached_names
    }
    reader = SectionReader(annotations.source, section, cached_fields, encoding=decoded.encoding)
    fields = ExtraFields(reader, record_indices[rows], reader.read_all)
    return _add_findings(annotations, errors), [entries[row] for row in rows], fields


def _attach_images(
    annotations: AnnotationSet, entries: list[Image], decoded: DecodedFile, lenient: bool
) -> AnnotationSet:
    annotations, entries, fields = _deduplicate_entries(annotations, entries, "images", decoded)
    ids = [_normalize_float_id(entry.id) for entry in entries]
    names = [entry.file_name or str(entry.coco_url or "").rpartition("/")[2] for entry in entries]  # LVIS has only URLs
    images = ImageCatalog(
        names=[name or str(id_) for name, id_ in zip(names, ids, strict=True)] if any(names) else None,
        ids=ids,
        is_explicit=True,
        fields=fields,
        sizes=np.array([(entry.width or 0, entry.height or 0) for entry in entries], float),
        splits=_build_splits(entries),
        read_metadata=SectionReader(annotations.source, "images", encoding=decoded.encoding).read_metadata,
    )
    annotations, image = _resolve_references(annotations, annotations.images, annotations.image, ids, "images", lenient)
    return replace(annotations, images=images, image=image)


def _build_splits(entries: list[Image]) -> dict[str, BoolArray]:
    """Return the splits that the images' "split" keys declare, as `gtkit convert` writes them."""
    names = [entry.split if isinstance(entry.split, str) else "" for entry in entries]
    return build_split_masks(names) if any(map(is_split, set(names))) else {}


def _attach_classes(
    annotations: AnnotationSet, entries: list[Category], decoded: DecodedFile, lenient: bool
) -> AnnotationSet:
    annotations, entries, fields = _deduplicate_entries(annotations, entries, "categories", decoded)
    ids = [_normalize_float_id(entry.id) for entry in entries]
    annotations, label = _resolve_references(
        annotations, annotations.classes, annotations.label, ids, "categories", lenient
    )
    names = [str(entry.id if entry.name in (None, "") else entry.name) for entry in entries]
    # Roboflow often gives an unused parent category the name of a real one. The one most used keeps the name.
    seen_names = set()
    for row in np.argsort(-np.bincount(label, minlength=len(ids)), kind="stable").tolist():
        if names[row] in seen_names:
            names[row] += f" (id {ids[row]})"
        seen_names.add(names[row])
    has_names = any(entry.name is not None for entry in entries)
    return replace(
        annotations, classes=Catalog(names if has_names else None, ids, is_explicit=True, fields=fields), label=label
    )


def _resolve_references(
    annotations: AnnotationSet,
    used_catalog: Catalog,
    column: IntArray,
    declared_ids: list[Id],
    section: str,
    lenient: bool,
) -> tuple[AnnotationSet, IntArray]:
    """Map `column` from indices of `used_catalog` to indices of `declared_ids`.

    Annotations with a dangling id are dropped, as pycocotools drops them.
    """
    index_by_id = {normalize_id(id_): index for index, id_ in enumerate(declared_ids)}
    index_by_id |= {id_: index for index, id_ in enumerate(declared_ids)}  # an exact match takes precedence
    ids = used_catalog.ids or []
    new_indices = np.array(
        [index_by_id[id_] if id_ in index_by_id else index_by_id.get(normalize_id(id_), -1) for id_ in ids], np.int32
    )
    old_column, column = column, new_indices[column]
    dangling_rows = np.flatnonzero(column < 0)
    remedy = _("Add what is missing to '{section}', or remove the annotations that refer to it.", section)
    if lenient:
        messages = [_("The file's '{section}' list lacks the id {id}.", section, format_value(id_)) for id_ in ids]
        errors = (
            Finding(
                FindingCode.DANGLING_ID, "error", messages[old_column[row]], "", annotations.locate_row(row), remedy
            )
            for row in dangling_rows.tolist()
        )
        annotations = _add_findings(annotations, errors)
    elif len(dangling_rows):
        examples = format_examples(ids[index] for index in np.flatnonzero(new_indices < 0).tolist())
        message = _(
            "The file's '{section}' list lacks the id of {annotations}: {ids}.",
            section,
            format_count(len(dangling_rows), "annotation"),
            examples,
        )
        if annotations.score is not None or len(dangling_rows) == len(annotations):
            raise InputError(
                FindingCode.DANGLING_ID,
                message,
                remedy,
                annotations.source.path,
                annotations.locate_row(dangling_rows[0]),
            )
        annotations = annotations.add_finding(
            FindingCode.DANGLING_ID, "warning", _("{message} They are left out.", message), remedy, dangling_rows
        )
    return annotations.take(column >= 0), column[column >= 0]


def _report_pycocotools_differences(annotations: AnnotationSet, ids: list[RawId | None]) -> AnnotationSet:
    """Add a finding for each property of the annotations that pycocotools would score differently."""
    if annotations.score is not None:
        return annotations
    id_counts = Counter(ids)
    if len(id_counts) < len(ids) and (
        repeated_ids := [id_ for id_, count in id_counts.items() if count > 1 and id_ is not None]
    ):
        message = _(
            "Annotation ids repeat: {ids}. Every annotation counts here; pycocotools would differ, as it takes the "
            "last one of each id.",
            format_examples(repeated_ids),
        )
        first_rows: dict[RawId | None, int] = {}
        rows = np.array(
            [row for row, id_ in enumerate(ids) if id_ is not None and first_rows.setdefault(id_, row) != row]
        )
        annotations = annotations.add_finding(
            FindingCode.REPEATED_ANNOTATION_ID, "info", message, _("Give each annotation its own id."), rows
        )
    if 0 in id_counts:
        message = _(
            "An annotation has id 0. It counts here; pycocotools may differ, as it never credits a match with it."
        )
        annotations = annotations.add_finding(
            FindingCode.ANNOTATION_ID_ZERO, "info", message, rows=np.array([ids.index(0)])
        )
    if len(rows := np.flatnonzero(annotations.ignored & ~annotations.crowd)):
        message = _(
            "'ignore' is set on {annotations}, which count as neither found nor missed. pycocotools would differ, as "
            "it overlooks that field.",
            format_count(len(rows), "annotation"),
        )
        annotations = annotations.add_finding(FindingCode.IGNORE_FLAG, "info", message, rows=rows)
    return annotations
