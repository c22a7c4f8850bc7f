import numpy as np

from trainables.training.batches import generators


def test_the_generators_and_their_children_are_numpys():
    keys = np.random.default_rng(0).integers(2**32, size=(300, 4), dtype=np.uint32)
    keys[:3] = [[0, 0, 0, 0], [0, 1, 287_226, 1], [2**32 - 1] * 4]
    for key, ours in zip(keys.tolist(), generators(keys), strict=True):
        theirs = np.random.default_rng(key)
        assert ours.bit_generator.state == theirs.bit_generator.state
        for _ in range(2):
            assert ours.spawn(2)[1].random() == theirs.spawn(2)[1].random()
