"""The score of the first k sentences, for every k, and the best k."""

import itertools
from collections.abc import Iterable

import numpy as np

from orchestrator.analysis.audit.reading import Uncut, training_documents
from orchestrator.analysis.audit.records import BestLead
from orchestrator.artifacts.results import ScoreSummary
from trainables.corpus.store import Corpus, Split
from trainables.length import MOST_PICKS
from trainables.rouge.leads import lead_counts
from trainables.rouge.scores import COUNTS, ROUGE_NAMES, Scores

_SHORTEST_CURVE = 10
_CHOICE_DOCUMENTS = 10_000
_CHUNK = 1024  # documents whose counts are held at once


def lead_curve(corpus: Corpus, parts: Iterable[Split]) -> dict[str, ScoreSummary]:
    """Lead-1 to Lead-100, by k. Past Lead-10 and Lead-K, the curve ends where the longest document does."""
    lengths = np.arange(1, max(MOST_PICKS, corpus.sentences) + 1)
    examples = itertools.chain.from_iterable(Uncut(corpus, part, len(lengths)) for part in parts)
    documents, f1, words = 0, np.zeros((len(lengths), len(ROUGE_NAMES))), np.zeros(len(lengths))
    while chunk := [lead_counts(example, lengths) for example in itertools.islice(examples, _CHUNK)]:
        counts = np.stack(chunk)
        documents += len(chunk)
        f1 += Scores(counts.reshape(-1, COUNTS)).f1.reshape(len(chunk), *f1.shape).sum(axis=0)
        words += counts[:, :, 3].sum(axis=0)
    longest = max(_SHORTEST_CURVE, corpus.sentences, 1 + int(words.argmax()))
    return {
        str(k): {
            "documents": documents,
            **dict(zip(ROUGE_NAMES, (f1[k - 1] / documents).tolist(), strict=True)),
            "mean": float(f1[k - 1].mean() / documents),
            "words": float(words[k - 1] / documents),
        }
        for k in range(1, longest + 1)
    }


def best_lead(corpus: Corpus) -> BestLead | None:
    """Chosen on documents that no study of this corpus tests on; None where there are none."""
    if "validation" in corpus.parts and len(corpus.parts) > 1:
        name, documents = "validation", corpus.part("validation")
    elif (train := training_documents(corpus)) is not None:
        name, documents = "train", train
    else:
        return None
    curve = lead_curve(corpus, [documents.sample(_CHOICE_DOCUMENTS)])
    return {"k": int(max(curve, key=lambda k: curve[k]["mean"])), "chosen_on": name}
