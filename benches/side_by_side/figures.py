"""The tables and the plot."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import median

from matplotlib.figure import Figure

from .meter import Measurement

# Below this, a SymPy task is mostly imports.
COMPUTE_BOUND_SECONDS = 5

ByName = Mapping[str, Measurement]


def total(parts: ByName) -> Measurement:
    """Runs of one task each, as if they were one run."""
    return Measurement(
        seconds=sum(part.seconds for part in parts.values()),
        cpu_seconds=sum(part.cpu_seconds for part in parts.values()),
        peak_bytes=max(part.peak_bytes for part in parts.values()),
        resolved={task: verdict for part in parts.values() for task, verdict in part.resolved.items()},
    )


def table(title: str, rows: ByName, reference: Measurement) -> str:
    lines = [f"| {title} | Seconds | CPU seconds | Peak MB | Times sooner | Resolved | The official verdict |"]
    lines.append("|---" * 7 + "|")
    for name, row in rows.items():
        agreeing = sum(row.resolved.get(task) == verdict for task, verdict in reference.resolved.items())
        costs = f"{row.seconds:.1f} | {row.cpu_seconds:.1f} | {row.peak_bytes / 1e6:.0f}"
        costs += f" | {reference.seconds / row.seconds:.1f}"
        lines.append(f"| {name} | {costs} | {sum(row.resolved.values())} | {agreeing} of {len(reference.resolved)} |")
    return "\n".join(lines) + "\n"


def per_task(ours: ByName, bare: ByName, main: Sequence[str]) -> str:
    ratios = {task: run.seconds / bare[task].seconds for task, run in ours.items()}
    lines = ["| Seconds | swegrade | In a container | Bare command | Over the bare command | Resolved |"]
    lines.append("|---" * 6 + "|")
    for task, run in ours.items():
        times = f"{run.seconds:.1f} | {bare[task].task_seconds['container']:.1f} | {bare[task].seconds:.1f}"
        resolving = [name for name, it in [("swegrade", run), ("bare", bare[task])] if it.resolved.get(task)]
        lines.append(f"| {task} | {times} | {ratios[task]:.2f} | {', '.join(resolving)} |")
    lines += [
        "",
        f"Median of swegrade's time over the warm bare command: {median(ratios[task] for task in main):.2f}, "
        f"and {median(ratios.values()):.2f} with the tail.",
        f"Median main task: swegrade {median(ours[task].seconds for task in main):.2f} s, "
        f"bare {median(bare[task].seconds for task in main):.2f} s warm "
        f"and {median(bare[task].task_seconds['cold'] for task in main):.2f} s cold.",
        f"Median peak of swegrade and its worker: {median(ours[task].own_peak_bytes for task in main) / 1e6:.0f} MB.",
    ]
    for task in main:
        if task.startswith("sympy") and bare[task].seconds > COMPUTE_BOUND_SECONDS:
            lines.append(f"Compute-bound: {task} takes {ratios[task]:.2f} times the bare command.")
    return "\n".join(lines) + "\n"


def against_official(ours: ByName, busy: Mapping[str, float]) -> str:
    share = median(ours[task].seconds / seconds for task, seconds in busy.items())
    return f"Median official busy time: {median(busy.values()):.2f} s. Median of swegrade's over it: {share:.2f}.\n"


def further_answers(streams: ByName, bare: ByName) -> str:
    """The verdicts of each stream are set beside those of the first."""
    lines = ["| In one stream | Further answers | Median over the bare command | Same verdicts |", "|---" * 4 + "|"]
    first, *_ = streams.values()
    for name, stream in streams.items():
        further = {answer: seconds for answer, seconds in stream.task_seconds.items() if not answer.endswith(" 0")}
        ratios = [seconds / bare[answer.split()[0]].seconds for answer, seconds in further.items()]
        same = sum(stream.resolved[answer] == verdict for answer, verdict in first.resolved.items())
        lines.append(f"| {name} | {len(ratios)} | {median(ratios):.2f} | {same} of {len(first.resolved)} |")
    return "\n".join(lines) + "\n"


def plot(series: Mapping[str, Mapping[str, float]], path: Path) -> None:
    """`series` has each contender's seconds by task. The last one orders the tasks."""
    *_, last = series.values()
    tasks = sorted(last, key=last.__getitem__)
    figure = Figure(figsize=(9, 4.5), layout="constrained")
    axes = figure.subplots()
    for (name, seconds), marker in zip(series.items(), "so.", strict=True):
        axes.plot([seconds[task] for task in tasks], marker, label=name, markersize=5)
    axes.set_xticks(range(len(tasks)), [task.split("__")[-1] for task in tasks], rotation=90, fontsize=7)
    axes.set(yscale="log", ylabel="Seconds for the gold patch")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.grid(axis="y", alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=110)
