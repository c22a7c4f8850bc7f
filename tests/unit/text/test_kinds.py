"""Lists, chats, citations, footnotes, printed pages and speech: the reported cases, and their kin."""

import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import CASES
from tests.unit.corpus.reader_samples import as_json_lines, contents, write
from trainables.corpus.readers import read_corpus, read_inputs
from trainables.inference.summary import flat
from trainables.text.sentences import split_sentences, split_summary

OPENINGS = {
    "numbered-list.txt": ["The council", "1. Close", "2. Build", "3. Review", "Work starts"],
    "chat.txt": ["Mara: I think", "Teo: the", "Mara: then", "Teo: fine", "Mara: I will", "Teo: thanks"],
    "legal.txt": ["The tenant", "In Harlow", "See Fed.", "Sec. 4", "The motion"],
    "science.txt": ["Okoro", "As Fig. 2", "Lindqvist", "Samples", "The effect"],
    "footnotes.txt": ["The bridge", "It carries", "Repairs", "Traffic", "The toll", "Nobody"],
    "french-quotes.txt": ["M. Durand", "« Le pont", "Mme Petit", "Les travaux", "École"],
    "german-ordinals.txt": ["Die Bibliothek", "Der Bau", "Der Lesesaal", "Das Dach", "Danach"],
    "arabic-title.txt": ["أغلقت", "قال", "هل", "يأمل"],
    "latex-factorial.txt": ["We bound", "The sum", "Since"],
    "emoji-after-stop.txt": ["The new", "The queue", "We sold", "See you"],
    "word-a-line.txt": ["The town", "Councillors", "Staff"],
    "dot-leaders.txt": [
        "Contents",
        "1 The",
        "2 The",
        "3 The",
        "The town",
        "Coun",
        "Books",
        "The rep",
        "Staff",
    ],
}


def sentences_of(path):
    [document] = read_inputs(path)
    return unwrapped(document.sentences)


def unwrapped(sentences):
    return [" ".join(sentence.split()) for sentence in sentences]


@pytest.mark.parametrize(("name", "openings"), OPENINGS.items(), ids=OPENINGS)
def test_a_reported_case(name, openings):
    sentences = sentences_of(CASES / name)
    assert [s[: len(opening)] for s, opening in zip(sentences, openings, strict=True)] == openings
    assert " ".join(sentences).split() == (CASES / name).read_text(encoding="utf-8").split()


KINDS = {
    "numbered headings": ("\n", ["IV. Remedies", "3.1. Scope of the work", "3.2. The tenant pays the rent."]),
    "a list in a line": (" ", ["We agreed on two steps.", "1. Close the bridge.", "2. Build a landing."]),
    "lettered items": (
        "\n",
        [
            "The tenant agrees to do each of the following things",
            "(a) keep the garden and the paths in good order",
            "(b) pay the rent on the first day of each month",
            "(c) let the landlord inspect the house twice a year.",
        ],
    ),
    "bullets": (
        "\n",
        [
            "• Fixed a crash when the file was empty",
            "• Added a progress bar to the exporter",
            "• Removed the legacy mode for good.",
        ],
    ),
    "a timed chat": (
        "\n",
        [
            "[09:14] Ana Ruiz: did the parcel ever reach the depot",
            "[09:15] bo_k: not yet as far as anybody here can tell",
            "[09:17] Ana Ruiz: then I will ring them after lunch.",
        ],
    ),
    "citations": (" ", ["See Tex. Fam. Code Ann. § 6.001 and 28 C.F.R. pt. 35.", "The appeal is denied."]),
    "names that end sentences": (" ", ["They flew to Iraq.", "Mr. Bush met Dr. Li.", "He left for Rome."]),
    "footnotes": (
        " ",
        ["It fell in 1204.[a]", 'He called it "a ruin."12', "Few agreed.³", "It is 3.5 Km long."],
    ),
    "spaced guillemets": (
        " ",
        ["« Qui est là ?\xa0»", "Personne ne répond au Dr. Roux.", "La porte se ferme."],
    ),
    "parentheses": (" ", ["It rained (a lot.", "We left (at ten) by car.", "(Laughter.)", "Nobody minded."]),
    "a loose comma in Hindi": (" ", ["हाँ , शर्मा आज आए।", "मौसम अच्छा है।"]),
    "a year after a full-width stop": ("", ["他出生在北京。", "1956年，他搬到了上海。"]),
    "German ordinals": (
        " ",
        [
            "Zwischen dem 17. und 18. Jahrhundert wuchs die Stadt.",
            "Ende 19./20. Jahrhundert kam die Bahn.",
            "Beethovens 9. Sinfonie erklang zum 250. Geburtstag.",
            "Der 1. FC Köln spielt in der 2. Bundesliga.",
            "Nach dem II. Weltkrieg blieb wenig.",
        ],
    ),
    "German numbers that end sentences": (
        " ",
        [
            "Der Verein kam auf Platz 3.",
            "Trainer Roth blieb bis 2019.",
            "Nachfolger wurde sein Sohn, damals 34.",
            "Er kam am 12.",
            "Danach stieg die Zahl auf 250.",
            "Experten staunten.",
        ],
    ),
    "Arabic titles and an era": (
        " ",
        ["التقى أ.د. خالد ود. منى مع م. علي في المكتبة.", "بنيت المكتبة عام 1920م.", "وهي مغلقة اليوم."],
    ),
    "a Persian initial": (" ", ["این کتاب را م. امید نوشته است.", "همه آن را خوانده‌اند."]),
    "formulas": (
        " ",
        [
            r"Take \(n! (n+1)! > 2\) and $ k! \cdot M $ as given.",
            r"Then $$\forall x. P(x) \to Q(x).$$",
            r"Hence \[ m! \ge N. \]",
            r"The map $\lambda x. F(x)$ is $O(n!)$.",
            "That ends the proof.",
        ],
    ),
    "prices": (
        " ",
        ["It cost $5.", "Tea was US$6 or $ 7.", "Cake cost 8 $ more.", "$ACME fell.", "So did $BETA."],
    ),
    "emoji": (
        " ",
        [
            "We won!🎉🎉",
            "The team came home. 👩🏽‍🚒 🇳🇴",
            "Did you see it? ❤️",
            'She said "yes!" 😀',
            "We 💙 it. ‼️",
            "Bye.",
        ],
    ),
    "emoji in Chinese": ("", ["今天开业了！🎉", "队伍很长。😅", "明天见。"]),
    "emoji as bullets": ("\n", ["We did three things today.", "✅ Fixed the roof.", "✅ Opened the doors."]),
    "contents": (
        "\n",
        [
            "Preface ........................................ vii",
            "The closure of the library ....................... 2",
            "Costs. . . . . . . . . . . . . . . . . . . . . . . 15",
            "The roof leaks.",
        ],
    ),
    "a list of words": ("\n", ["eggs", "milk", "flour", "butter", "sugar", "salt"]),
    "short answers": ("\n", ["Yes.", "No.", "Maybe.", "Never.", "Twice.", "Tomorrow.", "Fine."]),
    "Chinese headings": (
        "\n",
        ["图书馆闭馆", "市图书馆将从下周一起闭馆九周。", "维修费用", "工程预计耗资三十一万英镑。"],
    ),
}


@pytest.mark.parametrize(("space", "sentences"), KINDS.values(), ids=KINDS)
def test_others_of_the_same_kinds(space, sentences):
    assert split_sentences(space.join(sentences)) == sentences


def test_a_number_on_a_line_of_its_own_stays_with_its_heading():
    assert unwrapped(split_sentences("IV.\nRemedies\n\nThe court agrees.")) == [
        "IV. Remedies",
        "The court agrees.",
    ]


def test_wrapped_chinese():
    [document] = read_inputs(CASES / "chinese-wrapped.txt")
    assert [sentence[0] + sentence[-1] for sentence in document.sentences] == ["市。", "市。", "闭。", "工。"]
    assert "".join(map(flat, document.sentences)) == "".join(
        (CASES / "chinese-wrapped.txt").read_text("utf-8").split()
    )


@pytest.mark.parametrize("width", [10, 15, 20, 27, 35, 40])
def test_wrapped_japanese(width):
    sentences = [
        "市立図書館は、屋根の取り替え工事のため、来週の月曜日から九週間にわたって休館します。",
        "閲覧室では昨年の冬に雨漏りが続き、2024年には数百冊の本が傷みました。",
        "休館中は、移動図書館の車が毎週四つの村を回ります。",
    ]
    found = split_sentences("\n".join(textwrap.wrap("".join(sentences), width)))
    assert [sentence.replace("\n", "") for sentence in found] == sentences


@pytest.mark.parametrize("space", ["\n", "\n\n", "\n \n", " \n", "\r\n \r\n"])
@pytest.mark.parametrize(
    "sentences",
    [
        [
            "Dr. Anna Berg will close 12 rooms in Leeds on Monday.",
            "The roof costs 310 pounds.",
            "Staff agree.",
        ],
        ["Die Bibliothek aus dem 19. Jahrhundert schließt für neun Wochen.", "Das Dach ist undicht."],
    ],
    ids=["english", "german"],
)
def test_a_line_break_for_every_space(space, sentences):
    around = "This paragraph was read from the page as it should be."
    text = f"{around}\n\n{space.join(' '.join(sentences).split())}\n\n{around}"
    assert unwrapped(split_sentences(text)) == [around, *sentences, around]


def test_text_from_a_pdf(caplog):
    title, first, _, across_pages, _ = sentences_of(CASES / "from-a-pdf.txt")
    assert title == "Tidal Flats and Their Birds"
    assert "a third of its mudflats since" in first
    assert (
        across_pages == "The decline is steepest near the harbour, where dredging continues all year round."
    )
    assert not caplog.text


@pytest.mark.parametrize(
    "furniture", ["\n\n{}\n\n", "\nPage {} of 9\n\fShore Studies\n", "\nShore Studies\n- {} -\n"]
)
@pytest.mark.parametrize("lines_a_page", [2, 3, 4])
def test_page_breaks_change_no_sentence(furniture, lines_a_page):
    sentences = [
        f"The survey of the {bay} bay counted fewer birds than in the year before." for bay in "abcdefgh"
    ]
    lines = textwrap.wrap(" ".join(sentences), 48)
    pages = ["\n".join(lines[i : i + lines_a_page]) for i in range(0, len(lines), lines_a_page)]
    text = pages[0] + "".join(furniture.format(number) + page for number, page in enumerate(pages[1:], 1))
    assert unwrapped(split_sentences(text)) == sentences


@pytest.mark.parametrize(
    ("broken", "whole"),
    [
        ("sea-\nwall is long and the sea-wall", "sea-wall is long and the sea-wall"),
        ("anti-\nAmerican mood", "anti-American mood"),
        ("pre-\nand post-war mood", "pre- and post-war mood"),
        ("estu\xad\nary", "estuary"),
    ],
)
def test_a_hyphen_that_belongs_to_the_word_stays(broken, whole):
    text = "They wrote that in those days the {} was\nthe talk of every town along the coast."
    assert unwrapped(split_sentences(text.format(broken))) == unwrapped([text.format(whole)])


def test_figures_in_a_column_are_no_page_numbers():
    assert split_sentences("Goals\n\n12\n\nFouls\n\n7") == ["Goals", "12", "Fouls", "7"]


@pytest.mark.parametrize("name", ["transcript.txt", "unpunctuated.jsonl"])
def test_speech_is_cut_into_units_with_one_warning(name, caplog):
    for document in read_inputs(CASES / name):
        assert len(document.sentences) > 10
        assert all(10 <= len(unit.split()) <= 30 for unit in document.sentences)
    assert caplog.text.count("marks no sentence ends") == 1


def test_thai_is_cut_at_its_spaces():
    clauses = ["วันนี้ฝนตกหนักมากในกรุงเทพมหานคร", "ถนนหลายสายถูกน้ำท่วมตั้งแต่เช้า", "ประชาชนควรหลีกเลี่ยงการเดินทาง"] * 8
    units = split_sentences(" ".join(clauses))
    assert len(units) >= 6
    assert [clause for unit in units for clause in unit.split()] == clauses


@given(st.lists(st.sampled_from(["so ", "fern ", "and, ", "好", "น้ำ", " ", "% "]), min_size=60, max_size=400))
def test_units_lose_nothing(pieces):
    text = "".join(pieces)
    units = split_sentences(text)
    assert all(unit in text for unit in units)
    assert "".join("".join(units).split()) == "".join(text.split())


def test_a_long_sentence_and_a_long_summary_stay_whole():
    sentence = "The tenant shall " + "keep the garden in order, " * 30 + "and pay."
    assert split_sentences(sentence) == [sentence]
    assert len(split_summary("word " * 3000)) == 1


def test_missing_values_are_empty():
    documents = contents(CASES / "nan-cells.csv")
    assert [bool(text and summary) for text, summary in documents] == [True] + [False] * 5


def test_separators_between_articles_are_boundaries():
    [document] = read_corpus(CASES / "several-articles.jsonl")
    assert [sentence.split()[0] for sentence in document.sentences] == [
        "The",
        "Officials",
        "Photo",
        "A",
        "Traders",
    ]
    assert document.sentences[2] == "Photo by staff"
    assert not any("|" in sentence or "NEWLINE" in sentence for sentence in document.sentences)
    assert split_summary("It rained. We left. NEWLINE_CHAR It froze") == [
        "It rained.",
        "We left.",
        "It froze",
    ]


def test_terminal_codes_are_removed(tmp_path):
    text = "\x1b[1;31mThe build failed.\x1b(B\x1b[m See \x1b]8;;file:///log\x1b\\the log\x1b]8;;\x07.\x1b[K"
    expected = ["The build failed.", "See the log."]
    assert sentences_of(write(tmp_path / "a.txt", text)) == expected
    rows = [{"text": ["\x1b[32mIt passed.\x1b[0m"], "summary": text}]
    assert contents(write(tmp_path / "a.jsonl", as_json_lines(rows))) == [(["It passed."], expected)]
