"""`rouge-score` has the last word: it scores a sample of every system's summaries again, from their text."""

import importlib.metadata
from collections.abc import Sequence

import numpy as np

from orchestrator.analysis.outputs import StudyOutputs
from orchestrator.artifacts.results import JudgeResult
from trainables.corpus.store import sample_indices
from trainables.errors import RunError
from trainables.rouge.scores import ROUGE_NAMES
from trainables.rouge.tokenizers import get_tokenizer

DOCUMENTS = 12
_TOLERANCE = 1e-6


class _UnicodeWords:
    """`rouge-score` reads only ASCII, so for other scripts it is given our words, and checks the rest."""

    def tokenize(self, text: str) -> list[bytes]:
        return get_tokenizer("unicode").split(text)


def judge(outputs: StudyOutputs) -> JudgeResult:
    """Check the test split, or validation in a study that has not been tested. A difference is a RunError."""
    from rouge_score.rouge_scorer import RougeScorer
    from rouge_score.tokenizers import DefaultTokenizer

    words = DefaultTokenizer(use_stemmer=True) if outputs.corpus.tokenizer == "english" else _UnicodeWords()
    scorer, name = RougeScorer(ROUGE_NAMES, tokenizer=words), outputs.splits[-1]
    split, differences = outputs.split(name), []
    for row in sample_indices(len(split), DOCUMENTS, outputs.study.seed):
        document = split.document(row)
        references = [_lines(reference) for reference in (document.reference, *document.alternatives)]
        for system in outputs.systems:
            ours = outputs.scores(system, name)[np.array([row])]
            assert ours.picks is not None
            summary = _lines([document.sentences[index] for index in ours.picks[0] if index >= 0])
            scores = scorer.score_multi(references, summary)
            theirs = np.array([100 * scores[kind].fmeasure for kind in ROUGE_NAMES])
            differences.append(float(np.abs(ours.f1[0] - theirs).max()))
            if not differences[-1] <= _TOLERANCE:
                raise RunError(
                    f"leadsum and rouge-score disagree on {system}'s summary of the {name} document "
                    f"{document.id}: {ours.f1[0].round(4).tolist()} against {theirs.round(4).tolist()}. "
                    "No results were written. This is a fault in leadsum: please report it."
                )
    return JudgeResult(
        version=importlib.metadata.version("rouge-score"),
        split=name,
        summaries=len(differences),
        largest_difference=max(differences),
    )


def _lines(sentences: Sequence[str]) -> str:
    """ROUGE-Lsum takes each line for a sentence."""
    return "\n".join(sentence.replace("\n", " ") for sentence in sentences)
