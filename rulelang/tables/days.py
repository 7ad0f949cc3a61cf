"""Reads the usual dates of a column all at once, as `Date.read` would one by one.

>>> usual_days(pa.array(["1970-01-02", "2024-02-29 23:59:01+01:00", "29 Feb 2024", None]))[0]
array([1.0000e+00, 1.9782e+04,        nan,        nan])
"""

from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulelang.base.arrays import Column
from rulelang.tables.texts import is_text
from rulelang.values.date import TIME

_ISO = rf"(?i)^[0-9]{{4}}-[0-9][0-9]-[0-9][0-9]{TIME}$"


def usual_days(column: Any) -> tuple[Column, Column]:
    """The day numbers of typed dates and times, or of ISO texts; and which cells are others."""
    days = pa.nulls(len(column), pa.date32())
    # A text such as 2027-02-30 fails the cast, and then each cell is read by itself.
    with suppress(pa.ArrowInvalid):
        if is_text(column):
            usual = pc.if_else(pc.match_substring_regex(column, _ISO), column, None)
            days = pc.utf8_slice_codeunits(usual, 0, 10).cast(pa.date32())
        elif pa.types.is_date(column.type):
            days = column.cast(pa.date32())
        elif pa.types.is_timestamp(column.type):
            # By way of microseconds, a time that is too far off fails, and does not wrap round.
            unit = "ns" if column.type.unit == "ns" else "us"
            days = column.cast(pa.timestamp(unit, column.type.tz)).cast(pa.date32())
    numbers = days.cast(pa.int32()).to_numpy(zero_copy_only=False).astype(np.float64)
    return numbers, np.isnan(numbers) & column.is_valid().to_numpy(zero_copy_only=False)
