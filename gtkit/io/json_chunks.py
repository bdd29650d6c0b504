"""Decode a long JSON list of records in chunks, each of which fits the CPU cache and is freed early."""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import msgspec

from gtkit.utils.parallel import map_in_processes, partition_items

_CHUNK_BYTES = 1 << 17
_MIN_PARTITION_BYTES = 1 << 21  # the minimum that justifies a process
_FIRST_KEY = re.compile(rb'\s*\[\s*\{\s*("[^"\\]*")')


def decode_in_chunks[Value](
    text: memoryview, record_type: type, aggregate: Callable[[Iterator[list[Any]]], Value]
) -> list[Value]:
    """Decode `text` as a list of `record_type`, and return the result of `aggregate` on each process's chunks.

    `text` is split at commas that appear to separate records. A split anywhere else leaves a chunk that is not valid
    JSON, so a wrong guess raises msgspec's error and never gives a wrong result.
    """
    decode = msgspec.json.Decoder(list[record_type], strict=False).decode  # type: ignore[valid-type]

    def decode_chunk(start: int, stop: int) -> list[Any]:
        inner = text[start + 1 : stop]
        records: list[Any] = decode(b"".join((b"[" * (start >= 0), inner, b"]" * (stop < len(text)))))
        return records

    partitions = partition_items(
        list(pairwise([-1, *_find_chunk_boundaries(text), len(text)])), len(text) // _MIN_PARTITION_BYTES
    )
    return map_in_processes(lambda partition: aggregate(decode_chunk(*span) for span in partition), partitions)


def _find_chunk_boundaries(text: memoryview) -> Iterator[int]:
    if len(text) > _CHUNK_BYTES and (key := _FIRST_KEY.match(text)):
        separator, offset = re.compile(rb"\}\s*(,)\s*\{\s*" + re.escape(key[1])), 0
        while match := separator.search(text, offset + _CHUNK_BYTES):
            yield (offset := match.start(1))
