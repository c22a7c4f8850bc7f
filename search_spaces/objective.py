"""The study key `objective`, and its short forms."""

import re
from typing import Self

from pydantic import NonNegativeFloat, model_validator

from search_spaces.distributions import Strict
from trainables.rouge.objective import Measure, Objective

_TYPES = {"1": "rouge1", "2": "rouge2", "l": "rougeLsum", "lsum": "rougeLsum"}
_TYPE = r"r(?:ouge)?(1|2|lsum|l)"
_SHORT_FORM = re.compile(rf"(?P<types>(?:{_TYPE}\+?)+|mean|meanrouge|rouge)?(?P<measure>f1|f|recall)?")


class ObjectiveSettings(Strict):
    """What the study maximises. With no weight given, the three types of ROUGE count equally."""

    rouge1: NonNegativeFloat | None = None
    """Its weight. Once one type is named, those that are not have none."""
    rouge2: NonNegativeFloat | None = None
    rougeLsum: NonNegativeFloat | None = None
    measure: Measure = "f1"
    """`recall` needs the study's `words`."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not any(self._weights):
            raise ValueError("every weight is 0: give rouge1, rouge2 or rougeLsum one above 0")
        return self

    def scoring(self, words: int | None = None) -> Objective:
        """The objective that scores summaries. `words` is the study's budget, which only recall keeps."""
        return Objective(self._weights, self.measure, words if self.measure == "recall" else None)

    @property
    def _weights(self) -> tuple[float, ...]:
        given = (self.rouge1, self.rouge2, self.rougeLsum)
        if all(weight is None for weight in given):
            return (1.0, 1.0, 1.0)
        return tuple(weight or 0.0 for weight in given)


def spelt_out(given: object) -> object:
    """The mapping that a short form stands for, such as `rouge-2` or `rouge1+rouge2_recall`."""
    if not isinstance(given, str):
        return given
    found = _SHORT_FORM.fullmatch(re.sub(r"[\s_\-]", "", given.lower()))
    if not (found and found[0]):
        raise ValueError(
            "expected a name such as rouge2, rougeLsum or rouge2_recall, "
            f"or weights such as {{rouge1: 1, rouge2: 2}}, but got {given!r}"
        )
    weights = {_TYPES[kind]: 1 for kind in re.findall(_TYPE, found["types"] or "")}
    return {**weights, "measure": "recall" if found["measure"] == "recall" else "f1"}
