"""The audit, as one JSON object."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from orchestrator.analysis.audit import bias, checks
from orchestrator.analysis.audit.candidates import candidate_statistics
from orchestrator.analysis.audit.verdict import verdict
from orchestrator.data.fingerprint import named_split
from orchestrator.data.prepare import open_corpus
from orchestrator.storage import open_storage
from trainables.corpus.columns import Column
from trainables.corpus.document import SPLITS
from trainables.corpus.preparing import POSITION
from trainables.corpus.store import Corpus, Split
from trainables.errors import InputError, unknown
from trainables.rouge.scores import Scores


def audit(
    path: str | Path,
    *,
    split: str | None = None,
    per_document: str | Path | None = None,
    sentences: int | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Audit every split of a corpus, or one. `per_document` names a file for a JSON line a document.

    `sentences` is K: 3, or what a prepared corpus was made with. Other options are those of `prepare`.
    """
    if split is not None and split not in SPLITS:
        raise unknown("split", split, SPLITS)
    if per_document is not None:
        _check_destination(str(per_document), str(path))
    corpus = open_corpus(path, sentences=sentences, **options)
    parts = {split: named_split(corpus, split)} if split else {n: corpus.part(n) for n in corpus.parts}
    found = _scores(corpus, parts) | bias.lead_bias(corpus, list(parts.values()))
    found["candidates"] = candidate_statistics(max(parts.values(), key=len), corpus.sentences)
    found["checks"] = checks.run_checks(corpus, parts)
    found["warnings"] = checks.warnings(found["checks"], corpus.max_sentences)
    found["verdict"] = verdict(found)
    if per_document is not None:
        _write_lines(str(per_document), _per_document(corpus, list(parts.values())))
    return found


def _scores(corpus: Corpus, parts: dict[str, Split]) -> dict[str, Any]:
    lead = _joined([part.lead for part in parts.values()]).summary()
    oracle = _joined([part.oracle for part in parts.values()]).summary()
    everything = parts.keys() == corpus.parts.keys()
    skipped = [entry for entry in corpus.description["skipped"] if everything or entry["part"] in parts]
    return {
        "documents": lead["documents"],
        "skipped": len(skipped),
        "lead": lead,
        "oracle": oracle,
        "headroom": oracle["mean"] - lead["mean"],
        "sentences": corpus.sentences,
        "tokenizer": corpus.tokenizer,
        "inexact_oracles": sum(corpus.parts.get(name, {}).get("inexact_oracles", 0) for name in parts),
        "splits": {
            name: {"lead": part.lead.summary(), "oracle": part.oracle.summary()}
            for name, part in parts.items()
        },
        "skipped_documents": skipped,
    }


def _joined(scores: list[Scores]) -> Scores:
    picks = np.concatenate([s.picks for s in scores if s.picks is not None])
    return Scores(np.concatenate([s.counts for s in scores]), picks)


def _per_document(corpus: Corpus, parts: list[Split]) -> list[str]:
    lines = [json.dumps(_record(part, i), ensure_ascii=False) for part in parts for i in range(len(part))]
    if len(parts) == 1 or not all((corpus.folder / n / f"{POSITION}.values").exists() for n in corpus.parts):
        return lines
    positions = np.concatenate([Column(corpus.folder / n, POSITION, "<i8").values for n in corpus.parts])
    return [lines[index] for index in np.argsort(positions)]


def _record(part: Split, index: int) -> dict[str, Any]:
    assert part.oracle.picks is not None
    document, proportion = part.document(index), part.proportion[index]
    return {
        "id": document.id,
        "sentences": len(document.sentences),
        "lead": float(part.lead.mean[index]),
        "oracle": float(part.oracle.mean[index]),
        "oracle_indices": [pick for pick in part.oracle.picks[index].tolist() if pick >= 0],
        "proportion": None if np.isnan(proportion) else float(proportion),
    }


def _check_destination(file: str, data: str) -> None:
    if "://" in file:
        return
    target = Path(file).expanduser()
    if target.is_dir() or not target.parent.is_dir():
        raise InputError(f"--per-document needs a file in a folder that exists, not {file!r}.")
    if target.resolve() == Path(data).expanduser().resolve():
        raise InputError(f"--per-document would overwrite the corpus itself, {file}.")


def _write_lines(file: str, lines: list[str]) -> None:
    content = "".join(f"{line}\n" for line in lines).encode()
    if "://" in file:
        folder, _, name = file.rpartition("/")
        open_storage(folder).write(name, content)
        return
    try:
        Path(file).expanduser().write_bytes(content)
    except OSError as error:
        raise InputError(f"Cannot write {file}: {error.strerror}.") from error
