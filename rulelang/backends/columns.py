"""Describes a column where it lies in memory, so that machine code can read it with no copy."""

import math
import struct
from collections.abc import Mapping, Sequence
from ctypes import c_size_t
from typing import Any, NamedTuple

import numpy as np

from rulelang.base.arrays import Column

UNLISTED = math.inf
"""What a cell is read as if its table lacks it. It is outside every column's limits."""
PIECE = 16
"""A text is hashed this many bytes at a time."""
MULTIPLIERS = 0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F
TEXT_ENTRY = np.dtype(
    [("first", "u8", 2), ("length", "i8"), ("address", "i8"), ("number", "f8"), ("spare", "V24")]
)


class Chunk(NamedTuple):
    """A run of a column's cells. That of its row i lies at `address + (offset + i) * stride`."""

    form: str
    """NumPy's name of a type of number, `bit`, `fixed text`, or Arrow's `text32`, `text64` or
    `text view`."""
    address: int
    stride: int
    owner: object
    """Whatever keeps the memory alive."""
    offset: int = 0
    validity: int = 0
    """The address of Arrow's bitmap, if there are nulls."""
    table: Column | None = None
    """The float for each whole number from 0, or for texts a `text_table`."""
    texts: Column | None = None
    """The address and the size of each buffer that Arrow's texts lie in."""
    member_stride: int = 0
    """How much further on the cells are for each member of a population."""


class InPlace(NamedTuple):
    """A column, and the limits outside which one of its floats is refused."""

    chunks: Sequence[Chunk]
    low: float = -math.inf
    high: float = math.inf
    starts: Sequence[int] = (0,)
    """The first row of each chunk."""


class Refused(Exception):
    """A column, given by its position, has a cell that cannot be taken as it lies."""


def address_of(array: Column) -> int:
    """It is the first field of NumPy's C struct. `array.ctypes` takes five times as long."""
    return c_size_t.from_address(id(array) + object.__basicsize__).value


def chunk_of(array: Column, form: str = "float64", table: Column | None = None) -> Chunk:
    return Chunk(form, address_of(array), array.strides[-1], array, 0, 0, table)


def floats_in_place(array: Column, shape: tuple[int, ...]) -> InPlace:
    """An array for so many rows, or members and rows. One cell or one line may serve for all."""
    array = array.astype(np.float64, copy=False)
    array = array if array.shape == shape else np.broadcast_to(array, shape)
    member_stride = array.strides[0] if len(shape) > 1 else 0
    return InPlace([chunk_of(array)._replace(member_stride=member_stride)])


def text_table(numbers: Mapping[bytes, float]) -> tuple[Column, Any]:
    """A hash table from texts to floats, and the owner of the texts' memory.

    It is sparse, so that a search seldom needs a second look, and always ends at an empty entry.
    """
    size = 1 << max(len(numbers) * 2, min(len(numbers) * 32, 4096), 1).bit_length()
    store = np.frombuffer(b"".join(numbers) + b"\0", np.uint8)
    address, entries = store.ctypes.data, dict[int, tuple[Any, ...]]()
    for text, number in numbers.items():
        words = list(
            struct.iter_unpack("=QQ", text.ljust(-(-len(text) // PIECE) * PIECE or PIECE, b"\0"))
        )
        mixed = len(text)
        for first, second in words:
            mixed = (((mixed ^ first) * MULTIPLIERS[0] + second) * MULTIPLIERS[1]) % 2**64
            mixed ^= mixed >> 32
        place = mixed % size
        while place in entries:
            place = (place + 1) % size
        entries[place] = (words[0], len(text), address, number, b"")
        address += len(text)
    table = np.zeros(size, TEXT_ENTRY)
    table["length"], table["number"] = -1, UNLISTED
    table[list(entries)] = np.array(list(entries.values()), TEXT_ENTRY)
    return table, store
