"""Evaluation of one set in a comparison, locally or on a cluster."""

import gc
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress
from pathlib import Path

import numpy as np

from gtkit.commands.compare.set_kind import infer_set_kind
from gtkit.commands.compare.set_result import SetResult
from gtkit.commands.compare.truth import PairLoader, load_predictions
from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import InputError
from gtkit.core.finding_codes import FindingCode
from gtkit.evaluation.base import BaseEvaluation
from gtkit.evaluation.classification import ClassificationEvaluation
from gtkit.evaluation.dask_executor import MapFunction, map_locally
from gtkit.evaluation.detection import DetectionEvaluation
from gtkit.evaluation.streaming.accumulator import evaluate_windows
from gtkit.evaluation.streaming.sampling import ChunkedTable
from gtkit.formats.class_names import is_numbered
from gtkit.formats.loading import Input
from gtkit.formats.tabular.columns import ChunkingUnsupportedError
from gtkit.i18n.message import _
from gtkit.options.compare import CompareOptions, SetKind
lazy from gtkit.evaluation.image_labels import LabelEvaluation

_MIN_ROWS_FOR_GC = 50_000


type SetResultOrError[T] = tuple[SetResult, T] | InputError


@dataclass(frozen=True)
class SetEvaluator[T]:
    """Evaluates sets against `truth`, and applies `summarize` to each evaluation. Picklable, for cluster workers."""

    truth: AnnotationSet
    options: CompareOptions
    summarize: Callable[[BaseEvaluation], T]
    load_pair: PairLoader | None
    working_directory: str = field(default_factory=os.getcwd)

    def evaluate_sets(self, sources: Sequence[Input], map_function: MapFunction) -> Iterator[SetResultOrError[T]]:
        """Yield the result or the error of each of `sources`, in order.

        Locally, one set is in memory at a time. On a cluster, `map_function` distributes whole sets, or the chunks of
        large window tables.
        """
        is_distributed = map_function is not map_locally and self.load_pair is None
        remote_flags = [is_distributed and not self._is_chunked(source) for source in sources]
        remote_results = map_function(self._evaluate_on_worker, list(compress(sources, remote_flags)))
        for source, is_remote in zip(sources, remote_flags, strict=True):
            yield (
                next(remote_results)
                if is_remote
                else self._collect_result(partial(self._evaluate_set, source, map_function))
            )

    def _collect_result(self, run_evaluation: Callable[[], BaseEvaluation]) -> SetResultOrError[T]:
        try:
            evaluation = run_evaluation()
            set_result = (
                SetResult.from_label_evaluation(evaluation, self.truth.images)
                if self.truth.boxes is None
                else SetResult.from_evaluation(evaluation, len(self.truth))
            )
            result = set_result, self.summarize(evaluation)
        except InputError as error:
            code, message, remedy, file, record = error.args
            if code == FindingCode.SEVERAL_SETS and not self.options.by and file != str(self.truth.source.path):
                remedy = _("To compare them, give --by with the name of that column.") + " " + remedy
            return InputError(code, message, remedy, file, record)  # drop the traceback, which references the set
        if len(evaluation.truth) + len(evaluation.predictions) > _MIN_ROWS_FOR_GC:
            del evaluation
            gc.collect()  # an evaluation and its report form a reference cycle
        return result

    def _is_chunked(self, source: Input) -> bool:
        """Return whether `source` is a large table that is known to contain windows before it is read."""
        with suppress(ChunkingUnsupportedError, InputError):
            return (
                self.truth.boxes is not None
                and self._explicit_kind == "windows"
                and bool(ChunkedTable(source, self.options))
            )
        return False

    @property
    def _explicit_kind(self) -> SetKind | None:
        return self.options.kind or ("windows" if self.options.unsure else None)

    def _load_set(self, source: Input) -> AnnotationSet:
        return load_predictions(source, self.truth, self.options)

    def _evaluate_set(self, source: Input, map_function: MapFunction) -> BaseEvaluation:
        if self._is_chunked(source):
            return evaluate_windows(self.truth, source, self.options, map_function)
        truth, predictions = self.load_pair(source) if self.load_pair else (self.truth, self._load_set(source))
        if not (kind := self._explicit_kind):
            kind, predictions = infer_set_kind(truth, predictions, self.options)
        classifier_class = LabelEvaluation if truth.boxes is None else ClassificationEvaluation
        evaluation_class, options = classifier_class if kind == "windows" else DetectionEvaluation, self.options
        if predictions.score is None:  # the thresholds are for the other sets
            options = replace(options, score=None, class_score=(), per_class=False)
        try:
            return evaluation_class(truth, predictions, options)
        except InputError as error:
            # --names and --shift-ids may also be meant for other sets, so retry without them.
            unmapped_options = replace(
                options, shift_ids=None, names=options.names if is_numbered(self.truth.classes) else None
            )
            if (
                error.finding.code in (FindingCode.SHIFTED_CLASSES, FindingCode.UNKNOWN_CLASS)
                and unmapped_options != options
            ):
                with suppress(InputError):
                    message = _("The class ids of this set match the truth only without --names and --shift-ids.")
                    return evaluation_class(
                        truth,
                        predictions.add_finding(FindingCode.OWN_CLASS_IDS, "info", message),
                        unmapped_options,
                    )
            raise

    def _evaluate_on_worker(self, source: Input) -> SetResultOrError[T]:
        """Evaluate `source` on a worker, whose working directory differs from the client's.

        Also resample there, as that often takes longer than the evaluation.
        """
        names, images = (
            path and Path(self.working_directory, path) for path in map(self.options.paths.get, ("names", "images"))
        )
        evaluator = replace(self, options=replace(self.options, names=names or self.options.names, images=images))
        result = self._collect_result(lambda: evaluator._evaluate_set(evaluator._load_on_worker(source), map_locally))
        if self.options.resamples and not isinstance(result, InputError):
            result[0].resample_images(np.arange(len(result[0].image_indices)), self.options)
        return result

    def _load_on_worker(self, source: Input) -> Input:
        """Load `source` relative to `working_directory`, keeping the given path in findings and errors."""
        if not isinstance(source, str | os.PathLike):
            return source
        path = Path(self.working_directory, source)
        try:
            predictions = self._load_set(path)
        except InputError as error:
            code, message, remedy, file, record = error.args
            raise InputError(code, message, remedy, file.replace(str(path), str(Path(source)), 1), record) from None
        relative_source = replace(predictions.source, path=Path(source))
        findings = (
            replace(finding, file=finding.file.replace(predictions.source.name, relative_source.name, 1))
            for finding in predictions.findings
        )
        return replace(predictions, source=relative_source, findings=tuple(findings))
