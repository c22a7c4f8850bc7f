"""The one training loop: for every model, in one process or under DistributedDataParallel."""

import contextlib
import shutil
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn.parallel import DistributedDataParallel

from trainables.base import Trainable
from trainables.corpus.store import Split
from trainables.errors import RunError
from trainables.saved import save_trainable
from trainables.training.batches import Batches, chunks
from trainables.training.checkpoints import History, keep_only, restore_checkpoint, save_checkpoint
from trainables.training.config import Training
from trainables.training.outputs import VALIDATION_OUTPUTS, Outputs
from trainables.training.prediction import predict
from trainables.training.workers import Workers


def best_round(history: History) -> int:
    """Counted from 1. The earliest wins a tie."""
    return 1 + int(np.argmax([metrics["score"] for metrics in history]))


@dataclass(kw_only=True)
class Trainer:
    """Trains in *rounds*. Each ends with a validation, a checkpoint and, if it is the best, a saved model.

    `folder` gets `checkpoints/<round>/`, and `rounds/<round>/` with `model/` and the validation outputs.
    """

    model: Trainable
    name: str  # in the registry
    config: Training
    batches: Batches
    validation: Split
    objective: Callable[[Outputs], dict[str, float]]  # its "score" is maximised
    folder: Path
    workers: Workers = field(default_factory=Workers)
    plugins: dict[str, str] = field(default_factory=dict)
    keep_first: bool = False  # keep the first round's model too

    def __post_init__(self) -> None:
        self.model.to(self.workers.device)
        self.optimizer = self.config.optimizer(self.model)
        self.micro_batch = self.config.micro_batch or self.config.batch_size
        ends, provisional = self.config.round_ends(len(self.batches.train)), self.model.provisional_epochs
        self.ends = [end for end in ends if self.batches.epoch_and_offset(end - 1)[0] >= provisional]
        if not self.ends:
            raise RunError(
                f"This model needs more than {provisional} epochs: raise epochs, or lower pca_after."
            )

    def rounds(self) -> Iterator[History]:
        """The history so far, after each round. A resumed run first repeats the one it stopped at."""
        history = restore_checkpoint(self.folder / "checkpoints", self.model, self.optimizer)
        self.replicated = self.workers.wrap(self.model)
        if history:
            yield history
        for start, end in list(zip([0, *self.ends], self.ends, strict=False))[len(history) :]:
            try:
                metrics, outputs = self._round(start, end)
            except torch.OutOfMemoryError as error:
                raise RunError(_out_of_memory(self.micro_batch)) from error
            history = [*history, metrics]
            if self.workers.rank == 0:
                self._save(history, outputs)
            yield history

    def step(self, step: int) -> float:
        """One update, on the mean loss of the global batch."""
        epoch, offset = self.batches.epoch_and_offset(step)
        if offset == 0:
            self.model.begin_epoch(epoch, self.batches.train)
            self.model.train()
        loss = self._gradients(step)
        norm = torch.nn.utils.clip_grad_norm_(
            self.model.parameters(), self.config.gradient_norm, foreach=True
        )
        if not norm.isfinite():  # the same on every worker, so all of them stop
            raise RunError(f"The gradient is {float(norm)} at step {step}. Lower lr from {self.config.lr:g}.")
        for group in self.optimizer.param_groups:
            group["lr"] = group["peak_lr"] * self.config.rate_factor(step, self.ends[-1])
        self.optimizer.step()
        return loss

    def _round(self, start: int, end: int) -> tuple[dict[str, float], Outputs]:
        began = time.perf_counter()
        seeds = np.random.SeedSequence([self.batches.seed, start, self.workers.rank])
        torch.manual_seed(seeds.generate_state(1)[0])
        self.model.train()
        loss = np.mean([self.step(step) for step in range(start, end)])
        trained = time.perf_counter()
        with torch.no_grad():
            self.model.eval().calibrate(self.validation)
        outputs = predict(self.model, self.validation, self.workers, max(2 * self.micro_batch, 8))
        with torch.no_grad():
            metrics = self.objective(outputs) | self.model.diagnostics(self.validation)
        metrics |= {"loss": float(np.mean(self.workers.gather(loss))), "step": end, "steps": self.ends[-1]}
        return metrics | {"train_seconds": trained - began, "seconds": time.perf_counter() - began}, outputs

    def _gradients(self, step: int) -> float:
        while True:
            self.optimizer.zero_grad()
            try:
                return self._accumulate(step)
            except torch.OutOfMemoryError:
                if self.micro_batch == 1 or self.workers.count > 1:  # the others would wait for ever
                    raise
                self.micro_batch //= 2

    def _accumulate(self, step: int) -> float:
        indices = self.batches.indices(step)
        own = indices[self.workers.rank :: self.workers.count]
        weight = self.workers.count / len(indices) if len(own) else 0.0  # DDP averages over workers
        parts = chunks(own, self.micro_batch) or [indices[:1]]  # an idle worker still joins the exchange
        total = 0.0
        for part in parts:
            with self._exchange(part is parts[-1]):
                loss = self.replicated(self.batches.load(step, part)).sum() * weight
                loss.backward()
            total += loss.item()
        return total

    def _exchange(self, now: bool) -> contextlib.AbstractContextManager[Any]:
        later = isinstance(self.replicated, DistributedDataParallel) and not now
        return self.replicated.no_sync() if later else contextlib.nullcontext()  # type: ignore[operator]

    def _save(self, history: History, outputs: Outputs) -> None:
        if best_round(history) == len(history):
            folder = self.folder / "rounds" / str(len(history))
            shutil.rmtree(folder, ignore_errors=True)
            save_trainable(self.model, self.name, folder / "model", self.plugins)
            (folder / VALIDATION_OUTPUTS).write_bytes(outputs.to_bytes())
        save_checkpoint(self.folder / "checkpoints", self.model, self.optimizer, history)
        kept = {best_round(history), best_round(history[:-1] or history)}  # of both checkpoints
        keep_only(self.folder / "rounds", kept | {1} if self.keep_first else kept)


def _out_of_memory(micro_batch: int) -> str:
    smaller = "window" if micro_batch == 1 else "micro_batch or window"
    advice = f"Lower {smaller}, set gradient_checkpointing, or give the trial a whole GPU."
    return f"Out of memory at micro_batch {micro_batch}. {advice}"
