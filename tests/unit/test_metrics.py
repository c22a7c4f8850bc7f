"""Plug-ins' metrics: what they are given, how often they are called, and what is refused."""

import sys

import pytest

from tests import CHECKOUT
from trainables import metrics
from trainables.corpus.document import Document
from trainables.errors import InputError
from trainables.metrics import MetricError, find_metrics
from trainables.registry import module_name

DOCUMENTS = [
    Document("a", ["One 1.", "Two\n2.", "Three."], ["Ref.", "More."], alternatives=[["Other."]]),
    Document("b", ["Four."], ["Second."]),
]


def plugin(body, name="own", parameters="summaries, references"):
    lines = ["from trainables.registry import METRICS", "calls = []", f"@METRICS.register({name!r})"]
    return "\n".join([*lines, f"def own({parameters}):", f"    {body}"])


def load(body, **options):
    """The metric, and the list that its body may append to."""
    source = plugin(body, **options)
    sys.modules.pop(module_name(source), None)
    (metric,) = find_metrics({"mine.py": source}).values()
    return metric, sys.modules[module_name(source)].calls


def test_it_gets_a_sentence_on_each_line_every_reference_and_the_article_if_it_asks():
    body = "calls.append((summaries, references, articles)); return [0.25, -3]"
    metric, calls = load(body, parameters="summaries, references, articles")
    assert metric.score([["One 1.", "Two\n2."], []], DOCUMENTS).tolist() == [0.25, -3]
    references = [["Ref.\nMore.", "Other."], ["Second."]]
    assert calls == [(["One 1.\nTwo 2.", ""], references, ["One 1.\nTwo 2.\nThree.", "Four."])]
    assert metric.score([], []).tolist() == []
    with pytest.raises(InputError, match="own reads the articles"):
        metric.score([["One."]], [Document("a", [], ["Ref."])])


def test_each_summary_of_a_document_is_scored_once_in_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(metrics, "BATCH", 2)
    metric, calls = load("calls.append(summaries); return (len(summary) for summary in summaries)")
    a, b = DOCUMENTS
    assert metric.score([["x"], ["yy"], ["x"], ["x"]], [a, a, a, b], tmp_path).tolist() == [1, 2, 1, 1]
    assert metric.score([["zzz"], ["yy"]], [a, a], tmp_path).tolist() == [3, 2]
    assert calls == [["x", "yy"], ["x"], ["zzz"]]
    assert all(b"Ref." not in path.read_bytes() for path in tmp_path.iterdir())


def test_an_edited_metric_is_not_answered_from_the_cache(tmp_path):
    first, second = load("return [1]")[0], load("return [2]")[0]
    assert [m.score([["x"]], DOCUMENTS[:1], tmp_path)[0] for m in (first, second, first)] == [1, 2, 1]


def test_a_tensor_will_do():
    metric, _ = load("import torch; return torch.tensor([0.5, 0.75])")
    assert metric.score([["x"], ["y"]], DOCUMENTS).tolist() == [0.5, 0.75]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return 1 / 0", r"own \(mine.py, line 5\) failed: ZeroDivisionError"),
        ("return (1 / 0 for _ in summaries)", "line 5.* ZeroDivisionError"),
        ("return [1, float('nan')]", "returned nan for the document b"),
        ("return [float('inf'), 1]", "returned inf for the document a"),
        ("return [1]", "returned 1 for 2"),
        ("return 0.5", "its float is no list of numbers"),
        ("return {'p': [1, 1], 'r': [1, 1]}", "its dict is no list of numbers"),
        ("return [[1, 2], [3, 4]]", "its list is no list of numbers"),
        ("pass", "its NoneType is no list of numbers"),
    ],
)
def test_a_metric_that_fails_is_named_with_the_cause(body, message):
    with pytest.raises(MetricError, match=message):
        load(body)[0].score([["x"], ["y"]], DOCUMENTS)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"name": name}, "is taken") for name in ("rouge2", "rougeL_recall", "F1", "mean", "words")),
        *(({"name": name}, "a letter, then") for name in ("", "a/b", "bert score", "2gram")),
        ({"parameters": "summary"}, r"function of \(summaries, references\)"),
        ({"parameters": "summaries, references, documents"}, r"function of \(summaries, references\)"),
    ],
)
def test_a_wrong_name_or_signature_is_refused_when_it_is_loaded(options, message):
    with pytest.raises(InputError, match=f"mine.py: .*{message}"):
        load("pass", **options)


def test_only_the_named_plugins_metrics_are_found_and_none_twice():
    first, second = plugin("return [1]", "first"), plugin("return [2]", "second")
    assert [*find_metrics({"a.py": first, "b.py": second})] == ["first", "second"]
    assert [*find_metrics({"b.py": second})] == ["second"]
    with pytest.raises(InputError, match=r"a\.py and c\.py both register the metric 'first'"):
        find_metrics({"a.py": first, "c.py": plugin("return [3]", "first")})


def test_the_examples_metrics():
    found = find_metrics({"metric.py": (CHECKOUT / "examples/metric.py").read_text()})
    document = Document("a", ["Abcde 1.", "Up 20 to 300."], ["xyz"], alternatives=[["ABCDEF"]])
    # "abcde" has two 4-grams, and both are among the three of "abcdef".
    assert found["character_f1"].score([["Abcde"]], [document]) == pytest.approx([2 * 2 / (2 + 3)])
    assert found["numbers_kept"].score([["Up 20 to 300."]], [document]) == pytest.approx([2 / 3])
