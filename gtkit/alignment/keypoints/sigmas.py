"""Decide the OKS sigmas of a skeleton: from --sigmas, from its dataset, or COCO's for COCO's own skeleton."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
lazy import yaml

from gtkit.core.diagnostics import InputError, format_examples, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.core.keypoints import Skeleton
from gtkit.core.limits import MAX_YAML_BYTES
from gtkit.formats.loading import convert_os_errors
from gtkit.i18n.message import Message, _, format_count
from gtkit.io.text import read_text
from gtkit.options.matching import MatchingOptions
from gtkit.utils.normalization import casefold_name, to_alphanumeric_key
from gtkit.utils.parsing import parse_float

_PAIRED_PARTS = ("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
_PAIRED_SIGMAS = (0.25, 0.35, 0.79, 0.72, 0.62, 1.07, 0.87, 0.89)
_LIMBS = ((0, 1), (1, 3), (3, 5), (5, 7), (7, 9), (5, 11), (11, 13), (13, 15))  # the left side
COCO_SKELETON = Skeleton(
    17,
    ("nose", *(f"{side}_{part}" for part in _PAIRED_PARTS for side in ("left", "right"))),
    (*_LIMBS, *((start and start + 1, end + 1) for start, end in _LIMBS), (1, 2), (5, 6), (11, 12)),
    tuple((np.array([0.26, *np.repeat(_PAIRED_SIGMAS, 2)]) / 10).tolist()),
    (0, *(index + offset for index in range(1, 17, 2) for offset in (1, 0))),
)
_COCO_KEYS = list(map(to_alphanumeric_key, COCO_SKELETON.display_names))

type _Values = Any
"""The text of one or more numbers, "coco", or a list or a mapping of those."""


class SigmaResolver:
    """The sigmas that `options` states, by class."""

    def __init__(self, options: MatchingOptions, class_names: Sequence[str]) -> None:
        self._options, self._by_class = options, dict[str, _Values]()
        self._default: _Values = None
        if (path := options.paths.get("sigmas")) is None:
            entries = [entry.rpartition("=") for entry in options.sigmas]
            self._default = [values for class_name, _separator, values in entries if not class_name] or None
            self._by_class = {casefold_name(name): values for name, _separator, values in entries if name}
            if self._by_class.keys() - map(casefold_name, class_names) and not options.classes:
                raise options.make_option_error("sigmas", _("classes among {examples}", format_examples(class_names)))
            return
        document = _read_sigmas_file(Path(path), options.encoding)
        if isinstance(document, dict):
            document = document.get("kpt_oks_sigmas") or document.get("sigmas") or document
        if isinstance(document, dict) and set(map(casefold_name, document)) & set(map(casefold_name, class_names)):
            self._by_class = {casefold_name(name): values for name, values in document.items()}
        else:
            self._default = document

    def resolve_skeleton(self, skeleton: Skeleton, class_name: str) -> tuple[Skeleton, Message | None]:
        """Return `skeleton`, of the class `class_name`, with its sigmas if known, and the evidence if inferred."""
        if (values := self._by_class.get(casefold_name(class_name), self._default)) is not None:
            return self._apply_values(skeleton, values, class_name), None
        if skeleton.sigmas is not None:
            evidence = _("The sigmas of {name} are the dataset's 'kpt_oks_sigmas'.", format_value(class_name))
            return self._apply_values(skeleton, list(skeleton.sigmas), class_name), evidence
        is_mirrored_as_coco = skeleton.flip_indices == COCO_SKELETON.flip_indices
        if has_coco_names(skeleton):
            evidence = _("The class {name} has COCO's 17 keypoints, so COCO's sigmas apply.")
        elif skeleton.names is None and is_mirrored_as_coco and casefold_name(class_name) == "person":
            evidence = _("The class {name} has the 'flip_idx' of COCO's 17 keypoints, so COCO's sigmas apply.")
        else:
            return skeleton, None
        return _apply_coco_sigmas(skeleton), evidence.format(format_value(class_name))

    def _apply_values(self, skeleton: Skeleton, values: _Values, class_name: str) -> Skeleton:
        if isinstance(values, dict):
            by_key = {to_alphanumeric_key(name): value for name, value in values.items()}
            values = [by_key.get(to_alphanumeric_key(name)) for name in skeleton.display_names]
        texts = re.findall(r"[^\s,;\[\]()'\"]+", str(values))
        if [text.lower() for text in texts] == ["coco"] and skeleton.size == COCO_SKELETON.size:
            return _apply_coco_sigmas(skeleton)
        sigmas = tuple(map(parse_float, texts))
        if len(sigmas) not in (1, skeleton.size) or not all(0 < sigma <= 1 for sigma in sigmas):
            message = _(
                "The class {name} has {keypoints}, and its sigmas are {sigmas}.",
                format_value(class_name),
                format_count(skeleton.size, "keypoint"),
                format_value(", ".join(texts)),
            )
            remedy = _(
                "Give --sigmas one number above 0 and at most 1, one per keypoint, or a file that holds them. Write "
                "--sigmas CLASS=VALUES for a single class."
            )
            raise InputError(FindingCode.BAD_OPTION, message, remedy)
        return replace(skeleton, sigmas=sigmas * (skeleton.size // len(sigmas)))


def has_coco_names(skeleton: Skeleton) -> bool:
    """Return whether `skeleton` has COCO's keypoint names, in COCO's order."""
    return list(map(to_alphanumeric_key, skeleton.display_names)) == _COCO_KEYS


def make_missing_sigmas_error(skeleton: Skeleton, class_name: str, path: Path) -> InputError:
    """Return the error for `skeleton`, of the class `class_name` in `path`, whose sigmas are unknown."""
    message = _(
        "OKS needs a sigma for each keypoint. The class {name} has {keypoints} ({examples}), which are not known to be "
        "COCO's 17 in COCO's order.",
        format_value(class_name),
        format_count(skeleton.size, "keypoint"),
        format_examples(skeleton.display_names, 3),
    )
    remedy = _("Give --sigmas one value, such as 0.05, a comma-separated value per keypoint, or a file.")
    if skeleton.size == COCO_SKELETON.size:
        remedy += " " + _("If they are COCO's keypoints, give --sigmas coco.")
    return InputError(FindingCode.SIGMAS_NEEDED, message, remedy, path)


def _apply_coco_sigmas(skeleton: Skeleton) -> Skeleton:
    """Assign COCO's sigmas by name if `skeleton` has COCO's names in any order, and otherwise by index."""
    assert COCO_SKELETON.sigmas is not None
    keys = list(map(to_alphanumeric_key, skeleton.display_names))
    if sorted(keys) == sorted(_COCO_KEYS) and keys != _COCO_KEYS:
        return replace(skeleton, sigmas=tuple(COCO_SKELETON.sigmas[_COCO_KEYS.index(key)] for key in keys))
    return replace(
        COCO_SKELETON, names=skeleton.names or COCO_SKELETON.names, edges=skeleton.edges or COCO_SKELETON.edges
    )


def _read_sigmas_file(path: Path, encoding: str | None) -> _Values:
    """Parse `path` as YAML, which includes JSON and plain lists of numbers."""
    with convert_os_errors(path):
        text = read_text(path, MAX_YAML_BYTES, encoding=encoding)
    try:
        return yaml.load(text.expandtabs(), yaml.BaseLoader) or ""
    except (yaml.YAMLError, RecursionError) as error:
        message = _("This is not valid YAML: {error}.", format_value(str(error)))
        raise InputError(FindingCode.BAD_OPTION, message, _("Write one sigma per line."), path) from None
