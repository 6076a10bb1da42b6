"""From the bytes of a text file to its text."""

import codecs
import io
from collections.abc import Iterator

from bs4.dammit import UnicodeDammit

from geopac_dist.errors import InputError
from geopac_dist.tables.reading.options import giving, option

_ASSUMED = "windows-1252"


def decode(data: bytes, encoding: str | None) -> tuple[str, bool]:
    """Return a file's text, and whether its encoding is only assumed. A byte-order mark wins."""
    allowed = [encoding] if encoding else ["utf-8", _ASSUMED]
    # Any bytes are Latin-1, so with that last the library never guesses or replaces a character.
    result = UnicodeDammit(data, user_encodings=[*allowed, "latin-1"])
    text, used = result.unicode_markup or "", result.original_encoding
    if used not in (*allowed, result.detector.sniffed_encoding) or "\0" in text:
        tried = encoding or "UTF-8, Windows-1252, or UTF-16 with a byte-order mark"
        raise InputError(f"It is not text in {tried}. {encoding_advice()}")
    return text, encoding is None and used == _ASSUMED


def lines_of(text: str) -> Iterator[str]:
    """Return a text's lines, whatever ends them, in a quarter of the memory of a StringIO."""
    return io.TextIOWrapper(
        io.BytesIO(text.encode("utf-8", "surrogatepass")), "utf-8", "surrogatepass"
    )


def codec_name(encoding: str) -> str:
    """Return Python's own name for an encoding of text, or raise InputError.

    >>> codec_name("Shift-JIS")
    'shift_jis'
    """
    try:
        "a".encode(encoding)  # `lookup` alone would also take codecs such as "zip".
    except (LookupError, ValueError):
        raise InputError(
            f"{option('encoding')} must name an encoding, such as shift_jis, gbk or cp1251, not"
            f" {encoding!r}."
        ) from None
    return codecs.lookup(encoding).name


def encoding_advice() -> str:
    """Return the sentence that tells how to state a table's encoding."""
    return (
        f"Save it in UTF-8, or {giving(encoding='NAME')} with its encoding, such as cp932 for"
        " Shift-JIS from Windows, or cp1252 for Western European text."
    )
