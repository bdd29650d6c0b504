"""Read a COCO dict or a list of COCO results. Encoding them as JSON copies them, and reuses the file reader."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import InputError, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.formats.coco.reader import RESULTS_TRAITS, read_coco
from gtkit.formats.coco.ultralytics import apply_file_names
from gtkit.formats.context import LoadContext
from gtkit.formats.memory.masks import copy_segmentation
from gtkit.formats.memory.tensors import convert_to_numpy, round_scores
from gtkit.i18n.message import _

_SCALAR_KEYS = ("image_id", "category_id", "score")


def read_coco_results(records: Sequence[Any], context: LoadContext) -> AnnotationSet:
    """Read the result dicts `records`, reporting invalid ones to `context`."""
    return apply_file_names(_read_document(None, records, context), str(context.path))


def read_coco_dataset(dataset: Mapping[str, Any], context: LoadContext, *, is_api_object: bool) -> AnnotationSet:
    """Read the COCO dict `dataset`. If `is_api_object`, it is from a `pycocotools.COCO`, possibly from `loadRes`."""
    if not isinstance(records := dataset.get("annotations"), list | tuple):
        message = _(
            "This JSON is not COCO: it has the keys {keys} and no list of 'annotations'.", format_value(list(dataset))
        )
        raise InputError(
            FindingCode.NOT_COCO, message, _("Give a COCO dataset or a list of COCO results."), context.path
        )
    if not (is_api_object and context.role == "predictions" and records and all("score" in item for item in records)):
        return _read_document(dataset, records, context)
    # `loadRes` copies the truth's categories without checking the results' ids, which may need an option to fit.
    options, category_ids = context.options, {category["id"] for category in dataset.get("categories", ())}
    if (
        options.shift_ids is not None
        or options.names
        or any(item["category_id"] not in category_ids for item in records)
    ):
        return read_coco_results(records, context)
    results = _read_document(dataset, records, context)
    return replace(results, source=replace(results.source, traits=RESULTS_TRAITS))  # it also stores each area


def _read_document(dataset: Mapping[str, Any] | None, records: Sequence[Any], context: LoadContext) -> AnnotationSet:
    first_record = records[0] if records and isinstance(records[0], Mapping) else {}
    try:
        if any(getattr(first_record.get(key), "shape", ()) for key in _SCALAR_KEYS):
            records = list(map(_unwrap_scalars, records))
        records = list(map(_decode_rle_counts, records))
        document = records if dataset is None else {**dataset, "annotations": records}
        content = msgspec.json.encode(document, enc_hook=_convert_to_builtin)
    except (TypeError, ValueError, RecursionError) as error:
        message = _("This is not a valid JSON record: {error}.", error)
        raise InputError(FindingCode.BAD_RECORD, message, _("Correct or remove it."), context.path) from None
    annotations = read_coco(context.path, context.lenient, reads_keypoints=context.reads_keypoints, content=content)
    if (first_score := first_record.get("score")) is None:
        return annotations
    # NaN is encoded as null, so scores that are all NaN look absent. Validation must still reject them.
    scores = np.full(len(annotations), np.nan) if annotations.score is None else annotations.score
    return replace(annotations, score=round_scores(scores, first_score))


def _unwrap_scalars(record: Mapping[str, Any]) -> dict[str, Any]:
    """Replace the one-element arrays in `record`, such as torchvision's image ids, by scalars."""
    return {**record, **{key: convert_to_numpy(record[key]).squeeze() for key in _SCALAR_KEYS if key in record}}


def _decode_rle_counts(record: Any) -> Any:
    """msgspec would encode `bytes` counts as Base64."""
    if isinstance(record, dict) and isinstance(record.get("segmentation"), dict):
        return record | {"segmentation": copy_segmentation(record["segmentation"])}
    return record


def _convert_to_builtin(value: Any) -> Any:
    """Convert a `value` that JSON lacks. An unknown type becomes a string, which fails only in a field that is read."""
    if isinstance(value, np.generic | np.ndarray):
        return float(value) if isinstance(value, np.floating) else value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    return convert_to_numpy(value).tolist() if hasattr(value, "dtype") or hasattr(value, "tolist") else str(value)
