"""Training speed on a GPU, and how busy the device is: python -m benchmarks.gpu [PREPARED_CORPUS]

It needs neither Ray nor a network: BERT-base starts from random weights, and without a corpus the documents
are made up, 30 sentences of 25 words. As a group of `make bench`, it measures the coverage models on news.
Those are timed after their first epoch, which fills the cache of features that a study's trials share.
"""

import argparse
import functools
import math
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch.profiler import DeviceType, ProfilerActivity, profile

from benchmarks.harness import Bench, Row, median
from trainables.context import Context
from trainables.corpus.document import Document
from trainables.corpus.preparation import Preparation
from trainables.corpus.preparing import write_corpus
from trainables.corpus.split import Split
from trainables.corpus.store import UNSPLIT, Corpus
from trainables.length import Length
from trainables.registry import MODELS
from trainables.saved import save_trainable
from trainables.settings import Params
from trainables.training.batches import Batches
from trainables.training.config import Training
from trainables.training.schedule import STEPS_BETWEEN_READS
from trainables.training.trainer import Trainer
from trainables.training.workers import Workers

TARGET = 0.9  # the share of the time that training should keep the device busy, at the default settings
_AS_AUTO: Params = {"encoder": "light", "vocabulary": 300, "members": 1}


class Case(NamedTuple):
    model: str
    encoder: str
    precision: str
    compiled: bool = False

    @property
    def has_target(self) -> bool:
        return self.encoder != "bilstm" and self.precision == "auto" and not self.compiled


COVERAGE = [Case("coverage", "light", "auto"), Case("pretrained_coverage", "transformer", "auto")]
CASES = [
    *COVERAGE,
    Case("banditsum", "transformer", "auto"),
    Case("bertsum", "transformer", "auto"),
    Case("banditsum", "transformer", "fp32"),
    Case("banditsum", "bilstm", "auto"),
    Case("banditsum", "transformer", "auto", compiled=True),
]


def measure(bench: Bench) -> Iterator[Row]:
    if not torch.cuda.is_available():
        print("gpu: skipped, since there is no CUDA device.", file=sys.stderr)
        return
    train, folder = bench.corpus().split("train").sample(2000), bench.folder()
    bert, arguments = _random_bert(train, folder / "bert", 12), _parser().parse_args([])
    for case in COVERAGE:
        runs = [_measure(case, bert, train, folder, arguments) for _ in range(bench.repeats)]
        speeds, shares = zip(*runs, strict=True)
        detail = f"{median(speeds):,.0f} documents a second on {torch.cuda.get_device_name()}"
        yield Row(f"{case.model}: the GPU's busy share", list(shares), TARGET, detail)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", nargs="?", type=Path)
    parser.add_argument("--device", type=torch.device, default="cuda")
    parser.add_argument("--steps", type=int, default=STEPS_BETWEEN_READS)
    parser.add_argument("--batch-size", type=int, default=16)
    parser.add_argument("--layers", type=int, default=12, help="of BERT; the target is for 12")
    parser.add_argument("--no-compile", action="store_true")
    parser.add_argument("--model", choices=sorted({case.model for case in CASES}), help="by default, all")
    return parser


def main() -> None:
    arguments = _parser().parse_args()
    if arguments.device.type == "cuda" and not torch.cuda.is_available():
        print("Skipped: there is no CUDA device.")
        return
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if arguments.corpus:
            train = Corpus(arguments.corpus).split("train").sample(2000)
        else:
            train = _made_up(folder / "corpus")
        bert = _random_bert(train, folder / "bert", arguments.layers)
        for case in CASES:
            if arguments.model in (None, case.model) and not (case.compiled and arguments.no_compile):
                speed, busy = _measure(case, bert, train, folder, arguments)
                print(_line(case, speed, busy, is_base=arguments.layers == 12), flush=True)


def covered(spans: Iterable[tuple[float, float]]) -> float:
    """The length of the union of some spans: work that overlaps on several streams counts once."""
    total, reached = 0.0, -math.inf
    for start, end in sorted(spans):
        total += max(0.0, end - max(start, reached))
        reached = max(reached, end)
    return total


def _trainer(case: Case, bert: str, train: Split, folder: Path, arguments: argparse.Namespace) -> Trainer:
    params: Params = {"encoder": case.encoder, "precision": case.precision, "pretrained": bert}
    params |= {"regularizer": "kl", "lr": 1e-5, "epochs": 100}
    context = functools.partial(Context, 3, 100, "unicode", folder / "cache", train, length=Length(3))
    if case.model == "coverage":
        params |= _AS_AUTO
    base = Path(tempfile.mkdtemp(dir=folder), "model")
    if case.model == "pretrained_coverage":  # an untrained base costs the same
        save_trainable(MODELS["coverage"](_AS_AUTO, context()), "coverage", base, {})
    trainer = Trainer(
        model=MODELS[case.model](params, context({"base/best": base} if base.exists() else {})),
        name=case.model,
        config=Training.from_params(params | {"batch_size": arguments.batch_size}),
        batches=Batches(train, arguments.batch_size, 0),
        validation=train,
        objective=vars,
        folder=folder,
        workers=Workers(arguments.device),
    )
    trainer.model.train()
    if case.compiled:
        trainer.model.encoder.get_submodule("body").compile(dynamic=True)
    return trainer


def _measure(
    case: Case, bert: str, train: Split, folder: Path, arguments: argparse.Namespace
) -> tuple[float, float | None]:
    """Documents a second, and the device's busy share, from separate steps after some to warm up."""
    trainer, steps = _trainer(case, bert, train, folder, arguments), arguments.steps
    warm = trainer.batches.steps_per_epoch if case in COVERAGE else steps

    def seconds_from(first: int) -> float:
        began = time.perf_counter()
        torch.stack([trainer.step(step) for step in range(first, first + steps)]).tolist()  # as in a round
        return time.perf_counter() - began

    for step in range(warm):
        trainer.step(step).tolist()
    speed = trainer.config.batch_size * steps / seconds_from(warm)
    if trainer.workers.device.type != "cuda":
        return speed, None
    with profile(activities=[ProfilerActivity.CUDA]) as profiler:
        seconds = seconds_from(warm + steps)
    events = [e for e in profiler.events() if e.device_type == DeviceType.CUDA and not e.is_user_annotation]
    return speed, covered((event.time_range.start, event.time_range.end) for event in events) / 1e6 / seconds


def _line(case: Case, speed: float, busy: float | None, is_base: bool) -> str:
    mode = "compiled" if case.compiled else "eager"
    line = f"{case.model:20} {case.encoder:12} {case.precision} {mode:9}{speed:8.1f} documents/s"
    if busy is None:
        return line
    line += f" {busy:6.1%} busy"
    if case.has_target and is_base:
        line += f", target {TARGET:.0%}: {'met' if busy >= TARGET else 'missed'}"
    return line


def _made_up(folder: Path) -> Split:
    def documents(rng: np.random.Generator) -> Iterator[Document]:
        for number in range(640):
            sentences = [" ".join(f"w{word}" for word in rng.zipf(1.3, 25) % 20_000) for _ in range(30)]
            yield Document(str(number), sentences, sentences[2:11:4])

    folder.mkdir()
    return write_corpus(documents(np.random.default_rng(0)), folder, Preparation(tokenizer="unicode")).part(
        UNSPLIT
    )


def _random_bert(train: Split, folder: Path, layers: int) -> str:
    from transformers import BertConfig, BertModel, BertTokenizer

    words = {
        word
        for index in range(len(train))
        for word in " ".join(train.document(index).sentences).lower().split()
    }
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted(words)[:30_000]]
    BertTokenizer({token: row for row, token in enumerate(tokens)}, model_max_length=512).save_pretrained(
        folder
    )
    BertModel(BertConfig(num_hidden_layers=layers)).save_pretrained(folder)
    return str(folder)


if __name__ == "__main__":
    main()
