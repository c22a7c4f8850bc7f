"""What `compare` prints."""

from typing import TYPE_CHECKING

from rich.table import Table

from orchestrator.analysis.statistics import LEVEL
from orchestrator.cli.tables import console_for, new_table, number, rouge_figures, spread
from trainables.wording import counted

if TYPE_CHECKING:
    from orchestrator.analysis.side_by_side.results import SideBySide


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
