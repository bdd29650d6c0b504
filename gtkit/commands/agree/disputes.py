"""The objects on which annotators disagree, their stable keys, and the decisions that resolve them."""

from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from gtkit.commands.decision_workbook import (
    ACCEPT,
    NO_LABEL,
    NO_OBJECT,
    TRANSLATED_ANSWERS,
    DisputeEntry,
    compute_digest,
    format_key,
    hash_proposal,
    list_spellings,
    read_entries,
)
from gtkit.core.diagnostics import Finding, InputError, format_examples, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.i18n.message import _, format_count, join_messages
from gtkit.metrics.agreement.voting import NO_OBJECT_LABEL, Votes
from gtkit.utils.arrays import IntArray, argsort_by_keys
from gtkit.utils.normalization import casefold_name
from gtkit.utils.unique_names import deduplicate_names

UNDECIDED = -2
_FIXED_POINT_SCALE = 1e4  # boxes are hashed in ten-thousandths of a pixel


@dataclass(frozen=True)
class Decisions:
    """The decisions read from a workbook."""

    labels: IntArray
    """Per dispute: a class index, `NO_OBJECT_LABEL` or `UNDECIDED`."""
    applied: Container[tuple[str, str]] = ()
    """The (object hash, decision) pairs, with each decision both as entered and in its canonical spelling."""
    findings: Sequence[Finding] = ()


@dataclass(frozen=True)
class Disputes:
    """The disputed objects of `votes`."""

    votes: Votes

    @cached_property
    def object_indices(self) -> IntArray:
        """The indices of the disputed objects."""
        return np.flatnonzero(self.votes.is_disputed)

    @cached_property
    def answers(self) -> list[str]:
        """The dropdown text of each class, then `NO_OBJECT` or `NO_LABEL`, which `NO_OBJECT_LABEL` (-1) indexes."""
        names = (name.strip() for name in self.votes.pool.boxes.classes.display_names)
        printable_names = (name if name.isprintable() else repr(name)[1:-1] for name in names)
        absent = NO_LABEL if self.votes.pool.boxes.boxes is None else NO_OBJECT
        reserved = [ACCEPT, absent, *TRANSLATED_ANSWERS]
        return [*deduplicate_names([*reserved, *printable_names])[len(reserved) :], absent]

    @property
    def choices(self) -> list[str]:
        """The items of the Decision dropdown."""
        return [ACCEPT, self.answers[-1], *self.answers[:-1]]

    def build_keys(self, proposed_labels: IntArray) -> list[str]:
        """Return the key of each dispute. `proposed_labels` holds a class index or `NO_OBJECT_LABEL` per object."""
        rows = zip(self._object_hashes, proposed_labels[self.object_indices].tolist(), strict=True)
        return [format_key(self._labels_hash, object_hash, self.answers[label]) for object_hash, label in rows]

    def read_decisions(self, path: Path | None, carry_over: bool) -> Decisions:
        """Read the decisions from the workbook at `path`, if there is one.

        Raise `InputError` if a decision is invalid. A workbook made from other labels, or a decision on an object that
        is no longer disputed, also raises unless `carry_over` is set.
        """
        labels = np.full(len(self.object_indices), UNDECIDED)
        if path is None:
            return Decisions(labels)
        entries = read_entries(path)
        self._check_origin(entries, path, carry_over)
        row_by_hash = {object_hash: row for row, object_hash in enumerate(self._object_hashes)}
        decided_entries = [entry for entry in entries if entry.decision]
        applicable = [entry for entry in decided_entries if entry.object_hash in row_by_hash]
        stale = [entry for entry in decided_entries if entry.object_hash not in row_by_hash]
        applied = set()
        for entry in applicable:
            label, row = self._parse_decision(entry, path), row_by_hash[entry.object_hash]
            if labels[row] not in (UNDECIDED, label):
                message = _(
                    "This object is decided twice: {decision} conflicts with an earlier row.",
                    format_value(entry.decision),
                )
                raise InputError(FindingCode.BAD_DECISION, message, _("Keep one of the rows."), path, entry.location)
            labels[row] = label
            applied |= {(entry.object_hash, entry.decision), (entry.object_hash, self.answers[label])}
        findings = []
        if stale:
            message = _(
                "{decisions} cannot be applied, as those objects are no longer in dispute.",
                format_count(len(stale), "decision"),
            )
            locations = join_messages("; ", (entry.location for entry in stale[:10]))
            if not carry_over:
                remedy = _("Give the sets and options that its About sheet names, or --carry-over to apply the others.")
                raise InputError(FindingCode.OTHER_INPUTS, message, remedy, path, locations)
            remedy = _("Review those rows.")
            findings.append(Finding(FindingCode.STALE_DECISIONS, "warning", message, path.name, locations, remedy))
        if edited_locations := [entry.location for entry in applicable if entry.is_proposal_edited]:
            message = _(
                "The proposal was typed over in {rows}, which is taken as the decision.",
                format_count(len(edited_locations), "row"),
            )
            remedy = _("If the edit was unintended, choose the correct answer in the Decision column.")
            locations = join_messages("; ", edited_locations[:10])
            findings.append(Finding(FindingCode.EDITED_PROPOSALS, "warning", message, path.name, locations, remedy))
        if not decided_entries:
            remedy = _("Fill in the Decision column of the Disputes sheet, and save the workbook.")
            findings.append(
                Finding(FindingCode.NO_DECISIONS, "warning", _("It holds no decisions."), path.name, remedy=remedy)
            )
        return Decisions(labels, applied, findings)

    def _check_origin(self, entries: Sequence[DisputeEntry], path: Path, carry_over: bool) -> None:
        if not entries and len(self.object_indices):
            remedy = _("Give the workbook that `gtkit agree -o` wrote for these sets, with its Disputes sheet.")
            raise InputError(FindingCode.OTHER_INPUTS, _("This workbook holds no disputes."), remedy, path)
        if not carry_over and any(entry.labels_hash != self._labels_hash for entry in entries):
            remedy = _(
                "Give the sets and options that its About sheet names. If the labels were edited since, "
                "--carry-over applies the decisions on the objects that are as they were."
            )
            message = _("This workbook was made from other labels than these.")
            raise InputError(FindingCode.OTHER_INPUTS, message, remedy, path)

    def _parse_decision(self, entry: DisputeEntry, path: Path) -> int:
        text = entry.decision
        if text not in self._label_by_spelling and casefold_name(text) not in self._label_by_spelling:
            text = (
                self._get_proposal(entry)
                if casefold_name(text).strip("()") in _list_unbracketed_spellings(ACCEPT)
                else text
            )
        if (label := self._label_by_spelling.get(text, self._label_by_spelling.get(casefold_name(text)))) is None:
            message = _("The decision {decision} is not understood.", format_value(text or entry.decision))
            remedy = _("Choose from the dropdown: {choices}.", format_examples(self.choices, 12))
            raise InputError(FindingCode.BAD_DECISION, message, remedy, path, entry.location)
        return label

    def _get_proposal(self, entry: DisputeEntry) -> str:
        """Return the proposal of `entry`. If its cell is empty, recover it from its hash, or return "" if ambiguous."""
        if entry.proposed:
            return entry.proposed
        candidates = self._answers_by_hash.get(entry.proposal_hash, [])
        return candidates[0] if len(candidates) == 1 else ""

    @cached_property
    def _answers_by_hash(self) -> dict[str, list[str]]:
        answers: dict[str, list[str]] = {}
        for answer in self.answers:
            answers.setdefault(hash_proposal(answer), []).append(answer)
        return answers

    @cached_property
    def _label_by_spelling(self) -> dict[str, int]:
        """The label for each dropdown text, and for its case-folded form if that is unambiguous."""
        exact = {text: label for label, text in enumerate(self.answers)} | {self.answers[-1]: NO_OBJECT_LABEL}
        spelling_counts = Counter(map(casefold_name, exact))
        casefolded = {
            casefold_name(text): label for text, label in exact.items() if spelling_counts[casefold_name(text)] == 1
        }
        return dict.fromkeys(_list_unbracketed_spellings(self.answers[-1]), NO_OBJECT_LABEL) | casefolded | exact

    @cached_property
    def _box_records(self) -> IntArray:
        """An array of shape (boxes, 6): the hash of the image name, the fixed-point box, and the hash of the class
        name.
        """
        boxes = self.votes.pool.boxes
        image, label = (
            np.array(
                [int(compute_digest([ascii(identifier).encode()], 15), 16) for identifier in catalog.identifiers],
                np.int64,
            )
            for catalog in (boxes.images, boxes.classes)
        )
        fixed_point = np.round(np.nan_to_num(boxes.xywh) * _FIXED_POINT_SCALE).astype(np.int64)
        return np.column_stack([image[boxes.image], fixed_point, label[boxes.label]]).astype("<i8")

    @cached_property
    def _labels_hash(self) -> str:
        return compute_digest([self._box_records[argsort_by_keys(*self._box_records.T)].tobytes()], 6)

    @cached_property
    def _object_hashes(self) -> list[str]:
        """The hash of each disputed object. Objects with identical boxes get a numeric suffix."""
        object_index = self.votes.pool.object_index
        rows = np.flatnonzero(self.votes.is_disputed[object_index])
        content = self._box_records[rows[argsort_by_keys(object_index[rows], *self._box_records[rows].T)]]
        parts = np.split(content, np.cumsum(self.votes.annotation_count[self.object_indices]))[:-1]
        occurrences, hashes = Counter[str](), []
        for object_hash in (compute_digest([part.tobytes()], 12) for part in parts):
            occurrences[object_hash] += 1
            hashes.append(object_hash if occurrences[object_hash] == 1 else f"{object_hash}.{occurrences[object_hash]}")
        return hashes


def _list_unbracketed_spellings(answer: str) -> list[str]:
    return [spelling.strip("()") for spelling in list_spellings(answer)]
