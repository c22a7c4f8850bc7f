"""What `run --dry-run` prints."""

from typing import TYPE_CHECKING

from orchestrator.cli.tables import console_for, new_table, number
from orchestrator.tracking.wording import duration
from trainables.wording import counted

if TYPE_CHECKING:
    from orchestrator.planning.dry_run import DryRun


def print_plan(plan: "DryRun") -> None:
    """A line for each stage, and then the totals."""
    table = new_table(
        f"{plan['study']}: the plan", "stage", "trials", "workers", "GPUs a worker", "worker time", "GB"
    )
    for name, stage in plan["stages"].items():
        workers = str(stage["workers"])
        if stage["max_workers"] > stage["workers"]:
            workers += f"–{stage['max_workers']}"
        resources = (str(stage["trials"] or ""), workers, f"{stage['gpus_per_worker']:g}")
        table.add_row(name, *resources, duration(3600 * stage["hours"]), number(stage["disk_gb"] or None))
    console = console_for(table)
    console.print(table)
    console.print("\n".join(_totals(plan)), soft_wrap=True)


def _totals(plan: "DryRun") -> list[str]:
    size, hours_here = plan["document_size"], plan["hours_here"]
    splits = ", ".join(f"{n:,} {split}" for split, n in plan["documents"].items())
    here = "more than it has" if hours_here is None else f"about {duration(3600 * hours_here)}"
    lines = [
        f"Corpus: {plan['corpus']} ({splits})",
        f"Read of a document: {size['sentences']:,.0f} sentences, {size['words']:,.0f} words. "
        f"A summary: {counted(plan['sentences'], 'sentence')}",
        f"Trials: {plan['trials']}. GPUs that the largest takes: {plan['gpus_per_trial']:g}",
        f"Estimate: {plan['hours']:,.2f} worker-hours, {plan['gpu_hours']:,.1f} GPU-hours, "
        f"{plan['disk_gb']:,.1f} GB of disk",
        f"On this machine: {here}",
        f"On a cluster of any size: at least {duration(3600 * plan['shortest_hours'])}",
    ]
    if plan["time"]:
        lines.append(
            f"A run cuts this to {plan['time']}. The least that would do here is {plan['least_time']}."
        )
    if plan["gpu_hours"]:
        lines.append("GPU times rest on assumed speeds, not on measured ones.")
    return lines
