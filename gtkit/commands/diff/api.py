"""The `diff` function and its result class."""

from functools import cached_property

lazy from pandas import DataFrame

from gtkit.commands.decorators import expand_options
from gtkit.commands.diff.analysis import DiffAnalysis
from gtkit.commands.diff.report.builder import DifferenceReport
from gtkit.commands.diff.report.image_labels import LabelDifferenceReport
from gtkit.commands.inputs import derive_set_names
from gtkit.commands.result import Result
from gtkit.formats.loading import Input, load_input
from gtkit.options.symmetric import DiffOptions


@expand_options(DiffOptions)
def diff(old: Input, new: Input, *, options: DiffOptions) -> Difference:
    """Compare two versions of an annotation set, and list the changes.

    Objects are matched by image and geometry, not by id, so the versions may be in different formats. Sets without
    boxes are compared by the labels of each image.

    Args:
        old: The earlier version: a path, a DataFrame or a set from `gtkit.load`.
        new: The later version, in any of the same forms.

    Returns:
        A `Difference` with the change counts, and tables of the changes by object, class and image.

    Raises:
        InputError: An input or option is invalid, or the two sets are unrelated.

    Example:
        >>> result = gtkit.diff("samples/versions/v1.json", "samples/versions/v2.json")
        >>> list(result.counts)
        ['unchanged', 'moved', 'relabelled', 'added', 'removed']
        >>> paths = result.save("changes.xlsx")
    """
    return Difference(DiffAnalysis(load_input(old, options, "labels"), load_input(new, options, "labels"), options))


class Difference(Result):
    """The result of `gtkit.diff`: the changes between two versions of an annotation set.

    Call `gtkit.diff` to create one. Tables are pandas DataFrames, built on first access.

    Args:
        analysis: The two versions, matched object by object.

    Example:
        >>> result = gtkit.diff("samples/versions/v1.json", "samples/versions/v2.json")
        >>> large_moves = result.changes.query("shift > 10")
    """

    def __init__(self, analysis: DiffAnalysis) -> None:
        super().__init__([annotation_set.source for annotation_set in analysis.inputs], analysis.options)
        self._analysis = analysis

    @cached_property
    def report(self) -> DifferenceReport:
        """The report model that the writers render."""
        report_class = DifferenceReport if self._analysis.alignment.has_boxes else LabelDifferenceReport
        return report_class(self._analysis, self._names)

    @property
    def _names(self) -> list[str]:
        """The display names of the versions, with their directories if the file names are equal."""
        file_names = [source.name for source in self._sources]
        return file_names if file_names[0] != file_names[1] else derive_set_names(self._analysis.inputs)

    @property
    def counts(self) -> dict[str, int]:
        """Disjoint object counts: `unchanged`, `moved`, `relabelled`, `added` and `removed`."""
        return dict(self._analysis.counts)

    @property
    def details(self) -> dict[str, int]:
        """Counts that overlap `counts`, such as `flag_changed` and `added_with_image`."""
        return dict(self._analysis.details)

    @property
    def changes(self) -> DataFrame:
        """A row per changed object, with its class, flags and box before and after."""
        return self.table("changes")

    @property
    def class_changes(self) -> DataFrame:
        """A row per class that was renamed, merged, added or removed."""
        return self.table("class_changes")

    @property
    def classes(self) -> DataFrame:
        """One row per class that has objects, with its counts before and after, and by change type."""
        return self.table("classes")

    @property
    def images(self) -> DataFrame:
        """One row per changed image. Those in both versions come first, in descending order of change count."""
        return self.table("images")
