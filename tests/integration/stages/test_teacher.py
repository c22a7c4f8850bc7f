"""`run --teacher`: against a mock endpoint on loopback for each failure, and against real small models."""

import json
import logging
import os
import re
import subprocess
import sys
import threading
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import leadsum
from tests import services
from tests.integration.stages.material import read_lines
from trainables.corpus.sample import sample_documents
from trainables.errors import InputError, RunError

KEY = "sk-made-up-0123456789"
CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
STUDY = {"name": "taught", "systems": {"banditsum": {"model": "banditsum", "params": {"epochs": 1}}}}
DOCUMENTS = list(sample_documents(train=24, validation=0, test=0))


def completion(text, finish="stop", tokens=None, **message):
    choice = {
        "index": 0,
        "finish_reason": finish,
        "message": {"role": "assistant", "content": text, **message},
    }
    return 200, {"choices": [choice], "usage": tokens and {"prompt_tokens": tokens}}


def failure(status, message):
    return status, {"error": {"message": message}}


class Endpoint(BaseHTTPRequestHandler):
    """It gives the server's `replies` in turn, and for None, or after them, the document's reference."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.prompts.append(prompt := request["messages"][0]["content"])
        self.server.keys.add(self.headers["Authorization"])
        document = next((d for d in DOCUMENTS if " ".join(d.sentences) in prompt), DOCUMENTS[0])
        status, body = next(self.server.replies, None) or completion(" ".join(document.reference))
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def endpoint(monkeypatch, caplog):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    caplog.set_level(logging.INFO, "leadsum")
    with ThreadingHTTPServer(("127.0.0.1", 0), Endpoint) as server:
        server.prompts, server.keys, server.replies = [], set(), iter(())
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def documents(tmp_path):
    path = tmp_path / "documents.jsonl"
    path.write_text("".join(json.dumps({"id": d.id, "body": d.sentences}) + "\n" for d in DOCUMENTS))
    return path


@pytest.fixture
def teach(run, documents, endpoint, tmp_path):
    """Runs a study as far as its corpus, and gives the references."""

    def teach(name="large", url=endpoint.url, **teacher):
        settings = {"teacher": {"batch_size": 1, **teacher}}
        run(STUDY, documents, teacher=name, teacher_url=url, settings=settings, until="prepare")
        return read_lines(tmp_path / "study/references.jsonl")

    return teach


def holding(folder, text):
    return [path for path in folder.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


def test_a_study_learns_from_the_teacher_says_so_and_keeps_corrections(run, documents, endpoint, tmp_path):
    records, out = read_lines(documents), tmp_path / "study"
    records[0]["gist"] = DOCUMENTS[0].reference
    documents.write_text("".join(json.dumps(record) + "\n" for record in records))
    asked = {"teacher": "large", "teacher_url": endpoint.url, "instruction": "the {risks}"}
    results = run(STUDY, documents, summary_field="gist", text_field="body", **asked)

    counts = {"train": 21, "validation": 2, "test": 0}
    assert results["data"]["model_labelled"] == {"teachers": ["large"], "documents": counts, "shortened": 0}
    assert "On validation, a score against those is agreement with the teacher" in " ".join(
        results["warnings"]
    )
    assert "model-labelled" in (out / "models/banditsum/README.md").read_text()
    assert [line["id"] for line in read_lines(out / "test-references.jsonl")] == [DOCUMENTS[0].id]
    assert (len(endpoint.prompts), endpoint.keys, holding(out, KEY)) == (23, {f"Bearer {KEY}"}, [])
    assert all("the {risks}" in prompt for prompt in endpoint.prompts)

    references = out / "references.jsonl"
    corrected = re.sub(r'"summary": "[^"]*', '"summary": "Corrected.', references.read_text(), count=1)
    references.write_text(corrected)
    again = run(STUDY, documents, summary_field="gist", text_field="body", until="prepare", **asked)
    assert not again["stages"]["prepare"]["cached"]
    assert run(STUDY, references)["data"]["model_labelled"]["documents"] == counts
    run(STUDY, references, until="prepare", **asked)
    assert (references.read_text(), len(endpoint.prompts)) == (corrected, 23)


def test_a_dry_run_states_the_tokens_and_asks_nothing(documents, endpoint, teach):
    cost = leadsum.dry_run(STUDY, data=documents, teacher="large", teacher_url=endpoint.url)["teacher"]
    assert (cost["documents"], cost["most_output_tokens"], endpoint.prompts) == (24, 24 * 512, [])
    teach()
    assert cost["input_tokens"] == pytest.approx(len("".join(endpoint.prompts)) / 4, rel=0.02)


def test_each_kind_of_bad_answer_is_counted_and_left_out(endpoint, teach, caplog):
    endpoint.replies = iter(
        [
            *[failure(429, "Slow down."), failure(503, "Busy."), completion("<think>Hm.</think> It rained.")],
            *[completion(None, refusal="No."), completion("", "content_filter")],
            *[completion("I'm sorry, but I can't help."), failure(400, "Against our content policy.")],
            *[completion(None), completion(" \n"), completion("It ra", "length")],
            *[failure(400, "The maximum context length is 8 tokens."), completion("Of a part.", tokens=20)],
        ]
    )
    references = teach()
    assert (len(references), references[0]["summary"]) == (15, "It rained.")
    assert "15 of 24 references: 1 cut off, 2 empty, 4 refused, 2 too long." in caplog.text
    assert "2 requests met a rate limit" in caplog.text
    assert (teach(), len(endpoint.prompts)) == (references, 26)


def test_a_run_that_is_stopped_pays_for_no_answer_twice(endpoint, teach):
    endpoint.replies = iter([None] * 5 + [failure(429, "Slow down.")] * 3)
    with pytest.raises(RunError, match="The same command goes on"):
        teach(documents=12, retries=2)
    assert len(teach(documents=12, batch_size=4)) == 12
    assert len(teach(batch_size=4)) == 24
    assert len(endpoint.prompts) == 24 + 3


@pytest.mark.parametrize(
    ("reply", "message", "requests"),
    [
        (failure(401, f"Incorrect key {KEY[:12]}…"), "refuses the key in OPENAI_API_KEY", 1),
        (failure(404, f"No such model for {KEY}."), "No such model.*Check --teacher", 1),
        ((200, {"hello": "world"}), "gave no chat completion", 1),
        (completion("It ra", "length"), "0 of 10 references: 10 cut off. Raise teacher.max_tokens", 10),
    ],
)
def test_what_would_meet_every_document_fails_fast(
    endpoint, teach, tmp_path, caplog, reply, message, requests
):
    endpoint.replies = iter([reply] * 24)
    with pytest.raises(InputError, match=message) as raised:
        teach()
    assert len(endpoint.prompts) == requests
    assert KEY[:12] not in "".join(traceback.format_exception(raised.value)) + caplog.text
    assert holding(tmp_path, KEY[:12]) == []


def test_an_endpoint_that_is_down_is_named(teach):
    with services.unanswered_port() as port, pytest.raises(RunError, match=f"{port}/v1 cannot be reached"):
        teach(url=f"http://127.0.0.1:{port}/v1", retries=0)


@pytest.mark.parametrize(
    "url", ["http://me:hush@127.0.0.1/v1", "http://127.0.0.1/v1?key=hush", "hush:80", ""]
)
def test_an_address_that_is_none_or_holds_a_secret_is_refused(teach, tmp_path, url):
    with pytest.raises(InputError, match="--teacher-url") as raised:
        teach(url=url)
    assert "hush" not in str(raised.value)
    assert not (tmp_path / "study").exists()


def test_an_instruction_needs_a_teacher(run, documents):
    with pytest.raises(InputError, match="need --teacher NAME"):
        run(STUDY, documents, instruction="the risks")


def test_a_long_document_is_not_cut_in_silence(endpoint, teach, caplog):
    references = teach(window=300, max_tokens=100)
    assert max(map(len, endpoint.prompts)) <= 4 * 200
    assert "exceed the teacher's window" in caplog.text
    for reference, prompt in zip(references, endpoint.prompts, strict=True):
        read = len(reference["text"]) - int(reference.get("unread_by_teacher", 0))
        assert f">\n{' '.join(reference['text'][:read])}\n<" in prompt


@pytest.fixture
def tiny_bart(tmp_path):
    """With random weights, and a bias that ends each summary as soon as it may."""
    import torch
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import BartConfig, BartForConditionalGeneration, PreTrainedTokenizerFast

    torch.manual_seed(0)
    words = Tokenizer(
        models.WordLevel({w: n for n, w in enumerate(["<s>", "<pad>", "</s>", "<unk>", "the"])}, "<unk>")
    )
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    special = {"pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
    PreTrainedTokenizerFast(tokenizer_object=words, **special).save_pretrained(tmp_path / "bart")
    sizes = {"layers": 1, "attention_heads": 1, "ffn_dim": 4}
    sizes = {f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in sizes.items()}
    model = BartForConditionalGeneration(
        BartConfig(vocab_size=5, d_model=4, max_position_embeddings=99, **sizes)
    )
    model.final_logits_bias[0] = torch.tensor([0, 0, 20, 0, 10])
    model.generation_config.min_length = 4
    model.save_pretrained(tmp_path / "bart")
    return str(tmp_path / "bart")


def test_a_hugging_face_model_sends_nothing_and_takes_no_instruction(teach, tiny_bart, endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    with pytest.raises(InputError, match="cannot follow --instruction"):
        teach(tiny_bart, None, instruction="the risks")
    with pytest.raises(InputError, match="10 cut off"):
        teach(tiny_bart, None, max_tokens=3)
    references = teach(tiny_bart, None, batch_size=8)
    assert {(r["summary"], r["model_labelled_by"]) for r in references} == {("the the the", "bart")}
    assert any("unread_by_teacher" in reference for reference in references)
    assert endpoint.prompts == []


@pytest.mark.slow
def test_a_chat_model_teaches_on_ray_and_the_evidence_says_so(documents, tmp_path):
    (study := tmp_path / "taught.json").write_text(json.dumps(STUDY))
    settings = f"teacher={{name: {CHAT_MODEL}, documents: 6, batch_size: 3, max_tokens: 200, window: 450}}"
    command = [
        sys.executable,
        "-m",
        "leadsum",
        "run",
        study,
        "--data",
        documents,
        "--out",
        tmp_path / "study",
    ]
    command += ["--set", settings, "--instruction", "what happened, in one short sentence"]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"OPENAI_API_KEY": KEY})
    assert done.returncode == 0, done.stderr
    assert "model-labelled references" in done.stdout
    assert "agreement with the teacher" in (tmp_path / "study/report.html").read_text()
    assert b"data.model_labelled_by" in (tmp_path / "study/mlflow.db").read_bytes()
    assert holding(tmp_path, KEY) == []


@pytest.mark.slow
def test_a_real_server_teaches(teach, tmp_path):
    (port,) = services.free_ports(1)
    url = f"http://127.0.0.1:{port}"
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", CHAT_MODEL, "--device=cpu"]
    command += ["--host=127.0.0.1", f"--port={port}"]
    with services.Server(
        command, url=url, probe=lambda: services.get(f"{url}/health"), folder=tmp_path
    ).running():
        asked = {"instruction": "what happened, in one short sentence", "max_tokens": 200, "window": 450}
        references = teach(CHAT_MODEL, f"{url}/v1", documents=5, **asked)
    for reference in references:
        assert reference["model_labelled_by"] == CHAT_MODEL
        assert set(reference["summary"].split()) & set(" ".join(reference["text"]).split())
