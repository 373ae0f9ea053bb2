"""The tables and the plot."""

from collections.abc import Mapping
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
    lines = [f"| {title} | Seconds | CPU seconds | Peak MB | Resolved | Verdicts as the official harness's |"]
    lines.append("|---" * 6 + "|")
    for name, row in rows.items():
        agreeing = sum(row.resolved.get(task) == verdict for task, verdict in reference.resolved.items())
        costs = f"{row.seconds:.1f} | {row.cpu_seconds:.1f} | {row.peak_bytes / 1e6:.0f}"
        lines.append(f"| {name} | {costs} | {sum(row.resolved.values())} | {agreeing} of {len(reference.resolved)} |")
    return "\n".join(lines) + "\n"


def per_task(ours: ByName, official: Measurement, bare: ByName) -> str:
    shares = [run.seconds / official.task_seconds[task] for task, run in ours.items()]
    lines = [
        f"Median task: swegrade {median(run.seconds for run in ours.values()):.2f} s, "
        f"official {median(official.task_seconds[task] for task in ours):.2f} s busy, "
        f"bare {median(bare[task].seconds for task in ours):.2f} s warm "
        f"and {median(bare[task].task_seconds['cold'] for task in ours):.2f} s cold.",
        f"Median of swegrade's time over the official busy time: {median(shares):.2f}.",
        f"Median peak of swegrade and its worker: {median(run.own_peak_bytes for run in ours.values()) / 1e6:.0f} MB.",
    ]
    for task, run in ours.items():
        if task.startswith("sympy") and bare[task].seconds > COMPUTE_BOUND_SECONDS:
            lines.append(f"{task}: {run.seconds / bare[task].seconds:.2f} times the bare {bare[task].seconds:.1f} s.")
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
