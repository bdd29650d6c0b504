"""Render a case as a `Thumbnail`: a crop of its image, and its overlays in thumbnail pixels."""

import io
from collections.abc import Sequence

import numpy as np
lazy from PIL import Image

from gtkit.reporting.gallery.cases import Case, CaseSource
from gtkit.reporting.gallery.image_store import DecodedImage, Size
from gtkit.reporting.gallery.views import Viewport, lay_out_case, select_viewport
from gtkit.reporting.metric_definitions import truncate_text
from gtkit.reporting.model import PADDING_COLOR, THUMBNAIL_HEIGHT, THUMBNAIL_WIDTH, Thumbnail
from gtkit.utils.arrays import FloatArray

MAX_DETAIL_LENGTH = 200
_JPEG_QUALITY = 78
_MAX_NAME_LENGTH = 80
_THUMBNAIL_SIZE = np.array([THUMBNAIL_WIDTH, THUMBNAIL_HEIGHT], float)


def render_thumbnails(cases: Sequence[Case], source: CaseSource) -> list[Thumbnail]:
    """Render `cases` from `source`, decoding each image once."""
    views, image_store = [lay_out_case(case, source) for case in cases], source.image_store
    viewports_by_image: dict[int, list[Viewport]] = {}
    for case, view in zip(cases, views, strict=True):
        viewports_by_image.setdefault(case.image, []).append(select_viewport(view, source))
    crops: dict[tuple[int, Viewport], bytes] = {}
    for image_index, viewports in viewports_by_image.items():
        zoom = max(viewport.zoom for viewport in viewports)
        if decoded_image := image_store and image_store.load_image(image_index, lambda _size, zoom=zoom: zoom):  # type: ignore[misc]
            crops |= {(image_index, viewport): crop_to_jpeg(decoded_image, viewport) for viewport in viewports}
    thumbnails = []
    for case, view in zip(cases, views, strict=True):
        viewport = select_viewport(view, source)
        lines = [
            truncate_text(case.detail, MAX_DETAIL_LENGTH),
            format_image_name(source, case.image),
            image_store.describe_error(case.image) if image_store else None,
        ]
        overlays = [(index, (points - viewport[:2]) * viewport.zoom) for index, points in view.overlays]
        frame = _compute_frame(view.size, viewport).ravel().tolist()
        jpeg = crops.get((case.image, viewport))
        thumbnails.append(Thumbnail(case.heading, list(filter(None, lines)), overlays, frame, jpeg))
    return thumbnails


def format_image_name(source: CaseSource, image_index: int) -> str:
    """Return the name of the image at `image_index` of `source`. A long path keeps its end."""
    name = source.annotations.images.display_names[image_index]
    return name if len(name) <= _MAX_NAME_LENGTH else f"…{name[1 - _MAX_NAME_LENGTH :]}"


def crop_to_jpeg(decoded_image: DecodedImage, viewport: Viewport, quality: int = _JPEG_QUALITY) -> bytes:
    """Return the region `viewport` of `decoded_image` as a JPEG thumbnail of `quality`, padded outside the image."""
    (image, size), canvas = decoded_image, Image.new("RGB", (THUMBNAIL_WIDTH, THUMBNAIL_HEIGHT), PADDING_COLOR)
    frame = _compute_frame(size, viewport).round()
    (left, top), (width, height) = frame[0].astype(int).tolist(), (frame[1] - frame[0]).astype(int).tolist()
    crop_box = ((frame / viewport.zoom + viewport[:2]) / size).clip(0, 1) * image.size
    if width > 0 and height > 0:
        (x1, y1), (x2, y2) = crop_box.tolist()
        canvas.paste(image.resize((width, height), box=(x1, y1, x2, y2), reducing_gap=3), (left, top))
    return encode_jpeg(canvas, quality)


def encode_jpeg(image: Image.Image, quality: int) -> bytes:
    """Return the pixels of `image` as a JPEG file of `quality`, without the comment of its source file."""
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=quality, optimize=True, comment=b"")
    return buffer.getvalue()


def _compute_frame(size: Size | None, viewport: Viewport) -> FloatArray:
    """Return the two corners of the image of `size` in thumbnail pixels, clipped to `viewport`."""
    if size is None:
        return np.array([(0, 0), _THUMBNAIL_SIZE])
    corners: FloatArray = (np.array([(0, 0), size]) - viewport[:2]) * viewport.zoom
    return corners.clip(0, _THUMBNAIL_SIZE)
