"""Models side by side, by running each on the same documents."""

from collections.abc import Sequence

from orchestrator.analysis.evaluation.models import summarize_documents, tokenizer_of, with_text
from orchestrator.analysis.side_by_side.results import Scored
from orchestrator.data.fingerprint import warn_of_skipped
from trainables.corpus.document import Document
from trainables.corpus.preparation import suitable_tokenizer
from trainables.errors import InputError
from trainables.length import Length
from trainables.rouge.texts import score_pairs
from trainables.rouge.tokenizers import get_tokenizer
from trainables.summarizing import Model


def shared_tokenizer(
    models: Sequence[Model], documents: Sequence[Document], prepared_with: str | None
) -> str:
    """The one that `evaluate` would use for each of them; where they differ, the one that suits the text."""
    own = {tokenizer_of(model, documents, prepared_with) for model in models}
    return own.pop() if len(own) == 1 else prepared_with or suitable_tokenizer(documents)


def scorable(documents: Sequence[Document], tokenizer: str) -> list[Document]:
    """Those with text and a reference. The others are named in a warning, and no side is scored on them."""
    words, kept, skipped = get_tokenizer(tokenizer).split, [], []
    for document in with_text(documents, tokenizer):
        if any(words(sentence) for one in (document.reference, *document.alternatives) for sentence in one):
            kept.append(document)
        else:
            skipped.append({"id": document.id, "reason": "no reference"})
    if not kept:
        raise InputError("There is nothing to score: no reference has a word in it, or no article has.")
    warn_of_skipped(skipped)
    return kept


def run_scores(
    model: Model, documents: Sequence[Document], length: Length, max_sentences: int, tokenizer: str
) -> Scored:
    summaries = [s.sentences for s in summarize_documents(model, documents, length, max_sentences)]
    references, alternatives = [d.reference for d in documents], [d.alternatives for d in documents]
    return Scored(score_pairs(summaries, references, tokenizer, alternatives), summaries)
