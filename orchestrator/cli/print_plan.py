"""What `run --dry-run` prints."""

from typing import Any

from orchestrator.cli.tables import console_for, new_table, number
from orchestrator.tracking.wording import duration


def print_plan(plan: dict[str, Any]) -> None:
    table = new_table(
        f"{plan['study']}: the plan", "stage", "trials", "workers", "GPUs a worker", "worker time", "GB"
    )
    for name, stage in plan["stages"].items():
        resources = (stage["trials"] or "", stage["workers"], f"{stage['gpus_per_worker']:g}")
        table.add_row(
            name, *map(str, resources), duration(3600 * stage["hours"]), number(stage["disk_gb"] or None)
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
    console = console_for(table)
    console.print(table)
    console.print("\n".join(lines), soft_wrap=True)
