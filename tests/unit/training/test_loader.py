import threading

import numpy as np
import pytest
import torch

from tests.bench import ENCODERS, finish
from tests.planted import planted_documents
from tests.unit.training.test_trainer import with_memory_for
from trainables.training.batches import Batches, Loader


def prefetching(loop):
    loop.loader = Loader(loop.batches, loop.model, loop.workers, prefetch=True)
    return loop


@pytest.mark.parametrize(("name", "encoder"), [*(("banditsum", e) for e in ENCODERS), ("coverage", "light")])
def test_prefetching_changes_no_weight_even_where_a_step_is_tried_again(bench, name, encoder):
    train, validation = (split.sample(10) for split in bench.data(name))
    plain, ahead = (
        with_memory_for(2, bench.loop(name, train, validation, encoder=encoder, batch_size=4))
        for _ in range(2)
    )
    finish(plain)
    finish(prefetching(ahead))
    torch.testing.assert_close(ahead.model.state_dict(), plain.model.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(("name", "encoder"), [*(("banditsum", e) for e in ENCODERS), ("coverage", "light")])
def test_a_thread_collates_the_next_step_and_the_step_does_not_repeat_it(bench, name, encoder):
    loop = prefetching(bench.loop(name, encoder=encoder))
    component = loop.model if name == "coverage" else loop.model.encoder
    threads, collate, calls = [], component.collate, threading.Semaphore(0)

    def recorded(examples):
        threads.append(threading.current_thread())
        calls.release()
        return collate(examples)

    component.collate = recorded
    loop.step(0)
    loop.step(1)
    assert all(calls.acquire(timeout=30) for _ in range(3))
    assert len(threads) == 3
    assert threading.current_thread() not in threads


@pytest.mark.parametrize("workers", [2, 3, 8])
def test_workers_share_a_batch_evenly(bench, workers):
    train = bench.split(planted_documents(100, 0, 0, sentences=(2, 25)))
    batches, words = Batches(train, 32, 0), np.array([len(train[index].words) for index in range(100)])
    for indices in map(batches.indices, range(4)):
        shares = batches.shares(indices, workers)
        assert sorted(np.concatenate(shares)) == sorted(indices)
        assert np.ptp([len(share) for share in shares]) <= 1
        if len(indices) % workers == 0:
            assert np.ptp([words[share].sum() for share in shares]) <= np.ptp(words[indices])
