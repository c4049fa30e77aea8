"""Typed pointers into NumPy arrays. The caller keeps each array alive while it uses the pointer."""

from typing import Any

import cython
from cython.cimports.cpython.buffer import (
    PyBUF_C_CONTIGUOUS,
    PyBUF_FORMAT,
    PyBuffer_Release,
    PyObject_GetBuffer,
)
from cython.cimports.libc.stdlib import realloc
from cython.cimports.libc.string import strchr, strlen


@cython.cfunc
def _get_data(array: Any, type_codes: cython.p_const_char, item_size: cython.int) -> cython.p_void:
    """Return the data of a contiguous `array` whose items have one of struct's `type_codes`."""
    view = cython.declare(Py_buffer)  # type: ignore[name-defined]  # noqa: F821
    PyObject_GetBuffer(array, cython.address(view), PyBUF_C_CONTIGUOUS | PyBUF_FORMAT)
    data, type_code = view.buf, view.format[strlen(view.format) - 1]
    is_valid = view.itemsize == item_size and strchr(type_codes, type_code) != cython.NULL
    PyBuffer_Release(cython.address(view))
    if not is_valid:
        raise TypeError(f"Expected {item_size}-byte items of {type_codes!r}, not {array.dtype}.")
    return data


def as_int32(array: Any) -> cython.p_int:
    return cython.cast(cython.p_int, _get_data(array, b"il", 4))


def as_uint8(array: Any) -> cython.p_uchar:
    return cython.cast(cython.p_uchar, _get_data(array, b"B?", 1))


def as_float32(array: Any) -> cython.p_float:
    return cython.cast(cython.p_float, _get_data(array, b"f", 4))


def as_float64(array: Any) -> cython.p_double:
    return cython.cast(cython.p_double, _get_data(array, b"d", 8))


def resize(memory: cython.p_void, byte_count: cython.size_t) -> cython.p_void:
    """Return `realloc(memory, byte_count)`, or raise `MemoryError`."""
    resized = realloc(memory, byte_count or 1)
    if resized == cython.NULL:
        with cython.gil:
            raise MemoryError
    return resized
