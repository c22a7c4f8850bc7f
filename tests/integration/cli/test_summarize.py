import json
import logging
import re
import subprocess
import sys
import tarfile

import pytest

from leadsum.corpora import prepare
from leadsum.models import load_model, summarize
from orchestrator.storage import open_storage
from orchestrator.storage.corpora import open_corpus
from tests import CHECKOUT, services
from tests.integration.cli.samples import records, write_lines
from tests.lead_model import save_lead
from trainables.context import Context
from trainables.errors import InputError
from trainables.length import Length
from trainables.model_folder import describe_model
from trainables.registry import MODELS
from trainables.saved import save_trainable

WRAPPED = (
    "The council of Zürich approved a new bridge over the river\n"
    "on Monday after a long debate. It will cost [bold] sums and\n"
    "take three years to build. Work begins in March. Some object.\n"
)
# The command's function is called directly, because Typer imports pydantic as it parses arguments.
SCRIPT = """
import sys
from leadsum.cli.commands import summarize
summarize(**dict(zip(("model", "path"), sys.argv[1:])))
print(*sorted({"mlflow", "optuna", "pydantic", "ray", "torch"} & set(sys.modules)), file=sys.stderr)
"""


def save_untrained(name, data, folder):
    context = Context(
        3, 100, "english", data.parent / "trials", open_corpus(data).part("all"), length=Length(3)
    )
    save_trainable(MODELS[name]({}, context), name, folder, {})
    return folder


@pytest.fixture
def model(corpus, tmp_path):
    return save_untrained("subset_ranker", corpus, tmp_path / "model")


def test_wrapped_text_is_verbatim_in_json_and_flat_otherwise(command):
    first = "The council of Zürich approved a new bridge over the river\non Monday after a long debate."
    record = json.loads(command("summarize", "lead", "--json", "--sentences", 1, stdin=WRAPPED))
    assert record == {"id": "0", "indices": [0], "summary": [first]}
    assert command("summarize", "lead", stdin=WRAPPED).splitlines() == [
        first.replace("\n", " "),
        "It will cost [bold] sums and take three years to build.",
        "Work begins in March.",
    ]


@pytest.mark.parametrize(("k", "length"), [(1, 1), (5, 5), (9, 6)])
def test_documents_come_out_in_order_at_any_length(model, tmp_path, k, length):
    made = records(40)
    made[7]["article"] = []
    summaries = list(summarize(model, write_lines(tmp_path / "in.jsonl", made), k))
    assert [len(s.indices) for s in summaries] == [length] * 7 + [0] + [length] * 32
    for record, summary in zip(made, summaries, strict=True):
        assert summary.id == record["id"]
        assert summary.sentences == [record["article"][i] for i in sorted(summary.indices)]


def test_a_folder_is_headed_by_file_names(command, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/b.txt").write_text("Second one. " * 20)
    (tmp_path / "in/a.txt").write_text("First one.")
    assert command("summarize", "lead", tmp_path / "in") == "# a\nFirst one.\n\n# b\n" + "Second one.\n" * 3


def test_control_characters_never_reach_the_terminal(command):
    assert command("summarize", "lead", stdin=json.dumps({"text": ["Hi\x1b[2J."]})) == "Hi.\n"


@pytest.mark.parametrize(("cutoff", "route"), [(0, "lead"), (1, "late")])
def test_explaining_shows_the_route_and_the_scores(command, corpus, tmp_path, cutoff, route):
    save_untrained("banditsum", corpus, tmp_path / "m/late")
    save_untrained("lead_classifier", corpus, tmp_path / "m/classifier")
    describe_model(tmp_path / "m", "lead_classify_sum", 3, 100, "english", cutoff=cutoff)
    record = json.loads(command("summarize", tmp_path / "m", "--json", "--explain", stdin=WRAPPED))
    names, body = command("summarize", tmp_path / "m", "--explain", stdin=WRAPPED).split("\n\n")
    assert names.splitlines()[:2] == ["File: Standard input", f"Model: {tmp_path / 'm'}"]
    heading, *lines = body.splitlines()
    rule = "sends nothing to the lead" if cutoff else "is the least that goes to the lead"
    chance = f"P(the lead will do) = {record['probability']:.3f}"
    assert heading == f"Route: {route}; {chance}; the cutoff, {cutoff}.000, {rule}"
    assert record["cutoff"] == cutoff
    assert [i for i, line in enumerate(lines) if line.startswith("*")] == record["indices"]
    assert len(record.get("scores", [])) == (4 if route == "late" else 0)


@pytest.mark.parametrize("learnt", ["( x )", "-lrb- x -rrb-"])
def test_brackets_are_read_as_the_model_learnt_them(tmp_path, learnt):
    made = [record | {"article": [*record["article"], learnt]} for record in records(3)]
    model = load_model(save_untrained("banditsum", write_lines(tmp_path / "c.jsonl", made), tmp_path / "m"))
    raw, escaped = (model.summarize(["Rain fell.", text]) for text in ("(CNN) Hi.", "-LRB- CNN -RRB- Hi."))
    assert raw.scores == escaped.scores
    assert (raw.sentences[1], escaped.sentences[1]) == ("(CNN) Hi.", "-LRB- CNN -RRB- Hi.")


def test_a_study_stands_for_its_recommended_model(tmp_path):
    save_lead(tmp_path / "models/short", sentences=2)
    write_lines(tmp_path / "results.json", [{"format": 1, "recommended": "short"}])
    assert load_model(tmp_path).length.sentences == 2


def test_bad_input_is_named(command, corpus, tmp_path):
    with pytest.raises(InputError, match="is a prepared corpus"):
        summarize("lead", open_corpus(corpus).folder)
    with pytest.raises(InputError, match="no model at 'led'"):
        load_model("led")
    with pytest.raises(InputError, match=r"neither model\.json nor results\.json"):
        load_model(tmp_path)
    with pytest.raises(InputError, match="Standard input holds no text"):
        command("summarize", "lead", stdin="\n")


def test_s3_gives_only_what_is_needed(corpus, tmp_path, monkeypatch):

    with services.s3_server() as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        root = server.new_location()
        study = open_storage(f"{root}/study")
        for k in (1, 2):
            save_lead(study.path(f"models/lead{k}"), sentences=k)
        study.publish("models")
        study.write_json("results.json", {"format": 1, "recommended": "lead2"})
        open_storage(root).write("news.jsonl", corpus.read_bytes())
        parts = prepare(f"{root}/news.jsonl", f"{root}/prepared").parts
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "another node"))
        assert [s.indices for s in summarize(f"{root}/study", f"{root}/news.jsonl")] == [[0, 1]] * 20
        assert not study.path("models/lead1").exists()
        assert load_model(f"{root}/study/models/lead1").length.sentences == 1
        assert open_corpus(f"{root}/prepared").parts == parts


def test_a_model_needs_torch_alone(model, corpus):
    done = subprocess.run([sys.executable, "-c", SCRIPT, model, corpus], capture_output=True, cwd=CHECKOUT)
    assert (done.returncode, done.stderr) == (0, b"torch\n")


def test_the_lead_needs_no_torch_and_a_closed_pipe_is_quiet(tmp_path):
    arguments = [sys.executable, "-c", SCRIPT, "lead", write_lines(tmp_path / "c.jsonl", records(2000))]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, cwd=CHECKOUT) as process:
        assert process.stdout.readline() == b"# d0-0\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"\n", 0)


def test_a_word_budget_and_the_length_flags(command, model, corpus):
    def lengths(*flags):
        return {
            len(json.loads(line)["indices"])
            for line in command("summarize", model, corpus, "--json", *flags).splitlines()
        }

    assert lengths("--words", 17) == {2}  # every sentence has six words
    assert lengths("--words", 29) == {3}  # its own three, and no padding
    assert lengths("--words", 29, "--sentences", 2) == {2}
    assert lengths("--sentences", "auto", "--max-sentences", "auto") == {3}
    assert lengths("--max-sentences", 1) == {1}
    with pytest.raises(InputError, match="--sentences takes a whole number or auto, not 'all'"):
        lengths("--sentences", "all")


@pytest.fixture
def warnings(monkeypatch):
    said = []
    monkeypatch.setattr(
        logging.getLogger("leadsum"), "warning", lambda text, *values: said.append(text % values)
    )
    return said


def test_unread_text_is_reported_once(model, corpus, warnings):
    list(summarize(model, corpus))
    assert warnings == []
    assert {summary.unread for summary in summarize(model, corpus, max_sentences=4)} == {2}
    (warning,) = warnings
    assert warning.startswith(
        "40 of 120 sentences (33%) were left unread, at the ends of 20 of 20 documents."
    )


def test_a_budget_that_nothing_fits_is_reported(model, corpus, warnings):
    assert [summary.sentences for summary in summarize(model, corpus, words=5)] == [[]] * 20
    assert re.match("No sentence of document d0-0 fits .* The shortest has 6 words", warnings[0])
    assert warnings[10:] == ["In all, no sentence fits the word budget in 20 documents."]


def test_the_page_has_every_document_and_never_replaces_the_input(command, model, corpus, tmp_path):
    page = tmp_path / "why.html"
    assert command("summarize", model, corpus, "--html", page) == command("summarize", model, corpus)
    text = page.read_text()
    assert (text.count("<section>"), text.count("<mark>"), text.endswith("</html>\n")) == (20, 60, True)
    with pytest.raises(InputError, match="would overwrite the input"):
        command("summarize", model, page, "--html", page)
    with pytest.raises(InputError, match="holds no text"):
        command("summarize", model, "--html", page, stdin="\n")
    assert page.read_text() == text
    with pytest.raises(InputError, match="cannot be written"):
        command("summarize", model, corpus, "--html", tmp_path / "absent/why.html")


def test_a_model_of_format_1_is_checked_against_its_study(tmp_path):
    with tarfile.open(CHECKOUT / "tests/stored/format-1.tar.xz") as archive:
        archive.extractall(tmp_path / "stored", filter="data")
    for name in ("subset_ranker", "lead_classify_sum/late"):
        path = tmp_path / "stored/finished/models" / name / "weights.safetensors"
        path.write_bytes(path.read_bytes()[:-4] + b"\1\2\3\4")
        with pytest.raises(InputError, match=f"{name}/weights.safetensors does not match"):
            load_model(tmp_path / "stored/finished/models" / name.split("/")[0])
