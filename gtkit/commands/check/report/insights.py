"""What matters most in a checked dataset, and what to do about it."""

from collections.abc import Iterator, Sequence

import numpy as np

from gtkit.commands.check.analysis import DatasetCheck
from gtkit.commands.check.problems import Problem
from gtkit.commands.check.report.display_names import get_display_name
from gtkit.commands.check.splits import get_split_role
from gtkit.core.diagnostics import format_examples
from gtkit.core.finding_codes import FindingCode
from gtkit.i18n.message import Message, _, format_count
from gtkit.reporting.metric_definitions import format_percent, truncate_text
from gtkit.reporting.model import Insight

_MAX_INSIGHTS, _MAX_TEXT_LENGTH = 4, 200
_MIN_IMBALANCE_RATIO = {True: 10, False: 3}  # by whether the set has boxes
_MIN_IMBALANCE_COUNT = 10  # in the commonest class
_MIN_SHARE_DIFFERENCE, _MIN_Z_SCORE = 0.1, 3.5
_REPAIRS = {
    FindingCode.CROSSES_EDGE: _("Run gtkit convert --fix, which clips these boxes."),
    FindingCode.DUPLICATE: _("Run gtkit convert --fix, which removes exact copies. Review any that remain."),
    FindingCode.EMPTY_OUTLINE: _("Run gtkit convert --fix, which removes these outlines and keeps their boxes."),
    FindingCode.INVALID_POLYGON: _("Run gtkit convert --fix, which makes these polygons valid."),
    FindingCode.INVERTED_BOX: _("Run gtkit convert --fix, which puts the corners in order."),
    FindingCode.REPEATED_ANNOTATION_ID: _("Run gtkit convert --fix, which renumbers them."),
}


def group_problems(problems: Sequence[Problem]) -> list[list[Problem]]:
    """Group the errors and warnings among `problems` by code, since each file of an export has its own."""
    groups: dict[tuple[str, str], list[Problem]] = {}
    for problem in problems:
        if problem.finding.severity != "info":
            groups.setdefault((problem.finding.code, problem.finding.severity), []).append(problem)
    return list(groups.values())


def list_insights(analysis: DatasetCheck) -> list[Insight]:
    """Return the gravest problems of `analysis`, and then what stands out in its classes."""
    class_insights = [*_describe_unscored_classes(analysis), *_describe_shift(analysis), *_describe_balance(analysis)]
    groups = group_problems(analysis.problems)[: _MAX_INSIGHTS - bool(class_insights)]
    return [*(_describe_problems(group, analysis) for group in groups), *class_insights][:_MAX_INSIGHTS]


def _describe_problems(group: Sequence[Problem], analysis: DatasetCheck) -> Insight:
    finding = group[0].finding
    text: str = truncate_text(finding.message, _MAX_TEXT_LENGTH)
    if len(group) > 1 or finding.code.startswith("bad-"):  # a parser's message means little without its record
        text = _("{problem}: {cases}.", get_display_name(group[0]), format_count(sum(map(len, group)), "case"))
    elif group[0].split or analysis.predictions is not None:
        text = _("{message} ({file})", text, truncate_text(finding.file))
    return Insight(text, truncate_text(select_remedy(group[0], analysis), _MAX_TEXT_LENGTH))


def select_remedy(problem: Problem, analysis: DatasetCheck) -> Message:
    """Return the remedy for `problem` of `analysis`, which is `gtkit convert --fix` where that repairs it."""
    finding = problem.finding
    is_repairable = (
        analysis.has_boxes
        and analysis.is_ground_truth
        and (analysis.predictions is None or finding.file != analysis.predictions.source.name)
        and not any(map(_stops_conversion, analysis.problems))
    )
    return _REPAIRS.get(finding.code, finding.remedy) if is_repairable else finding.remedy


def _stops_conversion(problem: Problem) -> bool:
    """Return whether `problem` is an error in reading the file, rather than in one of its loaded rows."""
    return problem.finding.code == FindingCode.DANGLING_ID or (
        problem.finding.severity == "error" and problem.rows is None
    )


def _describe_balance(analysis: DatasetCheck) -> Iterator[Insight]:
    counts = {name: count for name, count in analysis.subject.class_counts.items() if count}
    if not counts or not analysis.is_ground_truth:
        return
    common, rare = max(counts, key=counts.__getitem__), min(counts, key=counts.__getitem__)
    if counts[common] < max(_MIN_IMBALANCE_COUNT, _MIN_IMBALANCE_RATIO[analysis.has_boxes] * counts[rare]):
        return
    text = _(
        'The classes are imbalanced: "{most}" has {most_count:,}, and "{least}" only {least_count:,}.',
        truncate_text(common),
        counts[common],
        truncate_text(rare),
        counts[rare],
    )
    advice = _("Collect more of the rare classes, and judge a model class by class.")
    if not analysis.has_boxes and analysis.statistics.per_image.max() == 1:
        share = format_percent(counts[common] / len(analysis.subject.images))
        advice += _(" Always choosing the commonest class would score {accuracy}.", share)
    yield Insight(text, advice)


def _describe_unscored_classes(analysis: DatasetCheck) -> Iterator[Insight]:
    """Yield an insight on the first held-out split that lacks classes. A split with no labels at all is exempt."""
    is_used = analysis.statistics.by_class["annotations"] > 0
    for split, counts in analysis.split_class_counts.items():
        indices = np.flatnonzero(is_used & (counts == 0)).tolist()
        if get_split_role(split) in ("val", "test") and counts.any() and len(indices):
            names = format_examples((analysis.subject.classes.display_names[index] for index in indices), 3)
            text = _("The split {split} lacks {classes}: {names}.", split, format_count(len(indices), "class"), names)
            yield Insight(text, _("A model cannot be scored on them there. gtkit convert --split stratifies by class."))
            return


def _describe_shift(analysis: DatasetCheck) -> Iterator[Insight]:
    """Yield an insight on the class whose share differs most from the first split, if that is beyond chance."""
    splits = [split for split, counts in analysis.split_class_counts.items() if counts.any()]
    if len(splits) < 2:
        return
    counts = np.array([analysis.split_class_counts[split] for split in splits])
    shares = counts / counts.sum(axis=1, keepdims=True)
    # A two-proportion z-test. Objects in one image are not independent, so the sample size is the image count.
    sizes = np.array([[analysis.splits[split].sum()] for split in splits])
    pooled = (shares * sizes + shares[0] * sizes[0]) / (sizes + sizes[0])
    differences = np.abs(shares - shares[0])
    differences[differences < _MIN_Z_SCORE * np.sqrt(pooled * (1 - pooled) * (1 / sizes + 1 / sizes[0]))] = 0
    index, label = divmod(int(differences.argmax()), counts.shape[1])
    if differences[index, label] >= _MIN_SHARE_DIFFERENCE:
        text = _(
            '"{name}" makes up {first_share} of {first_split}, but {second_share} of {second_split}.',
            truncate_text(analysis.subject.classes.display_names[label]),
            format_percent(shares[0, label]),
            splits[0],
            format_percent(shares[index, label]),
            splits[index],
        )
        yield Insight(text, _("Unless that is intended, divide the set again with gtkit convert --split."))
