"""Sequences whose items are computed when asked for, so that memory does not grow with the corpus."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, eq=False, repr=False)
class Lazy[T](Sequence[T]):
    """The sequence whose item ``i`` is ``func(items[i])``. Nothing is kept between look-ups.

    Examples
    --------
    >>> list(Lazy(abs, [-1, -2, -3]).take([2, 0]).map(float))
    [3.0, 1.0]
    """

    func: Callable[[Any], T]
    items: Sequence[Any]

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return Lazy(self.func, self.items[index])
        return self.func(self.items[index])

    def __iter__(self) -> Iterator[T]:
        return map(self.func, self.items)

    def take(self, indices: Iterable[int]) -> Lazy[T]:
        """The items at `indices`, still lazy."""
        return Lazy(self.func, take(self.items, indices))

    def map[U](self, func: Callable[[T], U]) -> Lazy[U]:
        """`func` of each item, still lazy."""
        return Lazy(func, self)


def take[T](items: Sequence[T], indices: Iterable[int]) -> Sequence[T]:
    """The items at `indices` of a list, an array or a `Lazy`, without computing any."""
    if hasattr(items, "ndim"):
        return items[list(indices)]  # type: ignore[call-overload]
    return items.take(indices) if isinstance(items, Lazy) else [items[i] for i in indices]


def chunks[T](items: Sequence[T], size: int) -> list[Any]:
    """Consecutive slices of a list or a `Lazy`, of at most `size` items."""
    return [items[first : first + size] for first in range(0, len(items), size)]
