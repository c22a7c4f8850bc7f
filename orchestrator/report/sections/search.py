"""The searches: their winners, their histories and what mattered in them."""

from collections import Counter
from collections.abc import Iterator

from orchestrator.report.blocks import COUNT, SCORE, Block, Column, Figure, Panel, Table, Text, shortened
from orchestrator.report.context import ReportContext
from orchestrator.report.drawing import INK, plotting
from orchestrator.report.parameters import parameter_plot
from orchestrator.report.searches import ENOUGH_TRIALS, Search, searches
from orchestrator.report.surfaces import history, surface
from orchestrator.search.ledger import State
from orchestrator.tracking.wording import shown
from trainables.settings import Params

_STATES: tuple[State, ...] = ("complete", "pruned", "failed")
_PLANES = (("beta", "lr"), ("threshold", "removal"))


def blocks(report: ReportContext) -> Iterator[Block]:
    every = searches(report.outputs)
    if not (found := {n: search for n, search in enumerate(every, start=1) if len(search.trials) > 1}):
        return
    if edges := edge_warnings(report):
        yield Text(
            f"A better value may lie beyond the range that was searched. {' '.join(edges)}", warning=True
        )
    yield _winners(report, every)
    yield Figure(
        title="Search histories",
        caption="Each trial’s best validation score, and the best so far as a line. A pruned trial was "
        "stopped early, and a failed one has no score.",
        panels=[
            history(s, n, _colour(report, s), report.mark, report.metric_title) for n, s in found.items()
        ],
    )
    yield from _parameters(report, found)
    surfaces = [
        surface(s, n, x, y, report.mark, report.metric_title) for x, y in _PLANES for n, s in found.items()
    ]
    if panels := [panel for panel in surfaces if panel]:
        yield Figure(
            title="Search surfaces",
            caption="Each dot is a trial, coloured by its validation score; pruned ones have no outline. "
            "Other parameters vary between the trials too, and of trials at one spot the best is on top.",
            panels=panels,
        )
    yield from _importances(report, found)
    yield _trials(every)


def edge_warnings(report: ReportContext) -> list[str]:
    return [
        f"{search.name} won with {name} = {search.winner.sampled[name]:.3g}, on the {end} edge of "
        f"{search.space[name].values[0]:g} to {search.space[name].values[1]:g}."
        for search in searches(report.outputs)
        for name, end in search.edges().items()
    ]


def _colour(report: ReportContext, search: Search) -> str:
    return report.system(search.name).colour if search.name in report.outputs.systems else INK


def _sampled(values: Params) -> str | None:
    return shown(dict(sorted(values.items()))) or None


def _winners(report: ReportContext, every: list[Search]) -> Table:
    states = {search.name: Counter(trial.state for trial in search.trials) for search in every}
    return Table(
        name="searches",
        title="The searches and their winners",
        caption=f"A score is {report.metric} on the validation documents that the search used. A specialist "
        "is judged on its own side, and a classifier by the summaries that it routes, so rows do not "
        "compare.",
        columns=[
            Column("Search"),
            *(Column(state.capitalize(), COUNT, "Trials") for state in _STATES),
            *(
                Column("Trial", COUNT, "Winner"),
                Column("Score", SCORE, "Winner"),
                Column("Values", None, "Winner"),
            ),
        ],
        rows=[
            [
                s.name,
                *(states[s.name][state] for state in _STATES),
                s.winner.number,
                s.winner.score,
                _sampled(s.winner.sampled),
            ]
            for s in every
        ],
    )


def _parameters(report: ReportContext, found: dict[int, Search]) -> Iterator[Block]:
    plots = [
        parameter_plot(search, number, name, _colour(report, search), report.mark, report.metric_title)
        for number, search in found.items()
        for name in search.space
    ]
    if panels := [panel for panel in plots if panel]:
        yield Figure(
            title="Every searched parameter",
            caption="Each dot is a trial’s best validation score. The other parameters vary between the "
            "trials too, and a pruned trial had fewer steps. An option without a dot has no scored trial.",
            panels=panels,
        )


def _importances(report: ReportContext, found: dict[int, Search]) -> Iterator[Block]:
    panels = [_bars(report, s, n, shares) for n, s in found.items() if (shares := s.importances())]
    if not panels:
        yield Text(
            f"Parameter importance needs a search of two parameters with {ENOUGH_TRIALS} scored trials."
        )
        return
    yield Figure(
        title="Parameter importance",
        caption="By Optuna’s PED-ANOVA: how far a parameter sets the best quarter of the trials on "
        "validation apart from the rest. With few trials it is only a hint.",
        panels=panels,
    )


def _bars(report: ReportContext, search: Search, number: int, shares: dict[str, float]) -> Panel:
    with plotting(f"importance-{number}", search.name, "Share of the importance", "", report.mark) as plot:
        plot.axes.barh(range(len(shares)), [*shares.values()], 0.6, color=_colour(report, search))
        plot.axes.set_xlim(0, 1)
        plot.rows([*shares])
    return plot.panel


def _trials(every: list[Search], messages: bool = True) -> Table:
    """An error's message may quote a document."""
    return Table(
        name="trials",
        title="Every trial",
        caption="Each trial’s best validation score and the values that were drawn for it.",
        columns=[
            *(Column("Search"), Column("Trial", COUNT), Column("State"), Column("Score", SCORE)),
            *(Column("Values"), Column("Error")),
        ],
        rows=[
            [
                s.name,
                t.number,
                t.state,
                t.score if t.has_model else None,
                _sampled(t.sampled),
                t.error and (shortened(t.error, 200) if messages else "see the whole report"),
            ]
            for s in every
            for t in s.trials
        ],
        folded=True,
        shareable=_trials(every, messages=False) if messages else None,
    )
