"""What the commands print for a person to read: a table, and a few lines under it."""

import shlex
from collections.abc import Mapping
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from orchestrator.evaluation.statistics import LEVEL
from orchestrator.storage.results import ComparisonResult, Results, ensemble_members
from orchestrator.tracking.progress import Status, time_left, waiting_sentence
from orchestrator.wording import duration, shown
from trainables.errors import counted
from trainables.rouge.objective import MEAN_ROUGE

if TYPE_CHECKING:
    from orchestrator.evaluation.comparison import SideBySide
    from orchestrator.evaluation.scoring import Evaluation
    from orchestrator.study.dry_run import DryRun


def new_table(title: str, first: str, *others: str) -> Table:
    table = Table(
        first, title=title, title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False, padding=(0, 0, 0, 1)
    )
    for heading in others:
        table.add_column(heading, justify="right")
    return table


def console_for(table: Table | None = None) -> Console:
    """Wide enough for the table: a line that wraps is better than a figure that is cut."""
    console = Console(markup=False, highlight=False, emoji=False)
    if table:
        console.width = max(
            console.width, console.measure(table, options=console.options.update_width(500)).maximum
        )
    return console


def number(value: float | None, digits: int = 2) -> str:
    return "" if value is None else f"{value:.{digits}f}"


def spread(value: float, high: float | None) -> str:
    """Half of an interval around `value`, to follow it."""
    return "" if high is None else f" ± {high - value:.2f}"


def rouge_figures(scores: dict[str, float]) -> list[float]:
    """ROUGE-1, -2 and -Lsum: as recall under that objective, and else as F1."""
    return [scores.get(f"{name}_recall", scores[name]) for name in ("rouge1", "rouge2", "rougeLsum")]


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


_MEASURES = {"f1": "F1", "recall": "recall"}


def print_results(results: Results, folder: str) -> None:
    split = list(results["comparisons"])[-1]
    baseline = "lead_k" if results["lead_k"] else "lead"
    gains = {c["system"]: c for c in results["comparisons"][split] if c["against"] == baseline}
    lengths = results["lengths"][split]
    synthetic = ", synthetic data" if results["data"]["synthetic"] else ""
    documents = results["data"]["documents"][split]
    objective = results["objective"]
    is_mean, measure = objective["name"] == MEAN_ROUGE.describe(), _MEASURES[objective["measure"]]
    title = f"{results['study']}: ROUGE {measure} on {documents:,} {split} documents{synthetic}"
    score = "mean" if is_mean else "score"
    table = new_table(
        title, "system", "val.", "R-1", "R-2", "R-L", score, f"over {baseline} (95%)", "words", "lead %"
    )
    for name, entry in results["systems"].items():
        validation = entry["validation"] or {}
        scores = entry["test"] or validation
        figures = [validation.get("mean"), *rouge_figures(scores), scores["mean"]]
        label = f"{name} ({scores['documents']} documents)" if entry.get("imported") else name
        cells = [
            label,
            *map(number, figures),
            _gain(gains.get(name)),
            number(lengths["systems"][name]["words"], 0) if name in lengths["systems"] else "",
            number(scores.get("lead_overlap"), 0),
        ]
        table.add_row(*cells, style="bold" if name == results["recommended"] else None)
    console = console_for(table)
    console.print(table)
    lines = [f"Recommended, by validation: {results['recommended']}"]
    if not is_mean:
        lines.append(f"The score, on validation too, is the study's objective: {objective['name']}.")
    if members := ensemble_members(results):
        listed = ", ".join(f"{m['weight']:g} × {m['stage']} #{m['trial']}" for m in members)
        lines.append(f"ensemble is {listed}. Its validation score is cross-fitted.")
    if results["lead_k"]:
        lines.append(f"lead_k is Lead-{results['lead_k']}, the best number of first sentences on validation.")
    lines.append(f"A reference has {lengths['references']['words']:.0f} words on average.")
    if chosen := shown({name: value for name, value in results["chosen"].items() if value is not None}):
        lines.append(f"Chosen: {chosen}")
    if any("seeds" in entry for entry in results["systems"].values()):
        lines.append("Scores are the saved model's; gains are averaged over seeds.")
    lines += [*results["warnings"], "", f"Report:    {folder.rstrip('/')}/report.html"]
    lines += [f"Summarise: leadsum summarize {shlex.quote(folder)} article.txt"]
    console.print("\n".join([*lines, f"MLflow:    leadsum ui {shlex.quote(folder)}"]), soft_wrap=True)


def _gain(comparison: ComparisonResult | None) -> str:
    if comparison is None:
        return ""
    return f"{comparison['difference']:+.2f}{spread(comparison['difference'], comparison['high'])}"


def print_status(status: Status) -> None:
    waiting = status.get("waiting")
    left = time_left(status["seconds_left"], waiting is not None) if status["state"] == "running" else ""
    table = new_table(
        f"{status['study']}: {status['state']}{left}", "stage", "state", "trials", "failed", "best", "time"
    )
    for name, stage in status["stages"].items():
        trials = f"{stage['trials']}/{max(stage['planned'], stage['trials'])}" if stage["planned"] else ""
        time = duration(stage["seconds"]) if stage["state"] != "waiting" else ""
        table.add_row(name, stage["state"], trials, str(stage["failed"] or ""), number(stage["best"]), time)
    console = console_for(table)
    console.print(table)
    if waiting:
        sentence = waiting_sentence(waiting["what"], waiting["seconds"], waiting["limit_seconds"])
        console.print(sentence, soft_wrap=True)
    if status["error"]:
        console.print(status["error"], soft_wrap=True)


def print_evaluation(scores: "Evaluation") -> None:
    Console().print(scores_table({counted(scores["documents"], "document"): scores}))
    if "left_out" in scores:
        print(f"Left out as trained on: {counted(scores['left_out'], 'document')}")


def print_comparison(result: "SideBySide") -> None:
    objective = result["objective"]
    documents = counted(result["documents"], f"{result['split']} document" if result["split"] else "document")
    source = ", from the stored summaries" if result["source"] == "stored" else ""
    if result["left_out"]:
        source += f", with {result['left_out']:,} more left out as trained on"
    console_for().print(f"Scored by {objective['name']} on {documents}{source}", soft_wrap=True)
    for table in (_sides(result), _pairs(result)):
        console_for(table).print(table)
    notes = [f"R-1, R-2 and R-L are {'recall' if objective['measure'] == 'recall' else 'F1'}."]
    notes.append("Intervals are over documents, not seeds.")
    if len(result["comparisons"]) > 1:
        notes.append("p is Holm's, for all pairs.")
    console_for().print(" ".join(notes), soft_wrap=True)


def _sides(result: "SideBySide") -> Table:
    table = new_table("", "", "R-1", "R-2", "R-L", "score (95%)", "sentences", "words")
    for place, side in enumerate(result["systems"], start=1):
        name, mean = side["name"], side["scores"]["mean"]
        if side["system"] and not name.rstrip("/").endswith(f"models/{side['system']}"):
            name += f" ({side['system']})"
        table.add_row(
            f"{place}  {name}",
            *map(number, rouge_figures(side["scores"])),
            f"{mean:.2f}{spread(mean, side['high'])}",
            number(side["sentences"], 1),
            number(side["words"], 0),
        )
    return table


def _pairs(result: "SideBySide") -> Table:
    places = {side["name"]: place for place, side in enumerate(result["systems"], start=1)}
    table = new_table("", "pair", "difference", "95% interval", "p", "verdict")
    for pair in result["comparisons"]:
        later, earlier = places[pair["system"]], places[pair["against"]]
        verdict = "unclear"
        if pair["p_holm"] < LEVEL:
            verdict = f"{later if pair['difference'] > 0 else earlier} is better"
        interval = "none" if pair["low"] is None else f"{pair['low']:+z.2f} to {pair['high']:+z.2f}"
        table.add_row(
            f"{later} - {earlier}",
            f"{pair['difference']:+z.2f}",
            interval,
            number(pair["p_holm"], 4),
            verdict,
        )
    return table


_COLUMNS = {
    "rouge1": ("ROUGE-1", ".2f"),
    "rouge2": ("ROUGE-2", ".2f"),
    "rougeLsum": ("ROUGE-Lsum", ".2f"),
    "mean": ("Mean", ".2f"),
    "words": ("Words", ".1f"),
    "lead_overlap": ("In lead %", ".1f"),
}


def scores_table(rows: Mapping[str, Mapping[str, object]]) -> Table:
    """A row for each scores object, under its name."""
    shown = {key: column for key, column in _COLUMNS.items() if any(key in row for row in rows.values())}
    table = plain_table("", *(title for title, _ in shown.values()))
    for name, row in rows.items():
        table.add_row(
            Text(name), *(format(row[k], form) if k in row else "" for k, (_, form) in shown.items())
        )
    return table


def plain_table(label: str, *figures: str) -> Table:
    columns = [Column(label, overflow="fold"), *(Column(title, justify="right") for title in figures)]
    return Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
