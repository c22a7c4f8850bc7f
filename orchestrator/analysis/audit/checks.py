"""Faults of a corpus that spoil a study."""

import itertools
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from orchestrator.analysis.audit.reading import Uncut
from orchestrator.analysis.audit.records import Check, CheckWarning
from trainables.corpus.duplicates import find_copies, sketches
from trainables.corpus.example import Example
from trainables.corpus.store import Corpus, Split
from trainables.corpus.unread import Unread, unread_warning
from trainables.rouge.leads import lead_counts


class _Rule(NamedTuple):
    warns_from: float  # % of documents
    fault: str  # what the warning says of them


_RULES = {
    "pasted_summaries": _Rule(
        1, "hold their whole summary word for word. A model would learn to find the copy: remove it."
    ),
    "duplicates": _Rule(
        0,
        "have a copy or a near copy that could cross splits. A study keeps copies in one split where it "
        "draws the splits, and else drops the copy from train.",
    ),
    "bylines": _Rule(
        2, "have a byline or a date line in their lead, which lowers its score and so flatters a model."
    ),
    "html": _Rule(1, "have HTML tags or entities, which ROUGE counts as words."),
    "over_limit": _Rule(0, "run past the limit."),
    "abstractive": _Rule(
        30, "have a summary with over 80% of its bigrams found nowhere in the text, so extraction scores low."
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


def run_checks(corpus: Corpus, parts: Mapping[str, Split]) -> dict[str, Check]:
    """For each check, how many of the documents in `parts` fail it, and the ids of the first few."""
    copied = _has_copy(corpus)
    failing: dict[str, list[str]] = {name: [] for name in _RULES}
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


def warnings_of(checks: Mapping[str, Check], unread: Unread, max_sentences: int) -> list[CheckWarning]:
    """A message for each check that enough documents fail."""
    warnings: list[CheckWarning] = []
    for name, check in checks.items():
        if not check["documents"] or check["share"] < _RULES[name].warns_from:
            continue
        if name == "over_limit":
            message = unread_warning(unread, max_sentences)
        else:
            message = f"{check['documents']:,} of the documents ({check['share']:.1f}%) {_RULES[name].fault}"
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
