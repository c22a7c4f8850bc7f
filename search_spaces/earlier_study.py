"""`init_from` with a stored study: each search starts from the best settings that it found."""

import logging
from dataclasses import dataclass, replace

from pydantic import ValidationError

from search_spaces.distributions import Distribution, Option
from search_spaces.schema import Study
from search_spaces.spaces import Space, build_spaces
from trainables.errors import InputError
from trainables.settings import Params

log = logging.getLogger("leadsum")


@dataclass(frozen=True)
class Winner:
    """The best trial of an earlier search."""

    system: str
    model: str
    params: Params


@dataclass(frozen=True)
class EarlierStudy:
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
            spaces[name], has_effect = replace(space, given=space.given | started), True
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
