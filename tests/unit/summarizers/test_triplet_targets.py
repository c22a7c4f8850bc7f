import numpy as np

from trainables.rouge.oracle import all_subsets
from trainables.rouge.scorer import rewards
from trainables.summarizers.subset_ranker import target_marginals


def test_kept_targets_equal_fresh_ones_and_are_computed_once(bench, monkeypatch):
    model, train = bench.model("subset_ranker", temperature=0.05), bench.data("subset_ranker")[0]
    examples = [train[0], train[1], train[2].select([0, 1])]
    subsets = [all_subsets(len(example), 3) for example in examples]
    fresh = [target_marginals(s, rewards(e, s), 0.05, 12) for e, s in zip(examples, subsets, strict=True)]
    np.testing.assert_allclose(model.triplet_targets(examples, 12), fresh, atol=1e-6)
    monkeypatch.delattr("trainables.summarizers.subset_ranker.rewards")
    np.testing.assert_allclose(model.triplet_targets(examples, 12), fresh, atol=1e-6)
