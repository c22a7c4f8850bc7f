"""Checksums, format versions and the model card."""

import json
import re

import pytest
from huggingface_hub import ModelCard
from markdown_it import MarkdownIt

from trainables.errors import InputError
from trainables.formats import check_format
from trainables.inference.card import CardFacts, CardGain, CardScores, write_model_card
from trainables.inference.loading import load_summarizer

SCORES = CardScores(
    split="test",
    documents=40,
    rouge1=41,
    rouge2=18.5,
    rougeLsum=37,
    mean=32.17,
    words=71,
    interval=(31.4, 32.9),
)
GAIN = CardGain(split="test", against="lead_k", difference=2.5, interval=(-0.1, 5.1))


def edit(folder, **changes):
    path = folder / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_any_changed_or_missing_file_is_named(routed, folder):
    for model in (folder, routed(0.5)):
        files = [path for path in model.rglob("*") if path.is_file() and path != model / "model.json"]
        assert len(files) >= 2
        for path in files:
            sound = path.read_bytes()
            path.write_bytes(sound[:-1] + bytes([sound[-1] ^ 1]))
            with pytest.raises(InputError, match=f"{re.escape(str(path))} does not match"):
                load_summarizer(model)
            path.unlink()
            with pytest.raises(InputError, match=f"{re.escape(str(path))} is missing"):
                load_summarizer(model)
            path.write_bytes(sound)
        load_summarizer(model)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"files": None}, "no valid 'files'"),
        ({"sentences": "3"}, "no valid 'sentences'"),
        ({"files": {"../weights.safetensors": "0"}, "checksum": None}, "outside the model's folder"),
        ({"sentences": 4}, "does not match its checksum"),
        ({"format": 3}, "Upgrade"),
        ({"format": 0}, "format 0, which never existed"),
    ],
)
def test_a_wrong_description_is_named(folder, changes, message):
    edit(folder, **changes)
    with pytest.raises(InputError, match=rf"model\.json.*{message}"):
        load_summarizer(folder)


@pytest.mark.parametrize("version", [0, -1, True, False, 1.0, "1", None])
def test_nothing_stored_has_a_format_that_never_existed(version):
    with pytest.raises(InputError, match=r"study\.json"):
        check_format({"format": version}, 2, "study.json")


def test_the_card_is_the_hubs_and_may_be_edited(routed):
    model = routed(0.25, words=60, auto_length=True)
    facts = {"name": "routed", "study": "news", "data": "Local news", "documents": {"train": 2000}}
    write_model_card(model, CardFacts(**facts, scores=[SCORES], gains=[GAIN], language="no"))
    card = ModelCard.load(model / "README.md")
    assert (card.data.library_name, card.data.pipeline_tag, card.data.language) == (
        "leadsum",
        "summarization",
        "no",
    )
    assert [(r.dataset_split, r.metric_value) for r in card.data.eval_results] == [
        ("test", value) for value in (41, 18.5, 37)
    ]
    wanted = [
        "2,000",
        "31.40 to 32.90",
        "-0.10 to +5.10",
        "| cutoff | 0.25 |",
        "| beta |",
        "at most 60 words",
    ]
    assert [text for text in [*wanted, "first 100 sentences", "load_model("] if text not in card.text] == []
    (model / "README.md").write_text("Mine.")
    load_summarizer(model)


def test_names_stay_text_in_the_card(folder):
    name = "a|b <img src=x> [link](x) *c* _d_ &amp;\n---\n# title"
    write_model_card(
        folder, CardFacts(name=name, study=name, data=name, documents={name: 1}, scores=[SCORES])
    )
    card = ModelCard.load(folder / "README.md")
    assert card.data.model_name == card.data.eval_results[0].dataset_name == name
    page = MarkdownIt().enable("table").render(card.text)
    assert page.count("a|b &lt;img src=x&gt; [link](x) *c* _d_ &amp;amp; --- # title") == 4
