"""Read the keypoints of YOLO pose lines, and the skeletons that a data.yaml declares."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from gtkit.core.keypoints import Keypoints, Skeleton
from gtkit.formats.class_names import is_yaml, read_keypoint_shape, read_yaml
from gtkit.io.filesystem import is_file
from gtkit.utils.arrays import FloatArray, IntArray
from gtkit.utils.normalization import normalize_id
from gtkit.utils.parsing import parse_float


def build_keypoints(
    points: FloatArray, label: IntArray, class_ids: Sequence[int], names_files: Iterable[Path], encoding: str | None
) -> Keypoints:
    """Build the column of `points`, whose rows have the classes `class_ids[label]`.

    The skeletons are those of the first of `names_files`, read in `encoding`, that declares as many keypoints.
    """
    size = points.shape[1]
    documents = (
        read_yaml(path, encoding)
        for path in names_files
        if is_yaml(path) and is_file(path) and (read_keypoint_shape(path, encoding) or (size,))[0] == size
    )
    document = next(documents, {})
    skeletons = [_build_skeleton(document, class_id, size) for class_id in class_ids]
    return Keypoints.from_arrays(points, label, skeletons)


def _build_skeleton(document: dict[str, Any], class_id: int, size: int) -> Skeleton:
    """All classes have `size` keypoints in the file. Fewer `kpt_names` mean that the rest is padding."""
    names = document.get("kpt_names")
    if isinstance(names, dict):
        names = {normalize_id(key): value for key, value in names.items()}.get(class_id)
    names = tuple(map(str, names)) if isinstance(names, list) and 0 < len(names) <= size else None
    used_size = len(names) if names else size
    sigmas, flip_indices = (_parse_numbers(document.get(key), size) for key in ("kpt_oks_sigmas", "flip_idx"))
    is_permutation = sorted(flip_indices[:used_size]) == list(range(used_size))
    return Skeleton(
        used_size,
        names,
        sigmas=sigmas[:used_size] or None,
        flip_indices=tuple(map(int, flip_indices[:used_size])) if is_permutation else None,
    )


def _parse_numbers(value: Any, count: int) -> tuple[float, ...]:
    return tuple(parse_float(str(item)) for item in value) if isinstance(value, list) and len(value) == count else ()
