"""Small files that their readers accept."""

import re
import struct
import zlib


def _chunk(kind: bytes, content: bytes) -> bytes:
    checksum = zlib.crc32(kind + content)
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", checksum)


PNG = (
    b"\x89PNG\r\n\x1a\n"
    + _chunk(b"IHDR", struct.pack(">IIBBBBB", 8, 8, 8, 2, 0, 0, 0))
    + _chunk(b"IDAT", zlib.compress((b"\0" + b"\x40\x80\xc0" * 8) * 8))
    + _chunk(b"IEND", b"")
)
_BY_WORD = {
    "csv": b"name,amount\r\nsample,1\r\n",
    "json": b'{"name": "sample"}',
    "xml": b"<sample/>",
    "zip": b"PK\x05\x06" + bytes(18),
    "text|txt": b"sample\n",
}


def file(about: str) -> bytes:
    """By a field's name and media type. An image is the likeliest to pass where neither tells."""
    return next((made for word, made in _BY_WORD.items() if re.search(word, about, re.I)), PNG)
