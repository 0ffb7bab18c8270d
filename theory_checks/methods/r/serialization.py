"""The part of R's own binary format that plain vectors need: version 2, as in "R Internals", section 1.8."""

import io
import struct
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import numpy as np

SYMBOL, PAIRLIST, CHARACTERS, LOGICAL, INTEGER, DOUBLE, TEXT, LIST, NULL = 1, 2, 9, 10, 13, 14, 16, 19, 254
NA_INTEGER = -(2**31)
NA_DOUBLE = np.array(0x7FF80000000007A2).view(float)
_IS_OBJECT, _HAS_ATTRIBUTES, _HAS_TAG, _UTF8 = 1 << 8, 1 << 9, 1 << 10, 1 << 15
# The format, then the versions of R that wrote it and that can read it.
_HEADER = b"X\n" + struct.pack(">3i", 2, 0x020300, 0x020300)
_DTYPES = {LOGICAL: ">i4", INTEGER: ">i4", DOUBLE: ">f8"}
_int = struct.Struct(">i").pack


@dataclass(slots=True)
class Vector:
    """An R vector. A list holds Vectors, and None for NULL."""

    kind: int
    values: Any
    attributes: dict[str, Vector] = field(default_factory=dict)


def serialized(vector: Vector) -> bytes:
    return _HEADER + _item(vector)


def _item(vector: Vector | None) -> bytes:
    if vector is None:
        return _int(NULL)
    flags = vector.kind | _HAS_ATTRIBUTES * bool(vector.attributes) | _IS_OBJECT * ("class" in vector.attributes)
    parts = [_int(flags), _int(len(vector.values))]
    if vector.kind in _DTYPES:
        parts.append(np.asarray(vector.values, _DTYPES[vector.kind]).tobytes())
    else:
        parts += map(_item if vector.kind == LIST else _characters, vector.values)
    for name, value in vector.attributes.items():
        parts += _int(PAIRLIST | _HAS_TAG), _int(SYMBOL), _characters(name), _item(value)
    return b"".join([*parts, _int(NULL)] if vector.attributes else parts)


def _characters(text: str | None) -> bytes:
    if text is None:
        return _int(CHARACTERS) + _int(-1)
    return _int(CHARACTERS | _UTF8) + _int(len(encoded := text.encode())) + encoded


def read_message(stream: BinaryIO) -> Any:
    """Read one length-prefixed message. All of it is consumed before it is parsed, so the stream stays aligned.

    It holds vectors with no attributes: numbers become an array of floats with NaN for NA, and text and lists a list.
    """
    [size] = struct.unpack(">d", _read(stream, 8))
    message = io.BytesIO(_read(stream, int(size)))
    _read(message, len(_HEADER))
    return _next_item(message)


def _next_item(stream: BinaryIO) -> Any:
    flags = int.from_bytes(_read(stream, 4))
    kind = flags & 0xFF
    if kind == NULL:
        return None
    if kind not in (CHARACTERS, DOUBLE, TEXT, LIST) or (kind != CHARACTERS and flags & _HAS_ATTRIBUTES):
        raise ValueError(f"R sent a value that is not a plain vector (type {kind}, flags {flags:#x})")
    length = int.from_bytes(_read(stream, 4), signed=True)
    if kind == CHARACTERS:
        return None if length < 0 else _read(stream, length).decode(errors="replace")
    if kind == DOUBLE:
        values = np.frombuffer(_read(stream, 8 * length), ">f8").astype(float)
        values[np.isnan(values)] = np.nan  # R's NA may be a signalling NaN, at which numpy warns.
        return values
    return [_next_item(stream) for _ in range(length)]


def _read(stream: BinaryIO, size: int) -> bytes:
    if len(data := stream.read(size)) < size:
        raise EOFError
    return data
