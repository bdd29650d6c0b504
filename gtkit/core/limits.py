"""The size limits of input. Each is far above real use; docs/limits.md lists them."""

from gtkit.core.diagnostics import InputError
from gtkit.core.finding_codes import FindingCode
from gtkit.i18n.message import Message, _

MAX_DOCUMENT_BYTES = 4 << 30
"""A file that is read whole: JSON, XML, or text with a line per box."""
MAX_LIST_BYTES = 256 << 20
"""A list of class names or of images."""
MAX_YAML_BYTES = 4 << 20
MAX_UNPACKED_BYTES = 8 << 30
"""The uncompressed size of an archive, a workbook or an input's gzipped files, excluding image files."""
MAX_COMPRESSION_RATIO = 300
"""Of what unpacks to more than `SMALL_ZIP_BYTES`. Annotations compress about 10 to 1, and zeros 1,000 to 1."""
SMALL_ZIP_BYTES = 32 << 20
MAX_FILES = 5_000_000
"""In a directory or an archive; also the frames of a video."""
MAX_COLUMNS = 16_384
MAX_SHEET_CELLS = 50_000_000
MAX_COORDINATE = 1e9
MAX_IMAGE_SIDE = 1_000_000
MAX_MASK_PIXELS = 1 << 29
MAX_PAIRS, MAX_PAIRS_PER_BOX = 10_000_000, 50
"""The overlapping pairs of one search, which is refused only if it exceeds both."""


def check_limit(
    amount: float, limit: float, template: Message, remedy: Message, file: object, record: str = ""
) -> None:
    """Raise an `InputError` with `remedy`, `file` and `record` if `amount` exceeds `limit`.

    `template` describes the input, with one placeholder for `amount`.
    """
    if amount > limit:
        message = _("{fact}; the limit is {limit:,.0f}.", template.format(_("{amount:,.0f}", amount)), limit)
        raise InputError(FindingCode.TOO_LARGE, message, remedy, file, record)


def check_pair_count(pair_count: int, box_count: int, file: object) -> None:
    """Raise an `InputError` that names `file` if `pair_count` overlapping pairs are too many for `box_count` boxes."""
    if pair_count > (limit := max(MAX_PAIRS, MAX_PAIRS_PER_BOX * box_count)):
        remedy = _("Check the box format and the image of each box, or remove repeated boxes.")
        check_limit(pair_count, limit, _("The boxes form {count} overlapping pairs or more"), remedy, file)


def check_unpacked_size(unpacked_size: int, compressed_size: int, file: object, *, image_size: int = 0) -> None:
    """Raise an `InputError` that names `file` if `unpacked_size` is too large, in itself or for `compressed_size`.

    `image_size` is the part of `unpacked_size` that is exempt from `MAX_UNPACKED_BYTES`.
    """
    limit = min(MAX_UNPACKED_BYTES + image_size, max(MAX_COMPRESSION_RATIO * compressed_size, SMALL_ZIP_BYTES))
    if unpacked_size > limit:
        remedy = _("If the archive is valid, extract it and give the result.")
        check_limit(unpacked_size, limit, _("This unpacks to {count} bytes or more"), remedy, file)
