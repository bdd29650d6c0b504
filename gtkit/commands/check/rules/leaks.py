"""Find the images that are in two splits, and the evidence for each."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from gtkit.commands.check.image_files import UNKNOWN_CONTENT
from gtkit.commands.check.problems import Problem
from gtkit.commands.check.splits import are_disjoint_by_design
from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import Finding, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.core.original_names import derive_original_keys
from gtkit.formats.writing.shapes import group_rows_by_image
from gtkit.i18n.message import Message, _, format_count, join_messages
from gtkit.utils.arrays import BoolArray, IntArray

_COUNTER_NAME = re.compile(r"(.*/)?[^\d/]*\d+")
_MIN_RENAMED_COUNTERS = 5  # Roboflow splits after the upload, so a few shared counters are likelier to be copies

# By descending strength: the phrase that counts such leaks, and the sentence for one.
_EVIDENCE = {
    "entry": (_("{count:,} listed in both"), _("The same image is listed in {split} too.")),
    "content": (_("{count:,} by identical content"), _("The file is identical to {name} in {split}.")),
    "boxes": (_("{count:,} by name and identical boxes"), _("The name and the boxes are those of {name} in {split}.")),
    "name": (_("{count:,} by original name alone"), _("The original name is that of {name} in {split}.")),
}


class SplitImage(NamedTuple):
    image: int
    split: str


class Leak(NamedTuple):
    original: SplitImage
    """The same image in an earlier split."""
    evidence: str


class LeakSearch:
    """The leaks among the `splits` of `labels`, given the `content_ids` of its images. The time is linear."""

    def __init__(self, labels: AnnotationSet, splits: Mapping[str, BoolArray], content_ids: IntArray) -> None:
        self._labels, self._content_ids = labels, content_ids.tolist()
        self._members = [
            SplitImage(image, split) for split, mask in splits.items() for image in np.flatnonzero(mask).tolist()
        ]
        self._keys = derive_original_keys(labels.images.names) if labels.images.names else []
        self._undecided: set[SplitImage] = set()
        self.leaks: dict[SplitImage, Leak] = {}
        """By the image in the later split."""
        self._add_leaks("entry", lambda image: image)
        self._add_leaks("content", lambda image: None if self._has_no_file(image) else self._content_ids[image])
        if self._keys:
            self._add_leaks("boxes", self._get_box_key, self._may_be_same_image)
            self._add_leaks("name", self._keys.__getitem__, self._is_name_sufficient)

    def _add_leaks(
        self,
        evidence: str,
        get_key: Callable[[int], Hashable | None],
        is_accepted: Callable[[SplitImage, SplitImage], bool] = lambda _first, _second: True,
    ) -> None:
        """Compare each image with the first one that has its key in each earlier split."""
        first_members: defaultdict[Hashable, dict[str, SplitImage]] = defaultdict(dict)
        are_disjoint = cache(are_disjoint_by_design)
        for member in self._members:
            if (key := get_key(member.image)) is None:
                continue
            for original in first_members[key].values():
                is_candidate = member not in self.leaks and are_disjoint(original.split, member.split)
                if is_candidate and is_accepted(original, member):
                    self.leaks[member] = Leak(original, evidence)
            first_members[key].setdefault(member.split, member)

    def _has_no_file(self, image: int) -> bool:
        return bool(self._content_ids[image] == UNKNOWN_CONTENT)

    def _is_from_roboflow(self, *members: SplitImage) -> bool:
        return any(".rf." in self._labels.images.identifiers[member.image] for member in members)

    @cached_property
    def _key_counts(self) -> Counter[str]:
        return Counter(self._keys)

    @cached_property
    def _rows_by_image(self) -> list[list[int]]:
        return group_rows_by_image(self._labels)

    def _get_box_key(self, image: int) -> Hashable | None:
        """Return the original name and the boxes of `image`, or None if the name is unique or there is no box."""
        if self._labels.boxes is None or self._key_counts[self._keys[image]] == 1:
            return None
        boxes = self._labels.xywh[self._rows_by_image[image]].tolist()
        return (self._keys[image], frozenset(map(tuple, boxes))) if boxes else None

    def _may_be_same_image(self, first: SplitImage, second: SplitImage) -> bool:
        """Return False if the files or the sizes tell apart two images with one original name."""
        sizes = self._labels.images.sizes
        pair = [] if sizes is None else [sorted(sizes[member.image].tolist()) for member in (first, second)]
        has_other_size = bool(pair) and min(pair)[0] > 0 and pair[0] != pair[1]
        if self._is_from_roboflow(first, second):  # augmentation changes the content, and cropping the size
            return not (has_other_size and _COUNTER_NAME.fullmatch(self._keys[first.image]))
        return not has_other_size and (self._has_no_file(first.image) or self._has_no_file(second.image))

    def _is_name_sufficient(self, first: SplitImage, second: SplitImage) -> bool:
        if not self._may_be_same_image(first, second):
            return False
        min_count = _MIN_RENAMED_COUNTERS if self._is_from_roboflow(first, second) else 1
        is_counter = _COUNTER_NAME.fullmatch(self._keys[first.image])
        if is_counter and self._restarted_counter_counts[first.split, second.split] >= min_count:
            self._undecided.add(second)
            return False
        return True

    @cached_property
    def _restarted_counter_counts(self) -> Counter[tuple[str, str]]:
        """For two splits that each number their images from the start, the number of names that they share."""
        counters: defaultdict[str, set[str]] = defaultdict(set)
        for image, split in self._members:
            if _COUNTER_NAME.fullmatch(self._keys[image]):
                counters[split].add(self._keys[image])
        starts = {split: min(keys, key=lambda key: (len(key), key)) for split, keys in counters.items()}
        return Counter(
            {
                (first, second): shared_count
                for first, first_keys in counters.items()
                for second, second_keys in counters.items()
                if starts[first] == starts[second]
                and 2 * (shared_count := len(first_keys & second_keys)) >= min(len(first_keys), len(second_keys))
            }
        )

    def build_problems(self) -> Iterator[Problem]:
        """Yield the leaks as one problem, and a note on the shared names that are not counted."""
        file, names = self._labels.source.name, self._labels.images.display_names
        if self.leaks:
            counts = Counter(leak.evidence for leak in self.leaks.values())
            message = _(
                "Two splits share {images}: {evidence}. A shared image inflates a model's scores.",
                format_count(len(self.leaks), "image"),
                join_messages(", ", (_EVIDENCE[key][0].format(count) for key, count in counts.items())),
            )
            remedy = _("Keep each image and its augmented copies in one split.")
            if "name" in counts:
                remedy += _(" Where only the name is shared, compare the two images first.")
            locations = [_("{name} in {split}", names[image], split) for image, split in list(self.leaks)[:10]]
            record = join_messages("; ", locations) + "; ..." * (len(self.leaks) > len(locations))
            yield Problem(
                Finding(FindingCode.SPLIT_LEAK, "warning", message, file, record, remedy),
                [self._describe_leak(leak) for leak in self.leaks.values()],
                [_("split {name}", member.split) for member in self.leaks],
                image_names=[names[member.image] for member in self.leaks],
            )
        if count := len(self._undecided - self.leaks.keys()):
            message = _(
                "The splits number their images alike, so a shared name is not counted as a leak: {images}.",
                format_count(count, "image"),
            )
            remedy = _("Give --images to compare the files themselves.")
            yield Problem.from_findings([Finding(FindingCode.REPEATED_NAME, "info", message, file, "", remedy)])

    def _describe_leak(self, leak: Leak) -> Message:
        template, (image, split) = _EVIDENCE[leak.evidence][1], leak.original
        name = format_value(self._labels.images.display_names[image])
        return template.format(split) if leak.evidence == "entry" else template.format(name, split)
