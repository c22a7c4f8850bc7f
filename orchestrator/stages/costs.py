"""The cost model: how long work takes, given the size of the corpus and the settings of the models.

Each stage states its own cost in these terms. A dry run adds the costs up, and under a time limit
`timing/estimates.py` corrects them by what the trials really took.

The formulas give the milliseconds that one core takes over a document, with a term for each thing that the
code loops over. Their coefficients were fitted to CPU time on corpora of 7 to 200 sentences a document. A
model states its own part, in `Trainable.estimated_cost`.
"""

import math
import random
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from search_spaces.schema import Search, Study
from search_spaces.spaces import Space, complete
from trainables.corpus.carving import split_sizes
from trainables.corpus.document import SPLITS, Document
from trainables.corpus.example import analyse
from trainables.corpus.preparation import Preparation, advise_sentences, suitable_tokenizer
from trainables.corpus.store import UNSPLIT, Corpus
from trainables.errors import WITHOUT_SUMMARIES, InputError
from trainables.registry import MODELS
from trainables.rouge.oracle import oracle_is_exact
from trainables.rouge.tokenizers import get_tokenizer
from trainables.settings import Params

_SAMPLE = 500  # training documents, that stand for the others
_SPECIALIST_SHARES = {"late": 0.75, "early": 0.35}  # of the training documents, assumed before the sweep
_SAVING_SECONDS = 0.5  # to build a model and store it
_BYTES_A_WORD = 15  # of a prepared corpus
_TOKENS_A_WORD = 1.4
_SOAP_STEP_MS = 5.0
# Not measured: how much faster than one core a current GPU is assumed to be, and its least time for a step.
_GPU_SPEEDUP = {"bilstm": 30, "transformer": 500}
_GPU_STEP_MS = 15.0


@dataclass(frozen=True)
class Sizes:
    """The documents of each split, and the size of a training document as far as it is read."""

    train: int
    validation: int
    test: int
    sentences: np.ndarray  # of each document in a sample, since some costs grow faster than its length
    words: float
    reference_words: float
    k: int  # sentences in a summary
    reading_seconds: float = 0  # to parse all the files and split their sentences, where that has been timed

    @classmethod
    def of_corpus(cls, corpus: Corpus) -> "Sizes":
        """Of a prepared corpus."""
        train, validation, test = (corpus.split(name) for name in SPLITS)
        sample = train.sample(_SAMPLE)
        words, reference = (
            sample.word_counts.mean(),
            sample.columns["reference"].lengths()[sample.rows].mean(),
        )
        counts = (len(train), len(validation), len(test))
        return cls(*counts, sample.sentence_counts, float(words), float(reference), corpus.sentences)

    @classmethod
    def of_documents(cls, documents: Iterable[Document], settings: Preparation) -> "Sizes":
        """Of the corpus that `settings` would make of these documents. Only a sample is tokenised."""
        parts, samples = _count_and_sample(documents, settings.limit)
        if not parts:
            raise InputError(
                f"The corpus has no usable document, with a text and a summary. {WITHOUT_SUMMARIES}"
            )
        counts = split_sizes(parts)
        sample = samples["train" if len(parts) > 1 else next(iter(parts))]
        tokenizer = settings.tokenizer
        if tokenizer == "auto":
            tokenizer = suitable_tokenizer(sample)
        k = settings.sentences
        if k == "auto":
            k = advise_sentences([analyse(document, tokenizer, settings.read) for document in sample])
        split = get_tokenizer(tokenizer).split
        read = [document.sentences[: settings.read] for document in sample]
        return cls(
            **counts,
            sentences=np.array([len(sentences) for sentences in read]),
            words=float(np.mean([len(split(" ".join(sentences))) for sentences in read])),
            reference_words=float(np.mean([len(split(" ".join(d.reference))) for d in sample])),
            k=k,
        )

    def limited(self, limit: int | None) -> "Sizes":
        """With at most this many documents in each split."""
        if limit is None:
            return self
        train, validation, test = (min(count, limit) for count in (self.train, self.validation, self.test))
        return replace(self, train=train, validation=validation, test=test)


def _count_and_sample(
    documents: Iterable[Document], limit: int | None
) -> tuple[dict[str, int], dict[str, list[Document]]]:
    """How many usable documents `limit` keeps of each part, and a seeded reservoir sample of each."""
    usable: Counter[str] = Counter()
    samples: dict[str, list[Document]] = {}
    rng = random.Random(0)
    for document in documents:
        part = document.split or UNSPLIT
        if not (document.sentences and document.reference):
            continue
        usable[part] += 1
        sample = samples.setdefault(part, [])
        if len(sample) < _SAMPLE:
            sample.append(document)
        elif (place := rng.randrange(usable[part])) < _SAMPLE:
            sample[place] = document
    if not usable:
        raise InputError("The corpus has no usable document: each lacks a text or a summary.")
    return {part: min(count, limit or count) for part, count in usable.items()}, samples


@dataclass(frozen=True)
class Cost:
    """What a stage takes."""

    seconds: float  # of one worker
    gpus: float = 0  # that the worker holds
    disk: float = 0  # bytes, once the stage is done


@dataclass(frozen=True, kw_only=True)
class TrialCost:
    """What a trial takes. Times are in seconds of one worker."""

    training: float
    steps: float
    validation: float  # of one round, in which every worker calibrates on its own
    rounds: int
    validation_documents: int
    gpus: float
    model_bytes: float

    @property
    def whole(self) -> float:
        return self.training + self.rounds * self.validation + _SAVING_SECONDS

    @property
    def fixed(self) -> float:
        """The part that a time limit cannot cut: the shortest trial still validates once, and is saved."""
        return self.validation + _SAVING_SECONDS

    def total(self, count: int, kept: int, unpruned: float = 1) -> Cost:
        """Of `count` such trials, which take the share `unpruned` of their steps, and leave `kept` models."""
        each = unpruned * (self.whole - _SAVING_SECONDS) + _SAVING_SECONDS
        return Cost(count * each, self.gpus, disk=self.model_bytes * (kept + 1))


@dataclass(frozen=True, kw_only=True)
class Projection:
    """What a run under a time limit expects to hold once its training has ended."""

    slots: int  # the workers that can run at once
    trials: Mapping[str, int]  # that each system will have had
    predict_seconds: Mapping[str, float]  # that each system takes over a document
    slowdown: float = 1  # the time that things take on these workers, over the time estimated


@dataclass(frozen=True)
class CostModel:
    """The cost of each kind of work that a study does on a corpus of these sizes."""

    study: Study
    spaces: Mapping[str, Space]
    sizes: Sizes

    def of_trial(self, system: str, sampled: Params) -> "CostModel":
        """The same, where a trial with these sampled values stands for the system in place of its first."""
        space = replace(self.spaces[system], portfolio=(sampled,))
        return replace(self, spaces={**self.spaces, system: space})

    def preparation(self, splits: Sequence[str], reading_seconds: float = 0) -> Cost:
        """Of preparing the documents of these splits."""
        documents = sum(getattr(self.sizes, split) for split in splits)
        seconds = reading_seconds + documents * _preparing_ms(self.sizes) / 1000
        return Cost(seconds, disk=documents * self.sizes.words * _BYTES_A_WORD)

    def baseline_seconds(self, documents: int) -> float:
        """Of scoring the leads, LexRank, the random pick and the oracle."""
        return 1 + 0.5 * documents * _preparing_ms(self.sizes) / 1000

    def inference(self, system: str, documents: float) -> Cost:
        """Of running a system's trained model over this many documents."""
        space, gpus = self.spaces[system], self.study.resources_of(system).gpus_per_worker
        each = speed(space.model, _first_trial(space), self.sizes, gpus > 0).predict / 1000
        return Cost(documents * each, gpus)

    def trial(
        self, system: str, *, search: Search | None = None, share: float = 1, validation: int | None = None
    ) -> TrialCost:
        """Of a system's first trial, which stands for the others.

        Args:
            system: Its name.
            search: For a trial of a search, the settings that may make it smaller than the final training.
            share: Of the system's training documents that it takes.
            validation: The most documents that it validates on.
        """
        sizes, space, resources = self.sizes, self.spaces[system], self.study.resources_of(system)
        most, params = self.study.trained()[system].documents or math.inf, _first_trial(space)
        if search:
            most, validation = min(most, search.documents or math.inf), search.validation_documents
            params |= search.params
        documents = share * min(sizes.train * _SPECIALIST_SHARES.get(system, 1), most)
        validation = min(sizes.validation, validation or sizes.validation)
        each = speed(space.model, params, sizes, resources.gpus_per_worker > 0)
        seen = params["steps"] * params["batch_size"] if params["steps"] else documents * params["epochs"]
        seen += documents * params["pretrain_epochs"]
        auto_length = self.study.length.is_auto and self.study.objective.measure != "recall"
        calibration = MODELS[space.model].calibration_cost(sizes, validation, each.predict, auto_length)
        return TrialCost(
            training=seen * each.train / 1000,
            steps=seen / params["batch_size"],
            validation=(validation * each.predict + resources.workers * calibration) / 1000,
            rounds=params["validations"] or params.get("epochs", 1),
            validation_documents=validation,
            gpus=resources.gpus_per_worker,
            model_bytes=4e6 * _million_weights(params, with_embeddings=True),
        )


def _first_trial(space: Space) -> Params:
    drawn = space.draw(lambda name, given: space.first_settings[0].get(name, given.values[0]))
    return complete(space.model, drawn)[0]


class Speed(NamedTuple):
    """Milliseconds a document."""

    train: float
    predict: float


def _preparing_ms(sizes: Sizes) -> float:
    """Tokenising a document, aligning it with its reference, and finding its oracle."""
    k, lengths = sizes.k, sizes.sentences.tolist()
    tried = float(np.mean([math.comb(n, min(k, n)) if oracle_is_exact(n, k) else 0 for n in lengths]))
    long_reference = 1 + sizes.reference_words / 100
    return 0.6 + (0.7 * sizes.words + 0.018 * tried) / 1000 * long_reference


def speed(model: str, params: Params, sizes: Sizes, on_gpu: bool) -> Speed:
    """The speed of a model with its encoder. `params` holds every setting that has an effect."""
    train, predict = (cost * MODELS[model].encoder_passes(sizes) for cost in _encoder(params, sizes))
    if on_gpu:
        speedup, least = _GPU_SPEEDUP.get(params["encoder"], 1), _GPU_STEP_MS / params["batch_size"]
        train, predict = max(train / speedup, least), max(predict / speedup, least / 3)
    head = Speed(*map(float, MODELS[model].estimated_cost(params, sizes)))
    if params["optimizer"] == "soap":
        train += _SOAP_STEP_MS / params["batch_size"]
    return Speed(train + head.train, predict + head.predict)


def _million_weights(params: Params, with_embeddings: bool = False) -> float:
    if params["encoder"] != "transformer":
        return 12 if params["encoder"] == "bilstm" else 1
    layers, width = _layers_and_width(params["pretrained"])
    embeddings = 30_000 * width if with_embeddings else 0
    return (12 * layers * width**2 + embeddings) / 1e6


def _layers_and_width(name: str) -> tuple[int, int]:
    """A pretrained model's size is read from its name, or else taken to be BERT-base's."""
    if small := re.search(r"L-(\d+)_H-(\d+)", name):
        return int(small[1]), int(small[2])
    if mini := re.search(r"MiniLM-L(\d+)", name):
        return int(mini[1]), 384
    return (24, 1024) if "-large" in name else (6 if "distil" in name else 12, 768)


def _encoder(params: Params, sizes: Sizes) -> Speed:
    if params["encoder"] == "transformer":
        tokens = _TOKENS_A_WORD * min(sizes.words, params.get("shortlist_words") or math.inf)
        if params.get("overflow") == "truncate":
            tokens = min(tokens, params["window"])
        train = 0.058 * tokens * (_million_weights(params) + 0.6)
        # Frozen, it reads a document once for all epochs. MiniLM took as long for that as for training.
        if params["frozen"]:
            return Speed(train / params.get("epochs", 2), train)
        trained = min((params["trained_layers"] or math.inf) / _layers_and_width(params["pretrained"])[0], 1)
        return Speed(train * (0.3 + 0.7 * trained), 0.3 * train)
    if params["encoder"] == "bilstm":
        train = (20 + 0.15 * sizes.words) * (params["units"] / 200) ** 1.5
        return Speed(train, 0.3 * train)
    width = params["width"] if params["encoder"] == "light" else 48
    train = (0.5 + 0.7 * sizes.words / 1000) * (width / 48) ** 0.6
    return Speed(train, 0.7 * train)
