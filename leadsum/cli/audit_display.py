"""The audit, drawn for a terminal: the verdict first, then a table or a bar chart for each finding."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.bar import Bar
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from leadsum.cli.display import plain_table, scores_table
from orchestrator.evaluation.audit import Audit
from orchestrator.evaluation.lead_bias import REMOVALS, THRESHOLD, THRESHOLDS, WholeDocuments
from trainables.errors import counted

_LEADS = (1, 2, 3, 4, 5, 7, 10, 15, 20, 30, 50, 100)  # that are drawn
_RANKS = (1, 2, 3, 5, 10, 20, 50, 100)


class _Bar(NamedTuple):
    label: str
    value: float
    note: str = ""


def print_audit(found: Audit) -> None:
    """The verdict, each section under its title, and last the command that would train a model."""
    parts: list[RenderableType] = [Text(found["verdict"]["message"], "bold")]
    for title, body in _sections(found):
        parts += [Text(), Text(title, "bold"), body]
    Console().print(Group(*parts))
    if command := found["advice"]["command"]:
        print(f"\n{command}")  # which must not be wrapped, so that it can be copied


def _sections(found: Audit) -> Iterator[tuple[str, RenderableType]]:
    if found["warnings"]:
        listed = Table.grid(padding=(0, 1))
        for warning in found["warnings"]:
            listed.add_row(Text("!", "yellow"), Text(warning["message"]))
        yield "Warnings", listed
    splits = ", ".join(f"{name} {scores['lead']['documents']:,}" for name, scores in found["splits"].items())
    documents, k = counted(found["documents"], "document"), found["sentences"]
    yield f"Scores on {documents} ({splits}; {found['skipped']} skipped)", _scores(found)
    yield f"Lengths, in {_sample(found)}", _lengths(found["whole_documents"])
    yield "Lead-k: the mean ROUGE of the first k sentences", _leads(found)
    yield "Where the oracle's sentences lie (%), by position and by tenth of the text", _positions(found)
    yield f"Proportion score, Lead-{k} / Oracle-{k} (% of documents)", _proportions(found)
    yield "Late documents (%) at each threshold, once those nearest to it are removed", _balance(found)
    yield f"Mean ROUGE of the best {k}-sentence summaries, by rank", _ranks(found)
    yield "Advice", Text(_advice(found))


def _sample(found: Audit) -> str:
    documents = found["whole_documents"]["documents"]
    whole = counted(documents, "whole document")
    return whole if documents == found["documents"] else f"a sample of {whole}"


def _scores(found: Audit) -> RenderableType:
    k, best, whole = found["sentences"], found["best_k"], found["whole_documents"]
    rows = {f"Lead-{k}": found["lead_k"][str(k)]}
    note = "No best lead is chosen: there are no training or validation documents."
    if best:
        on_curve = min(best["k"], len(found["lead_k"]))
        rows[f"Lead-{best['k']}"] = found["lead_k"][str(on_curve)]
        note = f"The best lead is Lead-{best['k']}, chosen on {best['chosen_on']}."
    rows[f"Oracle-{k} (inexact)" if found["inexact_oracles"] else f"Oracle-{k}"] = found["oracle"]
    rows["Oracle, own length"] = whole["oracle"]
    note += (
        " An oracle picks with the reference in hand, so no model will reach it. At its own length, it adds "
        f"sentences while the score rises. That row is of {_sample(found)}, "
        f"where it is {whole['headroom']:.1f} above Lead-{whole['lead_sentences']}."
    )
    shown = {name: {n: v for n, v in row.items() if n != "lead_overlap"} for name, row in rows.items()}
    return Group(scores_table(shown), Text(note))


def _lengths(whole: WholeDocuments) -> Table:
    table = plain_table("", "Sentences", "Middle 80%", "Words", "Middle 80%")
    for name, label in (
        ("document", "Document"),
        ("reference", "Reference"),
        ("oracle", "Oracle, own length"),
    ):
        cells = []
        for spread in (whole["lengths"][name]["sentences"], whole["lengths"][name]["words"]):
            cells += [f"{spread['mean']:,.1f}", f"{spread['low']:,}–{spread['high']:,}"]
        table.add_row(label, *cells)
    return table


def _leads(found: Audit) -> Table:
    curve, best = found["lead_k"], found["best_k"]
    rows = []
    for k, scores in enumerate(curve.values(), 1):
        words = f"{scores['words']:,.0f} words"
        if best and k == best["k"]:
            rows.append(_Bar(f"Lead-{k}", scores["mean"], f"{words}, best on {best['chosen_on']}"))
        elif k in _LEADS or k in (found["sentences"], len(curve)):
            rows.append(_Bar(f"Lead-{k}", scores["mean"], words))
    return _chart(rows, width=28)


def _positions(found: Audit) -> RenderableType:
    whole = found["whole_documents"]
    shares = whole["oracle_positions"]
    if not shares:
        return Text("Nowhere: no sentence shares a word with its reference.")
    first = [_Bar(f"sentence {position}", share) for position, share in enumerate(shares[:10], 1)]
    tenths = [_Bar(f"{10 * i}–{10 * i + 10}%", share) for i, share in enumerate(whole["oracle_tenths"])]
    note = f"The first 10 sentences hold {sum(shares[:10]):.1f}% of them."
    if whole["oracle_unread"]:
        note += f" The text past sentence {found['max_sentences']:,} holds {whole['oracle_unread']:.1f}%."
    longest, charts = max(row.value for row in first + tenths), Table.grid()
    charts.add_row(_chart(first, 18, longest), _chart(tenths, 18, longest))
    return Group(charts, Text(note))


def _proportions(found: Audit) -> RenderableType:
    counts = found["proportion_histogram"]["documents"]
    rows = [
        _Bar(f"{i / 10:.1f}–{(i + 1) / 10:.1f}", 100 * sum(counts[2 * i : 2 * i + 2]) / found["documents"])
        for i in range(10)
    ]
    note = f"{found['late_share']:.1f}% lie below {THRESHOLD}, and are called late."
    if found["no_proportion"]:
        note += f" It is undefined for {counted(found['no_proportion'], 'document')} whose oracle scores 0."
    return Group(_chart(rows), Text(note))


def _balance(found: Audit) -> Table:
    late = {
        (row["threshold"], row["removal"]): f"{100 * row['late'] / total:.0f}"
        for row in found["class_balance"]
        if row["trimming"] == "nearest" and (total := row["early"] + row["late"])
    }
    table = plain_table("Removed", *(f"{threshold:.2f}" for threshold in THRESHOLDS))
    for removal in REMOVALS:
        table.add_row(f"{removal:.0%}", *(late.get((threshold, removal), "–") for threshold in THRESHOLDS))
    return table


def _ranks(found: Audit) -> RenderableType:
    candidates = found["candidates"]
    distinct, count = candidates["distinct_sentences"], candidates["candidates"]
    possible = f"{count:,.0f}" if count < 1e9 else f"{count:.0e}"
    note = (
        f"Means over {counted(candidates['documents'], 'document')}, with {possible} possible summaries "
        f"each. The top 5 lie within {candidates['gap']['5']:.1f}; the top 10 use {distinct['10']:.1f} "
        f"sentences, and the top 20 use {distinct['20']:.1f}."
    )
    if candidates["inexact"]:
        note += (
            f" In {candidates['inexact']:,} of them, only summaries one swap from the oracle's were ranked."
        )
    rows = [_Bar(f"rank {rank}", candidates["score_by_rank"][rank - 1]) for rank in _RANKS]
    return Group(_chart(rows), Text(note))


def _advice(found: Audit) -> str:
    k, answer = found["advice"]["sentences"], found["verdict"]["answer"]
    if k is None:
        return "No length is advised: the corpus has no training documents to draw one from."
    length = f"A trained model should pick about {counted(k, 'sentence')}."
    if answer == "lead":
        lead = found["whole_documents"]["lead_sentences"]
        return f"Use `leadsum summarize lead --sentences {lead}`. {length} To train one all the same, run:"
    if answer == "mend":
        return f"Take the summaries out of the texts, and audit again. {length} To train one as it is, run:"
    return (
        f"{length} For the best model in a given time, use `leadsum run auto --time 15m` with the same data. "
        "This command compares several kinds of model instead, each at its own length:"
    )


def _chart(rows: Sequence[_Bar], width: int = 36, longest: float | None = None) -> Table:
    """A line for each row. `longest` is the value that fills `width` columns: by default, the highest."""
    longest = longest or max(row.value for row in rows) or 1
    table = Table.grid(padding=(0, 1))
    table.add_column(justify="right", min_width=11)
    table.add_column(justify="right", min_width=5)
    for label, value, note in rows:
        table.add_row(label, f"{value:.1f}", Bar(longest, 0, value, width=width, color="cyan"), note)
    return table
