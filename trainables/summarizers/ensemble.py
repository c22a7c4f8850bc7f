"""Several trained summarisers as one: combining their outputs, saving them, and choosing the members.

Members are chosen by greedy ensemble selection (Caruana et al., 2004), and scored by cross-fitting. A
validation split is small, and trials are much alike, so most differences between them are chance. A step of
the selection is therefore taken only when its gain is clear.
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
from trainables.rouge.scorer import summary_reward
from trainables.rouge.scores import is_clear_gain
from trainables.saved import load_trainable
from trainables.summarizers.base import Pick, Summarizer, top_k
from trainables.summarizers.coverage.decoder import Decoder, Forecast, best_copies
from trainables.summarizers.coverage.model import Coverage
from trainables.summarizers.weighing import Basis, Weighed

FOLDS = 5
_MOST_STEPS = 10
_BATCH = 16

MemberOutput = Forecast | Pick  # a coverage model gives its forecast, and any other model its summary
Weights = tuple[int, ...]  # how many times each candidate has been taken
Scorer = Callable[[Weights], np.ndarray]  # each document's score; it should cache


class Ensemble(Summarizer):
    """A summariser that combines others. It is never trained, and has no encoder or weights of its own.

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
        self.decoder = _mean_decoder(members, weights)
        self.decoding = asdict(self.decoder)

    def pick(self, examples: Sequence[Example], k: int) -> list[Pick]:
        return self.summarize(examples, Length(k))

    def summarize(self, examples: Sequence[Example], length: Length) -> list[Pick]:
        by_document = zip(examples, *(_run(member, examples, length) for member in self.members), strict=True)
        return [self.combine(example, outputs, length) for example, *outputs in by_document]

    def weigh(self, examples: Sequence[Example], length: Length) -> list[Weighed]:
        by_document = zip(examples, *(_run(member, examples, length) for member in self.members), strict=True)
        fills, weighed = self.fills_budget, []
        for example, *outputs in by_document:
            forecast, _ = self._average(example, outputs)
            if forecast is None:
                weighed.append(Weighed(*self.combine(example, outputs, length), self.basis))
            else:
                weighed.append(self.decoder.weigh(example, forecast, length, fills, self.context.tokenizer))
        return weighed

    def combine(self, example: Example, outputs: Sequence[MemberOutput], length: Length) -> Pick:
        """Decode the members' mean forecast, with their votes as its affinity. With none, go by the votes.

        Args:
            example: One document.
            outputs: Each member's, for that document.
            length: If it sets no number of sentences, a vote takes the mean of the members' numbers.
        """
        forecast, votes = self._average(example, outputs)
        if forecast is not None:
            return Pick(self.decoder.decode(forecast, length, self.fills_budget), votes)
        sizes = [len(o.indices) if isinstance(o, Pick) else float(o.affinity.sum()) for o in outputs]
        k = length.sentences or round(np.average(sizes, weights=self.weights))
        return Pick(fit(top_k(votes, max(k, 1)), votes, example.sentences, length, self.fills_budget), votes)

    def _average(
        self, example: Example, outputs: Sequence[MemberOutput]
    ) -> tuple[Forecast | None, np.ndarray]:
        """The mean of the forecasts that cover all that was read, if any, and each sentence's mean vote."""
        read = max(len(output.affinity) for output in outputs)  # an encoder may truncate
        votes = np.average([_votes(output, read) for output in outputs], axis=0, weights=self.weights)
        whole = [
            (output, weight)
            for output, weight in zip(outputs, self.weights, strict=True)
            if isinstance(output, Forecast) and len(output.affinity) == read
        ]
        if not whole:
            return None, votes
        forecasts, weights = zip(*whole, strict=True)
        shares = np.array(weights, np.float32) / np.float32(sum(weights))
        distinct = forecasts[0].distinct
        if len(distinct) < read:  # the members may each prefer another copy of a sentence
            distinct = best_copies(example.sentences[:read], votes)
        mean = replace(
            forecasts[0],
            stem_gains=shares @ np.stack([forecast.stem_gains for forecast in forecasts]),
            bigram_gains=shares @ np.stack([forecast.bigram_gains for forecast in forecasts]),
            reference_length=float(shares @ [forecast.reference_length for forecast in forecasts]),
            affinity=votes,
            distinct=distinct,
        )
        return mean, votes


def _run(member: Summarizer, examples: Sequence[Example], length: Length) -> Sequence[MemberOutput]:
    if isinstance(member, Coverage):
        return member.forecasts(examples)
    return member.summarize(examples, length)


def _votes(output: MemberOutput, sentences: int) -> np.ndarray:
    """[sentences] from 0 to 1. Affinities differ in scale between models, so only their order counts."""
    votes, read = np.zeros(sentences), len(output.affinity)
    if isinstance(output, Forecast):
        votes[:read] = output.affinity
        return votes
    votes[np.argsort(-output.affinity, kind="stable")] = 1 / (3 + np.arange(read))
    votes[output.indices[output.indices < sentences]] += 2 / 3
    return votes


def _mean_decoder(members: Sequence[Summarizer], weights: Sequence[float]) -> Decoder:
    """The mean of the settings that the coverage models among `members` chose for themselves."""
    own = [(asdict(m.decoder), w) for m, w in zip(members, weights, strict=True) if isinstance(m, Coverage)]
    if not own:
        return Decoder()
    settings, shares = zip(*own, strict=True)
    differing = [name for name, first in settings[0].items() if any(s[name] != first for s in settings)]
    means = {name: float(np.average([s[name] for s in settings], weights=shares)) for name in differing}
    return Decoder(**(settings[0] | means))


def save_ensemble(members: Sequence[Path], weights: Sequence[float], folder: Path) -> None:
    """Write an ensemble as one model folder, with a folder inside for each member.

    Args:
        members: The folders of the saved models.
        weights: How much each counts.
        folder: Is replaced.
    """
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
    """The model that `folder` holds: a trained model, or an ensemble of them."""
    stored = read_model_description(folder)
    if "members" not in stored:
        return load_trainable(folder)
    files = stored.get("files", {})  # each member's description vouches for the rest of its files
    check_files(folder, {name: files[name] for name in files if name.endswith(DESCRIPTION)})
    members = [load_trainable(folder / member["folder"]) for member in stored["members"]]
    return Ensemble(members, [member["weight"] for member in stored["members"]]).eval()


class CandidatePool:
    """Scores any ensemble of some candidates, each of which reads the documents only once.

    Args:
        models: The candidates.
        examples: The documents that the ensemble is chosen on.

    Attributes:
        picks: From an ensemble's weights to its summary of each document. It caches.
        scores: The same for those summaries' rewards: the `Scorer` that `select` takes.
    """

    def __init__(self, models: list[Summarizer], examples: list[Example]) -> None:
        self._models, self.examples, self._length = models, examples, models[0].context.length
        self._outputs: list[dict[int, MemberOutput]] = []  # of each candidate, by document
        self._model_seconds: list[float] = []
        self._decoding_seconds = 0.0
        by_length = sorted(range(len(examples)), key=lambda place: len(examples[place]))
        sizes = [document_size(len(example.words), len(example)) for example in examples]
        for model in models:
            began, outputs = time.perf_counter(), dict[int, MemberOutput]()
            for batch in batches_by_words(by_length, sizes.__getitem__, _BATCH):
                documents = [examples[place] for place in batch]
                outputs.update(zip(batch, _run(model, documents, self._length), strict=True))
            self._outputs.append(outputs)
            self._model_seconds.append(time.perf_counter() - began)
        self.picks = functools.cache(self._picks)
        self.scores = functools.cache(self._scores)

    def seconds(self, weights: Weights) -> float:
        """What that ensemble would take over these documents."""
        return sum(self._model_seconds[c] for c in taken(weights)) + self._decoding_seconds

    def _picks(self, weights: Weights) -> list[Pick]:
        began, members = time.perf_counter(), taken(weights)
        ensemble = Ensemble([self._models[c] for c in members], [weights[c] for c in members])
        picks = [
            ensemble.combine(example, [self._outputs[c][place] for c in members], self._length)
            for place, example in enumerate(self.examples)
        ]
        self._decoding_seconds = time.perf_counter() - began
        return picks

    def _scores(self, weights: Weights) -> np.ndarray:
        pairs = zip(self.examples, self.picks(weights), strict=True)
        return np.array([summary_reward(example, pick.indices) for example, pick in pairs])


def select(
    score: Scorer, candidates: int, rows: np.ndarray, has_time: Callable[[], bool] = lambda: True
) -> Weights:
    """Start from the candidates that the best does not clearly beat, and add any while that clearly pays.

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
