"""Check a whole dataset: each of its files, and then what only the whole shows, such as leaks between splits."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import get_args

import numpy as np

from gtkit.commands.check.image_files import UNKNOWN_CONTENT, find_split_directory, identify_contents
from gtkit.commands.check.loading import CheckInput
from gtkit.commands.check.problems import Problem
from gtkit.commands.check.rules.labels import find_empty_classes, find_label_problems
from gtkit.commands.check.rules.leaks import LeakSearch
from gtkit.commands.check.rules.names import find_similar_classes
from gtkit.commands.check.rules.split_classes import find_class_id_conflicts, find_untrained_classes
from gtkit.commands.check.set_check import SetCheck
from gtkit.commands.check.splits import drop_union_splits
from gtkit.core.annotation_set import NO_CLASS, AnnotationSet, Catalog, ImageCatalog
from gtkit.core.diagnostics import Severity
from gtkit.core.finding_codes import FindingCode
from gtkit.core.source import Source
from gtkit.metrics.dataset_statistics import DatasetStatistics
from gtkit.options.input import InputOptions
from gtkit.reporting.gallery.image_store import ImageStore
from gtkit.utils.arrays import BoolArray, IntArray, factorize_values, take_with_fill


class DatasetCheck:
    """The problems and statistics of `inputs`, which are one set or the files of an export, under `options`."""

    def __init__(self, inputs: Sequence[CheckInput], options: InputOptions) -> None:
        self.inputs, self.options = inputs, options
        self.checks = [SetCheck(item.labels, item.predictions, _select_options(item, options)) for item in inputs]
        self.predictions = self.checks[0].predictions
        self.is_ground_truth = all(check.is_ground_truth for check in self.checks)
        self.subject, self.image_store = self.checks[0].subject, self.checks[0].image_store
        if len(inputs) > 1:
            self.subject = _concatenate_sets(self.checks, _find_export_path(inputs[0]))
            self.image_store = None if options.images is None else ImageStore(self.subject, None)

    @property
    def has_boxes(self) -> bool:
        return self.subject.boxes is not None

    @cached_property
    def statistics(self) -> DatasetStatistics:
        return DatasetStatistics(self.subject)

    @cached_property
    def splits(self) -> dict[str, BoolArray]:
        """The image mask of each split, in the order train, val, test. It is empty unless there are several."""
        splits = {name: mask for name, mask in self.subject.images.splits.items() if mask.any()}
        return drop_union_splits(splits) if len(splits) > 1 and self.options.image_set is None else {}

    @cached_property
    def split_class_counts(self) -> dict[str, IntArray]:
        return {name: self.statistics.count_classes(mask) for name, mask in self.splits.items()}

    @cached_property
    def leak_search(self) -> LeakSearch:
        return LeakSearch(self.subject, self.splits, self._content_ids)

    @cached_property
    def problems(self) -> list[Problem]:
        """All problems by descending severity. Within a severity, leaks come first and then the most frequent."""
        return sorted(
            [*self._check_files(), *self._check_whole()],
            key=lambda problem: (
                get_args(Severity).index(problem.finding.severity),
                problem.finding.code != FindingCode.SPLIT_LEAK,
                -len(problem),
            ),
        )

    @property
    def has_image_contents(self) -> bool:
        """Whether every split has image files that were compared."""
        return all((self._content_ids[mask] != UNKNOWN_CONTENT).any() for mask in self.splits.values())

    def find_images(self, problem: Problem) -> IntArray | None:
        """Return the index in `subject.images` of each occurrence of `problem`, or None if it has no such images."""
        if problem.annotations is None or problem.rows is None:
            return None
        offset, reference = 0, self.subject
        for item, check in zip(self.inputs, self.checks, strict=True) if problem.split else ():
            if item.split == problem.split:
                reference = check.subject
                break
            offset += len(check.subject.images)
        has_same_images = problem.annotations.images.display_names == reference.images.display_names
        return problem.annotations.image[problem.rows] + offset if has_same_images else None

    @cached_property
    def _content_ids(self) -> IntArray:
        return identify_contents([path for check in self.checks for path in check.image_paths])

    def _check_files(self) -> Iterator[Problem]:
        for item, check in zip(self.inputs, self.checks, strict=True):
            for problem in check.find_problems():
                if item.split:  # the files of an export often have one name
                    is_about_export = problem.finding.code == FindingCode.UNREAD_FILE
                    file = self.subject.source.name if is_about_export else item.relative_path
                    problem = replace(problem, finding=replace(problem.finding, file=file), split=item.split)
                yield problem

    def _check_whole(self) -> Iterator[Problem]:
        yield from find_similar_classes(self.subject)
        if not self.is_ground_truth:
            return
        if not self.has_boxes:
            yield from find_label_problems(self.subject, self._content_ids)
            if self.options.image_set is None:
                yield from find_empty_classes(self.subject)
        if self.splits:
            yield from self.leak_search.build_problems()
            yield from find_untrained_classes(self.subject, self.split_class_counts)
            yield from find_class_id_conflicts([(item.relative_path, item.labels.classes) for item in self.inputs])


def _select_options(item: CheckInput, options: InputOptions) -> InputOptions:
    """Return `options`, with `images` narrowed to the directory of the split of `item`."""
    if not item.split or options.images is None:
        return options
    return replace(options, images=find_split_directory(item.labels, item.split, Path(options.images)))


def _find_export_path(item: CheckInput) -> Path:
    return item.labels.source.path.parents[item.relative_path.count("/")]


def _concatenate_sets(checks: Sequence[SetCheck], path: Path) -> AnnotationSet:
    """Return the sets of `checks` as one set at `path`, with classes joined by name and every image kept apart."""
    sets = [check.subject for check in checks]
    image_counts = [len(labels.images) for labels in sets]
    class_names, class_indices = factorize_values([name for labels in sets for name in labels.classes.display_names])
    class_maps = np.split(class_indices, np.cumsum([len(labels.classes) for labels in sets])[:-1])
    names = [name for labels in sets for name in labels.images.display_names]
    has_names, set_indices = all(labels.images.names for labels in sets), np.repeat(np.arange(len(sets)), image_counts)
    sizes = [
        np.zeros((len(labels.images), 2)) if labels.images.sizes is None else labels.images.sizes for labels in sets
    ]
    images = ImageCatalog(
        names if has_names else None,
        None if has_names else names,
        sizes=np.concatenate(sizes),
        image_paths=[file for check in checks for file in check.image_paths],
        splits={split: set_indices == index for index, labels in enumerate(sets) for split in labels.images.splits},
    )
    first, offsets = sets[0].source, np.cumsum([0, *image_counts])
    return AnnotationSet(
        Source(path, first.traits, tuple(file for labels in sets for file in labels.source.files), first.record_noun),
        images,
        Catalog(class_names),
        image=np.concatenate([labels.image + offsets[index] for index, labels in enumerate(sets)]),
        label=np.concatenate(
            [take_with_fill(indices, labels.label, NO_CLASS) for labels, indices in zip(sets, class_maps, strict=True)]
        ),
        boxes=None if all(labels.boxes is None for labels in sets) else np.vstack([labels.xywh for labels in sets]),
        area=np.concatenate([np.full(len(labels), np.nan) if labels.area is None else labels.area for labels in sets]),
        is_normalized=any(labels.is_normalized for labels in sets),
        record=np.concatenate([labels.record for labels in sets]),
        crowd=np.concatenate([labels.crowd for labels in sets]),
        ignored=np.concatenate([labels.ignored for labels in sets]),
    )
