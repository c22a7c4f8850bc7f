"""What one member thinks of a document, and the summary that several opinions come to."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np

from trainables.corpus.example import Example
from trainables.length import Length, fit
from trainables.summarizers.base import Pick, Summarizer, top_k
from trainables.summarizers.coverage.decoder import Decoder
from trainables.summarizers.coverage.forecast import Forecast, best_copies
from trainables.summarizers.coverage.model import Coverage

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
