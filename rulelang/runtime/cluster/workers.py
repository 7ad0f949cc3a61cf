"""Runs tasks on a Dask cluster, and hands back their results in order."""

import pickle
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from rulelang.errors import COLLECTED_REMARKS, RulelangError, remark

_CONNECT_SECONDS, _WORKER_SECONDS = 10, 120


@lru_cache(maxsize=4)
def unpacked(package: bytes) -> Any:
    """Rules travel as their own pickle, so that a worker compiles them once and not each task."""
    return pickle.loads(package)


@contextmanager
def connected(scheduler: Any) -> Iterator[Any]:
    """A client of the scheduler at an address. A client that is given stays open."""
    try:
        from distributed import Client
    except ImportError:
        raise RulelangError(
            'a scheduler needs Dask: pip install "dask[dataframe,distributed]"'
        ) from None
    if not isinstance(scheduler, str):
        yield scheduler
        return
    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise RulelangError(f"cannot reach a Dask scheduler at '{scheduler}': {error}") from None
    try:
        yield client
    finally:
        client.close()


def in_order(
    client: Any, task: Callable[..., Any], rules: object, jobs: Sequence[Any], ahead: int
) -> Iterator[Any]:
    """`task(rules, job)` for each job, with at most `ahead` of them submitted for each thread.

    When a worker is lost, Dask runs its tasks again elsewhere, so a task must be safe to repeat.
    """
    from distributed import KilledWorker

    try:
        client.wait_for_workers(1, timeout=_WORKER_SECONDS)
    except TimeoutError:
        raise RulelangError(f"no worker joined the cluster in {_WORKER_SECONDS} seconds") from None
    # A task, not scattered data, which could not be made again if its worker were lost.
    package = client.submit(bytes, pickle.dumps(rules), pure=False)
    pending: deque[Any] = deque()
    submitted = 0
    try:
        for job in jobs:
            room = ahead * max(1, sum(client.nthreads().values())) - len(pending)
            for each in jobs[submitted : submitted + max(room, 0)]:
                order = -submitted
                pending.append(client.submit(_try, task, package, each, pure=False, priority=order))
                submitted += 1
            try:
                outcome, remarks = pending.popleft().result()
            except KilledWorker:
                problem = "every worker that took it died; if it is large, split it"
                raise RulelangError(f"{job}: {problem}") from None
            except (CancelledError, ImportError, OSError, RuntimeError) as error:
                hint = "the scheduler and the workers need this same version of rulelang"
                raise RulelangError(f"{job}: the cluster failed ({error}); {hint}") from None
            for text in remarks:
                remark(text)
            if isinstance(outcome, RulelangError):
                raise outcome
            yield outcome
    finally:
        for future in pending:
            future.release()


def _try(task: Callable[..., Any], package: bytes, job: object) -> tuple[Any, list[str]]:
    """A user's mistake is a result, so that the cluster does not log it as a crash."""
    remarks: list[str] = []
    token = COLLECTED_REMARKS.set(remarks)
    try:
        return task(unpacked(package), job), remarks
    except RulelangError as error:
        return error, remarks
    finally:
        COLLECTED_REMARKS.reset(token)
