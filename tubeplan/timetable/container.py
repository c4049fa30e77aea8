"""The bytes of a network file: a checksummed JSON header, then aligned, checksummed sections."""

import io
import json
import mmap
import os
import struct
import zlib
from collections.abc import Mapping
from math import prod
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from tubeplan.timetable.columns import Arrays

MAGIC = b"TUBEPLAN"
PREAMBLE = struct.Struct("<8sIII")  # MAGIC, format version, header length, header CRC-32
ALIGNMENT = 64
CHECKSUM_BLOCK_WORDS = 512
MIN_MAPPED_BYTES = 2**22  # a smaller file is read about as fast as it is mapped
CAN_MAP = os.name != "nt"  # Windows cannot replace or delete a mapped file
_DTYPES = frozenset(["|b1", "|i1", "|u1", *(f"<{kind}{size}" for kind in "iuf" for size in "248")])


def compute_checksum(content: NDArray[np.uint8]) -> int:
    """Return the CRC-32 of the 64-bit sums of each 4 KiB of `content`, a multiple of 8 bytes."""
    words = content.view("<u8")
    sums = np.add.reduceat(words, np.arange(0, len(words), CHECKSUM_BLOCK_WORDS))
    return zlib.crc32(sums.astype("<u8").data)


def encode_container(version: int, metadata: object, sections: Mapping[str, Arrays]) -> bytes:
    """Return a file of `metadata` and `sections`. An all-zero array takes no space."""
    import zipfile

    body, index = bytearray(), {}
    for section_name, arrays in sections.items():
        start, layout = len(body), {}
        for name, array in sorted(arrays.items()):
            array = array.astype(array.dtype.newbyteorder("<"), copy=False)
            if array.dtype.str not in _DTYPES:
                raise ValueError(f"{name} has the unsupported dtype {array.dtype}")
            layout[name] = array.dtype.str, array.shape, len(body) if array.any() else None
            body += _pad(array.tobytes()) if array.any() else b""
        checksum = compute_checksum(np.frombuffer(body[start:], np.uint8))
        index[section_name] = start, len(body), checksum, layout
    header = json.dumps({"metadata": metadata, "sections": index}, separators=(",", ":")).encode()
    preamble = PREAMBLE.pack(MAGIC, version, len(header), zlib.crc32(header))
    # Readers of formats 1 and 2 find this zip at the end, and so report the version by number.
    trailer = io.BytesIO()
    with zipfile.ZipFile(trailer, "w") as archive:
        member = zipfile.ZipInfo("network.json")
        member.create_system = 3  # the default depends on the platform
        archive.writestr(member, json.dumps({"format": version}))
    return b"".join([_pad(preamble + header), body, trailer.getvalue()])


def _pad(content: bytes) -> bytes:
    return content + bytes(-len(content) % ALIGNMENT)


def load_bytes(file: BinaryIO, *, writable: bool = False) -> NDArray[np.uint8]:
    """Return the content of `file`. Writes to it are private, and copy only the pages written."""
    if CAN_MAP and os.fstat(file.fileno()).st_size >= MIN_MAPPED_BYTES:
        access = mmap.ACCESS_COPY if writable else mmap.ACCESS_READ
        return np.frombuffer(mmap.mmap(file.fileno(), 0, access=access), np.uint8)
    file.seek(0)
    content = np.fromfile(file, np.uint8)
    content.flags.writeable = writable
    return content


class Container:
    """A file that `encode_container` wrote. Damage raises ValueError, LookupError or TypeError."""

    def __init__(self, content: NDArray[np.uint8]) -> None:
        _, _, length, checksum = PREAMBLE.unpack_from(content.data)
        end = PREAMBLE.size + length
        header = content[PREAMBLE.size : end].tobytes()
        if zlib.crc32(header) != checksum:
            raise ValueError("the checksum of its header is wrong")
        document = json.loads(header)
        self.metadata: dict[str, Any] = document["metadata"]
        self.sections: dict[str, Any] = dict(document["sections"])
        self._content, self._body_start = content, end + -end % ALIGNMENT
        if any(self._body_start + section[1] > len(content) for section in self.sections.values()):
            raise ValueError("it is truncated")

    def read_section(self, section: str) -> dict[str, NDArray[Any]]:
        """Verify the checksum of `section`, and return its arrays as read-only views."""
        start, end, checksum, layout = self.sections[section]
        if compute_checksum(self._content[self._body_start :][start:end]) != checksum:
            raise ValueError(f"the checksum of its section {section!r} is wrong")
        arrays = {name: self.view_array(self._content, section, name) for name in layout}
        for array in arrays.values():
            array.flags.writeable = False
        return arrays

    def view_array(self, content: NDArray[np.uint8], section: str, name: str) -> NDArray[Any]:
        """Return the array `name` as a view of `content`, which is this file's bytes."""
        dtype, shape, offset = self.sections[section][3][name]
        if dtype not in _DTYPES:
            raise ValueError(f"{name} has an unsupported dtype")
        if offset is None:
            return np.zeros(shape, dtype)
        return np.frombuffer(content, dtype, prod(shape), self._body_start + offset).reshape(shape)
