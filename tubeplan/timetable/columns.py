"""Sequences stored as arrays, whose items are decoded on access."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, pairwise
from typing import Any, ClassVar, Self, overload

import numpy as np
from numpy.typing import NDArray

from tubeplan.arrays import IntArray, build_indptr

type Arrays = Mapping[str, NDArray[Any]]


class LazySequence[T](Sequence[T]):
    """Indexing decodes one item. Iteration and slicing decode all items, once."""

    @abstractmethod
    def decode_item(self, index: int) -> T:
        """Return the item at `index`, where `0 <= index < len(self)`."""

    @abstractmethod
    def decode_items(self) -> list[T]: ...

    @cached_property
    def _items(self) -> list[T]:
        return self.decode_items()

    def tolist(self) -> list[T]:
        return self._items.copy()

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> list[T]: ...
    def __getitem__(self, index: int | slice) -> T | list[T]:
        if isinstance(index, slice) or "_items" in self.__dict__:
            return self._items[index]
        return self.decode_item(range(len(self))[index])

    def __iter__(self) -> Iterator[T]:
        return iter(self._items)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and self._items == list(other)


class StringColumn(LazySequence[str]):
    """UTF-8 strings, each terminated by a zero byte, concatenated in `data`."""

    def __init__(self, data: NDArray[np.uint8]) -> None:
        self.data = data

    @classmethod
    def from_items(cls, items: Iterable[str]) -> Self:
        text = "".join([item.replace("\0", "\ufffd") + "\0" for item in items])
        return cls(np.frombuffer(text.encode(errors="replace"), np.uint8))

    @cached_property
    def _terminators(self) -> IntArray:
        return (self.data == 0).nonzero()[0]

    @cached_property
    def _length(self) -> int:
        return len(self.data) - int(np.count_nonzero(self.data))

    def __len__(self) -> int:
        return self._length

    def decode_item(self, index: int) -> str:
        start = self._terminators.item(index - 1) + 1 if index else 0
        return str(self.data.data[start : self._terminators.item(index)], "utf-8", "replace")

    def decode_items(self) -> list[str]:
        return str(self.data.data, "utf-8", "replace").split("\0")[:-1]

    def find_all(self, text: str) -> IntArray:
        """Return the indexes of the items equal to `text`, without decoding the column."""
        encoded = text.encode(errors="replace")
        starts = np.append(0, self._terminators + 1)[:-1]
        indexes = np.flatnonzero(self._terminators - starts == len(encoded))
        for offset, byte in enumerate(encoded):
            indexes = indexes[self.data[starts[indexes] + offset] == byte]
        return indexes


class RaggedColumn[V: (IntArray, StringColumn)](LazySequence[list[Any]]):
    """Lists in CSR form: item `i` is `values[indptr[i]:indptr[i + 1]]`."""

    def __init__(self, indptr: IntArray, values: V) -> None:
        self.indptr = indptr
        self.values: V = values

    def __len__(self) -> int:
        return len(self.indptr) - 1

    def decode_item(self, index: int) -> list[Any]:
        start, end = self.indptr[index : index + 2].tolist()
        if isinstance(self.values, StringColumn):
            return list(map(self.values.decode_item, range(start, end)))
        return list(self.values[start:end].tolist())

    def decode_items(self) -> list[list[Any]]:
        values = self.values.tolist()
        return [values[start:end] for start, end in pairwise(self.indptr.tolist())]

    @cached_property
    def rows(self) -> IntArray:
        """The index of the list that holds each item of `values`."""
        return np.arange(len(self)).repeat(np.diff(self.indptr))


type IntLists = RaggedColumn[IntArray]
type StringLists = RaggedColumn[StringColumn]


def group_indexes(keys: IntArray, key_count: int) -> IntLists:
    """Return, for each key below `key_count`, the indexes at which `keys` has it."""
    order: IntArray = keys.argsort(kind="stable")
    return RaggedColumn(build_indptr(keys[order], key_count), order)


def is_indptr(indptr: IntArray, value_count: int, min_length: int = 0) -> bool:
    """Return whether `indptr` divides `value_count` values into rows of `min_length` or more."""
    return bool(
        len(indptr)
        and indptr[0] == 0 <= indptr.min()
        and indptr[-1] == value_count
        and (np.diff(indptr) >= min_length).all()
    )


_NUMERIC_DTYPES: dict[object, type] = {int: np.int32, float: np.float64, bool: np.bool_}
_NULL = np.iinfo(np.int32).min  # None, in a field of type `int | None`


def encode_column(name: str, field_type: object, items: Sequence[Any]) -> dict[str, NDArray[Any]]:
    """Return the arrays that store `items`, the values of a record field of type `field_type`."""
    if field_type is str:
        return {name: StringColumn.from_items(items).data}
    if field_type in _NUMERIC_DTYPES:
        return {name: np.array(items, _NUMERIC_DTYPES[field_type])}
    if field_type == int | None:
        return {name: np.array([_NULL if item is None else item for item in items], np.int32)}
    item_type = str if field_type == Sequence[str] else int
    return {
        f"{name}.indptr": np.cumsum([0, *map(len, items)], dtype=np.int32),
        **encode_column(name, item_type, list(chain.from_iterable(items))),
    }


def _repeat_value(name: str, field_type: object, value: object, count: int) -> Arrays:
    """Return `encode_column` of `count` copies of `value`, without a Python loop."""
    return {
        key: np.arange(count + 1, dtype=np.int32) * array[1]
        if key != name
        else np.tile(array, count)
        for key, array in encode_column(name, field_type, [value]).items()
    }


def decode_column(name: str, field_type: object, arrays: Arrays) -> Any:
    """Return the column that `encode_column` stored. Raise ValueError if it is malformed."""
    array = arrays[name]
    if field_type in (Sequence[str], Sequence[int]):
        values = decode_column(name, str if field_type == Sequence[str] else int, arrays)
        indptr = decode_column(f"{name}.indptr", int, arrays)
        if not is_indptr(indptr, len(values)):
            raise ValueError(f"the offsets of {name} are out of order")
        return RaggedColumn(indptr, values)
    dtype = np.uint8 if field_type is str else _NUMERIC_DTYPES.get(field_type, np.int32)
    if array.dtype != dtype or array.ndim != 1:
        raise ValueError(f"{name} has the wrong dtype or shape")
    if field_type == int | None:
        return np.where(array == _NULL, None, array)  # type: ignore[call-overload]
    return StringColumn(array) if field_type is str else array


class RecordTable[R: tuple[Any, ...]](LazySequence[R]):
    """Named tuples stored by field. Each field's column is an attribute of the same name."""

    record_type: ClassVar[Any]

    def __init__(self, arrays: Arrays) -> None:
        """Wrap `arrays`. A missing field has its default value, and an unknown array is dropped."""
        fields = self.record_type._fields
        self.arrays = {key: each for key, each in arrays.items() if key.partition(".")[0] in fields}
        self._columns: list[Any] = []
        self._records: dict[int, R] = {}
        for name, field_type in self.record_type.__annotations__.items():
            if name not in arrays:
                default = self.record_type._field_defaults[name]
                self.arrays |= _repeat_value(name, field_type, default, len(self))
            self._columns.append(column := decode_column(name, field_type, self.arrays))
            if len(column) != len(self):
                raise ValueError(f"{name} has {len(column)} values for {len(self)} records")
            setattr(self, name, column)

    @classmethod
    def from_records(cls, records: Sequence[R]) -> Self:
        if isinstance(records, cls):
            return records
        arrays: dict[str, NDArray[Any]] = {}
        for index, (name, field_type) in enumerate(cls.record_type.__annotations__.items()):
            arrays |= encode_column(name, field_type, [record[index] for record in records])
        return cls(arrays)

    def __len__(self) -> int:
        return len(self._columns[0])

    def __eq__(self, other: object) -> bool:
        """Two tables compare by their bytes, so that NaN equals NaN."""
        if isinstance(other, type(self)):
            return all(a.tobytes() == other.arrays[key].tobytes() for key, a in self.arrays.items())
        return super().__eq__(other)

    def decode_item(self, index: int) -> R:
        if (record := self._records.get(index)) is None:
            record = self._records[index] = self.record_type._make(
                column.item(index) if isinstance(column, np.ndarray) else column.decode_item(index)
                for column in self._columns
            )
        return record

    def decode_items(self) -> list[R]:
        rows = zip(*(column.tolist() for column in self._columns), strict=True)
        return list(map(self.record_type._make, rows))
