"""The text preprocessing of tf.contrib.learn. Attributes are named as in its pickles."""

import collections
import pickle
import re
from collections.abc import Iterable, Iterator
from typing import Any, Self

import numpy as np

from anygpu._replacing import replacing
from anygpu.tf1 import _files

# A run of capitals, a capitalized word, or any other word with its apostrophes and hyphens.
_WORD = re.compile(r"[A-Z]{2,}(?![a-z])|[A-Z][a-z]+(?=[A-Z])|['\w\-]+")


def tokenizer(iterator: Iterable[str]) -> Iterator[list[str]]:
    return map(_WORD.findall, iterator)


class CategoricalVocabulary:
    """Maps words to ids. 0 is the unknown word."""

    def __init__(self, unknown_token: str = "<UNK>", support_reverse: bool = True) -> None:
        self._unknown_token, self._support_reverse, self._freeze = (
            unknown_token,
            support_reverse,
            False,
        )
        self._freq = collections.defaultdict[str, int](int)
        self._number([])

    def _number(self, words: list[str]) -> None:
        self._reverse_mapping = [self._unknown_token, *words]
        self._mapping = {word: i for i, word in enumerate(self._reverse_mapping)}

    def __len__(self) -> int:
        return len(self._mapping)

    def freeze(self, freeze: bool = True) -> None:
        self._freeze = freeze

    def get(self, category: str) -> int:
        if category not in self._mapping and not self._freeze:
            self._mapping[category] = len(self._mapping)
            self._reverse_mapping.append(category)
        return self._mapping.get(category, 0)

    def add(self, category: str, count: int = 1) -> None:
        if self.get(category):
            self._freq[category] += count

    def trim(self, min_frequency: int, max_frequency: int = -1) -> None:
        """Keeps the words whose count is strictly between those, the most frequent first."""
        ordered = sorted(
            self._freq, key=lambda word: (-self._freq[word], isinstance(word, str), word)
        )
        self._number(
            [
                x
                for x in ordered
                if min_frequency < self._freq[x] and not 0 < max_frequency <= self._freq[x]
            ]
        )
        self._freq = collections.defaultdict(
            int, {x: self._freq[x] for x in self._reverse_mapping[1:]}
        )

    def reverse(self, class_id: int) -> str:
        return self._reverse_mapping[class_id]


class VocabularyProcessor:
    def __init__(
        self,
        max_document_length: int,
        min_frequency: int = 0,
        vocabulary: Any = None,
        tokenizer_fn: Any = None,
    ) -> None:
        self.max_document_length, self.min_frequency = max_document_length, min_frequency
        self.vocabulary_, self._tokenizer = (
            vocabulary or CategoricalVocabulary(),
            tokenizer_fn or tokenizer,
        )

    def fit(self, raw_documents: Iterable[str], unused_y: object = None) -> Self:
        for words in self._tokenizer(raw_documents):
            for word in words:
                self.vocabulary_.add(word)
        if self.min_frequency > 0:
            self.vocabulary_.trim(self.min_frequency)
        self.vocabulary_.freeze()
        return self

    def fit_transform(self, raw_documents: Iterable[str], unused_y: object = None) -> Iterator[Any]:
        return self.fit(raw_documents).transform(raw_documents)

    def transform(self, raw_documents: Iterable[str]) -> Iterator[Any]:
        for words in self._tokenizer(raw_documents):
            ids = [self.vocabulary_.get(word) for word in list(words)[: self.max_document_length]]
            yield np.array(ids + [0] * (self.max_document_length - len(ids)), np.int64)

    def reverse(self, documents: Iterable[Iterable[int]]) -> Iterator[str]:
        return (" ".join(map(self.vocabulary_.reverse, ids)) for ids in documents)

    def save(self, filename: Any) -> None:
        with _files._local(filename) as path, replacing(path) as draft:
            draft.write_bytes(pickle.dumps(self))

    @classmethod
    def restore(cls, filename: Any) -> Any:
        with _files._local(filename) as path:
            return pickle.loads(path.read_bytes())


# Pickles name the public module, so that they outlast changes to this package's layout.
for _each in tokenizer, CategoricalVocabulary, VocabularyProcessor:
    _each.__module__ = "anygpu.tf1.contrib.learn.preprocessing"
