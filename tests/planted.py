"""Corpora with a planted signal, on which it is known what a model should learn."""

import random

from trainables.corpus.document import SPLITS, Document

WORDS = [a + b + c for a in "bdfgklmnprtv" for b in "aiou" for c in "kmptz"]
KEY_CUE = "Crucially"


def planted_documents(train, validation, test, seed=0, sentences=(7, 10)):
    """Three sentences at random places start with KEY_CUE, and they are the reference."""
    for name, split, rng in _draws(train, validation, test, seed):
        n = rng.randint(*sentences)
        key = sorted(rng.sample(range(n), min(3, n)))
        text = [_sentence(rng, KEY_CUE if s in key else "Besides") for s in range(n)]
        yield Document(name, text, [text[s] for s in key], {}, split)


def routing_documents(train, validation, test, seed=0):
    """Half of the documents open with "Bulletin", and their lead is the reference; the rest with "Feature".

    All have three later sentences that start with KEY_CUE: a feature's reference, a bulletin's decoys.
    So the lead and a specialist trained on features each fail on half, and routing on the cue fails on none.
    """
    for name, split, rng in _draws(train, validation, test, seed):
        n, early = rng.randint(9, 12), rng.random() < 0.5
        marked = sorted(rng.sample(range(3, n), 3))
        text = [_sentence(rng, KEY_CUE if s in marked else "Besides") for s in range(n)]
        text[0] = _sentence(rng, "Bulletin" if early else "Feature")
        reference = [text[s] for s in (range(3) if early else marked)]
        yield Document(name, text, reference, {"kind": "early" if early else "late"}, split)


def _draws(train, validation, test, seed):
    for split, size in zip(SPLITS, (train, validation, test), strict=True):
        for number in range(size):
            yield f"{split}-{number}", split, random.Random(f"{seed}/{split}/{number}")


def _sentence(rng, opening):
    return f"{opening} {' '.join(rng.sample(WORDS, 5))}."
