"""Arrow reads the usual numbers of a column all at once; it must agree with one cell's reading."""

import numpy as np
import pyarrow as pa
import pytest

from rulelang.tables.columns import Encoder
from rulelang.values import Range

NUMBERS = ["1", "1.5", "1.234", "1,234", "1,5", "+3", "−3", "1e3", " 4 ", ".5", "5.", "1 234"]
DRESSED = ["$1,234.5", "-$2", "1.234,5\xa0€", "(7)", "5%", "1’234.5", "1.234.567", "+2 kr", ",5"]
OTHERS = ["1e999", "inf", "nan", "NA", "", None, "0x10", "1_000", "abc", "1,2,3", "$"]


@pytest.mark.parametrize("mark", [".", ",", "?"])
def test_a_cell_reads_the_same_alone_and_in_a_long_column(mark):
    others = list(map(str, range(300)))
    for cell in NUMBERS + DRESSED + OTHERS:
        try:
            alone, is_bad = Range().read(cell, mark), False
        except ValueError:
            alone, is_bad = None, True
        for column in ([cell], [cell, *others], pa.array(["x", cell, *others, "NA"])[1:]):
            encoded = Encoder(Range(), {}, mark).encode(column, 1)
            np.testing.assert_equal(encoded.numbers[0], np.nan if alone is None else alone, cell)
            assert bool(encoded.faults) == is_bad


@pytest.mark.parametrize(
    "kind", [list, pa.array, lambda cells: pa.array(cells).dictionary_encode()]
)
def test_a_column_in_memory_shows_its_own_mark(kind):
    encoded = Encoder(Range(), {}, None).encode(kind(["1.250", "0,5"]), 1)
    assert encoded.numbers.tolist() == [1250, 0.5]
