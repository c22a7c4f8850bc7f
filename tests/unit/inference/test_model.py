"""A model inside someone's program."""

import logging
import threading
import warnings

import pytest
import torch

from tests import CASES
from tests.documents import lines, pdf
from tests.planted import planted_documents
from trainables.batching import BATCH_WORDS
from trainables.corpus.document import Document
from trainables.errors import InputError
from trainables.inference.loading import load_summarizer
from trainables.inference.model import Model
from trainables.inference.pickers import LeadPicker
from trainables.inference.summary import Summary
from trainables.summarizers.banditsum import BanditSum

ARTICLE = (
    "The river rose overnight and flooded the valley. Two roads are closed until further notice. "
    "Nobody was hurt. More rain is due on Friday."
)


def numbered(count):
    return [f"This is sentence number {number}." for number in range(count)]


def test_many_documents_get_the_summaries_that_each_would_get_alone(folder):
    model = load_summarizer(folder)
    texts = [ARTICLE, "", *(document.sentences for document in planted_documents(40, 0, 0))]
    summaries = model.summarize_many(iter(texts), words=30)
    assert [summary.id for summary in summaries] == [str(position) for position in range(42)]
    assert [s.sentences for s in summaries] == [model.summarize(text, words=30).sentences for text in texts]


def test_a_list_is_one_document_with_a_warning_if_it_looks_like_several():
    with pytest.warns(UserWarning, match="summarize_many") as caught:
        assert Model(LeadPicker()).summarize([ARTICLE, ARTICLE], 1).sentences == [ARTICLE]
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        Model(LeadPicker()).summarize(
            [ARTICLE, "A sentence, " + "and a very long one too, " * 30 + "ends.", "Dr. Li paid $1.5 m."]
        )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.summarize(ARTICLE, 0), "at least 1 sentence, not 0"),
        (lambda model: model.summarize(ARTICLE, words=-2), "at least 1 word, not -2"),
        (lambda model: model.summarize(ARTICLE, words=2.5), "whole number, not 2.5"),
        (lambda model: model.summarize(ARTICLE, "all"), "whole number, not 'all'"),
        (lambda model: model.summarize(ARTICLE, max_sentences=5001), "from 1 to 5000, not 5001"),
        (lambda model: model.summarize({"text": ARTICLE}), "not dict"),
        (lambda model: model.summarize([["One."], ["Two."]]), "items is list"),
        (lambda model: model.summarize_many([ARTICLE, None]), "Document 1 .* not NoneType"),
        (lambda model: model.summarize_many(ARTICLE), "list of documents"),
    ],
)
def test_a_wrong_argument_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call(Model(LeadPicker()))


def test_long_documents_make_smaller_batches():
    sizes = []

    class Counting:
        def summarize(self, examples, length):
            sizes.append(len(examples))
            return [Summary([0]) for _ in examples]

    long = Document("long", ["word " * (BATCH_WORDS // 200)] * 100)
    list(Model(Counting()).summarize_all([Document("short", numbered(5))] * 40 + [long] * 4))
    assert sizes == [32, 8, 2, 2]


def test_a_summary_says_how_much_was_not_read(bench, folder):
    model = load_summarizer(folder)
    summaries = [model.summarize(numbered(130), max_sentences=most) for most in (None, 2, "auto")]
    assert [(len(s.scores), s.unread) for s in summaries] == [(100, 30), (2, 128), (130, 0)]
    assert [s.record().get("unread") for s in summaries] == [30, 128, None]
    assert Model(LeadPicker(), max_sentences=100).summarize(numbered(130)).unread == 0
    assert Model(LeadPicker(), max_sentences=100).summarize(numbered(130), words=1000).unread == 30
    assert len(Model(LeadPicker()).summarize(numbered(130), words=1000).indices) == 130

    truncating = bench.model("banditsum", encoder="transformer", overflow="truncate", window=48)
    summary = load_summarizer(bench.saved(truncating, "banditsum")).summarize(numbered(130))
    assert len(summary.scores) < 20
    assert summary.unread == 130 - len(summary.scores)


def test_each_call_warns_once_of_unread_text(folder, monkeypatch):
    model, said = load_summarizer(folder), []
    monkeypatch.setattr(
        logging.getLogger("leadsum"), "warning", lambda text, *values: said.append(text % values)
    )
    model.summarize(numbered(130), max_sentences="auto")
    model.summarize(numbered(130))
    model.summarize_many([numbered(110), numbered(5), numbered(110)])
    assert [warning.partition(" sentences")[0] for warning in said] == ["30 of 130", "20 of 225"]


def test_a_small_model_takes_one_thread_and_leaves_the_programs_setting(folder, monkeypatch):
    model, affinities, together = load_summarizer(folder, "cpu"), BanditSum.affinities, threading.Barrier(2)
    inside, after = [], []

    def watched(self, examples):
        together.wait(60)
        inside.append(torch.get_num_threads())
        together.wait(60)
        return affinities(self, examples)

    def work():
        model.summarize(numbered(5))
        after.append(torch.get_num_threads())

    monkeypatch.setattr(BanditSum, "affinities", watched)
    torch.set_num_threads(3)
    try:
        other = threading.Thread(target=work)
        other.start()
        work()
        other.join()
    finally:
        torch.set_num_threads(1)
    assert (inside, after) == ([1, 1], [3, 3])


def test_warming_up_takes_the_route_that_its_text_would_not(routed, monkeypatch):
    model, affinities, calls = load_summarizer(routed(cutoff=0)), BanditSum.affinities, []
    monkeypatch.setattr(BanditSum, "affinities", lambda *given: calls.append(given) or affinities(*given))
    assert model.summarize(ARTICLE).route == "lead"
    assert not calls
    assert model.warm_up() is model
    assert calls


@pytest.mark.parametrize(
    ("device", "message"), [("cuda:99", "no device 'cuda:99'.*cpu"), ("gpu", "Choose from")]
)
def test_an_absent_device_is_named(folder, device, message):
    with pytest.raises(InputError, match=message):
        load_summarizer(folder, device)


def test_a_path_or_bytes_is_a_file_and_a_string_never_is(tmp_path):
    model, path = Model(LeadPicker()), tmp_path / "report"
    path.write_bytes(pdf(lines("It rained."), lines("It cleared.")))
    for summary in (model.summarize(path), *model.summarize_many([path.read_bytes()])):
        assert summary.record()["pages"] == summary.pages == [1, 2]
        assert "[p. 2] It cleared." in summary.explain()
        assert "[p. 2]" in summary.html()
    assert model.summarize(str(path)).record() == {"id": "0", "indices": [0], "summary": [str(path)]}
    lecture = model.summarize(CASES / "lecture.srt", 2)
    assert lecture.record()["times"] == [1.0, 7.9]
    assert "[0:00:07] On cloudy days" in lecture.explain()
    with pytest.raises(InputError, match=r"Cannot read .*absent"):
        model.summarize(tmp_path / "absent")
