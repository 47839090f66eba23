"""Protobuf's wire format, to read the program's files without its own schema."""

from collections import defaultdict

VARINT, FIXED64, BYTES, FIXED32 = 0, 1, 2, 5


def take_varint(stream):
    number = shift = 0
    for byte in stream:
        number |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            return number
    return None


def fields_of(message):
    """The values of each field, by its number: integers for varints, and else bytes."""
    fields = defaultdict(list)
    stream = iter(message)
    while key := take_varint(stream):
        if key & 7 == VARINT:
            fields[key >> 3].append(take_varint(stream))
            continue
        size = take_varint(stream) if key & 7 == BYTES else {FIXED64: 8, FIXED32: 4}[key & 7]
        fields[key >> 3].append(bytes(next(stream) for _ in range(size)))
    return fields
