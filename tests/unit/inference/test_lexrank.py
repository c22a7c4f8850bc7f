"""LexRank, against sumy's graph and power method."""

import subprocess
import sys

import numpy as np
import pytest
from sumy.summarizers.lex_rank import LexRankSummarizer

import leadsum

RIVER = [
    "Nobody expected rain.",
    "The river flooded the valley.",
    "The river flooded the town and closed the school.",
    "***",
    "The school closed early.",
    "Prices rose in March.",
    "The town lies on a hill.",
]


def sumy_scores(sentences):
    """sumy leaves out the paper's damping, so that is added to its matrix."""
    sumy, words, count = LexRankSummarizer(), [s.split() for s in sentences], len(sentences)
    matrix = sumy._create_matrix(words, sumy.threshold, sumy._compute_tf(words), sumy._compute_idf(words))
    scores = sumy.power_method(0.85 * matrix + 0.15 / count, 1e-10)
    return count * scores / scores.sum()


@pytest.mark.parametrize("seed", range(8))
def test_the_scores_are_sumy_s(seed):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(4, 25, rng.integers(5, 50))
    sentences = [" ".join(f"w{word % 300}" for word in rng.zipf(1.3, length)) for length in lengths]
    summary, expected = leadsum.load_model("lexrank").summarize(sentences), sumy_scores(sentences)
    np.testing.assert_allclose(summary.scores, expected, atol=1e-3)
    assert expected[summary.indices].sum() == pytest.approx(np.sort(expected)[-3:].sum(), abs=1e-3)


def test_it_keeps_to_a_length_and_passes_over_repeats_and_sentences_with_no_word():
    model = leadsum.load_model("lexrank")
    assert model.summarize(RIVER, 1).indices == [2]
    assert model.summarize([*RIVER, RIVER[2]], 6).indices == [0, 1, 2, 4, 5, 6]
    assert 0 < model.summarize(RIVER, words=8).words <= 8


@pytest.mark.parametrize(
    "sentences", [["One."], ["One.", "Two."], ["***", "…"], ["雨が降った。", "川が溢れた。"]]
)
def test_of_equals_it_takes_the_first(sentences):
    assert leadsum.load_model("lexrank").summarize(sentences, 1).indices == [0]


def test_it_needs_no_torch():
    code = f"import leadsum, sys; leadsum.load_model('lexrank').summarize({RIVER}); print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True, text=True).stdout
    assert not {"torch", "ray", "pydantic"} & set(imported.split())
