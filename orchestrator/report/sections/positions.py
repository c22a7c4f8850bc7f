"""Where in a document each system looks (thesis, Figures 3.4 and 3.5)."""

from collections.abc import Iterator

import numpy as np

from orchestrator.report.blocks import Block, Figure, Panel, shortened
from orchestrator.report.drawing import plotting
from orchestrator.report.material import Material
from orchestrator.report.sections.articles import typical
from orchestrator.report.tables import printable

_POSITIONS = 25
_ARTICLE_PANELS = 4


def blocks(material: Material) -> Iterator[Block]:
    yield Figure(
        title="Affinity and picks by position",
        source="Thesis, Figure 3.4",
        caption=f"The saved models on the {material.documents(material.split)}. Affinity is how much a model "
        "wants a sentence, averaged over the documents in which it sees that position. Each kind of model "
        "has its own scale for it, so compare the shapes. Picks above the oracle’s at the first positions "
        "are lead bias.",
        panels=[_affinities(material), _picks(material)],
    )
    yield _one_article(material)


def pick_shares(picks: np.ndarray, positions: int) -> np.ndarray:
    """[positions] the percentage of documents whose summary has the sentence there."""
    return 100 * np.bincount(picks[picks >= 0], minlength=positions)[:positions] / len(picks)


def _affinity(material: Material, name: str, split: str) -> np.ndarray:
    return material.evidence.outputs(name, split)[0].arrays["affinity"].astype(float)


def _positions(material: Material) -> np.ndarray:
    return np.arange(1, 1 + min(_POSITIONS, material.evidence.split(material.split).sentence_counts.max()))


def _affinities(material: Material) -> Panel:
    x, title = _positions(material), f"Affinity, {material.split}"
    with plotting("affinity-by-position", title, "Sentence", "Mean affinity", material.mark) as plot:
        for name in material.evidence.study.summarizers():
            affinity = np.ma.masked_invalid(_affinity(material, name, material.split)[:, : len(x)])
            plot.curve(material.system(name), x, affinity.mean(axis=0))
        plot.whole_numbers()
    return plot.panel


def _picks(material: Material) -> Panel:
    x, title = _positions(material), f"Picks, {material.split}"
    with plotting("picks-by-position", title, "Sentence", "Documents that pick it, %", material.mark) as plot:
        for name in [*material.evidence.study.summarizers(), "oracle"]:
            picks = material.evidence.outputs(name, material.split)[0].arrays["picks"]
            plot.curve(material.system(name), x, pick_shares(picks, len(x)))
        plot.whole_numbers()
    return plot.panel


def _one_article(material: Material) -> Figure:
    validation, systems = material.evidence.split("validation"), material.evidence.study.systems
    row = typical(validation, 0.75)
    article = shortened(printable(validation.document(row).id), 60)
    first = ("banditsum", "banditsum_kl", material.results["recommended"])
    names = [name for name in dict.fromkeys([*first, *systems]) if name in systems][:_ARTICLE_PANELS]
    return Figure(
        title="One article’s affinities",
        source="Thesis, Figure 3.5",
        caption=f"Each sentence of the validation article “{article}”, "
        "chosen because its best sentences come late. Solid bars are the model’s picks, and triangles mark "
        "the oracle’s.",
        panels=[_bars(material, name, row, number) for number, name in enumerate(names, start=1)],
    )


def _bars(material: Material, name: str, row: int, number: int) -> Panel:
    system, affinity = material.system(name), _affinity(material, name, "validation")[row]
    picks, oracle = (
        material.evidence.outputs(n, "validation")[0].arrays["picks"][row] for n in (name, "oracle")
    )
    seen, oracle = np.flatnonzero(np.isfinite(affinity)), oracle[oracle >= 0]
    with plotting(f"article-{number}", system.title, "Sentence", "Affinity", material.mark, 1.3) as plot:
        colours = [system.colour + ("ff" if index in picks else "55") for index in seen]
        plot.axes.bar(seen + 1, affinity[seen], color=colours)
        plot.line(
            oracle + 1, [1.04] * len(oracle), marker="v", markersize=5, color="black", linestyle="",
            transform=plot.axes.get_xaxis_transform(), clip_on=False,
        )  # fmt: skip
        plot.axes.set_xlim(0.3, max(len(seen), oracle.max() + 1) + 0.7)
        plot.whole_numbers()
    return plot.panel
