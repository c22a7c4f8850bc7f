"""The audit of a corpus: whether a model is worth training on it, at what length, and what would spoil it.

It gathers the figures of `lead_bias`, checks each document for faults such as a pasted summary or a byline,
and ends in a verdict and a command to run. Its limits are rules of thumb, which docs/audit.md states.
"""

import itertools
import json
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Literal, TypedDict

import numpy as np

from orchestrator.evaluation import lead_bias
from orchestrator.evaluation.lead_bias import Uncut, WholeDocuments
from orchestrator.storage import open_storage
from orchestrator.storage.results import ScoreSummary
from trainables.corpus.duplicates import find_copies, sketches
from trainables.corpus.example import Example
from trainables.corpus.preparation import advise_sentences
from trainables.corpus.preparing import POSITION
from trainables.corpus.readers import ReadOptions
from trainables.corpus.split import Column, Split, Unread, unread_warning
from trainables.corpus.store import Corpus, Skipped
from trainables.errors import InputError, counted
from trainables.rouge.oracle import oracle_is_exact
from trainables.rouge.scorer import lead_counts
from trainables.rouge.scores import Scores

# For each check, the percentage of documents from which it warns, and what the warning says of them.
_CHECKS = {
    "pasted_summaries": (
        1,
        "hold their whole summary word for word. A model would learn to find the copy: remove it.",
    ),
    "duplicates": (
        0,
        "have a copy or a near copy that could cross splits. A study keeps copies in one split where it "
        "draws the splits, and else drops the copy from train.",
    ),
    "bylines": (
        2,
        "have a byline or a date line in their lead, which lowers its score and so flatters a model.",
    ),
    "html": (1, "have HTML tags or entities, which ROUGE counts as words."),
    "over_limit": (0, "run past the limit."),
    "abstractive": (
        30,
        "have a summary with over 80% of its bigrams found nowhere in the text, so extraction scores low.",
    ),
}
_LEAD = 3  # sentences in which a date line is looked for
_EXAMPLES = 5
_TELLING_LENGTH = 5  # words; a shorter summary may be in the text by chance
_HTML = re.compile(
    r"</?(?:p|br|div|span|a|b|i|em|strong|img|h[1-6]|[ou]l|li|table|t[rd]|script|style|html|body|figure)"
    r"(?:\s+[\w-]+\s*=[^<>]{0,500})?\s*/?>|&(?:nbsp|amp|quot|apos|[lg]t|[lr][sd]quo|[mn]dash|#x?[\da-f]{2,5});",
    re.IGNORECASE,
)
_BYLINE = re.compile(
    r"(?:(?:written |posted |story )?by|von|автор)\b\W*(?:[^\W\d][\w'’.@-]*+\s*+){0,7}\W*$", re.IGNORECASE
)
_DATE_LINE = re.compile(
    r"\W*(?:last |first )?(?:published|updated|posted|created)\s*(?::|(?:at|on)\b.{0,12}\d)", re.IGNORECASE
)

# The verdict's limits.
_LITTLE_HEADROOM = 5  # mean ROUGE
_FEW_LATE = 15  # % of documents
_MANY_PASTED = 20  # % of documents
_FEW_DOCUMENTS = 500

_Answer = Literal["mend", "lead", "train"]


class Check(TypedDict):
    documents: int  # that fail it
    share: float  # as a percentage
    ids: list[str]  # of the first few


class CheckWarning(TypedDict):
    check: str
    message: str


class Verdict(TypedDict):
    answer: _Answer
    message: str


class Advice(TypedDict):
    """Both are None where there is no document to train on."""

    sentences: int | None  # that a trained model should pick
    command: str | None


class Audit(TypedDict):
    """What `leadsum.audit` returns. docs/audit.md explains each field."""

    documents: int
    skipped: int
    skipped_documents: list[Skipped]
    sentences: int
    max_sentences: int
    tokenizer: str
    unread: dict[str, int]  # the fields of `Unread`
    lead: ScoreSummary
    oracle: ScoreSummary
    headroom: float
    inexact_oracles: int
    splits: dict[str, dict[str, ScoreSummary]]  # the `lead` and the `oracle` of each
    lead_k: dict[str, ScoreSummary]
    best_k: lead_bias.BestLead | None
    whole_documents: WholeDocuments
    late_share: float
    no_proportion: int
    proportion_histogram: lead_bias.Histogram
    oracle_positions: list[float]
    class_balance: list[lead_bias.ClassBalance]
    candidates: lead_bias.CandidateStatistics
    checks: dict[str, Check]
    warnings: list[CheckWarning]
    verdict: Verdict
    advice: Advice


def audit_corpus(corpus: Corpus, parts: Mapping[str, Split], command: str) -> Audit:
    """Every finding on `parts`. The best lead and the advice come from the corpus, whichever parts those are.

    Args:
        corpus: The prepared corpus.
        parts: The documents to audit, by the name of their split.
        command: The command that would train on this corpus.
    """
    splits = list(parts.values())
    lead, oracle = _joined([s.lead for s in splits]), _joined([s.oracle for s in splits])
    assert oracle.picks is not None
    proportion = np.concatenate([split.proportion for split in splits])
    sentence_counts = np.concatenate([split.sentence_counts for split in splits]).tolist()
    unread = sum((split.unread for split in splits[1:]), splits[0].unread)
    everything = parts.keys() == corpus.parts.keys()
    skipped = [entry for entry in corpus.description["skipped"] if everything or entry["part"] in parts]
    best = lead_bias.best_lead(corpus)
    whole = lead_bias.whole_documents(corpus, splits, best["k"] if best else corpus.sentences)
    checks = _run_checks(corpus, parts)
    warnings = _warnings(checks, unread, corpus.max_sentences)
    return {
        "documents": len(lead),
        "skipped": len(skipped),
        "skipped_documents": skipped,
        "sentences": corpus.sentences,
        "max_sentences": corpus.max_sentences,
        "tokenizer": corpus.tokenizer,
        "unread": asdict(unread),
        "lead": lead.summary(),
        "oracle": oracle.summary(),
        "headroom": float(oracle.mean.mean() - lead.mean.mean()),
        "inexact_oracles": sum(not oracle_is_exact(n, corpus.sentences) for n in sentence_counts),
        "splits": {
            name: {"lead": s.lead.summary(), "oracle": s.oracle.summary()} for name, s in parts.items()
        },
        "lead_k": lead_bias.lead_curve(corpus, splits),
        "best_k": best,
        "whole_documents": whole,
        "late_share": lead_bias.late_share(proportion),
        "no_proportion": int(np.isnan(proportion).sum()),
        "proportion_histogram": lead_bias.histogram(proportion),
        "oracle_positions": lead_bias.position_shares(oracle.picks),
        "class_balance": lead_bias.class_balance(proportion),
        "candidates": lead_bias.candidate_statistics(max(splits, key=len), corpus.sentences),
        "checks": checks,
        "warnings": warnings,
        "verdict": _verdict(whole, len(lead), checks, warnings),
        "advice": _advice(corpus, command),
    }


def _joined(scores: Sequence[Scores]) -> Scores:
    picks = np.concatenate([s.picks for s in scores if s.picks is not None])
    return Scores(np.concatenate([s.counts for s in scores]), picks)


def _run_checks(corpus: Corpus, parts: Mapping[str, Split]) -> dict[str, Check]:
    """For each check, how many of the documents in `parts` fail it, and the ids of the first few."""
    copied = _has_copy(corpus)
    failing: dict[str, list[str]] = {name: [] for name in _CHECKS}
    for split, part in parts.items():
        source = split if split in copied else "train" if "train" in copied else next(iter(copied))
        for index, whole in enumerate(Uncut(corpus, part)):
            faults = _faults(whole) | {
                "duplicates": copied[source][part.rows[index]],
                "over_limit": len(whole.document().sentences) > corpus.max_sentences,
            }
            for name, fails in faults.items():
                if fails:
                    failing[name].append(whole.document().id)
    total = sum(map(len, parts.values()))
    return {
        name: {"documents": len(ids), "share": 100 * len(ids) / total, "ids": ids[:_EXAMPLES]}
        for name, ids in failing.items()
    }


def _warnings(checks: Mapping[str, Check], unread: Unread, max_sentences: int) -> list[CheckWarning]:
    """A message for each check that enough documents fail."""
    warnings: list[CheckWarning] = []
    for name, check in checks.items():
        warns_from, fault = _CHECKS[name]
        if not check["documents"] or check["share"] < warns_from:
            continue
        if name == "over_limit":
            message = unread_warning(unread, max_sentences)
        else:
            message = f"{check['documents']:,} of the documents ({check['share']:.1f}%) {fault}"
        warnings.append({"check": name, "message": f"{message} See {', '.join(check['ids'][:2])}."})
    return warnings


def _faults(example: Example) -> dict[str, bool]:
    document = example.document()
    text = " ".join([*document.sentences, *document.reference])
    first_reference = replace(example, alternatives=()) if example.alternatives else example
    _, bigrams, _, _, length, *_ = lead_counts(first_reference, np.array([len(example)]))[0].tolist()
    has_date_line = any(map(_DATE_LINE.match, document.sentences[:_LEAD]))
    return {
        "pasted_summaries": length >= _TELLING_LENGTH and _holds_its_summary(example),
        "bylines": has_date_line or _is_byline(document.sentences[0]),
        "html": ("<" in text or "&" in text) and _HTML.search(text) is not None,
        "abstractive": bigrams < 0.2 * (length - 1),
    }


def _is_byline(sentence: str) -> bool:
    """`By Jane Doe`, but not `By then he had left.`, as far as capitals tell them apart."""
    if not _BYLINE.match(sentence):
        return False
    return sentence.islower() or 2 * sum(word.islower() for word in sentence.split()) < len(sentence.split())


def _holds_its_summary(example: Example) -> bool:
    words = example.words.tobytes()
    spans = itertools.pairwise(example.reference_bounds.tolist())
    return all(example.reference[start:end].tobytes() in words for start, end in spans)


def _copy_labels(corpus: Corpus) -> dict[str, np.ndarray]:
    """`Split.copies` of each part. For a corpus that was stored without them, they are found now."""
    parts = {name: corpus.part(name) for name in corpus.parts}
    if stored := {name: part.copies for name, part in parts.items() if part.copies is not None}:
        return stored
    labels = find_copies(sketches(part.document(i) for part in parts.values() for i in range(len(part))))
    return dict(zip(parts, np.split(labels, np.cumsum([*map(len, parts.values())])[:-1]), strict=True))


def _has_copy(corpus: Corpus) -> dict[str, np.ndarray]:
    """By part, the documents that are in two splits, or twice in the part that splits are drawn from."""
    pool = next(iter(corpus.parts)) if len(corpus.parts) == 1 else "train"
    divided = pool if len(corpus.parts) == 1 or not {"validation", "test"} <= corpus.parts.keys() else None
    labels = _copy_labels(corpus)
    seen = np.bincount(np.concatenate([own if n == divided else np.unique(own) for n, own in labels.items()]))
    return {name: seen[own] > 1 for name, own in labels.items()}


def _verdict(
    whole: WholeDocuments, documents: int, checks: Mapping[str, Check], warnings: Sequence[CheckWarning]
) -> Verdict:
    """Whether to mend the corpus, keep the lead or train a model, and why."""
    answer, reason = _answer(whole, checks)
    sentences, warned = [reason], {warning["check"] for warning in warnings}
    if "bylines" in warned:
        sentences.append("Remove the bylines and audit again, since they hold the lead down.")
    if "abstractive" in warned:
        sentences.append("The summaries reword the text, so an abstractive model may suit them better.")
    if answer == "train" and documents < _FEW_DOCUMENTS:
        few = counted(documents, "document")
        sentences.append(f"With only {few}, a model may not learn enough to beat the lead.")
    return {"answer": answer, "message": " ".join(sentences)}


def _answer(whole: WholeDocuments, checks: Mapping[str, Check]) -> tuple[_Answer, str]:
    if checks["pasted_summaries"]["share"] >= _MANY_PASTED:
        return "mend", "Check the corpus first: summaries are in the text, so scores reward finding the copy."
    lead = f"Lead-{whole['lead_sentences']}"
    facts = (
        f"sentences picked with the reference in hand score {whole['headroom']:.1f} points above {lead}, "
        f"which falls well short of them on {whole['late_share']:.0f}% of the documents."
    )
    if whole["headroom"] < _LITTLE_HEADROOM or whole["late_share"] < _FEW_LATE:
        return "lead", f"Keep the lead: {facts} A model would win only a part of that."
    return "train", f"A model is worth training: {facts} Expect it to win a part of that, not all."


def _advice(corpus: Corpus, command: str) -> Advice:
    """From whole training documents, so that it is the K of the study that `command` runs."""
    train = lead_bias.training_documents(corpus)
    if train is None:
        return {"sentences": None, "command": None}
    return {"sentences": advise_sentences(Uncut(corpus, train)), "command": command}


def run_command(
    path: str, reading: ReadOptions, tokenizer: str | None, seed: int | None, limit: int | None
) -> str:
    """The `leadsum run` that reads the corpus as the audit was told to, quoted for a POSIX shell."""
    words = ["leadsum", "run", "laptop", "--data", path, "--sentences", "auto", "--max-sentences", "auto"]
    for name, value in asdict(reading).items():
        if value is not None:
            words += [f"--{name.replace('_', '-')}", value]
    for key, setting in {"data.tokenizer": tokenizer, "data.limit": limit, "seed": seed}.items():
        if setting not in (None, "auto"):
            words += ["--set", f"{key}={setting}"]
    return shlex.join(words)


def check_destination(file: str, data: str) -> None:
    """Refuse a file that cannot or must not be written, before the corpus is prepared."""
    if "://" in file:
        return
    target = Path(file).expanduser()
    if target.is_dir() or not target.parent.is_dir():
        raise InputError(f"--per-document needs a file in a folder that exists, not {file!r}.")
    if target.resolve() == Path(data).expanduser().resolve():
        raise InputError(f"--per-document would overwrite the corpus itself, {file}.")


def write_per_document(file: str, corpus: Corpus, parts: Sequence[Split]) -> None:
    """Write the documents of `parts`, which are one split of `corpus` or all of them, in input order."""
    lines = [json.dumps(_line(part, i), ensure_ascii=False) for part in parts for i in range(len(part))]
    if len(parts) > 1 and all((corpus.folder / n / f"{POSITION}.values").exists() for n in corpus.parts):
        positions = np.concatenate([Column(corpus.folder / n, POSITION, "<i8").values for n in corpus.parts])
        lines = [lines[index] for index in np.argsort(positions)]
    content = "".join(f"{line}\n" for line in lines).encode()
    if "://" in file:
        folder, _, name = file.rpartition("/")
        open_storage(folder).write(name, content)
        return
    try:
        Path(file).expanduser().write_bytes(content)
    except OSError as error:
        raise InputError(f"Cannot write {file}: {error.strerror}.") from error


def _line(part: Split, index: int) -> dict[str, object]:
    assert part.oracle.picks is not None
    document, proportion = part.document(index), part.proportion[index]
    return {
        "id": document.id,
        "sentences": len(document.sentences),
        "lead": float(part.lead.mean[index]),
        "oracle": float(part.oracle.mean[index]),
        "oracle_indices": [pick for pick in part.oracle.picks[index].tolist() if pick >= 0],
        "proportion": None if np.isnan(proportion) else float(proportion),  # NaN where the oracle scores 0
    }
