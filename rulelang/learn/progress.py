"""The callbacks through which a learner reports, since only the command line prints."""

from collections.abc import Callable
from typing import TypeAlias

Remark: TypeAlias = Callable[[str], None]
"""Is given each message that a learner has beside its result."""
Progress: TypeAlias = Callable[[float], None]
"""Is given the share of the work that is done."""


def silent(_: object) -> None:
    """The default Remark and Progress."""


def part(progress: Progress, start: float, end: float) -> Progress:
    """The progress of a stage that is this stretch of the whole."""
    return lambda share: progress(start + share * (end - start))
