"""Turns a stream into pieces of UTF-8, each of which ends with a whole row."""

import codecs
import io
import mmap
import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from moindre.core.errors import OptionError

PIECE_BYTES = 2**24
_SAMPLE_BYTES = 2**20


def _telling_part(raw: Any) -> bytes:
    """The lines around the first byte that is not ASCII. They are all that can show an encoding."""
    values = np.frombuffer(raw, np.uint8)
    for start in range(0, len(values), _SAMPLE_BYTES):
        if values[start : start + _SAMPLE_BYTES].max() > 127:
            sample: bytes = raw[start : start + 2 * _SAMPLE_BYTES]
            # Cut at a line end and an even length, so that no character is split.
            end = len(sample) if sample.endswith(b"\n") else sample.rfind(b"\n", _SAMPLE_BYTES) + 1
            return sample[: end // 2 * 2] if end else sample
    return b""


def _decoder(raw: Any, encoding: str | None) -> Any:
    if encoding is None and (sample := _telling_part(raw)):
        from bs4 import UnicodeDammit

        encoding = UnicodeDammit(sample, user_encodings=["utf-8", "cp1252"]).original_encoding
    try:
        "".encode(encoding or "ascii")
    except LookupError:
        raise OptionError(f"There is no encoding {encoding!r}.") from None
    return codecs.lookup(encoding) if encoding else None


def whole_text(stream: Any, encoding: str | None) -> Any:
    """A large file of UTF-8 is mapped, since copying it would take half as long as parsing it."""
    is_large = (
        isinstance(stream.raw, io.FileIO) and os.fstat(stream.fileno()).st_size > PIECE_BYTES and not stream.tell()
    )
    raw = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) if is_large else stream.read()
    codec = _decoder(raw, encoding)
    if codec is None or (codec.name == "utf-8" and raw[:3] != codecs.BOM_UTF8):
        return raw
    return str(raw, codec.name).removeprefix("\ufeff").encode()


def text_pieces(stream: Any, encoding: str | None) -> Iterator[tuple[bytes, bool]]:
    """And whether each is the last."""
    decoder, text, is_first = None, b"", True
    while True:
        raw = stream.read(PIECE_BYTES)
        # Ending on a line keeps a character whole for the choice of encoding.
        raw += stream.readline(PIECE_BYTES) if decoder is None else b""
        is_last = not stream.peek(1)
        if decoder is None and (codec := _decoder(raw, encoding)):
            decoder = codec.incrementaldecoder()
        text += raw if decoder is None else decoder.decode(raw, is_last).removeprefix("\ufeff" * is_first).encode()
        if is_last:
            yield text, True
            return
        if end := _last_row_end(text):
            yield text[:end], False
        elif len(text) > 16 * PIECE_BYTES:
            raise OSError("a row has no end")
        text, is_first = text[end:], False


def _last_row_end(text: bytes) -> int:
    """A line end is inside a cell where an odd number of quotes comes before it."""
    mark = b"\n" if b"\n" in text else b"\r"
    last = end = text.rfind(mark) + 1
    quotes = text.count(b'"', 0, end) if b'"' in text else 0
    while quotes % 2 and last - end < PIECE_BYTES // 16 and end:
        earlier = text.rfind(mark, 0, end - 1) + 1
        quotes, end = quotes - text.count(b'"', earlier, end), earlier
    # A lone quote, as in 5'11", opens no cell.
    return last if quotes % 2 or not end else end
