"""The `sample` function and its result class."""

from functools import cached_property
from pathlib import Path

lazy from pandas import DataFrame

from gtkit.commands.decorators import expand_options
from gtkit.commands.result import Result
from gtkit.commands.sample.analysis import SampleRun, write_sample
from gtkit.commands.sample.naming import TABLE_NAME
from gtkit.commands.sample.report import SampleReport
from gtkit.core.types import PathLike
from gtkit.formats.loading import Input
from gtkit.options.sample import SampleOptions


@expand_options(SampleOptions)
def sample(truth: Input, output: PathLike, *, options: SampleOptions) -> Sample:
    """Write labelled windows for a classifier: training crops, hard negatives, or the table of a scan.

    The keyword options are those of `gtkit sample`. The files replace those of an earlier run in `output`, and no
    other file. If the run fails, `output` is unchanged.

    Args:
        truth: The ground truth: the path of a file or directory, a DataFrame, or the result of `gtkit.load`.
        output: The directory for `windows.csv` and for the crops, which get a subdirectory per class.

    Returns:
        A `Sample`, with the counts of what was written.

    Raises:
        InputError: An input cannot be read, an option is invalid, or `output` cannot be written.

    Example:
        >>> result = gtkit.sample("samples/street/truth.json", "crops", images="samples/street/pictures", size="32x32")
        >>> crop_count, table_path = result.counts["windows"], result.table_path
    """
    return Sample(write_sample(truth, Path(output), options))


class Sample(Result):
    """The result of `gtkit.sample`: the counts of the windows that it wrote.

    Args:
        run: The complete run.

    Example:
        >>> result = gtkit.sample("samples/street/truth.json", "scan", scan=True, size="32x32")
        >>> max_recall = result.counts["reached_objects"] / result.counts["objects"]
    """

    def __init__(self, run: SampleRun) -> None:
        sets = run.dataset.truth, run.scored_windows
        super().__init__([annotations.source for annotations in sets if annotations is not None], run.dataset.options)
        self._run = run

    @cached_property
    def report(self) -> SampleReport:
        """The report model that the writers render."""
        return SampleReport(self._run)

    @property
    def table_path(self) -> Path:
        """The path of `windows.csv`. Its column `crop` is relative to its directory."""
        return self._run.output_directory / TABLE_NAME

    @property
    def counts(self) -> dict[str, int]:
        """The numbers of `images`, `windows`, `positives`, `negatives`, `objects`, `reached_objects` and others."""
        return dict(self.report.counts)

    @property
    def classes(self) -> DataFrame:
        """One row per class and one for the negatives, with the window count and the directory name."""
        return self.table("classes")

    @property
    def _inputs(self) -> list[PathLike]:
        return [*super()._inputs, self.table_path]
