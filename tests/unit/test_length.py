import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trainables.batching import BATCH_WORDS, batches_by_words
from trainables.length import Length, fill, first_copies, fit, word_counts

# A sentence is one word, some number of times, so that its repeats and its cost can be told by eye.
SENTENCES = st.lists(
    st.builds(lambda word, times: " ".join([word] * times), st.sampled_from("abc"), st.integers(1, 6)),
    min_size=1,
    max_size=12,
)
LENGTHS = st.builds(Length, st.none() | st.integers(1, 5), st.none() | st.integers(1, 30))


@pytest.mark.parametrize(
    "copy",
    [
        "We won't stop in December.",
        "WE WON’T STOP IN DECEMBER",
        "“We won't  stop\nin December,”",
        "`` we wo n't stop in december . ''",
        "«\u00a0We won't stop in December\u00a0»!",
    ],
)
def test_a_pull_quote_is_a_repeat(copy):
    assert first_copies(["Rain fell.", "We won't stop in December.", copy]).tolist() == [0, 1, 1]


@pytest.mark.parametrize(
    "pair",
    [
        ("Sales rose 1.5%.", "Sales rose 15%."),
        ("It was -3 degrees.", "It was 3 degrees."),
        ("She left.", "She left?"),
        ("雨が降った。", "雪が降った。"),
        ("It costs $5.", "It costs €5."),
    ],
)
def test_sentences_that_say_different_things_are_not(pair):
    assert first_copies(pair).tolist() == [0, 1]


def test_words_are_counted_between_spaces():
    assert word_counts(["A well-known (and\nold) fact .", "雨が降った。", " "]).tolist() == [6, 1, 0]


@given(SENTENCES, LENGTHS, st.randoms(use_true_random=False))
def test_a_filled_summary_keeps_its_caps_and_has_no_room_left(sentences, length, rng):
    ranking = rng.sample(range(len(sentences)), len(sentences))
    picked = fill(ranking, sentences, length).tolist()

    def is_allowed(indices):
        texts = [sentences[index] for index in indices]
        return (
            len(set(texts)) == len(texts)
            and len(texts) <= (length.sentences or len(texts))
            and len(" ".join(texts).split()) <= (length.words or np.inf)
        )

    assert picked == sorted(picked)
    assert is_allowed(picked)
    for place, index in enumerate(ranking):
        better = [other for other in ranking[:place] if other in picked]
        assert (index in picked) == is_allowed([*better, index])


@given(SENTENCES, st.integers(1, 5), st.randoms(use_true_random=False))
def test_a_pick_changes_only_where_it_has_a_repeat(sentences, k, rng):
    picked = sorted(rng.sample(range(len(sentences)), min(k, len(sentences))))
    fitted = fit(picked, [rng.random() for _ in sentences], sentences, Length(k)).tolist()
    before, after = ({sentences[index] for index in indices} for indices in (picked, fitted))
    assert len(fitted) == len(after) == min(k, len(set(sentences)))
    assert before <= after
    assert fitted == picked or len(before) < len(picked)


@given(st.lists(st.integers(1, 2 * BATCH_WORDS), max_size=30), st.integers(1, 8))
def test_batches_keep_the_order_and_their_bounds(sizes, most):
    batches = list(batches_by_words(sizes, int, most))
    assert [size for batch in batches for size in batch] == sizes
    for batch, following in zip(batches, [*batches[1:], None], strict=False):
        assert len(batch) == 1 or (len(batch) <= most and len(batch) * max(batch) <= BATCH_WORDS)
        assert (
            not following or len(batch) == most or (len(batch) + 1) * max(*batch, following[0]) > BATCH_WORDS
        )


def test_a_full_batch_does_not_wait_for_the_next_document():
    documents = iter([1, 2, 3])
    assert next(batches_by_words(documents, int, 2)) == [1, 2]
    assert list(documents) == [3]
