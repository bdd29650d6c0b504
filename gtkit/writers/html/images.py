"""Choose and encode the image data of the page, within limits on its size and on the time to write it.

Each image is embedded once, as an overview that all of its cases share. A case gets a crop of its own if its image has
no overview, or if the overview is too coarse for it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from gtkit.reporting.gallery.image_store import DecodedImage, ImageStore
from gtkit.reporting.gallery.thumbnails import crop_to_jpeg, encode_jpeg
from gtkit.reporting.gallery.views import Viewport

MAX_JPEG_BYTES, MAX_OVERVIEWS, MAX_CROPS = 13_000_000, 2_000, 1_300
_MIN_RESERVED_CROPS, _TYPICAL_CROP_BYTES = 550, 9_000
_MAX_DECODED_PIXELS = 1_500_000_000
_MAX_LARGE_OVERVIEWS = 30
_LARGE_FORMAT, _SMALL_FORMAT = (1024, 90), (640, 72)  # an overview's longest side in pixels, and its JPEG quality
_MAX_OVERVIEW_UPSCALING = 2
_CROP_QUALITY = 65


class ImageFile(NamedTuple):
    store: ImageStore
    image_index: int


class ImageRequest(NamedTuple):
    """The region `viewport` of `file`, which one case shows."""

    file: ImageFile
    viewport: Viewport


@dataclass
class EmbeddedImages:
    """The JPEG data that `embed` selects."""

    overviews: dict[ImageFile, bytes] = field(default_factory=dict)
    crops: dict[ImageRequest, bytes] = field(default_factory=dict)
    _max_zoom: dict[ImageFile, float] = field(default_factory=dict)
    """The zoom up to which an overview replaces a crop."""
    _decoded_pixels: int = 0

    def embed(self, requests: Sequence[ImageRequest], essential_count: int) -> None:
        """Encode the images for `requests`. Earlier requests have priority when a limit is reached.

        A crop is several times smaller than an overview, so the first `essential_count` have crop bytes reserved.
        """
        crop_count = min(max(essential_count, _MIN_RESERVED_CROPS), MAX_CROPS)
        max_crop_bytes = min(crop_count * _TYPICAL_CROP_BYTES, MAX_JPEG_BYTES)
        files = list(dict.fromkeys(request.file for request in requests))
        self._embed_overviews(files[:MAX_OVERVIEWS], MAX_JPEG_BYTES - max_crop_bytes)
        unserved = (request for request in requests if request.viewport.zoom > self._max_zoom.get(request.file, 0))
        self._embed_crops(list(dict.fromkeys(unserved))[:crop_count], MAX_JPEG_BYTES - self._overview_bytes)

    @property
    def _overview_bytes(self) -> int:
        return sum(map(len, self.overviews.values()))

    def _embed_overviews(self, files: Sequence[ImageFile], max_bytes: int) -> None:
        side, quality = _LARGE_FORMAT if len(files) <= _MAX_LARGE_OVERVIEWS else _SMALL_FORMAT
        byte_count = 0
        for file in files:
            longest_side = max(file.store.read_size(file.image_index) or (side,))
            if decoded_image := self._decode_image(file, side / longest_side):
                image = decoded_image[0]
                is_reduced = max(image.size) > side or longest_side > side
                image.thumbnail((side, side))
                if (byte_count := byte_count + len(jpeg := encode_jpeg(image, quality))) > max_bytes:
                    return
                self.overviews[file] = jpeg
                self._max_zoom[file] = _MAX_OVERVIEW_UPSCALING * side / longest_side if is_reduced else float("inf")

    def _embed_crops(self, requests: Sequence[ImageRequest], max_bytes: int) -> None:
        requests_by_file: dict[ImageFile, list[ImageRequest]] = {}
        for request in requests:
            requests_by_file.setdefault(request.file, []).append(request)
        crops: dict[ImageRequest, bytes] = {}
        for file, file_requests in requests_by_file.items():
            if decoded_image := self._decode_image(file, max(request.viewport.zoom for request in file_requests)):
                crops |= {
                    request: crop_to_jpeg(decoded_image, request.viewport, _CROP_QUALITY) for request in file_requests
                }
        byte_count = 0
        for request in filter(crops.__contains__, requests):
            if (byte_count := byte_count + len(crops[request])) > max_bytes:
                return
            self.crops[request] = crops[request]

    def _decode_image(self, file: ImageFile, zoom: float) -> DecodedImage | None:
        if self._decoded_pixels > _MAX_DECODED_PIXELS:
            return None
        if decoded_image := file.store.load_image(file.image_index, lambda _size: zoom):
            self._decoded_pixels += decoded_image[0].width * decoded_image[0].height
        return decoded_image
