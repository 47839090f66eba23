"""Keeps names from driving a terminal or forging a line of a log, as support/printable.h does."""

import re

# Control characters, those that end a line or reverse the text, and bytes that are not UTF-8.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_SHORT_ESCAPES = {"\n": r"\n", "\r": r"\r", "\t": r"\t"}


def _escape(match: re.Match[str]) -> str:
    character = match[0]
    is_stray_byte = "\udc80" <= character <= "\udcff"
    encoded = character.encode(errors="surrogateescape" if is_stray_byte else "surrogatepass")
    return _SHORT_ESCAPES.get(character) or "".join(rf"\x{byte:02x}" for byte in encoded)


def printable(name: object) -> str:
    text = name.decode(errors="surrogateescape") if isinstance(name, bytes) else str(name)
    return _UNPRINTABLE.sub(_escape, text)
