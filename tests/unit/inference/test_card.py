"""The model card, as the Hub's library and a Markdown renderer read it."""

from huggingface_hub import ModelCard
from markdown_it import MarkdownIt

from orchestrator.report.card import write_model_card
from search_spaces.schema import Data
from trainables.inference.loading import load_summarizer


def results(system, study, documents):
    """As much of a study's results as a card shows."""
    scores = {"documents": 40, "rouge1": 41, "rouge2": 18.5, "rougeLsum": 37, "mean": 32.17}
    gain = {"system": system, "against": "lead_k", "difference": 2.5, "low": -0.1, "high": 5.1}
    return {
        "study": study,
        "data": {"documents": documents, "synthetic": False},
        "systems": {system: {"validation": None, "test": scores}},
        "intervals": {"test": {system: [31.4, 32.9]}},
        "lengths": {"test": {"systems": {system: {"words": 71}}}},
        "comparisons": {"test": [gain]},
        "warnings": [],
    }


def test_the_card_is_the_hubs_and_may_be_edited(routed):
    model = routed(0.25, words=60, auto_length=True)
    write_model_card(
        model, "routed", results("routed", "news", {"train": 2000}), Data(path="a/Local news", language="no")
    )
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
    write_model_card(folder, name, results(name, name, {name: 1}), Data(path=name))
    card = ModelCard.load(folder / "README.md")
    assert card.data.model_name == card.data.eval_results[0].dataset_name == name
    page = MarkdownIt().enable("table").render(card.text)
    assert page.count("a|b &lt;img src=x&gt; [link](x) *c* _d_ &amp;amp; --- # title") == 4
