"""The `check` function and its result class."""

from functools import cached_property

lazy from pandas import DataFrame

from gtkit.commands.check.analysis import DatasetCheck
from gtkit.commands.check.loading import load_inputs
from gtkit.commands.check.report.builder import CheckReport
from gtkit.commands.decorators import expand_options
from gtkit.commands.result import Result
from gtkit.formats.loading import Input
from gtkit.options.input import InputOptions


@expand_options(InputOptions)
def check(annotations: Input, predictions: Input | None = None, *, options: InputOptions) -> Inspection:
    """Validate an annotation set, and optionally predictions for it, and list every problem.

    An invalid record does not raise: it is reported as a problem, and validation continues.

    Args:
        annotations: The ground truth, or predictions on their own: a path, a DataFrame or a set from `gtkit.load`.
            It may be an export with several splits, or a set without boxes.
        predictions: Predictions to validate against `annotations`, in any of the same forms.

    Returns:
        An `Inspection` with the problems and the dataset statistics.

    Raises:
        InputError: An option is invalid, or an input cannot be read at all.

    Example:
        >>> result = gtkit.check("samples/street/truth.json", "samples/street/detections.json")
        >>> result.counts["errors"]
        0
        >>> paths = result.save("check.xlsx")
    """
    return Inspection(DatasetCheck(load_inputs(annotations, predictions, options), options))


class Inspection(Result):
    """The result of `gtkit.check`: the problems and the statistics of a dataset.

    Call `gtkit.check` to create one. `findings` has one item per problem type, and `problems` one row per occurrence.

    Args:
        analysis: The validated sets and their problems.

    Example:
        >>> result = gtkit.check("samples/shapes/faulty.json")
        >>> errors = result.problems.query("severity == 'error'")
        >>> result.exit_code
        1
    """

    def __init__(self, analysis: DatasetCheck) -> None:
        super().__init__(
            [
                annotation_set.source
                for annotation_set in (analysis.subject, analysis.predictions)
                if annotation_set is not None
            ],
            analysis.options,
        )
        self._analysis = analysis

    @cached_property
    def report(self) -> CheckReport:
        """The report model that the writers render."""
        return CheckReport(self._analysis)

    @property
    def exit_code(self) -> int:
        """The exit code of `gtkit check`: 1 if any problem is an error, else 0."""
        return int(self.counts["errors"] > 0)

    @property
    def counts(self) -> dict[str, int]:
        """The numbers of `images`, `annotations` and `classes`, and of occurrences of `errors` and `warnings`."""
        return dict(self.report.counts)

    @property
    def problems(self) -> DataFrame:
        """One row per occurrence of a problem, with its code, location and remedy."""
        return self.table("problems")

    @property
    def classes(self) -> DataFrame:
        """One row per class, with its annotation count, image count and object counts by size."""
        return self.table("classes")
