import io
import sys

import pytest

from tests import CASES
from tests.unit.corpus.reader_samples import as_csv, as_json_lines, contents, write
from trainables.corpus.readers import read_inputs
from trainables.errors import InputError
from trainables.text.sentences import split_sentences, split_summary

PROSE = {
    "page.html": [
        "The ferry service across the bay will stop in December.",
        "Officials blamed the rising cost of fuel.",
        "About 400 people use the crossing each day.",
        "A replacement bus will take an hour longer.",
        "Traders on the island fear a fall in visitors.",
        "The council will review the decision in spring.",
    ],
    "notes.md": [
        "Version 2",
        "The importer is twice as fast.",
        "It now reads zip files.",
        "Old flags still work.",
        "Fixed a crash on empty files",
        "Added a progress bar to the export command",
        "Removed the legacy mode",
    ],
}
TWO = ["Fish & chips cost more.", "Nobody minds."]


@pytest.mark.parametrize(("name", "prose"), PROSE.items(), ids=PROSE)
def test_markup_gives_its_prose_wherever_it_comes_from(tmp_path, monkeypatch, name, prose):
    text = (CASES / name).read_text(encoding="utf-8")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    assert split_sentences(text) == split_sentences(text.replace("\n", "\r\n")) == prose
    assert next(read_inputs(CASES / name)).sentences == next(read_inputs("-")).sentences == prose
    for form in (as_csv, as_json_lines):
        assert contents(write(tmp_path / "corpus", form([{"text": text, "summary": text}]))) == [
            (prose, prose)
        ]


@pytest.mark.parametrize(
    "text",
    [
        "<p>Fish &amp; chips\n   cost <em>more</em>.<p>Nobody minds.</p>",
        "Fish &amp; chips cost more.<br /><br />Nobody minds.",
        'Fish & chips cost <a href="/prices">more</a>. Nobody minds.',
        "<p> Fish & chips cost more. </p> <p> Nobody minds. </p>",
        """<html><body><header>The Daily Quay</header><nav>Home News</nav>
        <ul><li><a href="/sport">Sport</a> | <a href="/arts">Arts</a></li></ul><script>let a = "<p>";</script>
        <div>Fish &amp; chips cost more.<pre>price += 1</pre>Nobody minds.</div><!-- A note. -->
        <p hidden>Subscribe.</p><aside>Read more.</aside><footer>Our rights.</footer>""",
        "<body><div>We use cookies.</div><main><p>Fish & chips cost more.</p><p>Nobody minds.</p></main>",
        "<div>" * 2000 + "Fish & chips cost more. Nobody minds." + "</div>" * 2000,
        "+++\nid = 7\n+++\n> Fish & chips\n> cost *more*.\n\n    price += 1\n\n![Chart](a.png) Nobody minds.",
        "1. Fish & chips cost [more](https://example.org/a_b).\n2. Nobody `minds`.",
        "```\nFish & chips cost more. Nobody minds.\n```",
    ],
    ids=range(10),
)
def test_forms_of_markup(text):
    assert split_sentences(text) == TWO


@pytest.mark.parametrize(
    "sentences",
    [
        ["we saw <dig> cells <cit> .", "the <unk> gene was off <cit> ."],
        ["<dig> patients took part.", "half recovered <cit>"],
        ["It holds if a<b and c>d.", "So p <0.05 and n> 30."],
        ["The <p> tag opens a paragraph, and </p> closes it.", "Use <br> for a new line."],
        ["Write to Ann <a.berg@example.org> today.", "AT&T said R&D &copy fell."],
        ["# of cases rose in May.", "Then 2**3 and 4**5 were tried, with snake_case_names."],
        ["He said f**k and s**t.", "See [1](a) and [the note] (below)."],
    ],
)
def test_prose_is_not_taken_for_markup(sentences):
    assert split_sentences(" ".join(sentences)) == split_summary(" ".join(sentences)) == sentences


def test_a_little_markup_costs_plain_text_nothing():
    assert split_sentences("A headline\nThe <unk> is <b>big</b>.") == ["A headline", "The <unk> is big."]
    assert split_sentences("It is **big**.\n\n    An indented start.") == ["It is big.", "An indented start."]
    assert split_sentences("**Ana:** is it here\n**Bo:** not yet") == ["Ana: is it here", "Bo: not yet"]


def test_endless_nesting_is_refused():
    with pytest.raises(InputError, match="nested 2,048 deep"):
        split_sentences("<html>" + "<div>" * 500_000)
    with pytest.raises(InputError, match="nested too deeply"):
        split_sentences("<p><math>" + "<mrow>" * 2000 + "</mrow></math></p>")


def test_a_suffix_settles_what_the_text_leaves_open(tmp_path):
    text = "Text, summary\n=============\n\nIt is *big*.\n"
    assert next(read_inputs(write(tmp_path / "a.md", text))).sentences == ["Text, summary", "It is big."]


@pytest.mark.parametrize(("opening", "deepest"), [("> ", 97), ("- ", 48)])
def test_markdown_is_read_whole_or_refused_however_deep(opening, deepest):
    assert split_sentences(f"{opening * deepest}It rained.", markup="markdown") == ["It rained."]
    with pytest.raises(InputError, match="Markdown may be nested"):
        split_sentences(f"{opening * (deepest + 1)}It rained.", markup="markdown")


def test_an_indented_line_of_words_is_prose_even_with_an_equation_and_no_stop():
    line = "The second trial was run again with n = 3"
    assert split_sentences(f"## Results\n\n    {line}\n\n    n = run(3)") == ["Results", line]
