"""Web pages give their article, and no markup changes what a sentence says."""

import gzip
import json
import re
from collections import Counter
from statistics import harmonic_mean, mean

import pytest

from tests.documents import STORY, read, read_case
from trainables.text.sentences import split_sentences

PARAGRAPHS = "".join(f"<p>{sentence}</p>" for sentence in STORY)
CASES = {
    "superscript.html": [
        "The pond holds about 10⁶ litres of water.",
        "The survey counted 2¹⁰ newts in April.",
    ],
    "asterisks.txt": [
        "Our guide is at the site.",
        "The crate measures 2*3*4 metres.",
        "Put <name> in the first field.",
        "Use List<String> for the rest.",
    ],
    "struck-out.html": [
        "A reader's ticket now costs 25 pounds.",
        "The library reopens on Friday.",
        "The van calls at four villages.",
    ],
    "maths.html": [
        r"The area of the pond is $\pi a b$ when it is full.",
        "Its depth is written $d$, and is measured each week.",
    ],
    "hidden-ruby.html": ["図書館は来週から休みます。", "屋根を直すためです。"],
    "story-in-aside.html": STORY,
    "modal-hides-page.html": STORY,
    "cookie-banner.html": STORY,
    "comments.html": STORY,
    "captions.html": STORY,
    "headline-byline.html": ["Library to shut for roof repairs", *STORY],
    "line-breaks.html": [STORY[0], STORY[1], STORY[4]],
}


@pytest.mark.parametrize("name", CASES)
def test_case(name):
    assert read_case(name).sentences == CASES[name]


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("10<sup>-3</sup>", "10⁻³"),
        ("10<sup><i>6</i></sup>", "10⁶"),
        ('10<span style="vertical-align: super">6</span>', "10⁶"),
        ("2<sup>n+1</sup> or 10<sup>2.5</sup>", "2^(n+1) or 10^(2.5)"),
        ("101<sub>2</sub> or x<sub>i</sub>", "101₂ or x_i"),
        ("the 21<sup>st</sup>", "the 21st"),
        ('4<sup><a href="#n">[1]</a></sup>', "4[1]"),
        ("<strike>40</strike>25", "25"),
        ("<s>40</s> 25", "25"),
        ("<del><b>40</b></del><ins>25</ins>", "25"),
        ('<span style="TEXT-DECORATION-LINE:line-through">40</span>25', "25"),
        ("<math><msup><mn>10</mn><mn>6</mn></msup></math>", "10^6"),
        ("<math><mfrac><mn>1</mn><mrow><mi>a</mi><mo>+</mo><mn>2</mn></mrow></mfrac></math>", "1/(a+2)"),
        (
            '<span class="katex"><span><math><semantics><mi>k</mi><annotation encoding="application/x-tex">k'
            '</annotation></semantics></math></span><span aria-hidden="true"><span>k</span></span></span>',
            "$k$",
        ),
        ('<script type="math/tex">a^2</script>', "$a^2$"),
        ('<img class="latex" src="f.png" alt="a^2">', "$a^2$"),
        ('<time datetime="2025-03-04">4 March</time>', "4 March"),
        ('<span class="author">Ida Marsh</span> (and Tom)', "Ida Marsh (and Tom)"),
        ('<a class="share-link" href="/a">a share</a>', "a share"),
        ('<span aria-hidden="true">nine</span>', "nine"),
        ("<ruby>屋根<rt>やね</rt></ruby>", "屋根"),
        ("nine<br>weeks", "nine weeks"),
        ("<q>nine</q>", "nine"),
    ],
)
@pytest.mark.parametrize("form", ["page", "short page", "fragment", "markdown"])
def test_a_sentence_keeps_its_meaning(form, written, said):
    if written.startswith("<q>") and form in ("fragment", "markdown"):
        written = said  # outside a page, it is the marker that corpora put between sentences
    sentence = f"The answer was {written} in the end."
    content, name, before = {
        "page": (f"<html><body><article>{PARAGRAPHS}<p>{sentence}</p></article>", "a.html", STORY),
        "short page": (f"<html><body><p>{sentence}</p>", "a.html", []),
        "fragment": (f"<p>{sentence}</p>", "a.txt", []),
        "markdown": (sentence, "a.md", []),
    }[form]
    assert read(content, name).sentences == [*before, f"The answer was {said} in the end."]


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("It costs ~~40~~ 25 pounds.", "It costs 25 pounds."),
        ("~~It costs 40.~~ It costs 25 pounds.", "It costs 25 pounds."),
        (
            "It is *about* a*b*c, 2**3 or 4**5, or (1+2)*3*4.",
            "It is about a*b*c, 2**3 or 4**5, or (1+2)*3*4.",
        ),
        ("It measures 2 * 3 * 4 **in all**.", "It measures 2 * 3 * 4 in all."),
        ("Put <title> or <script> **here**, or `a*b`.", "Put <title> or <script> here, or a*b."),
    ],
)
def test_markdown_keeps_its_meaning(written, said):
    assert read(written, "a.md").sentences == split_sentences(written + " **Yes.**")[:1] == [said]


@pytest.mark.parametrize(
    "around",
    [
        '<ol class="breadcrumb"><li><a href="/">Home</a><li><a href="/n">News</a></ol><article>{}</article>',
        '<article><div class="share-bar"><a href="/f">Email</a> <a href="/t">Share</a></div>{}</article>',
        "<article><div>By Ida Marsh</div><div>Published 4 March 2025</div><div>3 min read</div>{}</article>",
        '<article><p class="byline">By Ida Marsh, Jr.</p><p id="timestamp">At 9:12 a.m.</p>{}</article>',
        '<article>{}<img src="a.jpg"><p class="photo-credit">Photo: Ida Marsh/Northpix</p></article>',
        '<div id="gdpr-consent"><p>We use cookies to improve your visit.</p></div><div>{}</div>',
        '<div style="display:none">{}</div><noscript>Turn on scripts.</noscript>',
        "<form><table><tr><td>{}</td></tr></table></form><footer>All rights reserved.</footer>",
    ],
)
def test_a_page_gives_its_story_alone(around):
    assert read(f"<!doctype html><body>{around.format(PARAGRAPHS)}</body>").sentences == STORY


@pytest.mark.parametrize("opening", ["Dear readers,", "Councillors agree at last on a new roof"])
def test_an_opening_that_is_no_byline_stays(opening):
    assert read(f"<html><article><p>{opening}</p>{PARAGRAPHS}</article>").sentences == [opening, *STORY]


def test_a_wrapped_line_of_chinese_gains_no_space():
    assert read("图书馆将从下周\n开始关闭。", "a.md").sentences == ["图书馆将从下周开始关闭。"]


def test_a_small_article_does_not_displace_the_story():
    page = f"<html><article><p>A teaser about a ferry.</p></article><div>{PARAGRAPHS}</div>"
    assert read(page).sentences[-5:] == STORY


def test_a_fragment_loses_no_text():
    text = (
        '<p>By Ida</p><aside>An aside.</aside><ul><li><a href="/a">A link</a></ul><p>Twice.</p><p>Twice.</p>'
        '<div class="comment">The <unk> and List<String> stay.</div><pre>A letter, as typed.</pre>'
        "<table><tr><td>Oslo<td>12</table><footer>The end.</footer>"
    )
    assert split_sentences(text) == [
        *("By Ida", "An aside.", "A link", "Twice.", "Twice.", "The <unk> and List<String> stay."),
        *("A letter, as typed.", "Oslo 12", "The end."),
    ]


@pytest.mark.parametrize(
    "text", ["<s>It is **big**.</s><s>So it is.</s>", "<p><s> It is big. </s> So it is.</p>"]
)
def test_a_corpus_that_marks_sentences_with_s_strikes_none(text):
    assert split_sentences(text) == ["It is big.", "So it is."]


def test_one_heading_costs_plain_text_none_of_its_indented_paragraphs():
    text = "## Notes\n\n    It cost $5 (or so).\n\n\tnothing marks this one\n\n    The last is\nwrapped."
    assert split_sentences(text) == [
        "Notes",
        "It cost $5 (or so).",
        "nothing marks this one",
        "The last is wrapped.",
    ]


def test_real_pages_are_read_with_the_f1_of_the_article_extraction_benchmark(shared_data):
    def runs_of_four(text):
        words = re.findall(r"\w+", text)
        return Counter(zip(words, words[1:], words[2:], words[3:], strict=False))

    folder, precisions, recalls = shared_data / "documents" / "pages", [], []
    for article in map(json.loads, (folder / "articles.jsonl").read_bytes().splitlines()):
        page = gzip.decompress((folder / f"{article['id']}.html.gz").read_bytes())
        found, true = runs_of_four(" ".join(read(page, "a.html").sentences)), runs_of_four(article["text"])
        precisions.append((found & true).total() / max(found.total(), 1))
        recalls.append((found & true).total() / true.total())
    assert harmonic_mean([mean(precisions), mean(recalls)]) >= 0.94
