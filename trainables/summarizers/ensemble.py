"""JOINED: What one member thinks of a document, and the summary that several opinions come to.

The ensemble as one summariser, and as one model folder with a folder inside for each member.

Greedy ensemble selection (Caruana et al., 2004), and its score by cross-fitting.

A validation split is small, and the trials are much alike, so most differences between them are chance.
A step is therefore taken only when its gain is clear.

The candidates' opinions of the documents that an ensemble is chosen on.
"""

import functools
import shutil
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from trainables.batching import batches_by_words, document_size
from trainables.corpus.example import Example
from trainables.length import Length, fit
from trainables.model_folder import (
    DESCRIPTION,
    ENSEMBLE,
    check_files,
    describe_model,
    length_fields,
    read_model_description,
    stored_length,
)
from trainables.rouge.scorer import rewards
from trainables.rouge.scores import is_clear_gain
from trainables.saved import load_trainable
from trainables.summarizers.base import Pick, Summarizer, top_k
from trainables.summarizers.coverage.decoder import Decoder, Forecast, best_copies
from trainables.summarizers.coverage.model import Coverage
from trainables.summarizers.weighing import Basis, Weighed

Opinion = Forecast | Pick  # a coverage model forecasts the reference; any other votes with its summary


def opinions_of(member: Summarizer, examples: Sequence[Example], length: Length) -> Sequence[Opinion]:
    if isinstance(member, Coverage):
        return member.forecasts(examples)
    return member.summarize(examples, length)


def shared_decoder(members: Sequence[Summarizer], weights: Sequence[float]) -> Decoder:
    """The mean of the settings that the coverage models among `members` chose for themselves."""
    own = [(asdict(m.decoder), w) for m, w in zip(members, weights, strict=True) if isinstance(m, Coverage)]
    if not own:
        return Decoder()
    settings, shares = zip(*own, strict=True)
    differing = [name for name, first in settings[0].items() if any(s[name] != first for s in settings)]
    means = {name: float(np.average([s[name] for s in settings], weights=shares)) for name in differing}
    return Decoder(**(settings[0] | means))


def combine(
    example: Example,
    opinions: Sequence[Opinion],
    weights: Sequence[float],
    decoder: Decoder,
    length: Length,
    fills_budget: bool = False,
) -> Pick:
    """Decode the mean forecast, in which a vote counts as affinity. With no forecast, count the votes."""
    forecast, affinity = pooled(example, opinions, weights)
    if forecast is not None:
        return Pick(decoder.decode(forecast, length, fills_budget), affinity)
    k = length.sentences or round(np.average([_size(opinion) for opinion in opinions], weights=weights))
    return Pick(fit(top_k(affinity, max(k, 1)), affinity, example.sentences, length, fills_budget), affinity)


def pooled(
    example: Example, opinions: Sequence[Opinion], weights: Sequence[float]
) -> tuple[Forecast | None, np.ndarray]:
    """The mean of the forecasts that cover all that was read, if any does, and each sentence's mean vote."""
    read = max(len(opinion.affinity) for opinion in opinions)  # an encoder may truncate
    affinity = np.average([_votes(opinion, read) for opinion in opinions], axis=0, weights=weights)
    whole = [
        (opinion, weight)
        for opinion, weight in zip(opinions, weights, strict=True)
        if isinstance(opinion, Forecast) and len(opinion.affinity) == read
    ]
    if not whole:
        return None, affinity
    forecasts, shares = zip(*whole, strict=True)
    mean = _mean(forecasts, shares, affinity)
    if len(mean.distinct) < read:  # the members may each prefer another copy of a sentence
        mean = replace(mean, distinct=best_copies(example.sentences[:read], affinity))
    return mean, affinity


def _mean(forecasts: Sequence[Forecast], weights: Sequence[float], affinity: np.ndarray) -> Forecast:
    shares = np.array(weights, np.float32) / np.float32(sum(weights))
    return replace(
        forecasts[0],
        stem_gains=shares @ np.stack([forecast.stem_gains for forecast in forecasts]),
        bigram_gains=shares @ np.stack([forecast.bigram_gains for forecast in forecasts]),
        affinity=affinity,
        reference_length=float(shares @ [forecast.reference_length for forecast in forecasts]),
    )


def _votes(opinion: Opinion, sentences: int) -> np.ndarray:
    """[sentences] from 0 to 1. Affinities differ in scale between models, so only their order counts."""
    votes, read = np.zeros(sentences), len(opinion.affinity)
    if isinstance(opinion, Forecast):
        votes[:read] = opinion.affinity
        return votes
    votes[np.argsort(-opinion.affinity, kind="stable")] = 1 / (3 + np.arange(read))
    votes[opinion.indices[opinion.indices < sentences]] += 2 / 3
    return votes


def _size(opinion: Opinion) -> float:
    """The sentences that it would pick."""
    return len(opinion.indices) if isinstance(opinion, Pick) else float(opinion.affinity.sum())


class Ensemble(Summarizer):
    """It is never trained, and has no encoder or weights of its own.

    Args:
        members: Summarisers of one study.
        weights: How much each counts.
    """

    basis = Basis("Vote", "A sentence's vote is the members' mean, from their picks and their rankings.")

    def __init__(self, members: Sequence[Summarizer], weights: Sequence[float]) -> None:
        nn.Module.__init__(self)
        self.members: Any = nn.ModuleList(members)
        self.weights, self.context = weights, members[0].context
        self.fills_budget = members[0].fills_budget
        self.decoder = shared_decoder(members, weights)
        self.decoding = asdict(self.decoder)

    def pick(self, examples: Sequence[Example], k: int) -> list[Pick]:
        return self.summarize(examples, Length(k))

    def summarize(self, examples: Sequence[Example], length: Length) -> list[Pick]:
        by_member = [opinions_of(member, examples, length) for member in self.members]
        return [
            combine(example, opinions, self.weights, self.decoder, length, self.fills_budget)
            for example, *opinions in zip(examples, *by_member, strict=True)
        ]

    def weigh(self, examples: Sequence[Example], length: Length) -> list[Weighed]:
        by_member = [opinions_of(member, examples, length) for member in self.members]
        fills, weighed = self.fills_budget, []
        for example, *opinions in zip(examples, *by_member, strict=True):
            forecast, _ = pooled(example, opinions, self.weights)
            if forecast is None:
                pick = combine(example, opinions, self.weights, self.decoder, length, fills)
                weighed.append(Weighed(*pick, self.basis))
            else:
                weighed.append(self.decoder.weigh(example, forecast, length, fills, self.context.tokenizer))
        return weighed


def save_ensemble(members: Sequence[Path], weights: Sequence[float], folder: Path) -> None:
    """Copy these saved models into `folder`, and describe them as one."""
    shutil.rmtree(folder, ignore_errors=True)
    names = [f"member-{place}" for place in range(len(members))]
    for name, member in zip(names, members, strict=True):
        shutil.copytree(member, folder / name)
    first = read_model_description(members[0])
    describe_model(
        folder,
        ENSEMBLE,
        first["sentences"],
        first["max_sentences"],
        first["tokenizer"],
        **length_fields(stored_length(first)),
        params={},
        members=[{"folder": name, "weight": weight} for name, weight in zip(names, weights, strict=True)],
    )


def load_saved(folder: Path) -> Any:
    """A trained model, or an ensemble of them."""
    stored = read_model_description(folder)
    if "members" not in stored:
        return load_trainable(folder)
    files = stored.get("files", {})  # each member's description vouches for the rest of its files
    check_files(folder, {name: files[name] for name in files if name.endswith(DESCRIPTION)})
    members = [load_trainable(folder / member["folder"]) for member in stored["members"]]
    return Ensemble(members, [member["weight"] for member in stored["members"]]).eval()


FOLDS = 5
_MOST_STEPS = 10
Weights = tuple[int, ...]  # how many times each candidate has been taken
Scorer = Callable[[Weights], np.ndarray]  # each document's score; it should cache


def select(
    score: Scorer, candidates: int, rows: np.ndarray, has_time: Callable[[], bool] = lambda: True
) -> Weights:
    """Begin with the best candidate and its peers, then add any candidate again while that clearly pays.

    Args:
        score: Of an ensemble, on every document.
        candidates: How many there are.
        rows: The mask of the documents to choose on.
        has_time: Whether to go on adding.
    """

    def own(weights: Weights) -> np.ndarray:
        return score(weights)[rows]

    alone = [_with((0,) * candidates, candidate) for candidate in range(candidates)]
    best = max(alone, key=lambda weights: own(weights).sum())
    chosen = tuple(int(not is_clear_gain(own(best) - own(weights))) for weights in alone)
    if is_clear_gain(own(best) - own(chosen)):
        chosen = best
    for _ in range(_MOST_STEPS):
        options = [_with(chosen, candidate) for candidate in range(candidates)]
        scores = {option: own(option) for option in options if has_time()}
        grown = max(scores, key=lambda option: scores[option].sum(), default=chosen)
        if not is_clear_gain(own(grown) - own(chosen)):
            break
        chosen = grown
    return chosen


def cross_fit(
    score: Scorer, candidates: int, documents: int, has_time: Callable[[], bool] = lambda: True
) -> list[Weights]:
    """For each document, the ensemble that was chosen without its fold."""
    folds = np.arange(documents) % FOLDS
    chosen = [select(score, candidates, folds != fold, has_time) for fold in range(min(FOLDS, documents))]
    return [chosen[fold] for fold in folds]


def taken(weights: Sequence[int]) -> list[int]:
    """The candidates that are members."""
    return [candidate for candidate, weight in enumerate(weights) if weight]


def _with(weights: Weights, candidate: int) -> Weights:
    return (*weights[:candidate], weights[candidate] + 1, *weights[candidate + 1 :])


_BATCH = 16


class CandidatePool:
    """Each candidate reads the documents once. Any ensemble's summaries then cost only their decoding."""

    def __init__(self, models: list[Summarizer], examples: list[Example]) -> None:
        self._models, self.examples, self._length = models, examples, models[0].context.length
        self._opinion_seconds: list[float] = []
        self._decoding_seconds = 0.0
        self._opinions = [self._ask(model) for model in models]
        self.picks = functools.cache(self._picks)
        self.scores = functools.cache(self._scores)

    def seconds(self, weights: Weights) -> float:
        """What that ensemble would take over these documents."""
        return sum(self._opinion_seconds[c] for c in taken(weights)) + self._decoding_seconds

    def _ask(self, model: Summarizer) -> dict[int, Opinion]:
        began, opinions = time.perf_counter(), dict[int, Opinion]()
        by_length = sorted(range(len(self.examples)), key=lambda place: len(self.examples[place]))
        for batch in batches_by_words(by_length, lambda place: _panel_size(self.examples[place]), _BATCH):
            examples = [self.examples[place] for place in batch]
            opinions.update(zip(batch, opinions_of(model, examples, self._length), strict=True))
        self._opinion_seconds.append(time.perf_counter() - began)
        return opinions

    def _picks(self, weights: Weights) -> list[Pick]:
        began, members = time.perf_counter(), taken(weights)
        shares = [weights[c] for c in members]
        decoder = shared_decoder([self._models[c] for c in members], shares)
        fills = self._models[members[0]].fills_budget
        picks = [
            combine(
                example, [self._opinions[c][place] for c in members], shares, decoder, self._length, fills
            )
            for place, example in enumerate(self.examples)
        ]
        self._decoding_seconds = time.perf_counter() - began
        return picks

    def _scores(self, weights: Weights) -> np.ndarray:
        pairs = zip(self.examples, self.picks(weights), strict=True)
        return np.array([rewards(e, pick.indices[None])[0] if len(pick.indices) else 0 for e, pick in pairs])


def _panel_size(example: Example) -> int:
    return document_size(len(example.words), len(example))
