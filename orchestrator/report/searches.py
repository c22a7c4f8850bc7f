"""The sections on the searches and on training: what won, what mattered, and how the saved models learnt."""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import optuna
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from orchestrator.report.blocks import (
    COUNT,
    Block,
    Cell,
    Figure,
    Subplot,
    Table,
    TableColumn,
    Text,
    printable,
    shortened,
)
from orchestrator.report.context import ReportContext
from orchestrator.report.drawing import ACCENT, FAINT, INK, Plot, plotting
from orchestrator.report.outputs import StudyOutputs
from orchestrator.search.ledger import State, Trial
from orchestrator.search.searcher import to_optuna, to_optuna_value
from orchestrator.wording import shown
from search_spaces.distributions import Distribution
from trainables.model_folder import ENSEMBLE

_ENOUGH_TRIALS = 8  # for importances
_EDGE = 0.05  # of a range, on the scale that it is sampled on
_STATES: tuple[State, ...] = ("complete", "pruned", "failed")
_SURFACES = (("beta", "lr"), ("threshold", "removal"))  # the pairs of parameters that are plotted together
_SYMBOLS = {"beta": "β", "threshold": "T"}


@dataclass(frozen=True, kw_only=True)
class FinishedSearch:
    """A search's trials, and what they say about its parameters."""

    name: str
    system: str
    space: dict[str, Distribution]  # the parameters that are searched
    trials: list[Trial]
    winner: Trial

    @property
    def scored(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.has_model]

    def edges(self) -> dict[str, str]:
        """The ranges at whose `low` or `high` end the winner lies. A lone trial has won nothing."""
        places = {
            name: _place(self.winner.sampled[name], given)
            for name, given in self.space.items()
            if given.is_range and name in self.winner.sampled and len(self.scored) > 1
        }
        return {n: "low" if p < 0.5 else "high" for n, p in places.items() if min(p, 1 - p) <= _EDGE}

    def importances(self) -> dict[str, float]:
        """By PED-ANOVA, summing to 1. A pruned trial counts with its best score."""
        varied = [name for name in self.space if len({repr(t.sampled.get(name)) for t in self.scored}) > 1]
        if len(self.scored) < _ENOUGH_TRIALS or len(varied) < 2 or len({t.score for t in self.scored}) < 2:
            return {}
        study = optuna.create_study(direction="maximize")
        for trial in self.scored:
            params = {name: to_optuna_value(value) for name, value in trial.sampled.items() if name in varied}
            distributions = {name: to_optuna(self.space[name]) for name in params}
            study.add_trial(
                optuna.create_trial(params=params, distributions=distributions, value=trial.score)
            )
        evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.25)
        found = optuna.importance.get_param_importances(study, evaluator=evaluator)
        return dict(sorted(((n, float(v)) for n, v in found.items()), key=lambda item: (-item[1], item[0])))


def finished_search(outputs: StudyOutputs, name: str, rung: int | None = None) -> FinishedSearch:
    """The search of the system `name` in the study's `outputs`, or a `rung` of it that has a scored trial."""
    stage, result = _stage(name, rung), outputs.context.done[f"search/{name}"].result
    given = {
        n: Distribution.model_validate(d) for n, d in sorted(result["space"].items()) if isinstance(d, dict)
    }
    space = {n: distribution for n, distribution in given.items() if distribution.kind != "value"}
    defaults = {n: v for n, v in result["kept"][0]["params"].items() if n not in result["space"]}
    trials = [replace(t, params=defaults | t.params) for t in outputs.context.trials(stage)]
    best = max((trial for trial in trials if trial.has_model), key=lambda trial: trial.score)
    title, winner = (f"{name}, rung {rung}", best) if rung else (name, trials[result["kept"][0]["trial"]])
    return FinishedSearch(name=title, system=name, space=space, trials=trials, winner=winner)


def _with_rungs(outputs: StudyOutputs, name: str) -> list[FinishedSearch]:
    rungs = [*range(1, len(outputs.study.trained()[name].search.rungs) + 1), None]
    scored = (rung for rung in rungs if any(t.has_model for t in outputs.context.trials(_stage(name, rung))))
    return [finished_search(outputs, name, rung) for rung in scored]


def _stage(name: str, rung: int | None) -> str:
    return f"rung{rung}/{name}" if rung else f"search/{name}"


def sampled_text(trial: Trial) -> str | None:
    """The values that were drawn for a `trial`, if any were."""
    return shown(dict(sorted(trial.sampled.items()))) or None


def _place(value: float, given: Distribution) -> float:
    """From 0 at the low end to 1 at the high."""
    low, high, at = (math.log(x) if given.loguniform else x for x in (*given.values, value))
    return (at - low) / (high - low)


def search_section(report: ReportContext) -> Iterator[Block]:
    """The searches' winners and histories, and the score against each parameter."""
    by_system = [_with_rungs(report.outputs, name) for name in report.outputs.study.trained()]
    every = [search for own in by_system for search in own]
    largest = (max(reversed(own), key=lambda search: len(search.scored)) for own in by_system)
    if not (found := {n: search for n, search in enumerate(largest, start=1) if len(search.trials) > 1}):
        return
    mark, score, systems = report.mark, report.score_title, report.outputs.systems
    colours = {n: report.system(s.system).colour if s.system in systems else INK for n, s in found.items()}
    if edges := " ".join(edge_warnings(report)):
        yield Text(f"A better value may lie beyond the range that was searched. {edges}", warning=True)
    if len(every) > len(by_system):
        yield Text(
            "A rung screens settings by short trainings, and passes its best third on. Its scores compare "
            "only with each other. Of each system, the figures show the rung or search with most scores."
        )
    yield _winners(report, every)
    yield Figure(
        title="Search histories",
        caption="Each trial’s best validation score, and the best so far as a line. A pruned trial was "
        "stopped early, and a failed one has no score.",
        subplots=[history_plot(s, n, colours[n], mark, score) for n, s in found.items()],
    )
    plots = [_parameter_plot(s, n, p, colours[n], mark, score) for n, s in found.items() for p in s.space]
    if any(plots):
        yield Figure(
            title="Every searched parameter",
            caption="Each dot is a trial’s best validation score. The other parameters vary between the "
            "trials too, and a pruned trial had fewer steps. An option without a dot has no scored trial.",
            subplots=[*filter(None, plots)],
        )
    plots = [surface_plot(s, n, x, y, mark, score) for x, y in _SURFACES for n, s in found.items()]
    if any(plots):
        yield Figure(
            title="Search surfaces",
            caption="Each dot is a trial, coloured by its validation score; pruned ones have no outline. "
            "Other parameters vary between the trials too, and of trials at one spot the best is on top.",
            subplots=[*filter(None, plots)],
        )
    plots = [_importance_plot(s, n, colours[n], mark) for n, s in found.items()]
    if any(plots):
        yield Figure(
            title="Parameter importance",
            caption="By Optuna’s PED-ANOVA: how far a parameter sets the best quarter of the trials on "
            "validation apart from the rest. With few trials it is only a hint.",
            subplots=[*filter(None, plots)],
        )
    else:
        yield Text(
            f"Parameter importance needs a search of two parameters with {_ENOUGH_TRIALS} scored trials."
        )
    yield _trials(report, every)


def edge_warnings(report: ReportContext) -> list[str]:
    """A sentence on each winning value in the `report` that lies at an end of its range."""
    return [
        f"{search.name} won with {name} = {search.winner.sampled[name]:.3g}, on the {end} edge of "
        f"{search.space[name].values[0]:g} to {search.space[name].values[1]:g}."
        for search in (finished_search(report.outputs, system) for system in report.outputs.study.trained())
        for name, end in search.edges().items()
    ]


def _winners(report: ReportContext, every: list[FinishedSearch]) -> Table:
    rows: list[list[Cell]] = []
    for search in every:
        counts = [sum(trial.state == state for trial in search.trials) for state in _STATES]
        rows.append(
            [search.name, *counts, search.winner.number, search.winner.score, sampled_text(search.winner)]
        )
    return Table(
        name="searches",
        title="The searches and their winners",
        caption=f"A score is {report.score_name} on the validation documents that the search used. A "
        "specialist is judged on its own side, and a classifier by the summaries that it routes, so rows do "
        "not compare.",
        columns=[
            *(
                TableColumn("Search"),
                *(TableColumn(state.capitalize(), COUNT, "Trials") for state in _STATES),
            ),
            *(TableColumn("Trial", COUNT, "Winner"), report.score_column("Score", "Winner")),
            TableColumn("Values", None, "Winner"),
        ],
        rows=rows,
    )


def _trials(report: ReportContext, every: list[FinishedSearch], messages: bool = True) -> Table:
    """An error's message may quote a document, so the shareable table has none."""

    def row(search: str, trial: Trial) -> list[Cell]:
        score = trial.score if trial.has_model else None
        error = trial.error and (shortened(trial.error, 200) if messages else "see the whole report")
        return [search, trial.number, trial.state, score, sampled_text(trial), error]

    return Table(
        name="trials",
        title="Every trial",
        caption="Each trial’s best validation score and the values that were drawn for it.",
        columns=[
            *(TableColumn("Search"), TableColumn("Trial", COUNT), TableColumn("State")),
            *(report.score_column("Score"), TableColumn("Values"), TableColumn("Error")),
        ],
        rows=[row(search.name, trial) for search in every for trial in search.trials],
        folded=True,
        shareable=_trials(report, every, messages=False) if messages else None,
    )


def history_plot(search: FinishedSearch, number: int, colour: str, mark: str, score: str) -> Subplot:
    """A `search`'s trials in their order. Its `number` names the file, and `score` labels the axis."""
    with plotting(f"search-{number}", search.name, "Trial", score, mark, 1.3) as plot:
        best = np.maximum.accumulate([trial.score for trial in search.scored])
        plot.line([t.number for t in search.scored], best, color=FAINT, drawstyle="steps-post", linewidth=1)
        for state, fill in (("complete", colour), ("pruned", "white")):
            if trials := [trial for trial in search.trials if trial.state == state]:
                x, y = [trial.number for trial in trials], [trial.score for trial in trials]
                plot.line(x, y, state.capitalize(), color=colour, mfc=fill, marker="o", ms=5, ls="")
        if failed := [trial.number for trial in search.trials if trial.state == "failed"]:
            along = plot.axes.get_xaxis_transform()
            plot.line(failed, [0.05] * len(failed), "Failed", color=INK, marker="x", ls="", transform=along)
        plot.axes.set_xlim(-0.5, len(search.trials) - 0.5)
        plot.axes.margins(y=0.12)
        plot.axes.locator_params(axis="y", nbins=4)
        plot.left = 0.78
        plot.whole_numbers()
    return plot.subplot


def surface_plot(
    search: FinishedSearch, number: int, x: str, y: str, mark: str, score: str
) -> Subplot | None:
    """The trials over the parameters `x` and `y`, as dots: a few trials say nothing of what lies between."""
    trials = sorted((t for t in search.scored if x in t.params and y in t.params), key=lambda t: t.score)
    if len({(trial.params[x], trial.params[y]) for trial in trials}) < 2:
        return None
    across, up = (_SYMBOLS.get(name, name) for name in (x, y))
    with plotting(f"surface-{x}-{number}", f"{search.name}: {across} × {up}", across, up, mark) as plot:
        xs, ys = ([trial.params[name] for trial in trials] for name in (x, y))
        edges = [INK if trial.state == "complete" else "white" for trial in trials]
        dots = plot.axes.scatter(
            xs, ys, 60, [t.score for t in trials], edgecolors=edges, clip_on=False, zorder=3
        )
        if search.winner in trials:
            at = [search.winner.params[x]], [search.winner.params[y]]
            plot.line(*at, "Winner", color=ACCENT, mfc="none", marker="o", ms=13, ls="", clip_on=False)
        _span(plot.axes.xaxis, "x", search.space.get(x))
        _span(plot.axes.yaxis, "y", search.space.get(y))
        bar = plot.axes.figure.colorbar(dots, plot.axes.inset_axes((1.05, 0, 0.04, 1)), label=score)
        assert bar.solids is not None
        bar.solids.set(rasterized=False, edgecolor="face")
        plot.left, plot.right = 0.78, 0.98
    return plot.subplot


def _span(axis: Axis, letter: str, given: Distribution | None) -> None:
    """The whole of a range, so that a winner near its end is seen to be."""
    if given is None or not given.is_range:
        return
    low, high = given.values
    axis.axes.set(**{f"{letter}scale": "log" if given.loguniform else "linear", f"{letter}lim": (low, high)})
    if given.loguniform:
        axis.set_major_locator(LogLocator(subs=(1,) if high / low > 50 else (1, 2, 5)))
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axis.set_minor_locator(NullLocator())


def _parameter_plot(
    search: FinishedSearch, number: int, name: str, colour: str, mark: str, score: str
) -> Subplot | None:
    """A range runs along the plot, and options are its rows. None if no scored trial set the parameter."""
    if not (trials := [trial for trial in search.scored if name in trial.sampled]):
        return None
    given, label = search.space[name], _SYMBOLS.get(name, name)
    file = f"parameter-{number}-{re.sub(r'[^A-Za-z0-9_]', '-', name)}"
    axes = (label, score) if given.is_range else (score, "")
    with plotting(file, f"{search.name}: {label}", *axes, mark, 1.3) as plot:
        if given.is_range:
            _dots(plot, search, [(t, t.sampled[name], t.score) for t in trials], colour)
            _span(plot.axes.xaxis, "x", given)
            if given.integers:
                plot.whole_numbers()
            plot.axes.margins(y=0.15)
            plot.axes.locator_params(axis="y", nbins=4)
            plot.left, plot.right = 0.78, 0.3
        else:
            _dots(plot, search, [(t, t.score, given.values.index(t.sampled[name])) for t in trials], colour)
            plot.rows([_option(option) for option in given.values])
            plot.axes.margins(x=0.1)
            plot.axes.locator_params(axis="x", nbins=4)
            plot.right = 0.3
    return plot.subplot


def _dots(plot: Plot, search: FinishedSearch, points: list[tuple[Trial, float, float]], colour: str) -> None:
    styles = {
        "Complete": {"color": colour, "ms": 5},
        "Pruned": {"color": colour, "mfc": "white", "ms": 5},
        "Winner": {"color": ACCENT, "mfc": "none", "ms": 11},
    }
    for label, style in styles.items():
        own = [
            (x, y)
            for trial, x, y in points
            if trial.state == label.lower() or (label == "Winner" and trial is search.winner)
        ]
        if own:
            xs, ys = zip(*own, strict=True)
            plot.line(xs, ys, label, marker="o", ls="", clip_on=False, **style)


def _option(option: object) -> str:
    """A long one is usually a path or a model's name, whose end tells it from the others."""
    text = printable(option if isinstance(option, str) else json.dumps(option))
    return shortened(text[::-1], 30)[::-1]


def _importance_plot(search: FinishedSearch, number: int, colour: str, mark: str) -> Subplot | None:
    if not (shares := search.importances()):
        return None
    with plotting(f"importance-{number}", search.name, "Share of the importance", "", mark) as plot:
        plot.axes.barh(range(len(shares)), [*shares.values()], 0.6, color=colour)
        plot.axes.set_xlim(0, 1)
        plot.rows([*shares])
    return plot.subplot


def training_section(report: ReportContext) -> Iterator[Block]:
    """The saved models' learning curves (thesis, Figure 3.3), and their settings."""
    study, lead = report.outputs.study, report.score_text(report.mean("lead", "validation"))
    caption = (
        f"Each saved model on validation while it trained. The point with the highest {report.score_name} "
        f"is the one that was saved. {report.system('lead').title} scores {lead}."
    )
    if any(system.perturbation != "original" for system in study.systems.values()):
        caption += " A system trained on a perturbation is validated on that perturbation."
    if study.cross_validation:
        caption += " That is on all the folds, whereas these curves are on the validation split alone."
    if report.outputs.refitted:
        caption += " The refit has no documents left to validate on, so the curves are from before it."
    yield Figure(
        title="Training curves",
        source="Thesis, Figure 3.3",
        caption=caption,
        subplots=[
            _curves(report, "score", report.score_title),
            _curves(report, "lead_overlap", "Lead overlap, %"),
        ],
    )
    yield Table(
        name="settings",
        title="Settings of the saved models",
        caption="Every setting that has an effect, defaults included.",
        columns=[TableColumn("System"), TableColumn("Name"), TableColumn("Settings")],
        rows=[
            [report.system(name), name, shown({k: v for k, v in params.items() if v is not None})]
            for name, entry in report.results["systems"].items()
            if (params := dict(sorted(entry["params"].items())))
            and not (report.outputs.ensemble and name == ENSEMBLE)
        ],
        folded=True,
    )


def _curves(report: ReportContext, metric: str, label: str) -> Subplot:
    name, title = f"training-{metric.replace('_', '-')}", f"{label.removesuffix(', %')}, validation"
    with plotting(name, title, "Share of the training, %", label, report.mark) as plot:
        for system in report.outputs.study.systems:
            history = report.outputs.history(system)
            x, y = [100 * f["step"] / history[-1]["steps"] for f in history], [f[metric] for f in history]
            plot.curve(report.system(system), x, y, marker="o")
        plot.axes.set_xlim(0, 103)
    return plot.subplot
