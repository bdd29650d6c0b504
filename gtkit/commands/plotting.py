"""The `plot_*` methods of a result, which draw its report's charts and matrices on matplotlib axes."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from gtkit.core.diagnostics import InputError, format_examples, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.i18n.message import Message, _
lazy from gtkit.reporting.localization import Language
lazy from gtkit.reporting.metric_definitions import truncate_text
lazy from gtkit.reporting.model import Block, Chart, Matrix, Report
lazy from gtkit.writers.digest import merge_blocks
lazy from gtkit.writers.figure.axes import plot_chart, plot_matrix

if TYPE_CHECKING:  # with a lazy import, help() would load matplotlib
    from matplotlib.axes import Axes

_MAX_DEFAULT_CLASSES = 10
_NEEDS_SCORES = _("It needs predictions with scores, from evaluate, windows or compare.")


class PlotMixin(ABC):
    """Each method draws on `ax`, or else on a new pyplot figure, and returns the axes."""

    @property
    @abstractmethod
    def report(self) -> Report: ...

    @property
    @abstractmethod
    def language(self) -> Language: ...

    @property
    @abstractmethod
    def _default_name(self) -> str:
        """The legend entry of this result."""

    def plot_confusion_matrix(
        self, ax: Axes | None = None, *, normalize: bool = False, all_classes: bool = False, set_name: str | None = None
    ) -> Axes:
        """Plot the confusion matrix, with the ground truth in the rows.

        Args:
            ax: The axes to draw on. By default, those of a new pyplot figure.
            normalize: Show each cell as a proportion of its row.
            all_classes: Show up to 100 classes, instead of the 12 with the most errors.
            set_name: The set of a comparison. By default, the best.

        Returns:
            The axes.

        Raises:
            InputError: The result has no confusion matrix, or no set named `set_name`.

        Example:
            >>> result.plot_confusion_matrix(normalize=True).figure.savefig("matrix.pdf")
        """
        matrices = (block for block in self._iter_blocks() if isinstance(block, Matrix))
        if (matrix := next(matrices, None)) is None:
            remedy = _("It needs a result of evaluate, windows or compare.")
            raise self._make_error(_("This result has no confusion matrix."), remedy)
        if set_name is not None:
            by_name = {
                candidate.title: candidate for candidate in (matrix, *matrices) if candidate.key.startswith("set_")
            }
            if (matrix := by_name.get(set_name)) is None:
                remedy = _("Give one of {names}.", format_examples(list(by_name))) if by_name else _("Omit set_name.")
                raise self._make_error(_("This result has no set {name}.", format_value(set_name)), remedy)
        elif all_classes and (
            full_matrix := next((candidate for candidate in matrices if candidate.key == "all_counts"), None)
        ):
            matrix = replace(full_matrix, title=_("Confusion matrix"))
        return plot_matrix(replace(matrix, normalizes=matrix.key if normalize else None), ax, self.language)

    def plot_pr_curve(self, ax: Axes | None = None, *, name: str | None = None, **line_properties: Any) -> Axes:
        """Plot precision against recall with all classes pooled. A comparison has a line per set.

        Args:
            ax: The axes to draw on, which may hold another result's curve. By default, those of a new pyplot figure.
            name: The legend entry. By default, the name of the predictions' file.
            line_properties: Keywords for `Axes.plot`, such as `color`.

        Returns:
            The axes.

        Raises:
            InputError: The result has no such curve.

        Example:
            >>> ax = old_result.plot_pr_curve(name="old")
            >>> ax = new_result.plot_pr_curve(ax, name="new", linestyle="--")
        """
        chart = self._find_chart(["pr_curve"], _("This result has no precision-recall curve."), _NEEDS_SCORES)
        return self._plot_chart(chart, ax, name, line_properties)

    def plot_roc_curve(self, ax: Axes | None = None, *, name: str | None = None, **line_properties: Any) -> Axes:
        """Plot recall against the false positive rate. Args, Returns and Raises are as for `plot_pr_curve`.

        Example:
            >>> ax = gtkit.windows("truth.json", "windows.csv").plot_roc_curve()
        """
        remedy = _("It needs a classifier's scores. A detector has no true negatives: use plot_pr_curve.")
        chart = self._find_chart(["roc_curve"], _("This result has no ROC curve."), remedy)
        return self._plot_chart(chart, ax, name, line_properties)

    def plot_f1_curve(self, ax: Axes | None = None, *, name: str | None = None, **line_properties: Any) -> Axes:
        """Plot F1 against the score threshold. Args, Returns and Raises are as for `plot_pr_curve`.

        Example:
            >>> ax = result.plot_f1_curve()
        """
        chart = self._find_chart(["f1_curve", "threshold_sweep"], _("This result has no F1 curve."), _NEEDS_SCORES)
        series = [curve for curve in chart.series if curve.y == "f1"]
        chart = replace(chart, title=_("F1 at each threshold"), series=series, y_title="F1")
        return self._plot_chart(chart, ax, name, line_properties)

    def plot_miss_rate_curve(
        self, ax: Axes | None = None, *, name: str | None = None, per_window: bool = False, **line_properties: Any
    ) -> Axes:
        """Plot the miss rate against false positives per image, or per window if `per_window`.

        The other Args, Returns and Raises are as for `plot_pr_curve`.

        Example:
            >>> ax = result.plot_miss_rate_curve()
        """
        remedy = _("It needs boxes with scores, from evaluate or windows. Only windows has a curve per window.")
        key = "window_miss_rates" if per_window else "miss_rates"
        chart = self._find_chart([key], _("This result has no miss rate curve."), remedy)
        return self._plot_chart(chart, ax, name, line_properties)

    def plot_calibration_curve(
        self, ax: Axes | None = None, *, name: str | None = None, **line_properties: Any
    ) -> Axes:
        """Plot the reliability diagram. Args, Returns and Raises are as for `plot_pr_curve`.

        Example:
            >>> ax = result.plot_calibration_curve()
        """
        remedy = _("It needs scores from 0 to 1, from evaluate or windows.")
        chart = self._find_chart(["calibration"], _("This result has no calibration curve."), remedy)
        return self._plot_chart(chart, ax, name, line_properties)

    def plot_class_pr_curves(
        self,
        ax: Axes | None = None,
        *,
        classes: str | Sequence[str] = (),
        name: str | None = None,
        **line_properties: Any,
    ) -> Axes:
        """Plot precision against recall for each of `classes`, or by default for the 10 most frequent.

        `name` precedes each class in the legend. The other Args, Returns and Raises are as for `plot_pr_curve`.

        Example:
            >>> ax = result.plot_class_pr_curves(classes=["car", "cyclist"])
        """
        charts = [
            block for block in self._iter_blocks() if isinstance(block, Chart) and block.key.startswith("class_pr_")
        ]
        if not charts:
            remedy = _(
                "It needs scores and several classes, from evaluate or windows. For one class, use plot_pr_curve."
            )
            raise self._make_error(_("This result has no curves by class."), remedy)
        available = [series for chart in charts for series in chart.series]
        selected = [] if classes else available[:_MAX_DEFAULT_CLASSES]
        for class_name in [classes] if isinstance(classes, str) else classes:
            # A series has a truncated name.
            if not (
                matches := [curve for curve in available if curve.name == truncate_text(class_name, len(curve.name))]
            ):
                remedy = _("Give one of {names}.", format_examples([curve.name for curve in available]))
                raise self._make_error(
                    _("This result has no curve for the class {name}.", format_value(class_name)), remedy
                )
            selected += matches
        chart = replace(charts[0], title=_("Precision against recall, by class"), series=selected)
        return self._plot_chart(chart, ax, name, line_properties)

    def _iter_blocks(self) -> Iterator[Block]:
        """Yield the figure's blocks, and then those of every sheet, which take longer to build."""
        yield from merge_blocks(self.report.summary.iter_blocks(), self.report.build_panels())
        for sheet in self.report.build_sheets(1):
            yield from sheet.iter_blocks()

    def _find_chart(self, keys: Sequence[str], message: Message, remedy: Message) -> Chart:
        for block in self._iter_blocks():
            if isinstance(block, Chart) and block.key in keys and block.series:
                return block
        raise self._make_error(message, remedy)

    def _make_error(self, message: Message, remedy: Message) -> InputError:
        error = InputError(FindingCode.BAD_OPTION, message, remedy)
        error.finding = self.language.translate_blocks(error.finding)
        return error

    def _plot_chart(self, chart: Chart, axes: Axes | None, name: str | None, line_properties: dict[str, Any]) -> Axes:
        """Plot `chart`. `name` labels a series that has no name, and precedes that of any other."""
        series = [
            curve
            if curve.x == curve.y
            else replace(curve, name=": ".join(filter(None, [name, curve.name])) or self._default_name)
            for curve in chart.series
        ]
        return plot_chart(replace(chart, series=series), axes, self.language, line_properties)
