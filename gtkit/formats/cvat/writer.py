"""Write an annotation set as "CVAT for images 1.1"."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, BinaryIO

import numpy as np

from gtkit.core.annotation_set import AnnotationSet
from gtkit.formats.writing.fields import collect_object_fields, iter_records, select_scalar_fields
from gtkit.formats.writing.file_names import assign_splits, make_unique_image_names
from gtkit.formats.writing.losses import Loss, list_field_losses, list_split_losses, make_losses
from gtkit.formats.writing.shapes import MaskPatch, ShapeLayout, get_image_sizes, group_rows_by_image
from gtkit.formats.writing.text import escape_xml, format_coordinate
lazy from gtkit.formats.writing import keypoints

_PROLOG = b'<?xml version="1.0" encoding="utf-8"?>\n<!-- Written by gtkit -->\n'
_STANDARD_FIELDS = ("occluded", "source", "z_order")


def write_cvat(labels: AnnotationSet, file: BinaryIO) -> None:
    """Write `labels` to `file`. Scores, flags and extra fields become attributes."""
    layout, columns = ShapeLayout(labels, can_group_box=True), select_scalar_fields(collect_object_fields(labels))
    groups = layout.assign_groups(columns.pop("group_id", None))
    groups = keypoints.assign_cvat_groups(labels, groups) if labels.keypoints else groups
    flags = {"iscrowd": labels.crowd, "difficult": labels.ignored & ~labels.crowd}
    columns |= {name: mask.tolist() for name, mask in flags.items() if mask.any()}
    columns |= {} if labels.score is None else {"score": labels.score.tolist()}
    records, class_names = list(iter_records(columns, len(labels))), labels.classes.display_names
    lines = ["<annotations>", "  <version>1.1</version>", *_format_meta(labels, columns)]
    images = zip(
        make_unique_image_names(labels)[0],
        assign_splits(labels, is_standard=False),
        get_image_sizes(labels).round().astype(int).tolist(),
        group_rows_by_image(labels),
        strict=True,
    )
    for index, (name, split, (width, height), rows) in enumerate(images):
        lines.append(
            f"  <image{_format_attributes(id=index, name=name, subset=split or None, width=width, height=height)}>"
        )
        for row in rows:
            lines += _format_shapes(layout, row, class_names[labels.label[row]], groups[row], records[row])
            if labels.keypoints and (points := keypoints.format_cvat_points(labels, row)):
                attributes = _format_attributes(label=class_names[labels.label[row]], group_id=groups[row])
                lines.append(f"    <skeleton{attributes}>{points}</skeleton>")
        lines.append("  </image>")
    file.write(_PROLOG + "\n".join([*lines, "</annotations>\n"]).encode())


def list_losses(labels: AnnotationSet) -> list[Loss]:
    """Return the data of `labels` that CVAT cannot hold."""
    return [
        *ShapeLayout(labels, can_group_box=True).list_losses(),
        *make_losses(keypoint_score=len(labels) if labels.keypoints and labels.score is not None else 0),
        *make_losses(image_name=make_unique_image_names(labels)[1]),
        *list_split_losses(labels, is_standard=False),
        *list_field_losses(
            labels,
            select_scalar_fields(collect_object_fields(labels)),
            (),
            ["keypoints", "skeleton"] if labels.keypoints else [],
        ),
    ]


def _format_meta(labels: AnnotationSet, columns: Mapping[str, Sequence[Any]]) -> Iterator[str]:
    """Declare the classes and their attributes, since CVAT imports only declared ones."""
    attributes = []
    for name, values in columns.items():
        if name not in _STANDARD_FIELDS:
            is_flag = all(isinstance(value, bool | None) for value in values)
            input_type, default = ("checkbox", "false") if is_flag else ("text", "")
            attributes.append(
                f"<attribute><name>{escape_xml(name)}</name><mutable>False</mutable><input_type>{input_type}"
                f"</input_type><default_value>{default}</default_value><values>{default}</values></attribute>"
            )
    yield f"  <meta>\n    <task>\n      <size>{len(labels.images)}</size>\n      <labels>"
    skeletons = keypoints.get_class_skeletons(labels) if labels.keypoints else {}
    for index, name in enumerate(labels.classes.display_names):
        skeleton, sublabels = keypoints.format_cvat_label(skeletons[index], name) if index in skeletons else ("", "")
        children = f"<name>{escape_xml(name)}</name>{skeleton}<attributes>{''.join(attributes)}</attributes>"
        yield f"        <label>{children}</label>{sublabels}"
    yield "      </labels>\n    </task>\n  </meta>"


def _format_shapes(
    layout: ShapeLayout, row: int, class_name: str, group: int | None, fields: dict[str, Any]
) -> Iterator[str]:
    # A graded value, such as KITTI's occlusion level, does not fit CVAT's flag and remains an attribute.
    is_occluded = bool(fields.pop("occluded") if fields.get("occluded") in (0, 1) else fields.get("occluded"))
    common = _format_attributes(
        label=class_name,
        occluded=int(is_occluded),
        source=fields.pop("source", None),
        z_order=fields.pop("z_order", None),
        group_id=group,
    )
    children = "".join(
        f'<attribute name="{escape_xml(name)}">{escape_xml(value)}</attribute>' for name, value in fields.items()
    )
    shapes = [
        ("polygon", _format_attributes(points=";".join(",".join(map(format_coordinate, xy)) for xy in ring.tolist())))
        for ring in layout.get_rings(row)
    ]
    if patch := layout.decode_mask(row):
        shapes.append(("mask", _format_mask(patch)))
    if layout.has_box[row]:
        left, top, right, bottom = map(format_coordinate, layout.corners[row].tolist())
        shapes.append(("box", f' xtl="{left}" ytl="{top}" xbr="{right}" ybr="{bottom}"'))
    for tag, geometry in shapes:
        yield f"    <{tag}{common}{geometry}>{children}</{tag}>"


def _format_mask(patch: MaskPatch) -> str:
    """CVAT's run lengths are row-major within the bounding box, and start with background."""
    pixels, (height, width) = patch.pixels.ravel(), patch.pixels.shape
    runs = np.diff(np.flatnonzero(np.diff(pixels, prepend=0)), prepend=0, append=len(pixels))
    rle = ", ".join(map(str, runs.tolist()))
    return _format_attributes(rle=rle, left=patch.left, top=patch.top, width=width, height=height)


def _format_attributes(**values: object) -> str:
    return "".join(f' {name}="{escape_xml(value)}"' for name, value in values.items() if value is not None)
