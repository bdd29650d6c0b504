"""The `convert` function and its result class."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

lazy from pandas import DataFrame

from gtkit.commands.convert.analysis import ConversionAnalysis
from gtkit.commands.convert.report import ConversionReport
from gtkit.commands.decorators import expand_options
from gtkit.commands.inputs import expand_inputs
from gtkit.commands.overwrite import check_not_inputs
from gtkit.commands.result import Result
from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import InputError
from gtkit.core.finding_codes import FindingCode
from gtkit.core.source import to_display_path
from gtkit.core.types import PathLike
from gtkit.formats.export import build_dataset_writers, select_output_format
from gtkit.formats.loading import Input
from gtkit.formats.spec import FormatSpec
from gtkit.i18n.message import _
from gtkit.io.atomic import write_atomically
from gtkit.options.convert import ConvertOptions


@expand_options(ConvertOptions)
def convert(*sets: Input | Iterable[Input], output: PathLike, options: ConvertOptions) -> Conversion:
    """Write annotation sets as one dataset in another format. Either all files are written or none is.

    Args:
        *sets: Paths, glob patterns, DataFrames or sets from `gtkit.load`, or a list of them. Several are merged.
        output: The file or directory to write.

    Returns:
        A `Conversion`, with tables of the changes and of the data that the format cannot hold.

    Raises:
        InputError: An input or option is invalid, or the output would replace an input or a user's file.

    Example:
        >>> result = gtkit.convert("samples/street/truth.json", to="yolo", output="street", split="80/20")
        >>> list(result.splits["split"])
        ['train', 'val']
    """
    spec = select_output_format(Path(output), options.to)
    if not (inputs := expand_inputs(sets)):
        raise InputError(FindingCode.BAD_OPTION, _("There is no set to convert."), _("Give one or more."))
    result = Conversion(ConversionAnalysis(inputs, spec, options), Path(output))
    result._write_dataset(spec)
    return result


class Conversion(Result):
    """The result of `gtkit.convert`: what was written, changed and dropped. `save` writes this report.

    Call `gtkit.convert` to create one. Tables are pandas DataFrames, built on first access.

    Args:
        analysis: The labels to write, and how they differ from the inputs.
        path: The output file or directory.

    Example:
        >>> result = gtkit.convert("samples/street/truth.json", output="repaired.json", fix=True)
        >>> paths = result.save("repairs.xlsx")
    """

    def __init__(self, analysis: ConversionAnalysis, path: Path) -> None:
        super().__init__([labels.source for labels in analysis.inputs], analysis.options)
        self._analysis, self.path, self._written_paths = analysis, path, list[Path]()

    @cached_property
    def report(self) -> ConversionReport:
        """The report model that the writers render."""
        return ConversionReport(self._analysis, to_display_path(self.path))

    @property
    def annotations(self) -> AnnotationSet:
        """The set that was written, including the data that the format dropped."""
        return self._analysis.labels

    @property
    def counts(self) -> dict[str, int]:
        """The numbers of `images`, `annotations` and `classes` in `annotations`."""
        return self.annotations.counts

    @property
    def changes(self) -> DataFrame:
        """One row per change: a repair, an applied verdict, a merged image or a new id."""
        return self.table("edits")

    @property
    def dropped(self) -> DataFrame:
        """One row per type of data that the output lacks, with its count."""
        return self.table("dropped")

    @property
    def splits(self) -> DataFrame:
        """One row per split, with its numbers of images and annotations."""
        return self.table("splits")

    @property
    def _inputs(self) -> list[PathLike]:
        return [*super()._inputs, *self._written_paths]

    def _write_dataset(self, spec: FormatSpec) -> None:
        input_paths = [source.path for source in self._sources if source.files]
        writers = build_dataset_writers(self.annotations, self.path, input_paths, spec)
        check_not_inputs(writers, self._inputs)
        write_atomically(writers)
        self._written_paths = list(writers)
