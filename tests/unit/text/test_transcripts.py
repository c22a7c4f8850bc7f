import pytest

from tests import CASES
from tests.documents import read, read_case
from trainables.errors import InputError
from trainables.text.decoding import forget_warnings
from trainables.text.sentences import split_sentences

BEES = [
    "Bees find their way home by the angle of the sun.",
    "On cloudy days they use landmarks instead.",
    "Young bees learn these on short flights.",
]
MOVE, DRIVERS = (
    "The warehouse move is now set for the second week of May.",
    "Then we need two more drivers by April.",
)


def vtt(*cues):
    timed = (f"id-{n}\n00:0{n}.000 --> 00:0{n + 1}.000 line:0\n{cue}\n\n" for n, cue in enumerate(cues))
    return "WEBVTT\nKind: captions\n\nNOTE a remark\n\nSTYLE\n::cue { color: red }\n\n" + "".join(timed)


def test_sentences_are_put_together_across_cues_and_keep_their_times():
    text = (CASES / "lecture.srt").read_text()
    for content in (text, text.replace("\n", " \r\n").encode("utf-16"), "\ufeff\n" + text):
        assert read(content) == (BEES, None, [1.0, 7.9, 11.4])
    assert split_sentences(text) == BEES
    turns = [f"Priya Nair: {MOVE}", f"Tom Aldous: {DRIVERS}", "Priya Nair: I will ask the agency tomorrow."]
    assert read_case("zoom.vtt") == (turns, None, [1.2, 9.4, 14.3])


@pytest.mark.parametrize(
    ("cues", "sentences"),
    [
        (
            ["<v Ana>We <i>could</i> go</v>", "<v Ana>by train", "<v.loud Bo>or by bus."],
            ["We could go by train", "or by bus."],
        ),
        (["<v Ana>We could</v> <v Bo>No, we could not.</v>"], ["We could", "No, we could not."]),
        (
            ["- Is it far\n- Not very.", "-5 degrees is cold."],
            ["Is it far", "Not very.", "-5 degrees is cold."],
        ),
        (["{\\an8}<font color='red'>Fish &amp; chips</font>", "cost 2 < 3."], ["Fish & chips cost 2 < 3."]),
        (["图书馆将从下周", "开始关闭。"], ["图书馆将从下周开始关闭。"]),
        (["Yes.", "Yes."], ["Yes.", "Yes."]),
        (
            ["Ana: We need one thing", "Ana: only: more time.", "Ana: Soon."],
            ["Ana: We need one thing only: more time.", "Soon."],
        ),
        (["We have", "One rule: be kind."], ["We have One rule: be kind."]),
        (
            [" \nbees<00:00:00.5><c> fly</c>", "bees fly\n ", "bees fly\nfar<00:00:02.5><c> away</c>"],
            ["bees fly far away"],
        ),
    ],
)
def test_cues_lose_their_tags_and_no_sentence_spans_two_speakers(cues, sentences):
    assert read(vtt(*cues)).sentences == sentences


def test_a_malformed_cue_is_not_lost_in_silence(caplog):
    forget_warnings()
    read(vtt("One.", "Two.").replace("00:01.000 -->", "00:01 -->"))
    assert "Left out 1 cue" in caplog.text
    with pytest.raises(InputError, match=r"a\.srt: These are not SubRip or WebVTT"):
        read("Only prose.", "a.srt")


def test_a_line_with_a_name_and_a_time_is_no_sentence():
    lease, agency = "We lose the old lease on the first of June.", "I will ask the agency tomorrow."
    assert read_case("speaker-line-transcript.txt").sentences == [MOVE, lease, DRIVERS, agency]


@pytest.mark.parametrize(
    "line", ["{} ({}):", "[{1}] {0}", "{} {} PM", "{} - 00:{}", "{} [{}]", "{}\t{}", "{1} {0}:"]
)
@pytest.mark.parametrize("names", [("Speaker 1", "Speaker 2"), ("Dr. Anna van Berg", "O'Neil, Tom")])
def test_other_forms_of_that_line(line, names):
    turns = [
        (names[0], "10:03", "so we move in May"),
        (names[1], "10:19", DRIVERS),
        (names[0], "10:27", "Yes."),
    ]
    text = "\n".join(f"{line.format(name, time)}\n{words}" for name, time, words in turns)
    assert split_sentences(text) == ["so we move in May", DRIVERS, "Yes."]


def test_a_time_alone_may_stand_inside_a_sentence():
    assert split_sentences("0:00\nBees find their way home\n0:04\nby the angle of the sun.") == BEES[:1]


def test_a_timetable_keeps_its_lines():
    lines = ["Welcome 9:00", "The chair opens the day.", "Lunch 12:30", "It is served in the hall."]
    assert split_sentences("\n".join(lines)) == lines
