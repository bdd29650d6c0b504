"""The `compare` function and its result class."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

lazy from pandas import DataFrame

from gtkit.commands.compare.analysis import ComparisonAnalysis
from gtkit.commands.compare.report.builder import ComparisonReport
from gtkit.commands.compare.report.serialization import serialize_pair_test, serialize_series, serialize_sets
from gtkit.commands.compare.requirements import check_requirements
from gtkit.commands.compare.series import find_series
from gtkit.commands.compare.truth import Truth, load_truth
from gtkit.commands.decorators import Inputs, expand_options
from gtkit.commands.inputs import (
    derive_set_names,
    expand_inputs,
    get_named_inputs,
    is_same_dataset,
    is_same_path,
    wrap_single_images,
)
from gtkit.commands.result import Result
from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import Finding, InputError, format_examples
from gtkit.core.finding_codes import FindingCode
from gtkit.core.types import PathLike
from gtkit.evaluation.dask_executor import open_executor
from gtkit.evaluation.detection import expand_truth
from gtkit.formats.loading import Input
from gtkit.formats.set_discovery import discover_sets
from gtkit.i18n.message import _
from gtkit.options.compare import CompareOptions
from gtkit.utils.natural_order import make_natural_sort_key
from gtkit.utils.unique_names import deduplicate_names
lazy from gtkit.commands.compare.splitting import split_inputs, split_paired_table


@expand_options(CompareOptions)
def compare(truth: Input, *sets: Inputs, options: CompareOptions) -> Comparison:
    """Evaluate several sets of predictions against one ground truth, rank them, and test each against a baseline.

    Differences are tested with a paired bootstrap over images. The keyword options are those of `gtkit compare`.

    Args:
        truth: The ground truth: the path of a file or directory, a DataFrame, or the result of `gtkit.load`. It
            may be `y_true` as in `gtkit.windows`, and each set is then a `y_pred`. A table of true and predicted
            labels is also the first set, unless `sets` is a dict.
        *sets: The predictions, as paths, directories of sets, glob patterns or loaded sets. Pass them as separate
            arguments, as a list, or as one dict keyed by set name. The first is the default baseline. Directories
            and patterns expand in natural order: epoch_2 before epoch_10.

    Returns:
        A `Comparison`. A set that cannot be evaluated is listed in its `failed` attribute, and the rest are ranked.

    Raises:
        InputError: `truth` cannot be read, no set can be evaluated, the sets have no image in common, or an option is
            invalid.

    Example:
        >>> result = gtkit.compare("truth.json", {"old": "current.json", "new": "retrained.json"})
        >>> best_name = result.leaderboard["set"].iloc[0]
        >>> paths = result.save("comparison.xlsx")
    """
    loaded_truth, inputs_by_name = _load_inputs(truth, sets, options)
    baseline = _resolve_baseline(inputs_by_name, options)
    series = find_series(inputs_by_name, options.by or "")
    with open_executor(options.scheduler) as map_function:
        analysis = ComparisonAnalysis(expand_truth(loaded_truth.labels, options), options.without_scheduler, series)
        analysis.evaluate_sets(inputs_by_name, baseline, map_function, loaded_truth.load_pair)
    paths = [source for source in inputs_by_name.values() if isinstance(source, str | os.PathLike)]
    return Comparison(ComparisonReport(analysis, check_requirements(analysis)), paths)


def _load_inputs(truth: Input, sets: Sequence[Any], options: CompareOptions) -> tuple[Truth, dict[str, Input]]:
    if options.by and not sets:
        return split_paired_table(truth, options)
    loaded_truth = load_truth(truth, options)
    inputs_by_name = _resolve_sets(sets, truth, loaded_truth)
    return loaded_truth, split_inputs(inputs_by_name, loaded_truth.labels, options) if options.by else inputs_by_name


def _resolve_sets(sets: Sequence[Any], truth: Input, loaded_truth: Truth) -> dict[str, Input]:
    sets = wrap_single_images(sets) if len(loaded_truth.labels.images) == 1 else sets
    inputs_by_name = get_named_inputs(sets)
    if not inputs_by_name and loaded_truth.load_pair and not loaded_truth.holds_predictions:
        # Beside `y_true`, a list is one set of labels, and not a list of sets.
        inputs_by_name = dict(zip(deduplicate_names(["y_pred"] * len(sets)), sets, strict=True))
    elif not inputs_by_name:
        # A shell expands `*.json` before gtkit sees it, so the truth is left out however its path came.
        truth_path = truth.source.path if isinstance(truth, AnnotationSet) else truth
        inputs = [truth] * loaded_truth.holds_predictions + [
            source
            for expanded_input in expand_inputs(sets)
            for source in _expand_directory(expanded_input)
            if not is_same_dataset(source, truth_path)
        ]
        inputs_by_name = dict(zip(derive_set_names(inputs), inputs, strict=True))
    if not inputs_by_name:
        raise InputError(
            FindingCode.BAD_OPTION,
            _("There is no set to compare."),
            _("Give at least one set of predictions after the truth."),
        )
    return inputs_by_name


def _expand_directory(source: Input) -> Sequence[Input]:
    """Return the sets in `source` if it is a directory, which may be one set or contain several."""
    if isinstance(source, str | os.PathLike) and os.path.isdir(source):
        return sorted(discover_sets(source), key=make_natural_sort_key)
    return [source]


def _resolve_baseline(inputs_by_name: Mapping[str, Input], options: CompareOptions) -> str:
    if len(inputs_by_name) == 1 and (options.has_delta_requirements or options.verdict_requirements):
        message = _("--require refers to the baseline, but there is no other set.")
        raise InputError(FindingCode.BAD_OPTION, message, _("Give the baseline and at least one more set."))
    if options.baseline is None:
        return next(iter(inputs_by_name))
    path_matches = [name for name, source in inputs_by_name.items() if is_same_path(source, options.baseline)]
    if str(options.baseline) not in inputs_by_name and not path_matches:
        raise options.make_option_error(
            "baseline", _("the path or the name of one of the sets: {names}", format_examples(inputs_by_name, 20))
        )
    return str(options.baseline) if str(options.baseline) in inputs_by_name else path_matches[0]


class Comparison(Result):
    """The result of `gtkit.compare`.

    Tables are pandas DataFrames, such as `leaderboard` and `differences`. `save` writes reports, and `to_dict` returns
    the JSON report.

    Example:
        >>> result = gtkit.compare("truth.json", "models/*.json", baseline="current")
        >>> improvements = result.differences.query("verdict == 'better'")
    """

    def __init__(self, report: ComparisonReport, paths: Sequence[PathLike]) -> None:
        analysis = report.analysis
        super().__init__(
            [analysis.truth.source, *(entry.source for entry in analysis.entries.values())], analysis.options
        )
        self._report, self._paths = report, paths

    @property
    def report(self) -> ComparisonReport:
        """The report model that `save` and `to_dict` render."""
        return self._report

    @property
    def exit_code(self) -> int:
        """The command's exit code: 2 if a set cannot be evaluated, 1 if one fails a requirement, otherwise 0."""
        results = (result for results in self._report.requirement_results.values() for result in results)
        return 2 if self.failed else int(not all(result.passed for result in results))

    @property
    def failed(self) -> dict[str, Finding]:
        """The error of each set that cannot be evaluated, by set name."""
        return dict(self._report.analysis.failures)

    @property
    def baseline(self) -> str:
        """The name of the set that the others are compared with."""
        return self._report.analysis.baseline

    @property
    def sets(self) -> list[dict[str, Any]]:
        """Each set's name, counts, metrics and differences from the baseline, in the order given."""
        return serialize_sets(self._report.analysis, self._report.requirement_results)

    @property
    def lead(self) -> dict[str, Any] | None:
        """The best `set`, the runner-up as its `reference`, and the test between them. None for a single set."""
        return serialize_pair_test(self._report.analysis.lead)

    @property
    def series(self) -> dict[str, Any] | None:
        """For numbered checkpoints, their `steps`, the `best` one and any significant `decline`. Otherwise None."""
        return serialize_series(self._report.analysis)

    @property
    def leaderboard(self) -> DataFrame:
        """One row per set, best first, with its rank, metrics, counts and verdict against the baseline."""
        return self.table("leaderboard")

    @property
    def detector_leaderboard(self) -> DataFrame | None:
        """The leaderboard of window sets as detectors, after NMS. None unless `nms` is given for windows."""
        return self.table("detector_leaderboard") if self._report.analysis.detector else None

    @property
    def differences(self) -> DataFrame:
        """One row per set and metric, with the difference from the baseline, its interval, p-value and verdict."""
        return self.table("differences")

    @property
    def classes(self) -> DataFrame:
        """One row per set and class, with its counts and metrics."""
        return self.table("classes")

    @property
    def changes(self) -> DataFrame:
        """The objects that a set finds and the baseline misses, and the reverse."""
        return self.table("changes")

    @property
    def never_found(self) -> DataFrame:
        """The objects that no set finds, by descending area. These may be label errors."""
        return self.table("never_found")

    @property
    def _inputs(self) -> list[PathLike]:
        return [*super()._inputs, *self._paths]
