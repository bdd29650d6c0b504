"""Tables with a column per class. They become the form that the rest of gtkit uses: a row per image and class."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from gtkit.core.annotation_set import NO_CLASS, AnnotationSet, Catalog
from gtkit.core.diagnostics import InputError, format_examples, format_option
from gtkit.core.finding_codes import FindingCode
from gtkit.core.inference import Inference
from gtkit.formats.context import LoadContext
from gtkit.formats.tabular.column_mapping import (
    CLASS_SCORE_ROLE,
    IMAGE_ROLES,
    ColumnMapper,
    Header,
    is_prediction_column,
    split_class_column,
)
from gtkit.formats.tabular.columns import Table
from gtkit.formats.tabular.label_lists import split_label_lists
from gtkit.i18n.message import _
from gtkit.utils.arrays import FloatArray, IntArray
from gtkit.utils.normalization import normalize_id, parse_bool, to_alphanumeric_key
from gtkit.utils.parsing import parse_floats

_SAMPLE_SIZE = 1_000
_SUM_TOLERANCE = 0.02  # for probabilities that were rounded


def read_label_columns(rows: AnnotationSet, table: Table, mapper: ColumnMapper, context: LoadContext) -> AnnotationSet:
    """Complete `rows`, which were read from `table` and have no boxes, with the columns that `mapper` left unread."""
    rows = _read_verdicts_as_ids(rows, mapper, context.truth_classes)
    rows = _read_labels_as_scores(rows, context.truth_classes)
    read_names = set(rows.source.columns.values())
    unread = {
        index: name
        for index, name in enumerate(table.column_names)
        if name.strip() and name not in read_names and not mapper.get_stated_role(name)
    }
    columns = find_class_columns(unread, context.truth_classes) if context.role != "labels" else {}
    if not columns and rows.score is None and rows.verdict is None and not len(rows.classes):
        columns = _find_indicator_columns(rows, unread)
    if not columns or not len(rows) or (len(columns) == 1 and rows.score is not None):
        return split_label_lists(rows, context.truth_classes)
    key_name = next(rows.source.columns[role] for role in IMAGE_ROLES if role in rows.source.columns)
    if rows.verdict is not None and not len(rows.classes) and len(columns) > 1:
        return _read_positive_score(rows, table, columns, table.column_names.index(key_name))
    rows = attach_class_scores(rows, table, columns, table.column_names.index(key_name), unread)
    return rows if context.role == "predictions" or rows.score is not None else select_positive_rows(rows)


def _read_verdicts_as_ids(rows: AnnotationSet, mapper: ColumnMapper, class_names: Collection[str]) -> AnnotationSet:
    """Read a 0/1 column of `rows` such as `y_pred` as the class, if the true `class_names` include 0 and 1."""
    name = rows.source.columns.get("verdict", "")
    is_class_column = is_prediction_column(name) and not mapper.get_stated_role(name) and {"0", "1"} <= set(class_names)
    if rows.verdict is None or not is_class_column or len(rows) > len(rows.images):
        return rows
    columns = {role: column for role, column in rows.source.columns.items() if role != "verdict"} | {"class": name}
    return replace(
        rows,
        source=replace(rows.source, columns=columns),
        classes=Catalog.from_ambiguous(["0", "1"]),
        label=rows.verdict.astype(np.int32),
        verdict=None,
    )


def are_scores(cells: Sequence[str]) -> bool:
    """Return whether the distinct `cells` of a column are numbers, some of them fractional."""
    numbers = np.array(parse_floats([cell for cell in cells[:_SAMPLE_SIZE] if cell]))
    return bool(np.isfinite(numbers).all() and (numbers % 1).any())


def _read_labels_as_scores(rows: AnnotationSet, class_names: Collection[str]) -> AnnotationSet:
    """Read the class column of `rows` as the score, if it holds fractions and the true `class_names` do not."""
    cells = rows.classes.display_names
    if not class_names or rows.score is not None or not are_scores(cells) or are_scores(list(class_names)):
        return rows
    columns = {"score" if role == "class" else role: name for role, name in rows.source.columns.items()}
    return replace(
        rows,
        source=replace(rows.source, columns=columns),
        classes=Catalog(),
        label=np.full(len(rows), NO_CLASS, np.int32),
        score=np.array(parse_floats(cells))[rows.label],
    )


def _find_indicator_columns(rows: AnnotationSet, column_names: Mapping[int, str]) -> dict[str, int]:
    """Return the index, by class, of those `column_names` of `rows` that hold only 0 and 1, if there are several."""
    fields = rows.fields.get_all()
    columns = {
        name.strip(): index
        for index, name in column_names.items()
        if all(value in (0, 1) and not isinstance(value, bool) for value in fields.get(name) or [None])
    }
    return columns if len(columns) > 1 else {}


def _read_positive_score(
    rows: AnnotationSet, table: Table, columns: Mapping[str, int], key_index: int
) -> AnnotationSet:
    """Add to the yes or no of `rows` the scores of the one class among `columns` whose name means yes."""
    positives = {name: index for name, index in columns.items() if parse_bool(name)}
    return attach_class_scores(rows, table, positives, key_index, {}) if len(positives) == 1 else rows


def attach_class_scores(
    rows: AnnotationSet, table: Table, columns: Mapping[str, int], key_index: int, unread: Mapping[int, str]
) -> AnnotationSet:
    """Return `rows` with the scores in the `columns` of `table`, by class. `key_index` is any text column.

    The other `unread` columns may hold the scores of classes that the truth does not have.
    """
    roles = {f"{CLASS_SCORE_ROLE} {index}": index for index in columns.values()}
    batch = table.read_columns(Header(table.column_names, {"value": key_index, **roles}))
    scores = np.column_stack([batch.numbers[role] for role in roles])[np.searchsorted(batch.line_numbers, rows.record)]
    has_bare_names = all(table.column_names[index].strip() == name for name, index in columns.items())
    if has_bare_names and (scores != scores.round()).any() and not _is_distribution(scores):
        candidates = {index: name for index, name in unread.items() if index not in columns.values()}
        if extra_columns := _find_extra_classes(rows, table, candidates, scores):
            columns = dict(sorted({**columns, **extra_columns}.items(), key=lambda item: item[1]))
            return attach_class_scores(rows, table, columns, key_index, {})
    names = {role if len(roles) > 1 else "score": table.column_names[index] for role, index in roles.items()}
    rows = replace(
        rows,
        source=replace(rows.source, columns={**rows.source.columns, **names}),
        findings=tuple(finding for finding in rows.findings if finding.code != FindingCode.UNREAD_COLUMN),
    )
    return expand_class_scores(rows, list(columns), scores) if len(roles) > 1 else replace(rows, score=scores[:, 0])


def _is_distribution(scores: FloatArray) -> bool:
    return bool(np.allclose(scores.sum(axis=1), 1, atol=_SUM_TOLERANCE) and scores.min() >= 0)


def _find_extra_classes(
    rows: AnnotationSet, table: Table, candidates: Mapping[int, str], scores: FloatArray
) -> dict[str, int]:
    """Return the index, by class, of the `candidates` of `table` that complete the `scores` of `rows` to a sum of 1.

    Raise `InputError` if they hold fractions but do not, since an unread class could have the highest score.
    """
    if not (roles := {f"value {order or ''}".strip(): index for order, index in enumerate(candidates)}):
        return {}
    batch = table.read_columns(Header(table.column_names, roles))
    roles = {role: index for role, index in roles.items() if are_scores(batch.categorical[role].values)}
    if not roles:
        return {}
    extra_scores = np.column_stack([batch.categorical[role].parse_numbers() for role in roles])
    if _is_distribution(np.hstack([scores, extra_scores[np.searchsorted(batch.line_numbers, rows.record)]])):
        return {candidates[index].strip(): index for index in roles.values()}
    names = [candidates[index] for index in roles.values()]
    message = _("The columns {names} may hold the scores of classes that the truth lacks.", format_examples(names))
    remedy = _(
        "If they do, name every score column as in score_cat. If not, give {skip}.",
        " ".join(format_option("--column", f"none={name}") for name in names),
    )
    raise InputError(FindingCode.UNREAD_SCORE, message, remedy, rows.source.path)


def find_class_columns(column_names: Mapping[int, str], class_names: Collection[str]) -> dict[str, int]:
    """Return the index, by class, of the `column_names` such as `prob_cat`, or else of those among `class_names`."""
    class_keys = set(map(_to_class_key, class_names))
    groups: dict[str, dict[str, int]] = defaultdict(dict)
    for index, column_name in column_names.items():
        affix, name = split_class_column(column_name) or ("", column_name.strip())
        groups[affix][name] = index
    other_columns = groups.pop("", {})
    bare_columns = {name: index for name, index in other_columns.items() if _to_class_key(name) in class_keys}
    # pandas numbers the columns of a matrix from 0.
    numbered_columns = {
        number: index
        for name, index in other_columns.items()
        if (number := name.casefold().removeprefix("class").lstrip("_ ")).isdecimal()
    }
    if list(numbered_columns) == list(map(str, range(len(numbered_columns)))) and class_names:
        bare_columns = max(bare_columns, numbered_columns, key=len)
    min_count = 1 if len(class_keys) == 2 else 2  # of two classes, one score implies the other
    for affix in sorted(groups, key=lambda affix: not affix.startswith("p")):  # probabilities before logits
        names = groups[affix].keys()
        is_numbered = len(names) > 1 and all(map(str.isdecimal, names))
        if len(names) < min_count:
            continue
        if is_numbered or (not class_keys.isdisjoint(map(_to_class_key, names)) if class_keys else len(names) > 1):
            return groups[affix]
    return bare_columns if len(bare_columns) > 1 else {}


def expand_class_scores(rows: AnnotationSet, class_names: Sequence[str], scores: FloatArray) -> AnnotationSet:
    """Return a row for each of `rows` and `class_names`, with its cell of `scores`. A row's label is its verdict."""
    verdict = None
    if len(rows.classes):
        index_by_key = {_to_class_key(name): index for index, name in enumerate(class_names)}
        indices: IntArray = np.array([index_by_key.get(_to_class_key(name), -1) for name in rows.classes.display_names])
        if indices.min() < 0 and all(map(str.isdecimal, class_names)):
            class_names, indices = _name_numbered_columns(rows, scores)
        if indices.min() < 0:
            message = _(
                "The predicted labels {labels} are not among the classes of the score columns: {columns}.",
                format_examples(np.array(rows.classes.display_names)[indices < 0].tolist()),
                format_examples(class_names),
            )
            remedy = _("Name each score column after its class, as in prob_cat.")
            raise InputError(FindingCode.UNKNOWN_CLASS, message, remedy, rows.source.path)
        verdict = (indices[rows.label][:, None] == np.arange(len(class_names))).ravel()
    is_indicator = verdict is None and bool(((scores == 0) | (scores == 1)).all())
    expanded = replace(
        rows.take(np.repeat(np.arange(len(rows)), len(class_names))),
        classes=Catalog.from_ambiguous(class_names),
        label=np.tile(np.arange(len(class_names), dtype=np.int32), len(rows)),
        score=None if is_indicator else scores.ravel(),
        verdict=scores.ravel() == 1 if is_indicator else verdict,
    )
    evidence = _("There is a column for each of the classes {names}.", format_examples(class_names))
    return expanded.add_inference(Inference("column_roles", "class_columns", evidence, "--column"))


def _name_numbered_columns(rows: AnnotationSet, scores: FloatArray) -> tuple[Sequence[str], IntArray]:
    """Name each column of `scores` after the label of the `rows` where it is highest, if that is one to one."""
    names, best_columns = rows.classes.display_names, scores.argmax(axis=1)
    indices = np.full(len(names), -1)
    indices[rows.label] = best_columns
    if sorted(indices.tolist()) != list(range(scores.shape[1])) or (indices[rows.label] != best_columns).any():
        return list(map(str, range(scores.shape[1]))), np.full(len(names), -1)
    return [names[index] for index in indices.argsort().tolist()], indices


def _to_class_key(name: str) -> int | str:
    return number if isinstance(number := normalize_id(name), int) else to_alphanumeric_key(name) or name


def select_positive_rows(labels: AnnotationSet) -> AnnotationSet:
    """Return the true `labels` from `expand_class_scores`, with a row only where the class is present."""
    return labels if labels.verdict is None else replace(labels.take(labels.verdict), verdict=None)
