"""The parts of the report. Each takes only the measurements that it prints."""

from collections.abc import Iterator

from . import figures
from .bench import CORES, Bench


def tasks(bench: Bench) -> Iterator[str]:
    yield figures.per_task(bench.singly, bench.bare, bench.main)


def gold(bench: Bench) -> Iterator[str]:
    cold = bench.cold()
    warm = {count: bench.ours(f"ours-j{count}", "gold", "--no-cache", "-j", str(count)) for count in {CORES, 2, 1}}
    rows = {f"swegrade, cold, {CORES} workers": cold}
    rows |= {f"swegrade, warm, {count} workers": warm[count] for count in sorted(warm, reverse=True)}
    rows |= {f"official, {count} workers": run for count, run in bench.official_gold.items()}
    rows["bare command, warm, one at a time"] = figures.total({task: bench.bare[task] for task in bench.main})
    yield figures.table(f"Gold on {len(bench.main)} tasks", rows, bench.official_gold[bench.best_workers])
    yield f"Cold over warm: {cold.seconds / warm[CORES].seconds:.2f}.\n"

    ours = bench.singly
    # With a worker for each core no task waits for a processor, so those busy times are the fair ones.
    busy = dict(bench.official_gold[CORES].task_seconds)
    yield figures.against_official(ours, busy)
    for task in bench.tail:
        theirs = bench.official(f"official-{task}", [task], "gold", 1)
        rows = {"swegrade": ours[task], "official": theirs, "bare command": bench.bare[task]}
        yield figures.table(task, rows, theirs)
        busy[task] = theirs.task_seconds[task]
    series = {
        "Official harness, busy time": busy,
        "swegrade": {task: run.seconds for task, run in ours.items()},
        "Bare test command": {task: run.seconds for task, run in bench.bare.items()},
    }
    figures.plot(series, bench.work / "speed.png")
    yield f"Plot: {bench.work / 'speed.png'}\n"


def stream(bench: Bench) -> Iterator[str]:
    if bench.predictions:
        # Compiles the answers' files and calibrates for --fast, so that neither stream is charged for that.
        bench.stream("stream-first", "--fast")
        rows = {"swegrade": bench.stream("stream"), "swegrade --fast": bench.stream("stream-fast", "--fast")}
        yield figures.further_answers(rows, bench.bare)


def runs(bench: Bench) -> Iterator[str]:
    for predictions in bench.predictions:
        answers, workers = bench.answers(predictions), bench.best_workers
        name = predictions.resolve().parent.name
        full = bench.ours(f"{name}-full", answers, "--no-cache")
        again = bench.ours(f"{name}-again", answers)
        bench.ours(f"{name}-fast-first", answers, "--fast")
        fast = bench.ours(f"{name}-fast", answers, "--fast", "--no-cache")
        official = bench.official(f"{name}-official", bench.main, answers, workers)
        rows = {"swegrade": full, "swegrade --fast": fast, "swegrade again, reusing runs": again}
        yield figures.table(name, {**rows, f"official, {workers} workers": official}, official)


PARTS = {part.__name__: part for part in (tasks, gold, stream, runs)}
