"""The documents of a corpus that a model is scored on."""

import logging
from dataclasses import asdict
from pathlib import Path

from orchestrator.data.fingerprint import is_prepared, named_split
from orchestrator.data.prepare import open_corpus
from orchestrator.storage import localize
from trainables.corpus.document import SPLITS, Document
from trainables.corpus.readers import ReadOptions, read_split
from trainables.corpus.store import UNSPLIT, Corpus, Split
from trainables.errors import unknown

_log = logging.getLogger("leadsum")


def documents_to_score(
    data: str | Path, split: str | None, reading: ReadOptions
) -> tuple[list[Document], str | None]:
    """The documents, and their tokeniser if the corpus is a prepared one.

    A split that the files name is read straight from them, so the training set is never prepared for this.
    """
    if split is not None and split not in SPLITS:
        raise unknown("split", split, SPLITS)
    source = localize(str(data))
    if not is_prepared(Path(source)) and (documents := list(read_split(source, split or "test", reading))):
        return documents, None
    corpus = open_corpus(source, **asdict(reading))
    chosen = named_split(corpus, split) if split else _default(corpus)
    return [chosen.document(index) for index in range(len(chosen))], corpus.tokenizer


def _default(corpus: Corpus) -> Split:
    name, *others = corpus.parts
    if others or name == "test":
        return named_split(corpus, "test")
    _log.warning(
        "The corpus has %s, so all %d documents are scored. If the model was trained on it, "
        "--split test scores only those held out.",
        "no splits" if name == UNSPLIT else f"only a {name} split",
        corpus.parts[name]["documents"],
    )
    return corpus.part(name)
