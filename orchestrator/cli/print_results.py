"""What `run` prints when it is done."""

import shlex

from orchestrator.artifacts.results import ComparisonResult, Results, ensemble_members
from orchestrator.cli.tables import console_for, new_table, number, rouge_figures, spread
from orchestrator.tracking.wording import shown
from trainables.rouge.objective import MEAN_ROUGE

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
