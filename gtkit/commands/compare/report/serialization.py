"""The JSON records of a comparison."""

from typing import Any

from gtkit.commands.compare.analysis import ComparisonAnalysis
from gtkit.commands.compare.differences import PairTest
from gtkit.commands.compare.report.tables import RequirementResults
from gtkit.commands.evaluate.report.requirements import serialize_requirements
from gtkit.commands.evaluate.report.serialization import serialize_confusion
from gtkit.metrics.bootstrap import MetricDifference
from gtkit.metrics.rates import nan_to_none

_DIFFERENCE_FIELDS = ("baseline", "value", "difference", "low", "high", "p")


def serialize_sets(analysis: ComparisonAnalysis, requirement_results: RequirementResults) -> list[dict[str, Any]]:
    """Return the record of each set of `analysis` with its `requirement_results`, in input order."""
    records = []
    for name, summary in analysis.set_summaries.items():
        record, results = {"name": name, **_serialize_result(analysis, name)}, requirement_results[name]
        if analysis.detector and summary.detector:
            kept_count = summary.detector.prediction_count
            record["detector"] = {"kept": kept_count, **_serialize_result(analysis.detector, name)}
        record |= {
            "passed": all(result.passed for result in results) if analysis.options.require else None,
            "gates": serialize_requirements(results),
            "images": summary.image_count,
            "score": summary.threshold,
            "input": summary.input_metadata["set"],
        }
        records.append(record)
    return records


def serialize_ranking(analysis: ComparisonAnalysis) -> dict[str, Any]:
    """Return the order of the sets of `analysis`, the lead of the best one, and the series of checkpoints."""
    return {
        "ranking": list(analysis.ranking.names),
        "lead": serialize_pair_test(analysis.lead),
        "series": serialize_series(analysis),
    }


def serialize_pair_test(test: PairTest | None) -> dict[str, Any] | None:
    """Return the record of `test`, in which `baseline` is the value of the `reference` set."""
    return {"set": test.name, "reference": test.reference, **_serialize_difference(test.difference)} if test else None


def serialize_series(analysis: ComparisonAnalysis) -> dict[str, Any] | None:
    """Return the record of the checkpoints of `analysis`, or None if its sets are not a series."""
    if not (decline := analysis.decline):
        return None
    return {
        "steps": {name: int(step) for name, step in analysis.checkpoints.items()},
        "best": decline.reference,
        "decline": serialize_pair_test(decline) if decline.difference.verdict == "worse" else None,
    }


def _serialize_difference(difference: MetricDifference) -> dict[str, Any]:
    return {name: nan_to_none(getattr(difference, name)) for name in _DIFFERENCE_FIELDS} | {
        "verdict": difference.verdict
    }


def _serialize_result(analysis: ComparisonAnalysis, name: str) -> dict[str, Any]:
    entry, summary = analysis.entries[name], analysis.set_summaries[name]
    return {
        **summary.serialized_metrics,
        "verdict": entry.get_verdict(analysis.ranking.key),
        "differences": {difference.key: _serialize_difference(difference) for difference in entry.differences},
        "newly_found": len(entry.newly_found),
        "newly_missed": len(entry.newly_missed),
        "confusion": serialize_confusion(summary.labels, summary.cells, has_true_negatives=summary.unit != "object"),
        "classes": summary.classes.to_records(),
    }
