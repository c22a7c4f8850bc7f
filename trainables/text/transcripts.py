"""Recorded speech as prose: subtitles, and transcripts that give each turn a line with its name and time."""

import html
import io
import re

from trainables.errors import InputError, counted
from trainables.text.decoding import warn_once

IDEOGRAPH = r"[\u3000-\u30ff\u3400-\u9fff\uff00-\uff65]"  # Chinese and Japanese have no spaces between words

_TIMING = r"[ \t]*+\d[\d:]++[.,]\d++[ \t]*+-->"
_SUBTITLES = re.compile(rf"\ufeff?\s*+(?:WEBVTT\b|\d++\s*?\n{_TIMING})")
_CUE = re.compile(rf"-->.*+\n(?!{_TIMING})\S")
_VOICE = re.compile(r"<v(?:\.[\w.-]++)?\s++([^<>]*+)>")
_CUE_TAG = re.compile(r"<rt>[^<]*+|</?(?:[biuvc]|font|lang|ruby|rt)\b[^<>]*+>|<[\d:.]++>|\{\\[^{}]*+\}", re.I)
_NEW_SPEAKER = re.compile(r"(?:[-–—](?!\d)|>>)\s*+")
_LABEL = re.compile(r"(?:[^\W\d][\w.'’-]*+,?(?: [\w.'’()/-]++){0,3}): ")

_NAME = r"[^\W\d][\w.'’-]*+,?(?: [^\W\d][\w.'’-]*+| \d++(?!:\d)){0,3}"
_TIME = r"[\[(]?\d{1,2}:\d\d(?::\d\d)?(?:\.\d++)?(?: ?[AP]M)?[\])]?"
_SPEAKER_LINE = re.compile(
    rf"(?m)^[ \t]*+(?:(?P<before>{_NAME})[ \t|·:–-]++{_TIME}"
    rf"|{_TIME}(?:[ \t|·–-]++(?P<after>{_NAME}))?):?[ \t\r]*+$"
)


def is_subtitles(text: str) -> bool:
    """Whether the text starts as SubRip or WebVTT does."""
    return _SUBTITLES.match(text) is not None


def subtitle_lines(text: str) -> list[tuple[str, float]]:
    """Each line that is spoken, and the second at which its cue starts.

    Joined, the lines are prose: each starts with a space, or with a blank line where the speaker changes.
    """
    lines, speaker, previous = [], None, ""
    rolls = "><c>" in text  # YouTube's own captions show each line twice, as it moves up
    for raw, start in _cue_lines(text):
        line = " ".join(html.unescape(_CUE_TAG.sub("", raw)).split())
        if not line or (rolls and line == previous):
            continue
        previous, voice, label, dash = line, _VOICE.match(raw), _LABEL.match(line), _NEW_SPEAKER.match(line)
        named = voice[1] if voice else label[0] if label and _is_name(label[0]) else speaker
        if dash or (label and label[0] == speaker):  # Zoom repeats the name in the middle of a sentence
            line = line[(dash or label).end() :]  # type: ignore[union-attr]
        space = "" if re.match(IDEOGRAPH, line) else " "
        lines.append((("\n\n" if dash or named != speaker else space) + line, start))
        speaker = named
    return lines


def _cue_lines(text: str) -> list[tuple[str, float]]:
    import webvtt

    text = re.sub(r"(?<=\S)[ \t]*+(?:\r\n?|\n)|\r\n?", "\n", text.lstrip("\ufeff \t\r\n"))
    is_vtt = text.startswith("WEBVTT")
    try:
        # The library ends a cue at a line of spaces, with which YouTube begins some of its cues.
        source = io.StringIO(re.sub(r"(-->.*+\n) ++\n(?=\S)(?!\d++\n)", r"\1", text) if is_vtt else text)
        cues = webvtt.from_buffer(source, format="vtt" if is_vtt else "srt").captions
    except (webvtt.errors.MalformedFileError, webvtt.errors.MalformedCaptionError) as error:
        raise InputError(f"These are not SubRip or WebVTT subtitles ({error}).") from error
    if (lost := len(_CUE.findall(text)) - len(cues)) > 0:
        warn_once(f"Left out {counted(lost, 'cue')} of the subtitles, whose number or timing is malformed.")
    return [
        (part, cue.start_time.in_milliseconds() / 1000)
        for cue in cues
        for line in cue.lines
        for part in re.split(r"(?=<v[\s.])", line)
    ]


def without_speaker_lines(text: str) -> str:
    """A transcript less its lines such as "Priya Nair  0:03", each of which ends a paragraph.

    A timetable has such lines too, so they go only if a name recurs or the clock starts at zero.
    """
    if ":" not in text or "\n" not in text or not _SPEAKER_LINE.search(text, 0, 1000):
        return text
    found = [line for line in _SPEAKER_LINE.finditer(text) if _is_name(line["before"] or line["after"] or "")]
    starts, ends = [0, *(line.end() for line in found)], [*(line.start() for line in found), len(text)]
    turns = [text[start:end].strip() for start, end in zip(starts, ends, strict=True)]
    names = [name for line in found if (name := line["before"] or line["after"])]
    if len(found) < 2 or not (len(set(names)) < len(names) or re.search(r"(?<![\d:])00?:", found[0][0])):
        return text
    warn_once("A transcript's lines that only give a speaker or a time were left out.")
    # A time alone, as in a video's transcript, may stand in the middle of a sentence.
    gaps = ["", *("\n\n" if line["before"] or line["after"] else " " for line in found)]
    return "".join(gap + turn for gap, turn in zip(gaps, turns, strict=True))


def _is_name(words: str) -> bool:
    return not (words[:1].islower() or words.strip().rpartition(" ")[2].islower())
