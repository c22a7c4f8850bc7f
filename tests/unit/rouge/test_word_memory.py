from trainables.rouge import tokenizers
from trainables.rouge.tokenizers import WordMemory


def test_each_distinct_word_is_coded_once():
    asked = []
    memory = WordMemory(lambda word: asked.append(word) or len(word))
    assert memory.codes(b" ab  c ab").tolist() == [2, 1, 2]
    assert memory.codes(b"c ba ").tolist() == [1, 2]
    assert memory.codes(b"").tolist() == []
    assert sorted(asked) == [b"ab", b"ba", b"c"]


def test_more_words_than_it_can_hold():
    memory, numbers = WordMemory(int), list(range(tokenizers._SLOTS // 2 + 1))
    assert memory.codes(b"7").tolist() == [7]
    assert memory.codes(" ".join(map(str, numbers)).encode()).tolist() == numbers
    assert memory.codes(b"7 8").tolist() == [7, 8]
