"""Training and scoring coverage models on one corpus, with no study around them."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from trainables.context import Context
from trainables.corpus.example import Example
from trainables.corpus.store import Corpus
from trainables.length import WHOLE_DOCUMENT, Length
from trainables.rouge.scorer import summary_reward
from trainables.settings import Params
from trainables.summarizers.coverage.decoder import Decoder, Forecast
from trainables.summarizers.coverage.model import Coverage
from trainables.training.batches import Batches, chunks
from trainables.training.config import Training

BASELINE: Params = {"vocabulary": 300, "members": 1, "epochs": 3, "batch_size": 8, "lr": 1e-2}
# Nothing is calibrated on the documents that are scored. The mean over several decoders is less noisy.
DECODERS = (Decoder(scale=0.85), Decoder(alpha=1.0), Decoder(alpha=6.0), Decoder(scale=1.2))
VALIDATION_DOCUMENTS = 2000


@dataclass
class Lab:
    """A corpus, and the settings that an experiment starts from."""

    corpus: Corpus
    cache: Path
    params: Params
    documents: int | None = None  # of the training split

    def __post_init__(self) -> None:
        sample = self.corpus.split("validation").sample(VALIDATION_DOCUMENTS)
        self.validation = [sample[index] for index in range(len(sample))]

    def train(
        self,
        changes: Params | None = None,
        seed: int = 0,
        kind: type[Coverage] = Coverage,
        after_step: Callable[[Coverage, int], None] | None = None,
    ) -> Coverage:
        """`after_step` gets the model and the total number of steps."""
        params, train = self.params | (changes or {}), self.corpus.split("train").sample(self.documents)
        torch.manual_seed(seed)
        context = Context(1, WHOLE_DOCUMENT, self.corpus.tokenizer, self.cache, train, length=Length())
        model, config = kind(params, context), Training.from_params(params)
        optimizer, batches = config.build_optimizer(model), Batches(train, config.batch_size, seed)
        steps, began = config.total_steps(len(train)), time.process_time()
        for step in range(steps):
            optimizer.zero_grad()
            model(batches.load(step, batches.indices(step))).mean().backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), config.gradient_norm, foreach=True)
            for group in optimizer.param_groups:
                group["lr"] = group["peak_lr"] * config.rate_factor(step, steps)
            optimizer.step()
            if after_step:
                after_step(model, steps)
        print(f"Trained in {time.process_time() - began:.0f} s of CPU.")
        return model.eval()

    def forecasts(self, model: Coverage) -> list[Forecast]:
        """Of the validation documents, in their order."""
        found: dict[int, Forecast] = {}
        for batch in chunks(np.argsort([len(example) for example in self.validation]), 8):
            found.update(zip(batch, model.forecasts([self.validation[i] for i in batch]), strict=True))
        return [found[index] for index in range(len(found))]

    def scores(self, forecasts: Sequence[Forecast]) -> np.ndarray:
        """Each validation document's mean ROUGE, averaged over `DECODERS`."""
        return np.array(
            [
                np.mean([score(example, decoder.decode(forecast, Length())) for decoder in DECODERS])
                for example, forecast in zip(self.validation, forecasts, strict=True)
            ]
        )


def score(example: Example, summary: np.ndarray) -> float:
    return 100 * summary_reward(example, summary)


def report(name: str, scores: np.ndarray, baseline: np.ndarray) -> None:
    """Print the mean gain, and its standard error over documents."""
    gains = scores - baseline
    error = gains.std(ddof=1) / np.sqrt(len(gains))
    print(f"{name}: {scores.mean():.2f} against {baseline.mean():.2f}, {gains.mean():+.2f} ± {error:.2f}")
