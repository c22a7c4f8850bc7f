"""Faults of a corpus that spoil a study."""

import hashlib
import itertools
import re
from collections import Counter, defaultdict
from typing import Any

import numpy as np

from trainables.corpus.example import Example
from trainables.corpus.store import Corpus, Split
from trainables.rouge.leads import lead_counts

# Each check: the percentage of documents from which it is worth a warning, and what the warning says.
CHECKS = {
    "pasted_summaries": (
        1,
        "hold their whole summary word for word. A model would learn to find the copy: remove it",
    ),
    "duplicates": (0, "have a copy that is, or may land, in another split, which flatters test scores"),
    "bylines": (
        2,
        "have a byline or a date line in their lead, which lowers its score and so flatters a model",
    ),
    "html": (1, "have HTML tags or entities, which ROUGE counts as words"),
    "over_limit": (1, "run past {limit} sentences, and the rest is never read: raise max_sentences"),
    "abstractive": (
        30,
        "have a summary with over 80% of its bigrams found nowhere in the text, so extraction scores low",
    ),
}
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


def run_checks(corpus: Corpus, parts: dict[str, Split]) -> dict[str, dict[str, Any]]:
    """For each check, how many of the documents in `parts` fail it, and the ids of the first few."""
    copied = _copied_texts(corpus)
    counts: Counter[str] = Counter()
    examples = defaultdict(list)
    for example in (part[index] for part in parts.values() for index in range(len(part))):
        faults = _faults(example, corpus.sentences) | {"duplicates": _text_key(example) in copied}
        for name in filter(faults.get, faults):
            counts[name] += 1
            if counts[name] <= _EXAMPLES:
                examples[name].append(example.document().id)
    total = sum(map(len, parts.values()))
    return {n: {"documents": counts[n], "share": 100 * counts[n] / total, "ids": examples[n]} for n in CHECKS}


def warnings(checks: dict[str, dict[str, Any]], max_sentences: int) -> list[dict[str, str]]:
    return [
        {
            "check": name,
            "message": f"{found['documents']:,} of the documents ({found['share']:.1f}%) "
            f"{CHECKS[name][1].format(limit=max_sentences)}. See {', '.join(found['ids'][:2])}.",
        }
        for name, found in checks.items()
        if found["documents"] and found["share"] >= CHECKS[name][0]
    ]


def _faults(example: Example, k: int) -> dict[str, bool]:
    document = example.document()
    text = " ".join([*document.sentences, *document.reference])
    _, bigrams, _, _, length = lead_counts(example, np.array([len(example)]))[0].tolist()
    return {
        "pasted_summaries": length >= _TELLING_LENGTH and _holds_its_summary(example),
        "bylines": _is_byline(document.sentences[0]) or any(map(_DATE_LINE.match, document.sentences[:k])),
        "html": ("<" in text or "&" in text) and _HTML.search(text) is not None,
        "over_limit": len(document.sentences) > len(example),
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


def _copied_texts(corpus: Corpus) -> set[bytes]:
    """Those in two splits, or twice in the part that the missing splits are drawn from."""
    pool = next(iter(corpus.parts)) if len(corpus.parts) == 1 else "train"
    divided = pool if len(corpus.parts) == 1 or not {"validation", "test"} <= corpus.parts.keys() else None
    seen: Counter[bytes] = Counter()
    for name in corpus.parts:
        part = corpus.part(name)
        keys = [_text_key(part[index]) for index in range(len(part))]
        seen.update(keys if name == divided else set(keys))
    return {key for key, count in seen.items() if count > 1}


def _text_key(example: Example) -> bytes:
    """Of the stemmed words, so that case, punctuation and sentence ends do not hide a copy."""
    return hashlib.blake2b(example.stems[example.words].data, digest_size=12).digest()
