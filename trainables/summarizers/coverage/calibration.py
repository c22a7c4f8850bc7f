"""Choosing the decoder's settings on validation documents, which needs no training."""

import functools
from collections.abc import Sequence
from dataclasses import replace

from trainables.corpus.example import Example
from trainables.length import Length
from trainables.rouge.objective import MEAN_ROUGE, Objective
from trainables.rouge.scorer import rewards
from trainables.summarizers.coverage.decoder import Decoder
from trainables.summarizers.coverage.forecast import Forecast

_SCALES = (0.3, 0.45, 0.6, 0.8, 1.0, 1.25, 1.6, 2.0, 2.6, 3.5)
_CHOICES = {
    "scale": _SCALES,
    "fixed_scale": _SCALES,
    "alpha": (0.0, 1.0, 3.0, 6.0, 12.0, 24.0),
    "bigram_weight": (0.5, 1.0, 2.0, 4.0),
}
# Stems foretell bigrams, and bigrams stems, so one that the objective ignores may still deserve a weight.
_CHOICES_FOR_ANY_OBJECTIVE = _CHOICES | {
    "bigram_weight": (0.0, 0.5, 1.0, 2.0, 4.0, 8.0),
    "stem_weight": (0.0, 0.2, 0.5, 1.0, 2.0, 4.0),
}


def calibrate(examples: Sequence[Example], forecasts: Sequence[Forecast], length: Length) -> Decoder:
    """The decoder that does best at `length`, by the examples' objective.

    Its `scale` suits free lengths, whatever `length` is. It is chosen by F1, since recall needs a budget.
    """
    objective = examples[0].objective if examples else MEAN_ROUGE
    steps = _CHOICES if objective.is_default else _CHOICES_FOR_ANY_OBJECTIVE
    by_f1 = [replace(example, objective=Objective(objective.weights)) for example in examples]

    @functools.cache
    def score(decoder: Decoder, length: Length) -> float:
        picks = (decoder.decode(forecast, length, objective.measure == "recall") for forecast in forecasts)
        judged = examples if length.words else by_f1
        return sum(float(rewards(e, p[None])[0]) for e, p in zip(judged, picks, strict=True) if len(p))

    def tune(decoder: Decoder, name: str, length: Length) -> Decoder:
        """Walk from the present value in steps, for as long as the score rises."""
        values = sorted({*steps[name], getattr(decoder, name)})
        choices = [replace(decoder, **{name: value}) for value in values]
        at = choices.index(decoder)
        for step in (1, -1):
            while 0 <= at + step < len(choices) and score(choices[at + step], length) > score(
                choices[at], length
            ):
                at += step
        return choices[at]

    decoder = tune(Decoder.for_objective(objective), "scale", Length())
    for name in _tuned_at(length, objective):
        decoder = tune(decoder, name, length)
    return decoder


def fitted_settings(length: Length, objective: Objective) -> set[str]:
    """The decoder's settings that `calibrate` chooses. It leaves the others as they start."""
    return {"scale", *_tuned_at(length, objective)}


def _tuned_at(length: Length, objective: Objective) -> list[str]:
    scale = "scale" if length.sentences is None else "fixed_scale"
    weights = ["bigram_weight"] if objective.is_default else ["bigram_weight", "stem_weight"]
    return [scale, "alpha", *weights, scale]
