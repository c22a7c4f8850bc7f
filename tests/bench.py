"""Building and training tiny models, with no library beyond those that a GPU worker has."""

import json
import string
import tempfile
from pathlib import Path

import numpy as np
import torch

from tests.planted import WORDS, planted_documents, routing_documents
from trainables.classifiers.base import Classifier, proportion_targets
from trainables.context import Context
from trainables.corpus.document import Document
from trainables.corpus.example import analyse
from trainables.corpus.split import ARRAYS, COLUMNS, Column, Rows, Split, append_rows
from trainables.formats import digest
from trainables.length import Length
from trainables.registry import MODELS
from trainables.rouge.oracle import oracle
from trainables.rouge.scorer import match_counts
from trainables.rouge.scores import padded
from trainables.saved import save_trainable
from trainables.training.batches import Batches
from trainables.training.config import Training
from trainables.training.trainer import Trainer
from trainables.training.workers import Workers

SMALL = {"units": 8, "embedding": 8, "width": 16, "hidden": 16, "feedforward": 16, "word_width": 8}
SUMMARIZERS = ["banditsum", "bertsum", "matchsum", "summary_ranker", "subset_ranker"]
ENCODERS = ["light", "bilstm", "transformer"]


class Bench:
    def __init__(self, folder):
        self.folder = folder
        self._made = {}

    def new_folder(self):
        return Path(tempfile.mkdtemp(dir=self.folder))

    def split(self, documents, k=3, max_sentences=100):
        """As `write_corpus` prepares one, which needs orjson."""
        folder, rows = self.new_folder(), [_row(document, k, max_sentences) for document in documents]
        for name, kind in COLUMNS.items():
            append_rows(folder, name, Rows.pack([row[name] for row in rows], kind))
        columns = {name: Column(folder, name, kind) for name, kind in COLUMNS.items()}
        return Split(columns, np.arange(len(rows)), digest(folder.name))

    def data(self, name):
        """Training and validation documents with a signal that this model can learn."""
        make = routing_documents if "classifier" in name else planted_documents
        return self._once(make, lambda: (self.split(make(384, 0, 0)), self.split(make(0, 24, 0))))

    @property
    def bert(self):
        return self._once("bert", lambda: random_bert(self.new_folder()))

    @property
    def extractors(self):
        return self._once("extractors", self._train_extractors)

    @property
    def bases(self):
        return self._once("bases", self._train_base)

    def model(self, name, train=None, k=3, seed=0, cache="cache", **params):
        params = SMALL | params
        if params.get("encoder") == "transformer" or name == "pretrained_coverage":
            params.setdefault("pretrained", self.bert)
        train = self.data(name)[0] if train is None else train
        inputs = (
            self.extractors if name == "matchsum" else self.bases if name == "pretrained_coverage" else {}
        )
        torch.manual_seed(seed)
        return MODELS[name](
            params, Context(k, 100, "unicode", self.folder / cache, train, inputs, length=Length(k))
        )

    def loop(self, name, train=None, validation=None, folder=None, workers=None, shuffled=None, **params):
        params = {"lr": 0.01, "batch_size": 8} | params
        model, config = self.model(name, train, **params), Training.from_params(params)
        train = model.context.train
        validation = self.data(name)[1] if validation is None else validation
        classifies = isinstance(model, Classifier)
        targets = proportion_targets(train.proportion, model.config) if classifies else None

        def objective(outputs):
            if classifies:
                return {"score": 100 * np.mean((outputs.probability > 0.5) == (validation.proportion > 0.75))}
            return {"score": float(outputs.scores.mean.mean())}

        return Trainer(
            model=model,
            name=name,
            config=config,
            batches=Batches(train, config.batch_size, 0, targets, shuffled, config.pretrain_epochs),
            validation=validation,
            objective=objective,
            folder=folder or self.new_folder(),
            workers=workers or Workers(),
        )

    def saved(self, model, name):
        folder = self.new_folder() / "model"
        save_trainable(model, name, folder, {})
        return folder

    def _train_extractors(self):
        loop = self.loop("bertsum", layers=0, epochs=1, validations=2, lr=0.02)
        models = [self.saved(loop.model, "bertsum") for _ in loop.rounds()]
        return dict(zip(["extractor/early", "extractor/best"], models, strict=True))

    def _train_base(self):
        loop = self.loop("coverage", steps=20, members=2, refinements=1, word_dropout=0)
        finish(loop)
        return {"base/best": self.saved(loop.model, "coverage")}

    def _once(self, key, make):
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]


def finish(loop):
    """The history of a whole run."""
    return list(loop.rounds())[-1]


def example(sentences, reference=()):
    return analyse(Document("0", sentences, reference), "unicode")


def examples(split, count=None):
    return [split[index] for index in range(count or len(split))]


@torch.no_grad()
def outputs(model, documents):
    """For each document, the picks (none for a classifier) and the numbers behind them."""
    model.eval()
    if isinstance(model, Classifier):
        return [([], logit) for logit in model.logits(documents).cpu().numpy()]
    return [(pick.indices.tolist(), pick.affinity) for pick in model.pick(documents, 3)]


def gradients(loop):
    """Of the first step."""
    loop.replicated = loop.workers.wrap(loop.model)
    loop.step(0)
    return {name: p.grad.cpu() for name, p in loop.model.named_parameters() if p.grad is not None}


def random_bert(folder, seed=0):
    from transformers import BertConfig, BertModel, BertTokenizer

    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "crucially", "besides", "bulletin", "feature"]
    pieces += [*WORDS, *string.punctuation, *string.ascii_lowercase]
    BertTokenizer(vocab={piece: row for row, piece in enumerate(pieces)}).save_pretrained(folder)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    torch.manual_seed(seed)
    config = BertConfig(vocab_size=len(pieces), initializer_range=0.2, **sizes)
    BertModel(config).save_pretrained(folder)
    return str(folder)


def _row(document, k, max_sentences):
    analysed = analyse(document, "unicode", max_sentences)
    best = oracle(analysed, k)
    lead_counts, oracle_counts = match_counts(analysed, np.array([np.arange(len(best)), best]))
    text = json.dumps([document.id, document.sentences, document.reference, dict(document.fields)]).encode()
    row = {"lead": lead_counts, "oracle": oracle_counts, "oracle_picks": padded(best, k)}
    return row | {"text": np.frombuffer(text, np.uint8)} | {name: getattr(analysed, name) for name in ARRAYS}
