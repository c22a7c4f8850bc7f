"""`import/<system>`: another system's summaries, joined to the test split and scored."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from orchestrator.stages.base import DriverStage, Result
from orchestrator.stages.context import StudyContext
from orchestrator.stages.costs import CostModel, Projection
from orchestrator.storage import localize
from search_spaces.schema import Imported
from trainables.corpus.document import Document
from trainables.corpus.readers import read_summaries
from trainables.errors import InputError
from trainables.formats import digest
from trainables.length import word_counts
from trainables.rouge.texts import score_pairs
from trainables.training.outputs import Outputs

OUTPUTS = "outputs.safetensors"
_BRACKET = re.compile(r"-[lr][rsc]b-")

log = logging.getLogger("leadsum")


@dataclass(frozen=True)
class Prediction:
    id: str | None
    reference: str | None  # normalised
    sentences: list[str]


def read_predictions(name: str, files: Imported) -> list[Prediction]:
    """Read the entry `imports.<name>`. Each prediction needs an id or a reference, to find its document."""
    summaries = read_summaries(localize(files.predictions), role="prediction")
    if files.references is None:
        if any(summary.id is None for summary in summaries):
            raise InputError(f"imports.{name}: the predictions have no ids, so name their `references` too.")
        return [Prediction(summary.id, None, summary.sentences) for summary in summaries]
    references = read_summaries(localize(files.references), role="reference")
    if len(references) != len(summaries):
        raise InputError(f"imports.{name} has {len(summaries)} predictions but {len(references)} references.")
    return [
        Prediction(s.id, _normalised(r.sentences), s.sentences)
        for s, r in zip(summaries, references, strict=True)
    ]


@dataclass(frozen=True, kw_only=True)
class Import(DriverStage):
    """Writes the scores of the test documents that the predictions cover."""

    after_training = True

    system: str
    predictions: list[Prediction]

    @property
    def name(self) -> str:
        return f"import/{self.system}"

    def inputs(self, context: StudyContext) -> object:
        content = [{"id": p.id, "reference": p.reference, "sentences": p.sentences} for p in self.predictions]
        return [context.data("test").key(), digest(content)]

    def reserved_seconds(self, costs: CostModel, projection: Projection) -> float:
        return 0  # the second that every stage is allowed covers it

    def run(self, context: StudyContext, folder: Path) -> Result:
        test = context.split("test")
        documents = list(test.documents())
        joined = self.join(documents)
        if joined:
            references = [documents[row].reference for row in joined]
            alternatives = [documents[row].alternatives for row in joined]
            scores = score_pairs([*joined.values()], references, context.prepared["tokenizer"], alternatives)
            outputs = Outputs.of(replace(scores, objective=test.objective), rows=np.array([*joined]))
            (folder / OUTPUTS).write_bytes(outputs.to_bytes())
            if test.objective.words:
                self._warn_if_longer([*joined.values()], test.objective.words)
        else:
            log.warning(
                "None of the %d predictions of %s is of a test document.", len(self.predictions), self.name
            )
        return {"predictions": len(self.predictions), "documents": len(joined)}

    def _warn_if_longer(self, summaries: list[list[str]], words: int) -> None:
        longer = sum(word_counts(sentences).sum() > words for sentences in summaries)
        if longer:
            log.warning(
                "%d of the %d predictions of %s exceed the budget of %d words, which raises their recall.",
                *(longer, len(summaries), self.name, words),
            )

    def join(self, documents: list[Document]) -> dict[int, list[str]]:
        """The predicted sentences by the row of their document, in order."""
        by_id = {document.id: row for row, document in enumerate(documents)}
        by_reference = {_normalised(document.reference): row for row, document in enumerate(documents)}
        rows = (by_id.get(p.id or "", by_reference.get(p.reference or "")) for p in self.predictions)
        joined = {row: p.sentences for row, p in zip(rows, self.predictions, strict=True) if row is not None}
        return dict(sorted(joined.items()))


def _normalised(sentences: Sequence[str]) -> str:
    """Only letters and digits are left, which every tokeniser keeps."""
    return "".join(filter(str.isalnum, _BRACKET.sub("", " ".join(sentences).casefold())))
