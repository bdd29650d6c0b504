"""The `FormatSpec`s of this package. They share one module because every run imports it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from gtkit.formats.file_head import find_xml_root_tag, is_json_or_xml
from gtkit.formats.spec import FormatSpec
lazy from gtkit.formats.datasets import dlib, keras_yolo3, kitti, mot, opencv, pascal_text, retinanet, signatures

# In a directory, VOC, COCO and YOLO labels precede all of these formats. Tables, at -1, precede the second group.
_ABOVE_TABLES, _BELOW_TABLES = -0.5, -2


def identify_line_format(path: Path, head: bytes) -> str | None:
    """Return the name of the line-based format of the file `path`, which starts with `head`, or None."""
    return None if is_json_or_xml(head) else signatures.identify_lines(path.name, head)


def _make_detector(name: str) -> Callable[[Path, bytes], bool]:
    return lambda path, head: identify_line_format(path, head) == name


_make_spec = partial(FormatSpec, suffixes=(".txt",), priority=_ABOVE_TABLES)

# Each lambda keeps an import lazy.
FORMATS: tuple[FormatSpec, ...] = (
    _make_spec(
        name="kitti",
        read=lambda files, context: kitti.read_kitti(files, context),
        detect=_make_detector("kitti"),
        is_file_per_image=True,
    ),
    _make_spec(
        name="mot",
        read=lambda files, context: mot.read_mot(files, context),
        suffixes=(".txt", ".csv"),
        detect=_make_detector("mot"),
        is_file_per_image=True,  # a file per sequence, which is discovered in the same way
    ),
    _make_spec(
        name="pascal-text",
        read=lambda files, context: pascal_text.read_pascal_text(files, context),
        detect=_make_detector("pascal-text"),
        is_file_per_image=True,
        priority=_BELOW_TABLES,
    ),
    _make_spec(
        name="opencv",
        read=lambda files, context: opencv.read_opencv(files, context),
        suffixes=(".txt", ".dat", ".lst", ".info"),
        detect=_make_detector("opencv"),
        priority=_BELOW_TABLES,
        encoding_suffixes=(".txt", ".dat", ".lst", ".info"),
    ),
    _make_spec(
        name="keras-yolo3",
        read=lambda files, context: keras_yolo3.read_keras_yolo3(files, context),
        detect=_make_detector("keras-yolo3"),
    ),
    _make_spec(
        name="retinanet",
        read=lambda files, context: retinanet.read_retinanet(files, context),
        suffixes=(".csv", ".txt"),
        detect=_make_detector("retinanet"),
        encoding_suffixes=(".csv", ".txt"),
    ),
    _make_spec(
        name="dlib",
        read=lambda files, context: dlib.read_dlib(files, context),
        suffixes=(".xml",),
        detect=lambda _path, head: find_xml_root_tag(head) == b"dataset" and b"<images" in head,
        priority=_BELOW_TABLES,
    ),
)
