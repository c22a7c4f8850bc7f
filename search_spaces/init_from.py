"""The search spaces of a study that has `init_from`.

A stored study gives only its best settings, as the first trial of each search. A stored model gives its
weights to the systems of its kind, which must then take the settings that those weights depend on.
"""

import logging
from dataclasses import dataclass, replace
from typing import Any, get_args

from pydantic import ValidationError

from search_spaces.distributions import Distribution, Option, Value
from search_spaces.schema import Study
from search_spaces.spaces import Space, StoredModel, annotations, build_spaces, complete, configs
from trainables.errors import InputError
from trainables.settings import Params

log = logging.getLogger("leadsum")

# Settings that stored weights do not depend on, besides every float: a rate, or the weight of a loss.
_FREE = frozenset({
    "precision", "regularizer", "policy_gradient", "samples", "baseline", "trigram_blocking", "checkpoint",
    "randomized", "shortlist", "candidates", "window", "overflow", "frozen", "gradient_checkpointing",
    "target", "trimming", "pca_after", "trained_layers", "shortlist_words", "warm_start",
})  # fmt: skip


@dataclass(frozen=True)
class Winner:
    """The best trial of an earlier search."""

    system: str
    model: str
    params: Params


@dataclass(frozen=True)
class EarlierStudy:
    """A stored study that another starts from."""

    location: str
    winners: list[Winner]  # of two with the same model, the earlier is preferred

    def winner_for(self, system: str, model: str) -> Winner | None:
        """That of the same name and model; else the first of the same model."""
        alike = [winner for winner in self.winners if winner.model == model]
        return max(alike, key=lambda winner: winner.system == system, default=None)


def started_spaces(study: Study, earlier: EarlierStudy) -> dict[str, Space]:
    """The study's spaces, with an earlier winner's value as the `start` of each range that holds it."""
    spaces, has_effect = build_spaces(study), False
    for name, space in spaces.items():
        winner = earlier.winner_for(name, space.model)
        if winner and (started := _started(name, space, winner)):
            values = ", ".join(f"{parameter} {_shown(given.start)}" for parameter, given in started.items())
            log.info("%s starts from the best settings of the earlier %s: %s.", name, winner.system, values)
            portfolio = ({}, *space.portfolio) if space.portfolio else ()  # the `start` values go first
            spaces[name], has_effect = replace(space, given=space.given | started, portfolio=portfolio), True
    fine_tuning = f"To fine-tune one of its models, name that: {earlier.location}/models/SYSTEM."
    if not has_effect:
        raise InputError(
            "init_from has no effect: a study gives only its best settings, and none of them lies in a range "
            f"that a system of the same model searches. {fine_tuning}"
        )
    log.info("No weights are taken from a study. %s", fine_tuning)
    return spaces


def _started(name: str, space: Space, winner: Winner) -> dict[str, Distribution]:
    started = {}
    for parameter, given in space.searched.items():
        if parameter not in winner.params:
            continue
        value = winner.params[parameter]
        try:
            started[parameter] = Distribution(**given.model_dump(exclude_unset=True) | {"start": value})
        except ValidationError:
            log.info("%s does not search the earlier best %s, %s.", name, parameter, _shown(value))
    return started


def _shown(value: Option) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def fine_tuning_spaces(study: Study, stored: StoredModel) -> dict[str, Space]:
    """The study's spaces, in which each system of the stored model's kind has its architecture."""
    encoder = stored.params.get("encoder")
    tuned = [name for name in study.trained() if _is_of_kind(study, name, stored)]
    if not tuned:
        raise InputError(
            f"init_from has no effect: it holds a {stored.model} model with the {encoder} encoder, "
            "and no system of the study has that model and encoder."
        )
    fixed = _architecture(stored)
    for name in tuned:
        _check_own(study, name, fixed)
        if fixed.get("neighbours") and not (study.defaults | study.trained()[name].params).get("neighbours"):
            raise InputError(
                "init_from names a model with neighbours, so the new model would hold this corpus's training "
                f"summaries. To accept that, set defaults.neighbours: {fixed['neighbours']}."
            )
    written = {n: Distribution(value=list(v)) if isinstance(v, list | tuple) else v for n, v in fixed.items()}
    spaces = build_spaces(study, dict.fromkeys(tuned, written))
    log.info(
        "Fine-tuning %s from %s, with its weights, its vocabulary and these settings: %s.",
        ", ".join(tuned),
        stored.folder,
        ", ".join(f"{name} {value}" for name, value in fixed.items() if value is not None),
    )
    differing = [name for name, given in study.defaults.items() if _differs(name, given, fixed)]
    if replaced := ", ".join(f"defaults.{name}" for name in differing):
        log.info("In fine-tuning, the stored model's own settings take the place of %s.", replaced)
    if others := [name for name in study.trained() if name not in tuned]:
        log.info("Trained from scratch, since the model or the encoder differs: %s.", ", ".join(others))
    return spaces | {name: replace(spaces[name], initial=stored) for name in tuned}


def _architecture(stored: StoredModel) -> Params:
    """The settings of a stored model and of its encoder that its weights depend on."""
    own, encoder, _ = configs(stored.model, stored.params.get("encoder"))
    kinds = annotations(own) | annotations(encoder)
    return {
        name: value
        for name, value in complete(stored.model, stored.params)[0].items()
        if name in kinds and name not in _FREE and not _is_float(kinds[name])
    }


def _is_of_kind(study: Study, name: str, stored: StoredModel) -> bool:
    """A system that names no encoder takes the stored one."""
    system = study.trained()[name]
    encoder = (study.defaults | system.params).get("encoder")
    has_encoder = encoder is None or stored.params.get("encoder") in _options(encoder)
    return system.model == stored.model and has_encoder


def _check_own(study: Study, name: str, fixed: Params) -> None:
    system = study.trained()[name]
    cheaper = {f"{where}.params": own.params for where, own in system.search.fidelities().items()}
    written: dict[str, Any] = {"params": system.params, **cheaper}
    for where, params in written.items():
        for parameter, given in params.items():
            if _differs(parameter, given, fixed):
                raise InputError(
                    f"{study.key_of(name)}.{where}.{parameter} conflicts with init_from, whose weights were "
                    f"trained with {parameter} {fixed[parameter]}. Remove it, and the model's own is taken."
                )


def _differs(name: str, given: Distribution | Value, fixed: Params) -> bool:
    return name in fixed and _options(given) != [fixed[name]]


def _options(given: Distribution | Value) -> list[Any]:
    return given.values if isinstance(given, Distribution) else [given]


def _is_float(annotation: Any) -> bool:
    return annotation is float or any(map(_is_float, get_args(annotation)))
