"""What the commands print for a person to read: a table, and a few lines under it."""

import shlex
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from orchestrator.evaluation.statistics import LEVEL
from orchestrator.storage.results import ComparisonResult, Results, ensemble_members, is_model_labelled
from orchestrator.tracking.progress import Status, time_left, waiting_sentence
from orchestrator.wording import duration, score_text, shown, teacher_cost
from trainables.errors import counted
from trainables.metrics import decimals
from trainables.rouge.objective import MEAN_ROUGE

if TYPE_CHECKING:
    from orchestrator.evaluation.comparison import SideBySide
    from orchestrator.evaluation.scoring import Evaluation
    from orchestrator.ray.doctor import Diagnosis
    from orchestrator.study.dry_run import DryRun

_MEASURES = {"f1": "F1", "recall": "recall"}
_COLUMNS = {  # the title of each figure of a system's scores, and its decimals
    "rouge1": ("ROUGE-1", 2),
    "rouge2": ("ROUGE-2", 2),
    "rougeLsum": ("ROUGE-Lsum", 2),
    "mean": ("Mean", 2),
    "words": ("Words", 1),
    "lead_overlap": ("In lead %", 1),
}


def print_diagnosis(diagnosis: "Diagnosis") -> None:
    """A line for each check, with its remedy below it."""
    for check in diagnosis["checks"]:
        name = f"{check['name']} on {check['node']}" if check["node"] else check["name"]
        print(f"{check['status']:8} {name}: {check['detail']}")
        if check["remedy"]:
            print(f"{'':8} {check['remedy']}")
    print("A study can run here." if diagnosis["ok"] else "Mend what failed, then check again.")


def print_plan(plan: "DryRun") -> None:
    """A line for each stage, and then the totals."""
    table = _new_table(
        f"{plan['study']}: the plan", "stage", "trials", "workers", "GPUs a worker", "worker time", "GB"
    )
    for name, stage in plan["stages"].items():
        workers = str(stage["workers"])
        if stage["max_workers"] > stage["workers"]:
            workers += f"–{stage['max_workers']}"
        resources = (str(stage["trials"] or ""), workers, f"{stage['gpus_per_worker']:g}")
        table.add_row(name, *resources, duration(3600 * stage["hours"]), _number(stage["disk_gb"] or None))
    _print(table, *_totals(plan))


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
    if cost := plan["teacher"]:
        asked = teacher_cost(cost["documents"], cost["input_tokens"], cost["most_output_tokens"])
        lines.append(f"{asked} Its time is not counted here.")
    if plan["time"]:
        lines.append(
            f"A run cuts this to {plan['time']}. The least that would do here is {plan['least_time']}."
        )
    if plan["gpu_hours"]:
        lines.append("GPU times rest on assumed speeds, not on measured ones.")
    return lines


def print_results(results: Results, folder: str) -> None:
    """Each system's scores on the last split that was scored, what was chosen, and what to do next."""
    split = list(results["comparisons"])[-1]
    baseline = "lead_k" if results["lead_k"] else "lead"
    gains = {c["system"]: c for c in results["comparisons"][split] if c["against"] == baseline}
    lengths = results["lengths"][split]
    synthetic = ", synthetic data" if results["data"]["synthetic"] else ""
    labelled = ", model-labelled references" if is_model_labelled(results, split) else ""
    documents = max(comparison["documents"] for comparison in results["comparisons"][split])
    objective = results["objective"]
    is_mean, measure = objective["name"] == MEAN_ROUGE.describe(), _MEASURES[objective["measure"]]
    title = f"{results['study']}: ROUGE {measure} on {documents:,} {split} documents{synthetic}{labelled}"
    score = "mean" if is_mean else objective.get("metric", "score")
    digits = _metric_digits(results, objective["metric"]) if "metric" in objective else 2
    table = _new_table(
        title, "system", "val.", "R-1", "R-2", "R-L", score, f"over {baseline} (95%)", "words", "lead %"
    )
    for name, entry in results["systems"].items():
        validation = entry["validation"] or {}
        scores = entry["test"] or validation
        label = f"{name} ({scores['documents']} documents)" if entry.get("imported") else name
        cells = [
            label,
            _number(validation.get("mean"), digits),
            *map(_number, _rouge_figures(scores)),
            _number(scores["mean"], digits),
            _gain(gains.get(name), digits),
            _number(lengths["systems"][name]["words"], 0) if name in lengths["systems"] else "",
            _number(scores.get("lead_overlap"), 0),
        ]
        table.add_row(*cells, style="bold" if name == results["recommended"] else None)
    lines = [f"Recommended, by validation: {results['recommended']}"]
    if not is_mean:
        lines.append(f"The score, on validation too, is the study's objective: {objective['name']}.")
    if folds := results.get("cross_validation"):
        lines.append(folds["advice"])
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
    others = [name for name in results.get("metrics", ()) if name != objective.get("metric")]
    tables = [_metric_table(results, name, split, baseline) for name in others]
    _print(table, *tables, *lines, f"MLflow:    leadsum ui {shlex.quote(folder)}")


def _metric_table(results: Results, metric: str, split: str, baseline: str) -> Table:
    """Every system by a plug-in's metric that is not the objective."""
    comparisons, digits = results["metrics"][metric]["comparisons"][split], _metric_digits(results, metric)
    gains = {c["system"]: c for c in comparisons if c["against"] == baseline}
    table = _new_table(f"{metric} on {split}", "system", "val.", metric, f"over {baseline} (95%)")
    for name, entry in results["systems"].items():
        validation = entry["validation"] or {}
        figures = [validation.get(metric), (entry["test"] or validation)[metric]]
        cells = [name, *(_number(figure, digits) for figure in figures), _gain(gains.get(name), digits)]
        table.add_row(*cells, style="bold" if name == results["recommended"] else None)
    return table


def _metric_digits(results: Results, metric: str) -> int:
    return decimals(own[metric] for entry in results["systems"].values() if (own := entry["validation"]))


def _gain(comparison: ComparisonResult | None, digits: int) -> str:
    if comparison is None:
        return ""
    gain = comparison["difference"]
    return f"{gain:+.{digits}f}{_spread(gain, comparison['high'], digits)}"


def print_status(status: Status) -> None:
    """A line for each stage, and what the study waits for or failed on."""
    waiting = status.get("waiting")
    left = time_left(status["seconds_left"], waiting is not None) if status["state"] == "running" else ""
    table = _new_table(
        f"{status['study']}: {status['state']}{left}", "stage", "state", "trials", "failed", "best", "time"
    )
    for name, stage in status["stages"].items():
        trials = f"{stage['trials']}/{max(stage['planned'], stage['trials'])}" if stage["planned"] else ""
        time = duration(stage["seconds"]) if stage["state"] != "waiting" else ""
        best = "" if stage["best"] is None else score_text(stage["best"])
        table.add_row(name, stage["state"], trials, str(stage["failed"] or ""), best, time)
    _print(table)
    if waiting:
        _print(waiting_sentence(waiting["what"], waiting["seconds"], waiting["limit_seconds"]))
    if status["error"]:
        _print(status["error"])


def print_evaluation(scores: "Evaluation") -> None:
    metrics = [
        name for name in scores if name not in (*_COLUMNS, "documents", "unread", "left_out", "unchecked")
    ]
    Console().print(scores_table({counted(scores["documents"], "document"): scores}, metrics))
    if "left_out" in scores:
        print(f"Left out as trained on: {counted(scores['left_out'], 'document')}")


def print_comparison(result: "SideBySide") -> None:
    """A table of the sides, and one of the pairs, which refers to the sides by their numbers."""
    objective = result["objective"]
    documents = counted(result["documents"], f"{result['split']} document" if result["split"] else "document")
    source = ", from the stored summaries" if result["source"] == "stored" else ""
    if result["left_out"]:
        source += f", with {result['left_out']:,} more left out as trained on"
    notes = (
        f"R-1, R-2 and R-L are {_MEASURES[objective['measure']]}. Intervals are over documents, not seeds."
    )
    if len(result["comparisons"]) > 1:
        notes += " p is Holm's, for all pairs."
    digits = decimals(side["scores"]["mean"] for side in result["systems"]) if "metric" in objective else 2
    heading = f"Scored by {objective['name']} on {documents}{source}"
    _print(heading, _sides(result, digits), _pairs(result, digits), notes)


def _sides(result: "SideBySide", digits: int) -> Table:
    sides = result["systems"]
    metrics = {name: decimals(side["scores"][name] for side in sides) for name in result["metrics"]}
    table = _new_table("", "", "R-1", "R-2", "R-L", *metrics, "score (95%)", "sentences", "words")
    for place, side in enumerate(sides, start=1):
        name, scores = side["name"], side["scores"]
        if side["system"] and not name.rstrip("/").endswith(f"models/{side['system']}"):
            name += f" ({side['system']})"
        table.add_row(
            f"{place}  {name}",
            *map(_number, _rouge_figures(scores)),
            *(_number(scores[metric], own_digits) for metric, own_digits in metrics.items()),
            _number(scores["mean"], digits) + _spread(scores["mean"], side["high"], digits),
            _number(side["sentences"], 1),
            _number(side["words"], 0),
        )
    return table


def _pairs(result: "SideBySide", digits: int) -> Table:
    places = {side["name"]: place for place, side in enumerate(result["systems"], start=1)}
    table, form = _new_table("", "pair", "difference", "95% interval", "p", "verdict"), f"+z.{digits}f"
    for pair in result["comparisons"]:
        later, earlier, difference = places[pair["system"]], places[pair["against"]], pair["difference"]
        verdict = f"{later if difference > 0 else earlier} is better" if pair["p_holm"] < LEVEL else "unclear"
        interval = "none" if pair["low"] is None else f"{pair['low']:{form}} to {pair['high']:{form}}"
        table.add_row(
            f"{later} - {earlier}", f"{difference:{form}}", interval, _number(pair["p_holm"], 4), verdict
        )
    return table


def scores_table(rows: Mapping[str, Mapping[str, Any]], metrics: Iterable[str] = ()) -> Table:
    """A row for each system's scores, under its name, with a column for each figure that any of them has."""
    columns = {key: column for key, column in _COLUMNS.items() if any(key in row for row in rows.values())}
    columns |= {name: (name, decimals(row[name] for row in rows.values())) for name in metrics}
    table = plain_table("", *(title for title, _ in columns.values()))
    for name, row in rows.items():
        table.add_row(Text(name), *(_number(row.get(key), digits) for key, (_, digits) in columns.items()))
    return table


def plain_table(label: str, *figures: str) -> Table:
    """An empty table without a title, whose first column wraps. The arguments are its headings."""
    columns = [Column(label, overflow="fold"), *(Column(title, justify="right") for title in figures)]
    return Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)


def _new_table(title: str, first: str, *others: str) -> Table:
    table = Table(
        first, title=title, title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False, padding=(0, 0, 0, 1)
    )
    for heading in others:
        table.add_column(heading, justify="right")
    return table


def _print(*parts: Table | str) -> None:
    """Text is never read as markup. A table is never squeezed, since a wrapped line beats a cut figure."""
    for part in parts:
        console = Console(markup=False, highlight=False, emoji=False)
        if isinstance(part, Table):
            needed = console.measure(part, options=console.options.update_width(500)).maximum
            console.width = max(console.width, needed)
        console.print(part, soft_wrap=isinstance(part, str))


def _number(value: float | None, digits: int = 2) -> str:
    return "" if value is None else f"{value:.{digits}f}"


def _spread(value: float, high: float | None, digits: int = 2) -> str:
    """Half of an interval around `value`, to follow it."""
    return "" if high is None else f" ± {high - value:.{digits}f}"


def _rouge_figures(scores: dict[str, float]) -> list[float]:
    """ROUGE-1, -2 and -Lsum: as recall under that objective, and else as F1."""
    return [scores.get(f"{name}_recall", scores[name]) for name in ("rouge1", "rouge2", "rougeLsum")]
