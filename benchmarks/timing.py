"""Side-by-side timing, and the tables that it is printed in."""

import time

ROUNDS = 5


def fastest(*jobs, rounds=ROUNDS):
    """Each job's best time in seconds. The jobs take turns, so a busy moment hits them alike."""
    best = [float("inf")] * len(jobs)
    for _ in range(rounds):
        for index, job in enumerate(jobs):
            start = time.perf_counter()
            job()
            best[index] = min(best[index], time.perf_counter() - start)
    return best


def warm_up(job, seconds=2):
    """Repeat a job for long enough that whatever compiles on demand has done so."""
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        job()


def duration(seconds):
    if seconds >= 999:
        return f"{seconds:,.0f} s"
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9)):
        if seconds >= size or unit == "ns":
            return f"{seconds / size:.3g} {unit}"
    return None


def ratio(value):
    return f"{value:,.0f}×" if value >= 20 else f"{value:.1f}×" if value >= 3 else f"{value:.2f}×"


def heading(title, *columns):
    print(f"\n### {title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}", flush=True)


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
