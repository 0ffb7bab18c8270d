"""Extend rdata's parser with the object types that it lacks, so that one such object does not make a file unreadable.

A fitted model holds them: a `glm` refers to environments with unbound values.
"""

import bz2
import gzip
import lzma
import re
from io import SEEK_CUR
from pathlib import Path
from typing import Any

from rdata.parser import DEFAULT_ALTREP_MAP, parse_file
from rdata.parser._parser import BYTECODE_SPECIAL_SET, RData, RObject, RObjectType, parse_r_object_info
from rdata.parser._xdr import ParserXDR

# The type codes and flags of R's serialization format.
_WEAK_REFERENCE = 23
_RAW = 24
_PACKAGE = 248
_BASE_NAMESPACE = 250
_UNBOUND_VALUE = 252
_TYPE_MASK = 0xFF
_HAS_ATTRIBUTES = 1 << 9

_DECOMPRESSORS: dict[bytes, Any] = {b"\x1f\x8b": gzip.decompress, b"BZh": bz2.decompress, b"\xfd7zXZ": lzma.decompress}
_XDR_HEADER = re.compile(rb"(RDX[23]\n)?X\n")


def parse_r_file(path: Path) -> RData:
    data = path.read_bytes()
    decompress = next((function for magic, function in _DECOMPRESSORS.items() if data.startswith(magic)), bytes)
    data = decompress(data)
    if not (header := _XDR_HEADER.match(data)):
        return parse_file(path)
    body = memoryview(data)[header.end() :]
    return _SkippingParser(body, expand_altrep=True, altrep_constructor_dict=DEFAULT_ALTREP_MAP).parse_all()


class _SkippingParser(ParserXDR):
    """Parses each unsupported object as a placeholder."""

    def parse_R_object(
        self, reference_list: Any = None, bytecode_rep_list: Any = None, info_int: int | None = None
    ) -> RObject:
        if reference_list is None or (info_int is not None and RObjectType(info_int) in BYTECODE_SPECIAL_SET):
            return super().parse_R_object(reference_list, bytecode_rep_list, info_int)
        flags = self.parse_int()
        type_code = flags & _TYPE_MASK
        if type_code not in (_WEAK_REFERENCE, _RAW, _PACKAGE, _BASE_NAMESPACE, _UNBOUND_VALUE):
            self.file.seek(-4, SEEK_CUR)
            # Each compiled function has its own `bytecode_rep_list`. rdata would reuse that of an enclosing one.
            return super().parse_R_object(reference_list)
        placeholder = RObject(parse_r_object_info(RObjectType.NIL.value), None, None)
        if type_code == _RAW:
            self.file.seek(self.parse_int(), SEEK_CUR)
        if type_code == _PACKAGE:
            self.parse_int()  # A zero precedes the vector of names.
            self._parse_vector_value(reference_list, bytecode_rep_list)
        if type_code in (_PACKAGE, _WEAK_REFERENCE):
            reference_list.append(placeholder)
        if flags & _HAS_ATTRIBUTES:
            self.parse_R_object(reference_list, bytecode_rep_list)
        return placeholder
