"""Every system's scores, and the published ones (thesis, Tables 3.3 and 4.5)."""

from collections.abc import Iterator
from statistics import fmean, stdev

from orchestrator.report import published
from orchestrator.report.blocks import COUNT, GAIN, SCORE, SHARE, Block, Cell, Column, Table
from orchestrator.report.material import Material
from trainables.rouge.scores import Scores

ROUGE_COLUMNS = [Column(name, SCORE, "ROUGE F1") for name in ("R-1", "R-2", "R-L", "Mean")]
OVERLAP_COLUMN = Column("Lead overlap %", SHARE)


def blocks(material: Material) -> Iterator[Block]:
    for split in reversed(material.evidence.splits):
        yield _scores(material, split)
    if material.is_comparable:
        yield _beside_published(material)


def rouge_cells(scores: Scores) -> list[Cell]:
    return [*scores.f1.mean(axis=0).tolist(), float(scores.mean.mean())]


def _scores(material: Material, split: str) -> Table:
    evidence = material.evidence
    has_seeds = max(evidence.assembled["seeds"].values()) > 1
    columns = [Column("System"), *ROUGE_COLUMNS, Column("Gain", GAIN), Column("Precision", SHARE)]
    columns += [Column("Recall", SHARE), Column("Words", SHARE), OVERLAP_COLUMN]
    seeds = [Column("n", COUNT, "Seeds"), Column("Mean", SCORE, "Seeds"), Column("SD", SCORE, "Seeds")]
    return Table(
        name=f"scores-{split}",
        title=f"Scores on {split}",
        source="Thesis, Tables 3.3 and 4.5",
        caption=f"Each saved model on the {material.documents(split)}. Gain is mean ROUGE less the lead’s. "
        "Precision and recall are means over the three ROUGE measures, and words is a summary’s mean length. "
        "Lead overlap is the share of picked sentences that are in the lead. An oracle reads the reference, "
        "so it is no system to use. "
        + ("SD is the sample deviation between seeds." if has_seeds else "Each system has one seed."),
        columns=columns + seeds * has_seeds,
        rows=[_row(material, n, split) + _seeds(material, n, split) * has_seeds for n in evidence.systems],
        strong=material.system(material.results["recommended"]),
        folded=split != material.split,
    )


def _row(material: Material, name: str, split: str) -> list[Cell]:
    scores = material.evidence.scores(name, split)
    gain = None if name == "lead" else material.mean(name, split) - material.mean("lead", split)
    sizes = [float(scores.precision.mean()), float(scores.recall.mean()), scores.summary()["words"]]
    return [material.system(name), *rouge_cells(scores), gain, *sizes, scores.lead_overlap()]


def _seeds(material: Material, name: str, split: str) -> list[Cell]:
    means = material.evidence.means(name, split).mean(axis=1).tolist()
    return [len(means), fmean(means), stdev(means)] if len(means) > 1 else [1, None, None]


def _beside_published(material: Material) -> Table:
    figures = [("Mean", SCORE), ("Gain", GAIN), ("Lead overlap %", SHARE)]
    theirs = [("R-1", SCORE), ("R-2", SCORE), ("R-L", SCORE), *figures]
    return Table(
        name="published",
        title="Beside the published results",
        source="Thesis, Tables 3.3 and 4.5",
        caption=f"Ours are on the {material.documents(material.split)}, averaged over seeds; the published "
        "ones are on the full CNN/Daily Mail test split. The data and its tokenisation differ, and so does "
        "the ROUGE implementation (theirs is Perl ROUGE-1.5.5). Compare the gains over Lead-3, not the "
        "levels. Rows are matched by name, so a system’s encoder and training may differ from the paper’s."
        + " BertSum’s and MatchSum’s figures are their authors’."
        * ("bertsum" in material.evidence.systems),
        columns=[
            Column("System"),
            *(Column(name, form, "Ours") for name, form in figures),
            *(Column(name, form, "Published") for name, form in theirs),
        ],
        rows=[
            [material.system(name), *_ours(material, name), *_theirs(name)]
            for name in material.evidence.systems
            if name in published.SCORES or name in material.evidence.study.systems
        ],
        strong=material.system(material.results["recommended"]),
    )


def _ours(material: Material, name: str) -> list[Cell]:
    mean = float(material.evidence.means(name, material.split).mean())
    overlap = fmean(o.scores.lead_overlap() for o in material.evidence.outputs(name, material.split))
    return [mean, None if name == "lead" else mean - material.mean("lead", material.split), overlap]


def _theirs(name: str) -> list[Cell]:
    if name not in published.SCORES:
        return [None] * 6
    rouge, overlap = published.SCORES[name][:3], published.SCORES[name][3]
    return [*rouge, fmean(rouge), None if name == "lead" else published_gain(name), overlap]


def published_gain(name: str) -> float:
    return fmean(published.SCORES[name][:3]) - fmean(published.SCORES["lead"][:3])
