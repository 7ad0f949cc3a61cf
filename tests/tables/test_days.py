"""A column of dates in any form gives the days that its cells give one by one."""

import datetime as dt
import random
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import rulelang

RULES = rulelang.loads("input on: date  output same = on")
NET = RULES.compile()
_random = random.Random(29)
TIMES = [dt.datetime(2024, 2, 29, 23, 59, 59), dt.datetime(1969, 12, 31, 0, 0, 1)] + [
    dt.datetime(1900, 1, 1) + dt.timedelta(seconds=_random.randrange(6 * 10**9)) for _ in range(400)
]
DAYS = [each.date() for each in TIMES]
SPELLINGS = ["%Y-%m-%d", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %I:%M %p", "%d %b %Y", " %Y/%m/%d"]
TEXTS = [each.strftime(_random.choice(SPELLINGS)) for each in TIMES]
COLUMNS = {
    "dates": [*DAYS, None],
    "texts": [*TEXTS, "n/a"],
    "arrow texts": pa.chunked_array([TEXTS[:7], [*TEXTS[7:], None]]),
    "polars texts": pl.Series([*TEXTS, None]),
    "date64": pa.array([*DAYS, None], pa.date64()),
    "masked": np.ma.masked_array(np.array([*TIMES, TIMES[0]], "M8[s]"), [0] * len(TIMES) + [1]),
    **{unit: np.array([*TIMES, None], f"M8[{unit}]") for unit in ("D", "s", "ns")},
    **{f"arrow {unit}": pa.array([*TIMES, None], pa.timestamp(unit)) for unit in ("s", "ns")},
}


@pytest.mark.parametrize("form", COLUMNS)
def test_each_form(form):
    assert NET.run({"on": COLUMNS[form]})["same"].tolist() == [*DAYS, None]


@pytest.mark.parametrize("zone", ["Pacific/Auckland", "America/Los_Angeles"])
def test_a_time_with_a_zone_is_on_its_own_day(zone):
    times = [x.replace(tzinfo=dt.UTC) for x in TIMES if 1970 < x.year < 2030]
    frame = pd.DataFrame({"on": pd.Series(times).dt.tz_convert(zone)})
    assert NET.run(frame)["same"].tolist() == [x.astimezone(ZoneInfo(zone)).date() for x in times]


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (pa.array(["2024-02-29", "2023-02-29"]), "'2023-02-29' is no day of the calendar"),
        (pa.array(["2024-02-29", "0000-01-01"]), "'0000-01-01' is no day of the calendar"),
        (pa.array([0, 2**63 - 1], pa.timestamp("us")), "is not a date"),
        (pa.array([0, 86_400 * (2**32 + 5)], pa.timestamp("s")), "is not a date"),
        (np.array(["2024-02-29", "12024-02-29"], "M8[D]"), "is not a date"),
        (np.array(["NaT", "2024-02"], "M8[M]"), "is not a date"),
    ],
)
def test_a_bad_day_is_named(column, message):
    with pytest.raises(rulelang.CaseError, match=f"row 2 .*'on': .*{message}"):
        NET.run({"on": column})
