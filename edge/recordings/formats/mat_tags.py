"""Checks a version 5 MAT file's structure before SciPy reads it.

SciPy trusts each element's tag, so one damaged byte can crash the whole process, and it unpacks
a compressed variable of any size.
"""

import math
import struct
import zlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from edge.recordings.recording import (
    MAX_VARIABLES,
    MAX_WHOLE_BYTES,
    check_fits_in_memory,
    check_nesting,
    check_variable_count,
)

_HEADER_BYTES = 128
_MATRIX, _COMPRESSED = 14, 15
_DATA_TYPES = (1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18)
_CHAR, _SPARSE, _OPAQUE = 4, 5, 17
_PLAIN_CLASSES = range(_CHAR, 16)
_COMPLEX_FLAG = 0x800


def check_tags(path: Path) -> None:
    content = memoryview(path.read_bytes())
    order = "<" if bytes(content[_HEADER_BYTES - 2 : _HEADER_BYTES]) == b"IM" else ">"
    size_bytes = 0
    for kind, body in _elements(content[_HEADER_BYTES:], order):
        if kind == _COMPRESSED:
            unpacked = zlib.decompressobj().decompress(body, MAX_WHOLE_BYTES + 1 - size_bytes)
            size_bytes += len(unpacked)
            check_fits_in_memory(path, size_bytes)
            kind, body = next(_elements(memoryview(unpacked), order), (0, body))
        _require(kind == _MATRIX)
        _check_matrix(path, body, order, 1)


def _elements(content: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    at = 0
    while at < len(content):
        kind, size = struct.unpack_from(f"{order}II", content, at)
        if kind >> 16:  # up to four bytes, packed into the tag
            yield kind & 0xFFFF, content[at + 4 : at + 4 + min(kind >> 16, 4)]
            at += 8
        else:
            if at + 8 + size > len(content):
                raise EOFError("a variable runs past its end")
            yield kind, content[at + 8 : at + 8 + size]
            at += 8 + size + (0 if kind == _COMPRESSED else -size % 8)


def _check_matrix(path: Path, body: memoryview, order: str, depth: int) -> None:
    if not body:
        return
    check_nesting(path, depth)
    parts = list(islice(_elements(body, order), MAX_VARIABLES + 1))
    check_variable_count(path, len(parts))
    _require(len(parts) >= 3 and len(parts[0][1]) == 8)
    _require(all(kind in (*_DATA_TYPES, _MATRIX) for kind, _ in parts))
    children = [part for kind, part in parts if kind == _MATRIX]
    flags = struct.unpack_from(f"{order}I", parts[0][1])[0]
    array_class = flags & 0xFF
    if array_class != _OPAQUE:  # which has no dimensions
        sides = struct.unpack(f"{order}{len(parts[1][1]) // 4}i", parts[1][1])
        _require(len(sides) >= 2 and min(sides) >= 0)
        if array_class in _PLAIN_CLASSES:
            arrays = (3 if array_class == _SPARSE else 1) + bool(flags & _COMPLEX_FLAG)
            _require(not children and len(parts) == 3 + arrays)
        if array_class != _SPARSE:
            _require(math.prod(sides) <= len(body))
    for child in children:
        _check_matrix(path, child, order, depth + 1)


def _require(is_sound: bool) -> None:
    if not is_sound:
        raise ValueError("a variable's header makes no sense")
