"""The `agree` function and its result class."""

import os
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

lazy from pandas import DataFrame

from gtkit.commands.agree.analysis import AgreementAnalysis
from gtkit.commands.agree.consensus_table import build_label_table_writers
from gtkit.commands.agree.report.builder import AgreementReport
from gtkit.commands.agree.report.image_labels import LabelAgreementReport
from gtkit.commands.decorators import Inputs, expand_options
from gtkit.commands.inputs import derive_set_names, expand_inputs, get_named_inputs, wrap_single_images
from gtkit.commands.overwrite import check_not_inputs
from gtkit.commands.result import Result
from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import InputError
from gtkit.core.finding_codes import FindingCode
from gtkit.core.types import PathLike
from gtkit.formats.export import build_dataset_writers
from gtkit.formats.loading import Input, convert_os_errors, load_input
from gtkit.formats.set_discovery import discover_sets
from gtkit.i18n.message import _
from gtkit.io.atomic import Writer, write_atomically
from gtkit.io.manifest import MANIFEST_NAME
from gtkit.options.base import DEFAULT_MAX_ROWS
from gtkit.options.symmetric import AgreeOptions


@expand_options(AgreeOptions)
def agree(*sets: Inputs, options: AgreeOptions) -> Agreement:
    """Measure inter-annotator agreement, and build a consensus. No annotator is treated as ground truth.

    No file is written, not even `consensus`, until the result is saved.

    Args:
        *sets: One annotation set per annotator, each a path, a glob pattern, a DataFrame or a set from `gtkit.load`.
            They may also come as one list, one directory of sets, or one dict keyed by annotator name. With `by`, pass
            a single set that holds the work of all annotators.

    Returns:
        An `Agreement` with the metrics, the disputes and the consensus.

    Raises:
        InputError: An input or option is invalid, there are fewer than 2 or more than 500 annotators, the sets are
            unrelated, or the `decisions` workbook cannot be applied.

    Example:
        >>> result = gtkit.agree("samples/labellers/*.json")
        >>> result.annotators["name"].tolist()
        ['careful', 'generous', 'hasty']
        >>> paths = result.save("agreement.xlsx")
    """
    # Without --by, a dict of images can only mean one image with several annotators.
    is_dict = options.by is None and len(sets) == 1 and isinstance(sets[0], Mapping)
    named_inputs = get_named_inputs(wrap_single_images(sets) if is_dict else sets) or _resolve_named_inputs(
        sets, options
    )
    annotation_sets = {name: load_input(source, options, "labels") for name, source in named_inputs.items()}
    if len(annotation_sets) == 1 and options.by is None:
        options = replace(options, by=next(iter(annotation_sets.values())).source.traits.annotator_field)
    return Agreement(AgreementAnalysis(annotation_sets, options))


def _resolve_named_inputs(sets: Sequence[Inputs], options: AgreeOptions) -> dict[str, Input]:
    """Expand `sets`, including a single directory of sets, and key each input by a unique name."""
    inputs = expand_inputs(sets)
    if len(inputs) == 1 and options.by is None and isinstance(inputs[0], str | os.PathLike):
        with convert_os_errors(Path(inputs[0])):
            inputs = list(discover_sets(inputs[0]))
    if not inputs:
        raise InputError(FindingCode.ANNOTATOR_COUNT, _("No set was given."), _("Give a set per annotator."))
    return dict(zip(derive_set_names(inputs), inputs, strict=True))


class Agreement(Result):
    """The result of `gtkit.agree`: agreement metrics, disputes and the consensus.

    Call `gtkit.agree` to create one. Tables are pandas DataFrames, built on first access.

    Args:
        analysis: The matched annotation sets, with their votes and decisions.

    Example:
        >>> result = gtkit.agree("samples/labellers/*.json")
        >>> is_reliable = result.alpha >= 0.8
        >>> class_disputes = result.disputes.query("dispute == 'Class'")
        >>> paths = result.save_consensus("consensus.json")
    """

    def __init__(self, analysis: AgreementAnalysis) -> None:
        super().__init__([annotation_set.source for annotation_set in analysis.inputs.values()], analysis.options)
        self._analysis = analysis

    @cached_property
    def report(self) -> AgreementReport:
        """The report model that the writers render."""
        return (AgreementReport if self._analysis.alignment.has_boxes else LabelAgreementReport)(self._analysis)

    @property
    def alpha(self) -> float | None:
        """Krippendorff's alpha over all objects, or None if it is undefined."""
        return self.metrics["alpha"]

    @property
    def counts(self) -> dict[str, int]:
        """Object counts: `objects` on shared images, `unanimous`, `disputes`, `decided` and `consensus`."""
        return dict(self.report.counts)

    @property
    def metrics(self) -> dict[str, float | None]:
        """`f1`, `same_label`, `kappa`, `mean_iou` and `alpha` over all annotator pairs. None where undefined."""
        return dict(self.report.metrics)

    @property
    def intervals(self) -> dict[str, list[float] | None]:
        """The 95% bootstrap confidence interval of `alpha`, as `[low, high]`, or None if it is undefined."""
        return self.report.intervals

    @property
    def pairs(self) -> DataFrame:
        """One row per pair of annotators, with F1, Cohen's kappa, mean IoU and match counts."""
        return self.table("pairs")

    @property
    def annotators(self) -> DataFrame:
        """One row per annotator, compared with the majority of the others."""
        return self.table("annotators")

    @property
    def classes(self) -> DataFrame:
        """One row per class in use, with its alpha, F1 and dispute count."""
        return self.table("classes")

    @property
    def images(self) -> DataFrame:
        """One row per shared image, in descending order of dispute count."""
        return self.table("images")

    @property
    def disputes(self) -> DataFrame:
        """One row per disputed object, with one column per annotator."""
        return self.table("disputes")

    @property
    def consensus(self) -> AnnotationSet:
        """The objects that reach the quorum, with the decisions applied."""
        return self._analysis.consensus

    def save(self, *paths: PathLike, max_rows: int = DEFAULT_MAX_ROWS) -> list[Path]:
        """Write the reports, and the consensus if the `consensus` option is set.

        Args:
            *paths: Output paths ending in `.xlsx`, `.html`, `.json` or `.csv` (one file per table).
            max_rows: The maximum number of rows in each long listing of a workbook or HTML page.

        Returns:
            The paths written. A Pascal VOC consensus is listed as its directory.

        Raises:
            InputError: An output cannot be written, or would overwrite an input or a user's work.

        Example:
            >>> paths = result.save("agreement.xlsx", "agreement.json")
        """
        return self._collapse_consensus_paths(super().save(*paths, max_rows=max_rows), self._analysis.options.consensus)

    def save_consensus(self, path: PathLike) -> list[Path]:
        """Write the consensus as a dataset.

        Args:
            path: A `.json` file for COCO, or a directory for Pascal VOC. For labels without boxes, a `.csv` file.

        Returns:
            A list that holds the file or directory written.

        Raises:
            InputError: The output would overwrite an input or a user's file, or the boxes are normalized and an image
                size is unknown.

        Example:
            >>> paths = result.save_consensus("consensus.json")
        """
        writers = self._build_consensus_writers(path)
        check_not_inputs(writers, self._inputs)
        write_atomically(writers)
        return self._collapse_consensus_paths(list(writers), path)

    @property
    def _decisions(self) -> Container[tuple[str, str]]:
        return self._analysis.decisions.applied

    def _build_extra_writers(self) -> dict[Path, Writer]:
        path = self._analysis.options.consensus
        return {} if path is None else self._build_consensus_writers(path)

    def _build_consensus_writers(self, path: PathLike) -> dict[Path, Writer]:
        analysis = self._analysis
        if not analysis.alignment.has_boxes:
            return build_label_table_writers(analysis.consensus, Path(path))
        if analysis.alignment.is_normalized[analysis.pooled.boxes.image].any():
            message = _("The consensus is written in pixels, and the size of some images is unknown.")
            raise InputError(FindingCode.NO_IMAGE_SIZE, message, _("Give --images DIR or --image-size WxH."))
        input_paths = [source.path for source in self._sources]
        return build_dataset_writers(analysis.consensus, Path(path), input_paths)

    @staticmethod
    def _collapse_consensus_paths(written_paths: list[Path], consensus: PathLike | None) -> list[Path]:
        """Replace the consensus files in `written_paths`, which may be thousands, by `consensus`. Omit manifests."""
        return list(
            dict.fromkeys(
                Path(consensus) if consensus and Path(consensus) in path.parents else path
                for path in written_paths
                if not path.name.endswith(MANIFEST_NAME)
            )
        )
