import random
import re
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import leadsum
from trainables.text.markup import find_markup
from trainables.text.sentences import split_sentences, split_summary

ENGLISH = [
    "Dr. Smith flew to the U.S. on Monday with Mr. Jones and two of the Oxford professors.",
    '"It cost $3.5 million," he said.',
    '"We were lucky.',
    'Nobody else was."',
    "Was it worth the trouble, the expense and the months that Anna Berg spent in Oslo?",
    "The [CLS] token isn't an <unk> in José's café!",
]
OTHERS = {
    "german": (" ", ["Am 3. Oktober kam z. B. Dr. Müller mit der Bahn.", "Das ist ca. 5 Euro teurer."]),
    "russian": (" ", ["В 1990 г. он жил на ул. Ленина.", "Где он теперь?", "Никто не знает."]),
    "chinese": ("", ["今天天气很好。", "“明天下雨！”", "你去吗？"]),
    "hindi": (" ", ["डॉ. शर्मा आज आए।", "मौसम अच्छा है।"]),
    "tokenised": (" ", ["mr. li left the u.s. on jan. 5 .", '" why ... not ? "', "he won !", "it was 3.5 ."]),
    "british quotes": (" ", ["'We won.", "'It was the players' day.'", "He left.", "So did John's dog."]),
}


def test_ordinary_english():
    assert split_sentences(" ".join(ENGLISH)) == ENGLISH


@pytest.mark.parametrize(("space", "sentences"), OTHERS.values(), ids=OTHERS)
def test_other_texts_need_no_language(space, sentences):
    assert split_sentences(space.join(sentences)) == sentences


def test_a_given_language_selects_its_abbreviations():
    assert split_sentences("Am 3. Oktober regnete es.", "de") == ["Am 3. Oktober regnete es."]


@pytest.mark.parametrize("width", [40, 60, 72, 100])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_hard_wrapping_ends_no_sentence(width, newline):
    text = ("A headline\n" + textwrap.fill(" ".join(ENGLISH), width)).replace("\n", newline)
    assert [" ".join(sentence.split()) for sentence in split_sentences(text)] == ["A headline", *ENGLISH]


def test_a_paragraph_a_line_ends_sentences_without_full_stops():
    lines = ["Storm closes the northern coast road", ENGLISH[0], "What happens next", ENGLISH[4]]
    assert split_sentences("\n".join(lines)) == lines


def test_a_byline_with_loose_full_stops_does_not_make_an_article_tokenised():
    sentences = ["By .", "Jo Lee .", "PUBLISHED: .", "Monday .", "The river rose.", "Roads were closed."]
    assert split_sentences(" ".join(sentences)) == sentences


@pytest.mark.parametrize(
    ("space", "sentence"), [(" ", "The dog barked at Mr. Brown."), ("", "今天天气很好。")]
)
def test_a_very_long_paragraph(space, sentence):
    assert split_sentences(space.join([sentence] * 3000)) == [sentence] * 3000


@pytest.mark.parametrize("stop", [".", ""])
@pytest.mark.parametrize(
    "form",
    [
        "{}<q>{}",
        "<t> {} </t> <t> {} </t>",
        "<s>{}</s><s>{}</s>",
        "<S> {} </S> <S> {} </S>",
        "{} <n>{}",
        "{}  {}",
        " {}   {} ",
        "{}\n{}",
        "{}\r\n\r\n{}\n",
    ],
)
def test_every_way_to_mark_a_summary(form, stop):
    sentences = [f"Dogs bark loudly{stop}", f"Cats sleep late{stop}"]
    assert split_summary(form.format(*sentences)) == sentences


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        ("Dogs bark loudly. Cats sleep late.", ["Dogs bark loudly.", "Cats sleep late."]),
        ("Dogs  bark loudly.", ["Dogs  bark loudly."]),
        ("<t> Yahoo ! Inc. grew . </t>", ["Yahoo ! Inc. grew ."]),
        ("...", ["..."]),
        (" \n", []),
    ],
)
def test_summaries(text, sentences):
    assert split_summary(text) == sentences


def is_plain(text):
    """Without markup, markers, terminal codes, damage or what printing adds, all of which are meant to go."""
    return not (
        find_markup(text)
        or re.search(r"[<\x1bﬀ-ﬆ]|&#?\w+;|\\n|\|{5}|NEWLINE_CHAR|[\d‐\xad-]\s*?[\n\f]|\n\s*\d", text)
    )


PIECES = ["Dog", "cat", "Mr.", "г.", "好", "İ", "😀", "\0", "   ", " . ", *" \n\r\t\xa0.!?。।\"'“”()"]


@pytest.mark.parametrize("split", [split_sentences, split_summary])
@settings(derandomize=True)
@given(st.lists(st.sampled_from(PIECES), max_size=60).map("".join) | st.text().filter(is_plain))
def test_sentences_are_verbatim_and_lose_nothing(split, text):
    sentences = split(text)
    assert all(sentence and sentence == sentence.strip() and sentence in text for sentence in sentences)
    assert "".join("".join(sentences).split()) == "".join(text.split())


PROSE = [
    *ENGLISH[:5],
    *(sentence for _, sentences in OTHERS.values() for sentence in sentences),
    "It holds 10⁶ cells, or 2*3*4 times more, at R&D's cost of £5–6.",
    r"Since $k! Q(k) \ne 1$, the claim follows.[3]",
    "We sold out by noon! 🎉",
    "Der Bau stammt aus dem 19. Jahrhundert.",
    "Costs . . . . . . . . 15a",
    "so we went on and on " * 12,
]


def typed(rng):
    """A plain text: paragraphs that are wrapped at any width, or have a word a line, or are not wrapped."""
    paragraphs = []
    for _ in range(rng.randint(1, 5)):
        paragraph = rng.choice([" ", "  ", "\xa0"]).join(rng.choices(PROSE, k=rng.randint(1, 6)))
        width = rng.choice([1, 30, 72, 10_000])
        lines = textwrap.wrap(paragraph, width, break_long_words=width > 1, break_on_hyphens=False)
        paragraphs.append(rng.choice(["", "  ", "\t"]) + rng.choice(["\n", "\r\n", " \n"]).join(lines))
    return rng.choice(["\n", "\n\n", "\r\n\r\n", "\n \n"]).join(paragraphs)


def test_plain_text_is_its_sentences_in_order_with_only_white_space_between_them():
    """A sentence keeps the line breaks inside it, so it is a substring, character for character."""
    for seed in range(300):
        rest = text = typed(random.Random(seed))
        for sentence in split_sentences(text):
            between, found, rest = rest.partition(sentence)
            assert found, (seed, sentence)
            assert not between.strip(), (seed, between)
        assert not rest.strip(), (seed, rest)


def test_a_summary_quotes_its_input():
    lead = leadsum.load_model("lead")
    for seed in range(30):
        text = typed(random.Random(seed))
        sentences = lead.summarize(text, sentences=3).sentences
        assert sentences
        assert all(sentence in text for sentence in sentences), seed
