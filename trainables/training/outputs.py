"""A model's output on each document of a split: all that later stages need of it."""

from dataclasses import dataclass

import numpy as np
import safetensors.numpy

from trainables.rouge.objective import MEAN_ROUGE, Objective
from trainables.rouge.scores import Scores

VALIDATION_OUTPUTS = "validation.safetensors"  # beside a round's model


@dataclass(frozen=True)
class Outputs:
    """A summariser's `picks`, `counts` and `affinity`, or a classifier's `probability`: a row a document."""

    arrays: dict[str, np.ndarray]
    objective: Objective = MEAN_ROUGE  # that `scores` follow; any other than the default is stored too

    @classmethod
    def of(cls, scores: Scores, **more: np.ndarray) -> "Outputs":
        """The summaries behind `scores`, with their objective, and `more` arrays by name."""
        arrays = {"counts": scores.counts, "picks": scores.picks, "metric": scores.metric, **more}
        return cls({name: array for name, array in arrays.items() if array is not None}, scores.objective)

    @property
    def scores(self) -> Scores:
        return Scores(
            self.arrays["counts"], self.arrays.get("picks"), self.objective, self.arrays.get("metric")
        )

    @property
    def probability(self) -> np.ndarray:
        return self.arrays["probability"]

    def with_metric(self, values: np.ndarray) -> "Outputs":
        """The same summaries, whose objective is a plug-in's metric with these `values`."""
        return Outputs(self.arrays | {"metric": values}, self.objective)

    def to_bytes(self) -> bytes:
        arrays = {name: np.ascontiguousarray(array) for name, array in self.arrays.items()}
        if not self.objective.is_default:
            arrays["objective"] = self.objective.to_array()
        return safetensors.numpy.save(arrays)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Outputs":
        arrays = safetensors.numpy.load(data)
        if "objective" not in arrays:
            return cls(arrays)
        objective = Objective.from_array(arrays.pop("objective"))
        return cls(arrays, objective)
