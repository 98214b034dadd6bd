# SPDX-License-Identifier: MIT
"""The address of any object's buffer. ctypes alone gives only those of writable ones."""

from __future__ import annotations

import array
import ctypes
import mmap
from ctypes import POINTER, c_int, c_ssize_t, c_void_p, py_object
from typing import TYPE_CHECKING, Union

# Anything with a contiguous buffer works, a NumPy array for one.
if TYPE_CHECKING:
    WritableBuffer = Union[bytearray, memoryview, array.array[int], array.array[float], mmap.mmap]
else:
    WritableBuffer = Union[bytearray, memoryview, array.array, mmap.mmap]
ReadableBuffer = Union[bytes, WritableBuffer]

_WRITABLE = 1


class _View(ctypes.Structure):
    """Py_buffer, which is part of Python's stable ABI."""
    _fields_ = [("address", c_void_p), ("owner", c_void_p), ("size", c_ssize_t),
                ("item_size", c_ssize_t), ("readonly", c_int), ("dimensions", c_int),
                ("rest", c_void_p * 5)]


_get = ctypes.PYFUNCTYPE(c_int, py_object, POINTER(_View), c_int)(
    ("PyObject_GetBuffer", ctypes.pythonapi))
_release = ctypes.PYFUNCTYPE(None, POINTER(_View))(("PyBuffer_Release", ctypes.pythonapi))


class Borrowed:
    """Until it is released, the object can be neither freed nor resized."""

    def __init__(self, source: ReadableBuffer, *, writable: bool = False) -> None:
        self._view = _View()
        try:
            _get(source, self._view, _WRITABLE if writable else 0)
        except BufferError as error:
            raise TypeError(str(error)) from None
        self.address: int = self._view.address or 0
        self.size: int = self._view.size

    def release(self) -> None:
        _release(self._view)

    def __enter__(self) -> "Borrowed":
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()
