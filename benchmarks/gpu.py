"""Training speed and utilisation on a GPU: python -m benchmarks.gpu [PREPARED_CORPUS]

It needs only `trainables`, torch, numba and transformers, and no network: BERT-base starts from random
weights, and without a corpus the documents are made up, 30 sentences of 25 words.
"""

import argparse
import contextlib
import itertools
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch

from trainables.context import Context
from trainables.corpus.document import Document
from trainables.corpus.preparing import Preparation, write_corpus
from trainables.corpus.store import UNSPLIT, Corpus, Split
from trainables.summarizers.banditsum import BanditSum
from trainables.training.batches import Batches
from trainables.training.config import Training
from trainables.training.trainer import Trainer
from trainables.training.workers import Workers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", nargs="?", type=Path)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--layers", type=int, default=12, help="of BERT")
    parser.add_argument("--no-compile", action="store_true")
    arguments = parser.parse_args()
    if arguments.device == "cuda" and not torch.cuda.is_available():
        print("Skipped: there is no CUDA device.")
        return
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        train = (
            Corpus(arguments.corpus).split("train").sample(2000)
            if arguments.corpus
            else _made_up(folder / "corpus")
        )
        encoders = {
            "bilstm": {},
            "transformer": {"pretrained": _random_bert(train, folder / "bert", arguments.layers)},
        }
        for (name, own), precision, compiled in itertools.product(
            encoders.items(), ("fp32", "bf16"), (False, True)
        ):
            if not (compiled and arguments.no_compile):
                params = {"encoder": name, "precision": precision, "regularizer": "kl", "lr": 1e-5} | own
                speed, busy = _measure(
                    params, train, folder, torch.device(arguments.device), compiled, arguments.steps
                )
                mode = "compiled" if compiled else "eager"
                print(f"{name:12} {precision} {mode:9}{speed:8.1f} documents/s {busy:5.0%} busy")


def _measure(
    params: dict[str, Any], train: Split, folder: Path, device: torch.device, compiled: bool, steps: int
) -> tuple[float, float]:
    """The last of three passes is profiled, for the time that kernels keep the device busy."""
    model = BanditSum(params, Context(3, 100, "unicode", folder / "cache", train))
    batches, config = Batches(train, 16, 0), Training.from_params(params)
    loop = Trainer(
        model=model, name="", config=config, batches=batches, validation=train, objective=vars,
        folder=folder, workers=Workers(device),
    )  # fmt: skip
    loop.replicated = model
    if compiled:
        for part in model.encoder.children():
            part.compile(dynamic=True)
    seconds, profile = [], torch.profiler.profile()
    for watching in (contextlib.nullcontext(), contextlib.nullcontext(), profile):
        with watching:
            began = time.perf_counter()
            for step in range(steps):
                loop.step(step)  # it reads the gradient's norm, and so waits for the device
            seconds.append(time.perf_counter() - began)
    kernels = (
        event for event in profile.key_averages() if event.device_type == torch.profiler.DeviceType.CUDA
    )
    return 16 * steps / seconds[1], sum(event.self_device_time_total for event in kernels) / 1e6 / seconds[1]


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
