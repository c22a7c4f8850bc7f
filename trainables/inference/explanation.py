"""Why a model picked what it did, as text for a terminal."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from trainables.length import count_words, wording

if TYPE_CHECKING:
    from trainables.inference.summary import Summary

_CONTROL = re.compile(r"\x1b\[[\d;]*[A-Za-z]|[\x00-\x1f\x7f-\x9f]")
_SCORE_WIDTH = 7
EXPECTED = "Words that it expects in the reference:"


def heading_lines(summary: Summary) -> Iterator[str]:
    """What the documents of a file have in common."""
    if summary.file:
        yield f"File: {flat(summary.file)}"
    if summary.model:
        yield f"Model: {flat(summary.model)}"
    if summary.scores:
        yield summary.basis.meaning


def explanation_lines(summary: Summary) -> Iterator[str]:
    """Any route and expected words, and then each sentence with its index and score. Picks are starred."""
    if summary.route:
        yield route_line(summary)
    if expected := summary.expected_words():
        yield f"{EXPECTED} {', '.join(f'{flat(word)} {chance:.0%}' for word, chance in expected.items())}"
    scores, picked, reasons = summary.scores or [], set(summary.indices), summary.passed_over()
    for index, sentence in enumerate(summary.article):
        if index == len(summary.article) - summary.unread:
            yield f"  --- {unread_line(summary)}"
        score = ""
        if scores:
            score = f"{scores[index]:.3f}" if index < len(scores) else ""
            score = score.rjust(_SCORE_WIDTH)
        yield f"{'*' if index in picked else ' '} {index:3} {score}  {flat(sentence)}"
        if index in reasons:
            yield f"{'':{8 + _SCORE_WIDTH}}^ Passed over: {reasons[index]}."


def passed_over(summary: Summary) -> dict[int, str]:
    """Why each sentence that scores above a pick was left out."""
    scores, article, budget = summary.scores or [], summary.article, summary.budget
    picks = [(scores[i], count_words(article[i])) for i in summary.indices if i < len(scores)]
    picked, words, reasons = set(summary.indices), summary.words, {}
    copies = {wording(article[index]): index for index in summary.indices}
    for index, (sentence, score) in enumerate(zip(article, scores, strict=False)):
        below = [cost for other, cost in picks if other < score]
        if index in picked or not below:
            continue
        if (text := wording(sentence)) in copies:
            reasons[index] = f"it repeats sentence {copies[text]}"
        elif budget is not None and words - max(below) + count_words(sentence) > budget:
            reasons[index] = f"it would break the cap of {budget:,} words, even in place of a lower pick"
        elif not sentence.strip() or (summary.basis.stems and not _stems(sentence, summary.basis.tokenizer)):
            reasons[index] = "the model finds no word in it"
        else:
            reasons[index] = summary.basis.rule
    return reasons


def expected_words(summary: Summary) -> dict[str, float]:
    """Each expected stem, as the first word of the document that has it."""
    basis = summary.basis
    words = _stems(" ".join(summary.article), basis.tokenizer) if basis.stems else {}
    return {words[stem]: chance for stem, chance in basis.stems if stem in words}


def _stems(text: str, tokenizer_name: str) -> dict[int, str]:
    """The first word that has each stem, by the stem's hash in an `Example`."""
    from trainables.rouge.tokenizers import BREAK, get_tokenizer

    tokenizer, text = get_tokenizer(tokenizer_name), text.replace(BREAK, " ")
    hashes = (tokenizer.hashes(f"{text} ") >> 32).astype("uint32").tolist()
    return dict(zip(reversed(hashes), map(bytes.decode, reversed(tokenizer.split(text))), strict=True))


def route_line(summary: Summary) -> str:
    chance = "" if summary.probability is None else f"; P(the lead will do) = {summary.probability:.3f}"
    if summary.cutoff is not None:
        rule = "sends nothing to the lead" if summary.cutoff >= 1 else "is the least that goes to the lead"
        chance += f"; the cutoff, {summary.cutoff:.3f}, {rule}"
    return f"Route: {summary.route}{chance}"


def unread_line(summary: Summary) -> str:
    return f"The model did not read the rest: {summary.unread:,} of {len(summary.article):,} sentences."


def flat(text: str) -> str:
    """On one line, and with nothing that a terminal would obey."""
    return _CONTROL.sub("", " ".join(text.split()))
