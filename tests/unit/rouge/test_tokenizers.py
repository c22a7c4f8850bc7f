import unicodedata

import pytest

from tests import CASES
from trainables.rouge.tokenizers import choose_tokenizer, get_tokenizer


def words(text):
    return [word.decode() for word in get_tokenizer(choose_tokenizer([text])).split(text)]


def test_decomposed_accents_tell_words_apart():
    ours, theirs = (
        words((CASES / f"nfd.{side}.txt").read_text(encoding="utf-8"))
        for side in ("predictions", "references")
    )
    assert (len(ours), len(theirs), set(ours) & set(theirs)) == (5, 5, {"ở"})


@pytest.mark.parametrize(
    "text", ["Bà bán cá ở chợ.", "Die Brücke bleibt geöffnet.", "İzmir'e gitti.", "강이 넘쳤다."]
)
def test_both_normal_forms_have_the_same_words(text):
    assert words(unicodedata.normalize("NFD", text)) == words(unicodedata.normalize("NFC", text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("İstanbul İLE istanbul", ["istanbul", "ile", "istanbul"]),
        ("كَتَبَ الوَلَدُ", ["كَتَبَ", "الوَلَدُ"]),
        ("Brü\xadcke", ["brücke"]),
        ("می\u200cروم", ["میروم"]),
    ],
)
def test_no_mark_splits_a_word(text, expected):
    assert words(text) == expected
