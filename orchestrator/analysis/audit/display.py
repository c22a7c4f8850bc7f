"""The audit, drawn for a terminal."""

from collections.abc import Iterator, Sequence
from typing import Any

from rich.bar import Bar
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from orchestrator.analysis.audit.bias import REMOVALS, THRESHOLDS
from orchestrator.analysis.evaluation.display import plain_table, scores_table

_BAR = 36  # columns
_POSITIONS = 10
_RANKS = (1, 2, 3, 5, 10, 20, 50, 100)


def draw(found: dict[str, Any]) -> Group:
    parts: list[RenderableType] = [Text(found["verdict"]["message"], "bold")]
    for title, body in _sections(found):
        parts += [Text(), Text(title, "bold"), body]
    return Group(*parts)


def _sections(found: dict[str, Any]) -> Iterator[tuple[str, RenderableType]]:
    if found["warnings"]:
        listed = Table.grid(padding=(0, 1))
        for warning in found["warnings"]:
            listed.add_row(Text("!", "yellow"), Text(warning["message"]))
        yield "Warnings", listed
    splits = ", ".join(f"{name} {scores['lead']['documents']:,}" for name, scores in found["splits"].items())
    yield f"Scores on {found['documents']:,} documents ({splits}; {found['skipped']} skipped)", _leads(found)
    yield "Proportion score, lead / oracle (% of documents)", _proportions(found)
    yield "Where the best sentences lie (% of the oracle's sentences)", _positions(found["oracle_positions"])
    yield (
        "Late documents (%) at each T, once those nearest to T are removed",
        _balance(found["class_balance"]),
    )
    candidates = found["candidates"]
    yield (
        f"Mean ROUGE of the best summaries, by rank ({candidates['documents']} documents)",
        _ranks(candidates),
    )


def _leads(found: dict[str, Any]) -> RenderableType:
    rows = {f"Lead-{k}": scores for k, scores in found["lead_k"].items()}
    oracle = f"Oracle-{found['sentences']}" + " (inexact)" * bool(found["inexact_oracles"])
    note = f"Headroom {found['headroom']:.2f}. "
    if best := found["best_k"]:
        note += f"The best lead is Lead-{best['k']}, chosen on {best['chosen_on']}."
    else:
        note += "No best lead is chosen: there are no training or validation documents."
    return Group(scores_table(rows | {oracle: found["oracle"]}), Text(note))


def _proportions(found: dict[str, Any]) -> RenderableType:
    counts = found["proportion_histogram"]["documents"]
    tenths = [100 * sum(counts[i : i + 2]) / found["documents"] for i in range(0, len(counts), 2)]
    note = f"{found['late_share']:.1f}% lie below 0.75."
    if found["no_proportion"]:
        note += f" {found['no_proportion']} have none, as their oracle scores 0."
    return Group(_bars([(f"{i / 10:.1f}–{(i + 1) / 10:.1f}", v) for i, v in enumerate(tenths)]), Text(note))


def _positions(shares: Sequence[float]) -> Table:
    rows = [(f"sentence {position}", share) for position, share in enumerate(shares[:_POSITIONS], 1)]
    for start, end in ((10, 15), (15, 20), (20, 30), (30, 50), (50, len(shares))):
        if shares[start:end]:
            rows.append((f"{start + 1}–{min(end, len(shares))}", sum(shares[start:end])))
    return _bars(rows)


def _balance(balance: list[dict[str, Any]]) -> Table:
    late = {
        (row["threshold"], row["removal"]): f"{100 * row['late'] / total:.0f}"
        for row in balance
        if row["trimming"] == "nearest" and (total := row["early"] + row["late"])
    }
    table = plain_table("Removed", *(f"{threshold:.2f}" for threshold in THRESHOLDS))
    for removal in REMOVALS:
        table.add_row(f"{removal:.0%}", *(late.get((threshold, removal), "–") for threshold in THRESHOLDS))
    return table


def _ranks(candidates: dict[str, Any]) -> RenderableType:
    distinct = candidates["distinct_sentences"]
    note = (
        f"A document has {candidates['sentences']:.0f} sentences and {candidates['candidates']:,.0f} "
        f"possible summaries on average. The top 5 lie within {candidates['gap']['5']:.1f}; the top 10 "
        f"use {distinct['10']:.1f} sentences, and the top 20 use {distinct['20']:.1f}."
    )
    return Group(_bars([(f"rank {r}", candidates["score_by_rank"][r - 1]) for r in _RANKS]), Text(note))


def _bars(rows: Sequence[tuple[str, float]]) -> Table:
    table, longest = Table.grid(padding=(0, 1)), max(value for _, value in rows) or 1
    table.add_column(justify="right", min_width=11)
    table.add_column(justify="right", min_width=5)
    for label, value in rows:
        table.add_row(label, f"{value:.1f}", Bar(longest, 0, value, width=_BAR, color="cyan"))
    return table
