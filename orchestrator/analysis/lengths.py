"""How long each system's summaries are, beside the references."""

import numpy as np

from orchestrator.analysis.outputs import StudyOutputs
from orchestrator.artifacts.results import Lengths, MeanLength
from trainables.length import count_words


def mean_lengths(outputs: StudyOutputs, split: str) -> Lengths:
    """Of the saved models. Words are counted between spaces, as a word budget counts them."""
    documents = outputs.split(split)
    picks = {name: outputs.of(name, split)[0].arrays["picks"] for name in outputs.systems}
    references, totals = np.zeros(2), {name: np.zeros(2) for name in picks}
    for row in range(len(documents)):
        document = documents.document(row)
        references += len(document.reference), sum(map(count_words, document.reference))
        for name, own in picks.items():
            summary = [document.sentences[index] for index in own[row].tolist() if index >= 0]
            totals[name] += len(summary), sum(map(count_words, summary))

    def mean(total: np.ndarray) -> MeanLength:
        sentences, words = (total / len(documents)).tolist()
        return MeanLength(sentences=sentences, words=words)

    return Lengths(references=mean(references), systems={name: mean(total) for name, total in totals.items()})
