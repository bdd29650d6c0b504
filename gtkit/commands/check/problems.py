"""A problem type with all its occurrences."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import Finding, Severity
from gtkit.core.finding_codes import FindingCode
from gtkit.i18n.message import Message, _, format_count
from gtkit.utils.arrays import IntArray
from gtkit.utils.normalization import normalize_id


@dataclass(frozen=True)
class Problem:
    """One type of problem in a dataset. Its length is the number of occurrences."""

    finding: Finding
    """The finding that summarizes all occurrences."""
    details: Sequence[str]
    """One message per occurrence, which is empty if the row needs no explanation."""
    records: Sequence[str] = ()
    """The location of each occurrence, unless the occurrences are `rows` of `annotations`."""
    annotations: AnnotationSet | None = None
    rows: IntArray | None = None
    image_names: Sequence[str] = ()
    """The image of each occurrence in `records`, if known."""
    split: str = ""
    """The split whose file has the problem, in an export with a file per split."""

    def __len__(self) -> int:
        return len(self.details)

    @classmethod
    def from_findings(cls, findings: Sequence[Finding]) -> Self:
        """Merge `findings`, which have the same code and concern one record each."""
        first, records = findings[0], [finding.record for finding in findings]
        if len(findings) > 1:
            first = replace(
                first,
                message=_(
                    "{message} There are {cases} in all.", first.message, format_count(len(findings), "such case")
                ),
            )
        return cls(first, [finding.message for finding in findings], records)


def build_row_problems(
    annotations: AnnotationSet,
    rows: IntArray,
    code: FindingCode,
    severity: Severity,
    message: Message,
    remedy: Message,
    details: Iterable[str],
) -> Iterator[Problem]:
    """Yield one problem that covers `rows` of `annotations`, unless `rows` is empty.

    `code`, `severity`, `message` and `remedy` form its finding. `message` has a placeholder for the row count, and
    `details` has one item per row.
    """
    if len(rows):
        message = message.format(format_count(len(rows), annotations.source.record_noun))
        finding = annotations.add_finding(code, severity, message, remedy, rows).findings[-1]
        yield Problem(finding, list(details), annotations=annotations, rows=rows)


def _restore_names(original_set: AnnotationSet, annotations: AnnotationSet) -> AnnotationSet:
    """Give `original_set` the image and class names of `annotations`, where it still had only their ids."""
    catalogs: dict[str, Any] = {}
    for key in ("images", "classes"):
        original, final = getattr(original_set, key), getattr(annotations, key)
        if original.names is None and final.names and (index_by_id := final.index_by_id):
            indices = [index_by_id.get(normalize_id(id_)) for id_ in original.identifiers]
            names = [
                id_ if index is None else final.names[index]
                for id_, index in zip(original.identifiers, indices, strict=True)
            ]
            catalogs[key] = replace(original, names=names)
    return replace(original_set, **catalogs)


def collect_recorded_problems(annotations: AnnotationSet) -> Iterator[Problem]:
    """Yield the findings that loading and alignment attached to `annotations`, as problems."""
    findings_by_type: dict[tuple[str, str], list[Finding]] = {}
    for finding in annotations.findings:
        if finding in annotations.finding_row_indices:
            original_set, rows = annotations.finding_row_indices[finding]
            yield Problem(finding, [""] * len(rows), annotations=_restore_names(original_set, annotations), rows=rows)
        else:
            findings_by_type.setdefault((finding.code, finding.severity), []).append(finding)
    yield from map(Problem.from_findings, findings_by_type.values())
