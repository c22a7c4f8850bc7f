"""Escaped line breaks, entities and ligatures are undone with a warning, and their look-alikes are left."""

import pytest
from rouge_score.rouge_scorer import RougeScorer

from tests import CASES
from trainables.corpus.readers import read_corpus, read_inputs
from trainables.text.decoding import forget_warnings
from trainables.text.sentences import split_sentences, split_summary, strip_markers


def test_a_lead_with_ligatures_scores_100_against_plain_letters(caplog):
    [document] = read_corpus(CASES / "ligatures.jsonl")
    scorer = RougeScorer(["rouge1", "rouge2", "rougeLsum"])
    scores = scorer.score("\n".join(document.reference), "\n".join(document.sentences[:3]))
    assert [score.fmeasure for score in scores.values()] == [1, 1, 1]
    assert caplog.text.count("ligatures") == 1


def test_escaped_line_breaks(caplog):
    [document] = read_inputs(CASES / "literal-newlines.csv")
    assert document.sentences == [
        "The library will close for nine weeks.",
        "Councillors approved the work on Tuesday.",
        "A van will carry books to four villages.",
        "Staff hope to reopen in autumn.",
    ]
    assert caplog.text.count("in place of its line breaks") == 1


def test_entities(caplog):
    [document] = read_inputs(CASES / "entities.csv")
    assert document.sentences == [
        "The library's roof leaks.",
        "Marsh & Sons will mend it.",
        '"We start in April," the firm said.',
        "Staff hope to reopen in autumn.",
    ]
    assert caplog.text.count("HTML entities") == 1


@pytest.mark.parametrize("split", [split_sentences, split_summary])
@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        (r"Roof news\nThe roof leaks.\r\nWe left.", ["Roof news", "The roof leaks.", "We left."]),
        (r"it rained .\nwe left .", ["it rained .", "we left ."]),
        (r"It rained. \n\n We left.", ["It rained.", "We left."]),
        (
            r"Let $\nu \ne 0$ hold.\nSee C:\new\notes now.",
            [r"Let $\nu \ne 0$ hold.", r"See C:\new\notes now."],
        ),
        (r"今天下雨。\n明天晴。", ["今天下雨。", "明天晴。"]),
        (
            "It&#x2019;s caf&eacute; time&hellip; for AT&amp;T; so &amp;amp; on.",
            ["It’s café time… for AT&T; so & on."],
        ),
        ("Write &lt;b&gt; if a &lt; b.", ["Write <b> if a < b."]),
        (
            "The ﬂoor is ﬁne, and Æsop’s œuvre has 10⁶ ½ pages.",
            ["The floor is fine, and Æsop’s œuvre has 10⁶ ½ pages."],
        ),
    ],
)
def test_others_of_the_same_kinds(split, text, sentences):
    assert split(text) == sentences


def test_escaped_text_that_was_wrapped():
    text = r"The library will close for nine\nweeks while the old roof is\nreplaced."
    assert split_sentences(text) == [text.replace(r"\n", "\n")]


def test_a_list_of_sentences_is_repaired_too():
    assert strip_markers(["The oﬃce shut.", "Marsh &amp; Sons"]) == ["The office shut.", "Marsh & Sons"]


@pytest.mark.parametrize(
    "text",
    [
        r"End each line with \n and each paragraph with \n\n when you write.",
        r'Call print("Done.\n") at the end.',
        r"The file is C:\news\notes.txt on that disk.",
        r"We take $\nabla f \neq 0$ and x\neq y, \noindent as before.",
        "R&D at AT&T; see a.org/?x=1&copy=2&notit; too.",
    ],
)
def test_what_the_author_wrote_stays(text, caplog):
    forget_warnings()
    assert split_sentences(text) == [text]
    assert not caplog.text
