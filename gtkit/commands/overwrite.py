"""Prevent an output from overwriting an input or a user's work."""

import codecs
import csv
import os
from collections.abc import Container, Iterable
from pathlib import Path

from gtkit.commands.decision_workbook import is_dispute_sheet, parse_entries, parse_object_hash
from gtkit.commands.review_workbook import COLUMN_NAMES, LABEL_IS_WRONG, MODEL_IS_WRONG, SHEET_NAMES
from gtkit.core.diagnostics import InputError
from gtkit.core.finding_codes import FindingCode
from gtkit.core.types import PathLike
from gtkit.i18n.message import NO_MESSAGE, _, format_count
from gtkit.io.xlsx import Rows, read_sheets
from gtkit.reporting.model import Report

# Stored formats: they are not taken from the catalogues, so that a file stays recognizable after a rewording.
_CHOICE_SHEET_NAMES = {"Choices", "Opciones"}
_VERDICT_COLUMN_NAMES = set(COLUMN_NAMES["verdict"])
_VERDICTS = {*LABEL_IS_WRONG, *MODEL_IS_WRONG}  # "Unsure" may be a class

_COUNTS = "tp fp fn tn? wrong_class? ignored?"
_RATES = f"{_COUNTS} precision recall f1"
_INTERVALS = "precision_low precision_high recall_low recall_high"
_FIT = "mean_iou? mean_dice? mae? rmse? bias?"
_CLASSES = f"name total threshold? iou_threshold? {_RATES} roc_auc? ap ap50? {_INTERVALS} {_FIT}"
_ADVICE = f"name aim threshold {_RATES} cost rule"
_BOX = "x? y? w? h?"
# The headers that each CSV table has had. `?` marks a column that only some runs write; `*`, columns that users name.
_CSV_HEADERS = {
    "advice": [_ADVICE],
    "annotators": ["name agreement agreed missed extra relabelled size_bias? undecided objects images"],
    "calibration": ["scores count right mean_score share_right"],
    "changes": [
        f"set change image class {_BOX}",
        "image change old_class new_class",
        "image change old_class new_class shift iou old_flags new_flags "
        "old_x old_y old_w old_h new_x new_y new_w new_h",
    ],
    "class_advice": [_ADVICE],
    "class_changes": ["change old new objects"],
    "class_curves": [f"name threshold {_COUNTS} precision recall false_positive_rate"],
    "class_size_ranges": [f"name range total {_RATES} ap ap50 ar"],
    "classes": [
        _CLASSES,
        f"set {_CLASSES}",
        "name annotations share images small medium large ignored",
        "name objects disputes alpha alpha_low alpha_high class_f1 mean_iou? matched relabelled unpaired",
        "name old new difference unchanged moved? relabelled_from relabelled_to added removed",
        "name objects? reached_objects? windows train? val? test? directory?",
    ],
    "confused": ["truth predicted count total share"],
    "confusion": ["truth\\predicted *", "set? truth predicted count"],
    "curves": [f"set threshold {_RATES} false_positive_rate?"],
    "deltas": ["class metric baseline value delta"],
    "detector_classes": [_CLASSES],
    "detector_leaderboard": [f"rank set ranking_value? verdict? ap {_RATES} threshold? images?"],
    "detector_miss_rates": ["fp_per_image threshold miss_rate"],
    "differences": ["set metric baseline value difference low? high? p? verdict?"],
    "disputes": [f"image {_BOX} dispute proposed decision key *"],
    "dropped": ["kind name count description"],
    "edits": ["code change file record image class detail"],
    "errors": ["type count ap_cost meaning tide"],
    "findings": ["severity message remedy file record code"],
    "gates": ["set? requirement value result"],
    "images": [
        f"image mistakes objects unreached? {_COUNTS} precision recall",
        "image mistakes truth predicted score?",
        "image disputes objects disputed_share annotators",
        "image status changes unchanged moved? relabelled added removed flag_changed?",
    ],
    "kinds": ["problem severity count file code"],
    "keypoints": ["class keypoint labelled absent correct similarity mean_error median_error relative_error sigma"],
    "label_errors": [f"image suspicion predicted labelled? score? {_BOX}"],
    "leaderboard": [
        f"rank set requirements? ranking_value? verdict? accuracy? macro_f1? ap? {_RATES} threshold? images?",
        "rank set requirements? ranking_value? verdict? accuracy macro_f1 right wrong threshold? images?",
    ],
    "miss_rates": ["fp_per_image threshold miss_rate"],
    "mistakes": [f"image mistake class reason other_class? score? iou? {_BOX}"],
    "mix_ups": ["class_a class_b objects"],
    "never_found": [f"image class {_BOX}"],
    "pairs": [
        "a b f1 kappa mean_iou images matched relabelled only_a only_b same_label chance",
        "a b same_label kappa images compared agreed chance",
    ],
    "per_image": ["annotations images"],
    "presence": [f"name {_COUNTS} accuracy precision recall specificity"],
    "problems": ["problem severity record image class detail remedy left top width height file code"],
    "reasons": ["reason fp fn meaning"],
    "relabellings": ["old new objects"],
    "size_ranges": [f"range min_area max_area total {_RATES} ap ap50 ar"],
    "sizes": ["side annotations"],
    "slices": [f"by value images total {_RATES} {_INTERVALS}"],
    "split_classes": ["name split annotations share"],
    "splits": ["split images annotations", "split images share annotations classes errors warnings leaked"],
    "thresholds": [f"threshold {_RATES} false_positive_rate?"],
    "top_k": ["k right total accuracy"],
    "unreached": ["image class x y w h"],
    "window_miss_rates": ["fp_per_window threshold miss_rate"],
}


def check_not_inputs(paths: Iterable[Path], inputs: Iterable[PathLike]) -> None:
    """Raise `InputError` if any of `paths` is the same file as one of `inputs`."""
    existing_paths = list(filter(os.path.exists, paths))
    input_ids = set(map(_get_file_id, filter(os.path.exists, inputs))) if existing_paths else set()
    for path in existing_paths:
        if _get_file_id(path) in input_ids:
            message = _("This output would replace one of the inputs.")
            raise InputError(FindingCode.BAD_OUTPUT, message, _("Choose another name for the output."), path)


def _get_file_id(path: PathLike) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_dev, status.st_ino


def check_replaceable(path: Path, report: Report, applied_decisions: Container[tuple[str, str]]) -> None:
    """Raise `InputError` if saving `report` as `path` would lose a user's work.

    `applied_decisions` holds the (object hash, decision) pairs that `report` contains, and so cannot lose.
    """
    if path.suffix.lower() == ".csv":
        _check_csv_tables(path, report, applied_decisions)
    elif path.suffix.lower() == ".xlsx" and os.path.isfile(path) and path.stat().st_size:
        _check_workbook(path, applied_decisions)


def _check_csv_tables(path: Path, report: Report, applied_decisions: Container[tuple[str, str]]) -> None:
    """Check each table's file separately, since a user's file may be next to an earlier report."""
    for key, build_table in report.tables.items():
        table_path = path.with_stem(f"{path.stem}-{key}")
        if not os.path.exists(table_path):
            continue
        header = read_csv_header(table_path)
        if not is_table_header(key, header) and header != [column.key for column in build_table().columns]:
            message = _("The output {output} would replace this file, which gtkit did not write.", path.name)
            remedy = _("Choose another name for the output, or move this file.")
            raise InputError(FindingCode.BAD_OUTPUT, message, remedy, table_path)
        if key == "disputes" and (count := _count_csv_decisions(table_path, applied_decisions)):
            message = _(
                "This file holds {contents}, which writing over it would lose.", format_count(count, "decision")
            )
            raise InputError(FindingCode.HOLDS_DECISIONS, message, _("Choose another name for the output."), table_path)


def _count_csv_decisions(path: Path, applied_decisions: Container[tuple[str, str]]) -> int:
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        pairs = [(row.get("key") or "", row.get("decision")) for row in csv.DictReader(file)]
    return sum(
        bool(decision) and (parse_object_hash(key), decision) not in applied_decisions for key, decision in pairs
    )


def read_csv_header(path: Path) -> list[str]:
    """Return the column names of `path`, or [] unless it has gtkit's dialect: UTF-8 with a byte-order mark, CRLF."""
    try:
        if not path.is_file():
            return []
        with path.open("rb") as file:
            line = file.readline(1 << 24)
        if not (line.startswith(codecs.BOM_UTF8) and line.endswith(b"\r\n")):
            return []
        return next(csv.reader([line.decode("utf-8-sig")]))
    except OSError, UnicodeDecodeError, csv.Error:
        return []


def is_table_header(key: str, header: Iterable[str]) -> bool:
    """Return whether gtkit has ever written `header` for the table `key`."""
    names = {name.replace(" \\ ", "\\") for name in header}
    for columns in map(str.split, _CSV_HEADERS.get(key, ())):
        required = {column for column in columns if not column.endswith(("?", "*"))}
        if required <= names and ("*" in columns or names <= {column.rstrip("?") for column in columns}):
            return True
    return False


def _check_workbook(path: Path, applied_decisions: Container[tuple[str, str]]) -> None:
    try:
        sheets = read_sheets(path, lambda name, texts: _is_review_sheet(name, texts) or is_dispute_sheet(texts))
        entries = parse_entries(sheets, path)
        verdict_count = sum(_count_verdicts(name, rows, path) for name, rows in sheets.items())
    except InputError as error:
        message = _(
            "This workbook may hold decisions or verdicts, which writing over it would lose. {cause}",
            error.finding.message,
        )
        remedy = _("Choose another name for the output, or move this file.")
        raise InputError(FindingCode.HOLDS_DECISIONS, message, remedy, path) from None
    if count := sum(
        bool(entry.decision) and (entry.object_hash, entry.decision) not in applied_decisions for entry in entries
    ):
        contents = format_count(count, "decision")
        remedy = _("Choose another name for the output, and give this workbook to `gtkit agree --decisions`.")
    elif verdict_count:
        contents, remedy = format_count(verdict_count, "verdict"), _("Choose another name for the output.")
    else:
        return
    message = _("This workbook holds {contents}, which writing over it would lose.", contents)
    raise InputError(FindingCode.HOLDS_DECISIONS, message, remedy, path)


def _is_review_sheet(name: str, texts: set[str]) -> bool:
    return name in SHEET_NAMES or not texts.isdisjoint(_VERDICT_COLUMN_NAMES | _VERDICTS)


def _count_verdicts(sheet_name: str, rows: Rows, path: Path) -> int:
    """Count the cells that are below a verdict column's header, or hold a verdict from the dropdown."""
    count, verdict_columns = 0, set[int]()
    for row in rows.values():
        count += sum(column in verdict_columns or text in _VERDICTS for column, text in row.items())
        verdict_columns |= {column for column, text in row.items() if text in _VERDICT_COLUMN_NAMES}
    if sheet_name in SHEET_NAMES and not (verdict_columns or count):
        raise InputError(FindingCode.HOLDS_DECISIONS, _("The column of verdicts cannot be found."), NO_MESSAGE, path)
    return 0 if sheet_name in _CHOICE_SHEET_NAMES else count
