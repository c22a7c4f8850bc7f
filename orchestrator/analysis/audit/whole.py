"""What documents look like when they are read to the end, however few sentences the corpus was cut to."""

from collections.abc import Iterator, Sequence

import numpy as np

from orchestrator.analysis.audit import bias
from orchestrator.analysis.audit.reading import Uncut
from orchestrator.analysis.audit.records import Spread, TextLength, WholeDocuments
from trainables.corpus.example import Example
from trainables.corpus.split import proportion_score
from trainables.corpus.store import Corpus, Split, sample_indices
from trainables.rouge.oracle import free_oracle
from trainables.rouge.scorer import summary_counts
from trainables.rouge.scores import Scores

_DOCUMENTS = 1000


def whole_documents(corpus: Corpus, parts: Sequence[Split], k: int) -> WholeDocuments:
    """Lengths, and the oracle at its own length beside Lead-k, on a seeded sample of `parts`."""
    sizes, references, picks, lead_rows, oracle_rows = [], [], [], [], []
    for example in _sample(corpus, parts):
        sizes.append((len(example), len(example.words)))
        references.append((len(example.reference_bounds) - 1, len(example.reference)))
        picks.append(free_oracle(example).astype(np.int64))
        lead_rows.append(summary_counts(example, np.arange(min(k, len(example)))))
        oracle_rows.append(summary_counts(example, picks[-1]))
    lead, oracle = Scores(np.stack(lead_rows)), Scores(np.stack(oracle_rows))
    picked = np.array([len(own) for own in picks])
    positions = np.concatenate(picks)
    return {
        "documents": len(sizes),
        "lengths": {
            "document": _length(*np.transpose(sizes)),
            "reference": _length(*np.transpose(references)),
            "oracle": _length(picked, oracle.counts[:, 3]),
        },
        "lead_sentences": k,
        "lead": lead.summary(),
        "oracle": oracle.summary(),
        "headroom": float(oracle.mean.mean() - lead.mean.mean()),
        "late_share": bias.late_share(proportion_score(lead, oracle)),
        "oracle_positions": bias.positions(positions),
        "oracle_tenths": _tenths(positions, np.array(sizes)[:, 0].repeat(picked)),
        "oracle_unread": 100 * int((positions >= corpus.max_sentences).sum()) / max(len(positions), 1),
    }


def _sample(corpus: Corpus, parts: Sequence[Split]) -> Iterator[Example]:
    drawn, start = sample_indices(sum(map(len, parts)), _DOCUMENTS), 0
    for part in parts:
        own = drawn[(start <= drawn) & (drawn < start + len(part))]
        yield from Uncut(corpus, part.take(own - start))
        start += len(part)


def _length(sentences: np.ndarray, words: np.ndarray) -> TextLength:
    return {"sentences": _spread(sentences), "words": _spread(words)}


def _spread(counts: np.ndarray) -> Spread:
    low, high = np.percentile(counts, [10, 90], method="nearest")
    return {"mean": float(counts.mean()), "low": int(low), "high": int(high)}


def _tenths(positions: np.ndarray, sentences: np.ndarray) -> list[float]:
    """A sentence is shared between the tenths that it spans, or short documents would leave some empty."""
    edges = np.arange(11) / 10
    before_edge = np.clip(edges * sentences[:, None] - positions[:, None], 0, 1)
    return (100 * np.diff(before_edge.sum(axis=0)) / max(len(positions), 1)).tolist()
