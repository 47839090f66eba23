"""A cache of compiled functions, each of which may take megabytes."""

import threading
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

Item = TypeVar("Item")


class LruCache(Generic[Item]):
    """Forgets the least recently used item when it is full."""

    def __init__(self, make: Callable[[], Item], capacity: int = 64) -> None:
        self._make, self._capacity = make, capacity
        self._items: dict[Hashable, Item] = {}
        self._lock = threading.RLock()

    def __getitem__(self, key: Hashable) -> Item:
        with self._lock:
            found = self._items.pop(key, None)
            item = self._items[key] = self._make() if found is None else found
            if len(self._items) > self._capacity:
                del self._items[next(iter(self._items))]
            return item
