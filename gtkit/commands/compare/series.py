"""Recognize the checkpoints of one training run among the names of sets."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

_MIN_CHECKPOINTS = 3
_NUMBER = re.compile(r"([0-9]+(?:\.[0-9]+)?)")
_LAST_WORD = re.compile(r"([^\W\d_]*)[\W_]*$")
_UNORDERED_WORD = re.compile(r".*(fold|seed|split|trial|net|vgg|yolov?)", re.IGNORECASE)  # repeats and architectures


@dataclass(frozen=True)
class CheckpointSeries:
    steps: Mapping[str, float]
    """The number in the name of each set, in ascending order."""
    step_name: str
    """The word before that number, such as "epoch". It may be empty."""


def find_series(names: Iterable[str], default_step_name: str = "") -> CheckpointSeries | None:
    """Return the `names` that differ only in their numbers, if there is exactly one such series.

    The step is the first number that varies, so `epoch=3-loss=0.21` has step 3. `default_step_name` applies if no word
    precedes it.
    """
    numbers_by_pattern = defaultdict[tuple[str, ...], dict[str, list[str]]](dict)
    for name in names:
        parts = _NUMBER.split(name)
        numbers_by_pattern[tuple(parts[::2])][name] = parts[1::2]
    groups = [item for item in numbers_by_pattern.items() if len(item[1]) >= _MIN_CHECKPOINTS]
    if len(groups) != 1:
        return None
    ((pattern, numbers_by_name),) = groups
    columns = enumerate(zip(*numbers_by_name.values(), strict=True))
    index, numbers = next((index, numbers) for index, numbers in columns if len(set(numbers)) > 1)
    steps = dict(zip(numbers_by_name, map(float, numbers), strict=True))
    step_name = _LAST_WORD.findall(pattern[index])[0] or default_step_name
    if len(set(steps.values())) < len(steps) or "." in "".join(numbers) or _UNORDERED_WORD.fullmatch(step_name):
        return None
    return CheckpointSeries(dict(sorted(steps.items(), key=lambda item: item[1])), step_name)
