"""Random choices, and their text in a prototxt."""

import random

STAGES = ("a", "b")


class Word(str):
    """A value that a prototxt does not quote."""


def text(fields):
    """Protobuf's text for a dict. A list repeats its field, and None leaves it out."""
    parts = []
    for name, values in fields.items():
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, dict):
                parts.append(f"{name} {{ {text(value)} }}")
            elif isinstance(value, str) and not isinstance(value, Word):
                parts.append(f'{name}: "{value}"')
            elif value is not None:
                parts.append(f"{name}: {str(value).lower() if isinstance(value, bool) else value}")
    return " ".join(parts)


class Chooser(random.Random):
    def chance(self, one_in):
        return self.randrange(one_in) == 0

    def sometimes(self, *values):
        return self.choice(values) if self.chance(2) else None

    def word(self, *words):
        return Word(self.choice(words))

    def divisor(self, number):
        return self.choice([part for part in range(1, number + 1) if number % part == 0])

    def axis(self, blob, first=0):
        """An axis, and one of its two spellings."""
        axis = self.randrange(first, blob.rank)
        return axis, axis - blob.rank if self.chance(4) else axis

    def state(self):
        stages = [stage for stage in STAGES if self.chance(2)]
        return {"level": self.sometimes(0, 1, 2), "stage": stages}


def filler(spread, middle=0):
    return {"type": "uniform", "min": middle - spread, "max": middle + spread}
