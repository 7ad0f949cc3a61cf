"""The network over a Dask data frame: lazily, a partition at a time."""

import pickle
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from rulelang.errors import CaseError, RowError
from rulelang.runtime.cluster.workers import unpacked

_FILE_COLUMN = "path"
"""What Dask's readers add under `include_path_column=True`."""


@dataclass(frozen=True)
class Call:
    """A method of the network, and its arguments but the table."""

    method: str
    subject: Any
    missing: Collection[str]
    threads: int
    bools: Collection[str]

    def on(self, net: Any, part: Any) -> Any:
        """Every partition gets the same types, whichever of its rows are undecided."""
        import pandas as pd  # type: ignore[import-untyped]

        method = getattr(net, self.method)
        answer = method(part, self.subject, missing=self.missing, threads=self.threads)
        if self.method == "status":
            return pd.Series(answer.astype(str), part.index, "string", self.subject)
        if self.method == "probabilities":
            return pd.DataFrame(dict(enumerate(answer.values())), part.index)
        return answer.astype({name: "boolean" for name in self.bools if name in answer})


def lazily(net: Any, frame: Any, read: Sequence[int], call: Call) -> Any:
    """Only the `read` columns are chosen, so that Dask can leave the others unread."""
    import dask

    headers = [frame.columns[i] for i in read]
    headers += [_FILE_COLUMN] * (_has_files(frame) and _FILE_COLUMN not in headers)
    frame = frame[headers] if headers else frame
    package = dask.delayed(pickle.dumps(net), pure=True)
    return frame.map_partitions(_partition, package, call, meta=call.on(net, frame._meta))


def _has_files(frame: Any) -> bool:
    return _FILE_COLUMN in frame.columns and frame[_FILE_COLUMN].dtype == "category"


def _partition(part: Any, package: bytes, call: Call, partition_info: Any = None) -> Any:
    try:
        return call.on(unpacked(package), part)
    except RowError as error:
        places = [str(part[_FILE_COLUMN].iloc[error.row])] if _has_files(part) else []
        places += [f"partition {partition_info['number']}"] if partition_info else []
        places += [f"row {error.row + 1} (index {part.index[error.row]})"]
        raise CaseError(", ".join(places) + error.problem) from None
