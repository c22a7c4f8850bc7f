"""Every summariser learns what its objective asks for, on documents where the objectives disagree."""

import numpy as np
import pytest

from tests.bench import examples, finish
from tests.planted import WORDS
from trainables.corpus.document import Document
from trainables.rouge.objective import Objective
from trainables.saved import load_trainable

ROUGE_1, ROUGE_2 = Objective((1, 0, 0)), Objective((0, 1, 0))


def two_sided(count, seed):
    """`crucially` opens the reference's words in reverse, and `besides` a short run of them, in order."""
    rng = np.random.default_rng(seed)
    for number in range(count):
        words = rng.choice(WORDS, 22, replace=False).tolist()
        rows = [["crucially", *words[:10][::-1]], ["besides", *words[:4]], words[10:16], words[16:]]
        sentences = [" ".join(rows[row]) for row in rng.permutation(4)]
        yield Document(str(number), sentences, [" ".join(words[:10])])


@pytest.fixture(scope="module")
def splits(bench):
    return bench.split(list(two_sided(192, 0)), k=1), bench.split(list(two_sided(12, 1)), k=1)


def openings(split, picks):
    return [split.document(row).sentences[pick[0]].split()[0] for row, pick in enumerate(picks)]


@pytest.mark.parametrize("name", ["banditsum", "bertsum", "subset_ranker", "coverage"])
@pytest.mark.parametrize(("objective", "opening"), [(ROUGE_1, "crucially"), (ROUGE_2, "besides")])
def test_a_saved_model_picks_by_its_objective(bench, splits, name, objective, opening):
    train, validation = (split.with_objective(objective) for split in splits)
    loop = bench.loop(name, train, validation, k=1, epochs=5, validations=1, layers=0, members=1)
    assert finish(loop)[-1]["score"] > 0.85 * validation.oracle.mean.mean()
    served = load_trainable(bench.saved(loop.model, name))
    picks = [pick.indices for pick in served.pick(examples(splits[1]), 1)]
    assert openings(validation, picks).count(opening) >= 10  # of 12


def test_a_split_s_lead_and_oracle_follow_its_objective(splits):
    split = splits[1]
    assert set(openings(split, split.oracle.picks)) == {"besides"}
    sample = split.with_objective(ROUGE_1).sample(5)
    assert set(openings(sample, sample.oracle.picks)) == {"crucially"}
    np.testing.assert_allclose(sample.lead.mean, split.sample(5).lead.f1[:, 0])
    within = split.with_objective(Objective((1, 0, 0), "recall", 10))  # the longest sentence does not fit
    assert set(openings(within, within.oracle.picks)) == {"besides"}
    np.testing.assert_allclose(within.oracle.mean, 40)
    assert (within.lead.counts[:, 3] <= 10).all()


def test_cached_targets_are_kept_apart_by_objective(bench, splits):
    def targets(objective):
        train = splits[0].with_objective(objective)
        return bench.model("subset_ranker", train).triplet_targets(examples(train, 2), 4)

    assert not np.allclose(targets(ROUGE_1), targets(ROUGE_2))
