"""A study's results, plan and status, as tables for the terminal."""

import shlex
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from orchestrator.tracking.wording import duration, shown


def print_results(results: dict[str, Any], folder: str) -> None:
    if "systems" not in results:
        _console().print(f"Done as far as {list(results['stages'])[-1]}, in {folder}")
        return
    split = list(results["comparisons"])[-1]
    gains = {c["system"]: c for c in results["comparisons"][split] if c["against"] == "lead"}
    synthetic = ", synthetic data" if results["data"]["synthetic"] else ""
    documents = results["data"]["documents"][split]
    title = f"{results['study']}: ROUGE F1 on {documents:,} {split} documents{synthetic}"
    table = _table(title, "system", "val.", "R-1", "R-2", "R-L", "mean", "over lead (95%)", "lead %")
    for name, entry in results["systems"].items():
        scores, validation = entry[split], entry["validation"] or {}
        figures = [validation.get("mean"), *(scores[n] for n in ("rouge1", "rouge2", "rougeLsum", "mean"))]
        label = f"{name} ({scores['documents']} documents)" if entry.get("imported") else name
        cells = [
            label,
            *map(_number, figures),
            _gain(gains.get(name)),
            _number(scores.get("lead_overlap"), 0),
        ]
        table.add_row(*cells, style="bold" if name == results["recommended"] else None)
    console = _console(table)
    console.print(table)
    lines = [f"Recommended, by validation: {results['recommended']}"]
    if chosen := shown({name: value for name, value in results["chosen"].items() if value is not None}):
        lines.append(f"Chosen: {chosen}")
    if any("seeds" in entry for entry in results["systems"].values()):
        lines.append("Scores are the saved model's; gains over the lead are averaged over seeds.")
    lines += [*results["warnings"], "", f"Report:    {folder.rstrip('/')}/report.html"]
    lines += [f"Summarise: leadsum summarize {shlex.quote(folder)} article.txt"]
    console.print("\n".join([*lines, f"MLflow:    leadsum ui {shlex.quote(folder)}"]), soft_wrap=True)


def print_plan(plan: dict[str, Any]) -> None:
    table = _table(
        f"{plan['study']}: the plan", "stage", "trials", "workers", "GPUs a worker", "worker time", "GB"
    )
    for name, stage in plan["stages"].items():
        resources = (stage["trials"] or "", stage["workers"], f"{stage['gpus_per_worker']:g}")
        table.add_row(
            name, *map(str, resources), duration(3600 * stage["hours"]), _number(stage["disk_gb"] or None)
        )
    here = (
        "more than it has" if plan["hours_here"] is None else f"about {duration(3600 * plan['hours_here'])}"
    )
    lines = [
        f"Corpus: {plan['corpus']} ({', '.join(f'{n:,} {split}' for split, n in plan['documents'].items())})",
        f"Trials: {plan['trials']}. GPUs that the largest takes: {plan['gpus_per_trial']:g}",
        f"Estimate: {plan['hours']:,.2f} worker-hours, {plan['gpu_hours']:,.1f} GPU-hours, "
        f"{plan['disk_gb']:,.1f} GB of disk",
        f"On this machine: {here}",
        f"On a cluster of any size: at least {duration(3600 * plan['shortest_hours'])}",
        *["GPU times rest on assumed speeds, not on measured ones."] * bool(plan["gpu_hours"]),
    ]
    console = _console(table)
    console.print(table)
    console.print("\n".join(lines), soft_wrap=True)


def print_status(status: dict[str, Any]) -> None:
    left = f", about {duration(status['seconds_left'])} left" if status["state"] == "running" else ""
    table = _table(
        f"{status['study']}: {status['state']}{left}", "stage", "state", "trials", "failed", "best", "time"
    )
    for name, stage in status["stages"].items():
        trials = f"{stage['trials']}/{max(stage['planned'], stage['trials'])}" if stage["planned"] else ""
        time = duration(stage["seconds"]) if stage["state"] != "waiting" else ""
        table.add_row(name, stage["state"], trials, str(stage["failed"] or ""), _number(stage["best"]), time)
    console = _console(table)
    console.print(table)
    if status["error"]:
        console.print(status["error"], soft_wrap=True)


def _table(title: str, first: str, *others: str) -> Table:
    table = Table(
        first, title=title, title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False, padding=(0, 0, 0, 1)
    )
    for heading in others:
        table.add_column(heading, justify="right")
    return table


def _console(table: Table | None = None) -> Console:
    """Wide enough for the table: a line that wraps is better than a figure that is cut."""
    console = Console(markup=False, highlight=False, emoji=False)
    if table:
        console.width = max(
            console.width, console.measure(table, options=console.options.update_width(500)).maximum
        )
    return console


def _number(value: float | None, digits: int = 2) -> str:
    return "" if value is None else f"{value:.{digits}f}"


def _gain(comparison: dict[str, Any] | None) -> str:
    if comparison is None:
        return ""
    spread = "" if comparison["high"] is None else f" ± {comparison['high'] - comparison['difference']:.2f}"
    return f"{comparison['difference']:+.2f}{spread}"
