"""The sections on lead bias: where in a document the best sentences lie, and where each system looks.

They reorder the sentences, take the documents whose best sentences come earliest and latest, plot picks by
position, and show a few articles with their picks.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean, pstdev

import numpy as np

from orchestrator.report import published
from orchestrator.report.blocks import (
    ROUGE,
    Article,
    Block,
    Cell,
    Figure,
    Sentence,
    Subplot,
    Table,
    TableColumn,
    Text,
    printable,
    shortened,
    withheld,
)
from orchestrator.report.context import ReportContext
from orchestrator.report.drawing import plotting
from trainables.classifiers.routing import extractive_index
from trainables.corpus.perturbations import PERTURBATIONS
from trainables.corpus.split import Split
from trainables.errors import counted
from trainables.training.prediction import POSITIONS

_SLICES = ("Earliest", "Median", "Latest")  # by the extractive index
_SLICE_SIZES = {"validation": 50, "test": 100}
_POSITIONS_DRAWN = 25
_DEPTHS = 10  # equal parts of a document
_ARTICLE_SUBPLOTS = 4
_ARTICLES = {"An early article": 0.1, "A middling article": 0.5, "A late article": 0.9}  # and their quantiles
_SENTENCES, _LETTERS = 25, 700  # that are shown of an article, and of a sentence
_ORDER_COLUMNS = [
    *(TableColumn("System"), TableColumn("Trained on")),
    *(TableColumn(order, ROUGE, "Scored on") for order in PERTURBATIONS),
    *(TableColumn("Mean", ROUGE), TableColumn("SD", ROUGE)),
]


def perturbations_section(report: ReportContext) -> Iterator[Block]:
    """Each order of sentences trained on, against each order scored on (thesis, Tables 3.1 and 3.2)."""
    if not (matrix := report.results["perturbations"]):
        return
    orders = {name: system.perturbation for name, system in report.outputs.study.systems.items()}
    systems = {name: report.system(name) for name in matrix}
    # The perturbed corpora hold the lead at the corpus's K, which need not be 3 under an automatic length.
    systems["lead"] = replace(systems["lead"], title=f"Lead-{report.outputs.corpus.sentences}")
    yield Table(
        name="perturbations",
        title="Scores with the sentences reordered",
        source="Thesis, Tables 3.1 and 3.2",
        caption=f"{report.rouge_title} on the {report.documents('validation')}. In random the sentences are "
        "shuffled, and in reverse they run backwards; insert_lead puts another article’s sentence first, and "
        "insert_lead3 puts it among the first three. SD is the deviation across the five orders (ddof 0): "
        "the lower it is, the less a system leans on position.",
        columns=_ORDER_COLUMNS,
        rows=[
            [systems[name], orders.get(name), *_with_spread([row[o] for o in PERTURBATIONS])]
            for name, row in matrix.items()
        ],
    )
    if report.is_comparable:
        yield _published_orders()


def _published_orders() -> Table:
    return Table(
        name="perturbations-published",
        title="The published matrix",
        source="Thesis, Tables 3.1 and 3.2",
        caption="The thesis’s figures, on the full CNN/Daily Mail validation split. The data and the ROUGE "
        "implementation differ from ours, so compare the pattern and not the levels.",
        columns=_ORDER_COLUMNS,
        rows=[
            [*(("Lead-3", None) if order == "lead" else ("BanditSum", order)), *_with_spread(scores)]
            for order, scores in published.PERTURBATIONS.items()
        ],
    )


def _with_spread(scores: Sequence[float]) -> list[Cell]:
    return [*scores, fmean(scores), pstdev(scores)]


def extremes_section(report: ReportContext) -> Iterator[Block]:
    """The documents whose best sentences come earliest and latest (thesis, Figure 3.2 and Table 3.4)."""
    splits = [name for name in report.outputs.splits if len(_indexed(report.outputs.split(name))[0]) >= 3]
    if splits:
        yield Text(
            "A document’s extractive index is the mean position of its oracle sentences, as a share of its "
            "length. The thesis calls three different pairs of sets early and late. Here, the validation "
            "extremes are the 50 documents at each end of that index, and the test extremes the 100. The "
            "early side and the late side, which routing uses, divide a whole split by its proportion score."
        )
    if "validation" in splits:
        yield _extremes_figure(report)
    for split in splits:
        yield _extremes_table(report, split)


def _indexed(split: Split) -> tuple[np.ndarray, np.ndarray]:
    """The documents that have an extractive index, and their indices. A word budget can leave one without."""
    assert split.oracle.picks is not None
    rows = np.flatnonzero((split.oracle.picks >= 0).any(axis=1))
    return rows, extractive_index(split.oracle.picks[rows], split.sentence_counts[rows])


def index_slices(split: Split, size: int) -> dict[str, np.ndarray]:
    """The rows of each slice of `split`: `size` of them, or a third of a small split."""
    rows, index = _indexed(split)
    size, order = min(size, len(rows) // 3), rows[np.argsort(index, kind="stable")]
    middle = rows[np.argsort(np.abs(index - np.median(index)), kind="stable")]
    return dict(zip(_SLICES, (order[:size], middle[:size], order[-size:]), strict=True))


def _slice_scores(report: ReportContext, split: str) -> tuple[dict[str, list[float]], str]:
    """Each main system's score on each slice, and a slice's size in words."""
    slices = index_slices(report.outputs.split(split), _SLICE_SIZES[split]).values()
    scores = {
        name: [float(report.outputs.means(name, split)[:, rows].mean()) for rows in slices]
        for name in report.main_systems
    }
    return scores, counted(len(next(iter(slices))), f"{split} document")


def _extremes_figure(report: ReportContext) -> Figure:
    (scores, documents), subplots = _slice_scores(report, "validation"), []
    for column in (0, 2):
        name, title = f"extremes-{_SLICES[column].lower()}", f"The {_SLICES[column].lower()} {documents}"
        with plotting(name, title, report.score_title, "", report.mark) as plot:
            systems, values = [*map(report.system, scores)], [row[column] for row in scores.values()]
            bars = plot.axes.barh(range(len(scores)), values, 0.65, color=[s.colour for s in systems])
            plot.axes.bar_label(bars, fmt=f"%.{report.decimals() - 1}f", padding=3, size=8)
            if report.outputs.objective_metric:  # of any scale and sign
                plot.axes.margins(x=0.2)
            else:
                plot.axes.set_xlim(0, 1 + 1.14 * max(map(max, scores.values())))
            plot.axes.grid(visible=False, axis="y")
            plot.rows([system.title for system in systems])
        subplots.append(plot.subplot)
    return Figure(
        title="The validation extremes",
        source="Thesis, Figure 3.2",
        caption=f"{report.score_title} on the {documents} with the lowest extractive index, and on as many "
        "with the highest. These are the finished models, where the thesis draws learning curves.",
        subplots=subplots,
    )


def _extremes_table(report: ReportContext, split: str) -> Table:
    scores, documents = _slice_scores(report, split)
    beside = split == "test" and report.is_comparable
    table = Table(
        name=f"extremes-{split}",
        title=f"Scores on the {split} extremes",
        source="Thesis, Table 3.4" if split == "test" else "",
        caption=f"{report.score_title}, averaged over seeds, on the {documents} with the lowest extractive "
        "index, those nearest its median, and those with the highest.",
        columns=[
            TableColumn("System"),
            *(report.score_column(name, "Ours" if beside else "") for name in _SLICES),
        ],
        rows=[[report.system(name), *row] for name, row in scores.items()],
        folded=split == "validation",
    )
    if not beside:
        return table
    return table.extended(
        [TableColumn(name, ROUGE, "Published") for name in _SLICES],
        [published.SLICES.get(name, (None, None, None)) for name in scores],
        "The published figures are on other documents, with Perl ROUGE.",
    )


def positions_section(report: ReportContext) -> Iterator[Block]:
    """Where in a document each system looks (thesis, Figures 3.4 and 3.5)."""
    yield Figure(
        title="Affinity and picks by position",
        source="Thesis, Figure 3.4",
        caption=f"The saved models on the {report.documents(report.split)}. Affinity is how much a model "
        "wants a sentence, averaged over the documents in which it sees that position. Each kind of model "
        "has its own scale for it, so compare the shapes. Picks above the oracle’s at the first positions "
        "are lead bias.",
        subplots=[*_by_position(report), _by_depth(report)],
    )
    yield _one_article(report)


def pick_shares(picks: np.ndarray, positions: int) -> np.ndarray:
    """[positions] the percentage of documents whose summary has the sentence there."""
    return 100 * np.bincount(picks[picks >= 0], minlength=positions)[:positions] / len(picks)


def _affinity(report: ReportContext, name: str, split: str) -> np.ndarray:
    return report.outputs.of(name, split)[0].arrays["affinity"].astype(float)


def _by_position(report: ReportContext) -> list[Subplot]:
    """The mean affinity of each of the first positions, and how often it is picked."""
    outputs, split, mark = report.outputs, report.split, report.mark
    x = np.arange(1, 1 + min(_POSITIONS_DRAWN, outputs.split(split).sentence_counts.max()))
    with plotting("affinity-by-position", f"Affinity, {split}", "Sentence", "Mean affinity", mark) as wanted:
        for name in outputs.study.summarizers():
            affinity = np.ma.masked_invalid(_affinity(report, name, split)[:, : len(x)])
            wanted.curve(report.system(name), x, affinity.mean(axis=0))
        wanted.whole_numbers()
    with plotting(
        "picks-by-position", f"Picks, {split}", "Sentence", "Documents that pick it, %", mark
    ) as picked:
        for name in [*outputs.study.summarizers(), "oracle"]:
            picked.curve(report.system(name), x, pick_shares(outputs.picks(name, split), len(x)))
        picked.whole_numbers()
    return [wanted.subplot, picked.subplot]


def _by_depth(report: ReportContext) -> Subplot:
    """The first positions say little of a long document, so this takes all that was read of it."""
    counts, title = report.outputs.split(report.split).sentence_counts, f"Picks by depth, {report.split}"
    middles = 100 * (np.arange(_DEPTHS) + 0.5) / _DEPTHS
    axes = ("Depth in the document, %", "Of the picks, %")
    with plotting("picks-by-depth", title, *axes, report.mark) as plot:
        for name in [*report.outputs.study.summarizers(), "oracle"]:
            picks = report.outputs.picks(name, report.split)
            depths = ((picks + 0.5) / counts[:, None])[picks >= 0]
            shares = 100 * np.histogram(depths, _DEPTHS, (0, 1))[0] / max(len(depths), 1)
            plot.curve(report.system(name), middles, shares)
        plot.axes.set(xlim=(0, 100), ylim=(0, None))
    return plot.subplot


def _one_article(report: ReportContext) -> Figure:
    validation, systems = report.outputs.split("validation"), report.outputs.study.systems
    row = _typical(validation, 0.75)
    article = shortened(printable(validation.document(row).id), 60)
    first = ("banditsum", "banditsum_kl", report.results["recommended"])
    names = [name for name in dict.fromkeys([*first, *systems]) if name in systems][:_ARTICLE_SUBPLOTS]
    why = (
        "chosen because its best sentences come late. Solid bars are the model’s picks, and triangles mark "
        f"the oracle’s. At most the first {POSITIONS} sentences are drawn."
    )
    if any(systems[name].model.endswith("coverage") for name in names):
        why += (
            " A coverage model picks by its gains, which “leadsum summarize --explain” shows, so its picks "
            "need not be the tallest bars."
        )
    figure = Figure(
        title="One article’s affinities",
        source="Thesis, Figure 3.5",
        caption=f"The sentences of a validation article, {why}",
        subplots=[_affinity_bars(report, name, row, number) for number, name in enumerate(names, start=1)],
    )
    return replace(
        figure, caption=f"The sentences of the validation article “{article}”, {why}", shareable=figure
    )


def _affinity_bars(report: ReportContext, name: str, row: int, number: int) -> Subplot:
    system, affinity = report.system(name), _affinity(report, name, "validation")[row]
    picks, oracle = (report.outputs.picks(n, "validation")[row] for n in (name, "oracle"))
    seen, oracle = np.flatnonzero(np.isfinite(affinity)), oracle[(oracle >= 0) & (oracle < len(affinity))]
    with plotting(f"article-{number}", system.title, "Sentence", "Affinity", report.mark, 1.3) as plot:
        colours = [system.colour + ("ff" if index in picks else "55") for index in seen]
        plot.axes.bar(seen + 1, affinity[seen], color=colours)
        plot.line(
            oracle + 1, [1.04] * len(oracle), marker="v", markersize=5, color="black", linestyle="",
            transform=plot.axes.get_xaxis_transform(), clip_on=False,
        )  # fmt: skip
        plot.left = 0.9  # a saturated policy's affinities have many digits
        plot.axes.set_xlim(0.3, max(len(seen), oracle.max(initial=0) + 1) + 0.7)
        plot.whole_numbers()
    return plot.subplot


def articles_section(report: ReportContext) -> Iterator[Block]:
    """A few articles, with each system's picks marked."""
    split = report.outputs.split(report.split)
    yield Text(
        f"These {report.split} articles are chosen by where their best sentences lie, and not by any "
        f"system’s score. Under each reference is every system’s {report.score_name} on the article. Beyond "
        f"sentence {_SENTENCES}, only picked sentences are shown.",
        shareable=withheld("the sample articles"),
    )
    for row, title in {_typical(split, quantile): title for title, quantile in _ARTICLES.items()}.items():
        yield _article(report, row, title)


def _typical(split: Split, quantile: float) -> int:
    """The document at that quantile of the extractive index, among those of a readable length."""
    assert split.oracle.picks is not None
    rows, index = _indexed(split)
    counts = split.sentence_counts[rows]
    readable = (counts >= 2 * split.oracle.picks.shape[1]) & (counts <= _SENTENCES)
    if readable.sum() >= len(_ARTICLES):
        rows, index = rows[readable], index[readable]
    return int(rows[np.argsort(index, kind="stable")[int(quantile * len(rows))]]) if len(rows) else 0


def _article(report: ReportContext, row: int, title: str) -> Article:
    outputs, split = report.outputs, report.split
    document, systems = outputs.split(split).document(row), [*map(report.system, report.main_systems)]
    picks = {system: outputs.picks(system.name, split)[row] for system in systems}
    sentences = [
        Sentence(index + 1, shortened(text, _LETTERS), [s for s in systems if index in picks[s]])
        for index, text in enumerate(document.sentences[: outputs.corpus.max_sentences])
    ]
    return Article(
        title=title,
        id=shortened(document.id, 80),
        reference=[shortened(text, _LETTERS) for text in document.reference[:_SENTENCES]],
        length=len(document.sentences),
        sentences=[sentence for sentence in sentences if sentence.number <= _SENTENCES or sentence.picked_by],
        scores=[(s, f"{outputs.scores(s.name, split).mean[row]:.{report.decimals() - 1}f}") for s in systems],
    )
