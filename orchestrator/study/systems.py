"""From the names that `evaluate` and `compare` are given to each system's scores on the same documents.

With a corpus, the names are models, and each is run. With a file of references, they are files of
predictions. With neither, they are studies, whose stored summaries are used and whose models never run.
"""

from __future__ import annotations

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from orchestrator.evaluation.comparison import common_objective
from orchestrator.evaluation.held_out import TrainingDocuments, article_text, documents_in, select_documents
from orchestrator.evaluation.scoring import EvaluationSet, ScoredSystem, picks_array, score_files
from orchestrator.storage import open_storage
from orchestrator.storage.results import FORMAT, RESULTS, objective_result
from orchestrator.storage.study_folder import open_study
from orchestrator.study.inputs import read_plugins
from orchestrator.study.models import BUILT_IN_MODELS, open_model
from orchestrator.study.stored import is_study, stored_outputs
from orchestrator.study.training_documents import find_training
from search_spaces.schema import Study
from trainables.corpus.document import SPLITS, Document
from trainables.corpus.readers import ReadOptions
from trainables.errors import InputError, unknown
from trainables.formats import digest, read_description
from trainables.inference.model import Model
from trainables.inference.pickers import LeadPicker, LexRankPicker
from trainables.length import CountOrAuto, Length
from trainables.metrics import Metric, find_metrics

if TYPE_CHECKING:  # it imports torch, which files of predictions and the lead do not need
    from orchestrator.report.outputs import StudyOutputs

_IN_STUDY = re.compile(r"(?P<study>.+)/models/(?P<system>[^/]+)")
_LEAD = 3  # sentences of the lead that predictions are held against, unless the user says
_RUN_THEM = "Give --data PATH, to run the models on the same documents."


@dataclass(frozen=True)
class Side:
    """Something that has summaries to score: a model, a study, or a file of predictions."""

    given: str | Path | Model
    folder: str | None = None  # of its study, if it is a study or one of a study's models
    study: Study | None = None
    system: str | None = None  # its name in that study; None if the study is unfinished

    @functools.cached_property
    def outputs(self) -> StudyOutputs:
        return stored_outputs(str(self.folder))

    def model(self) -> Model:
        return self.given if isinstance(self.given, Model) else open_model(self.given)


def find_side(given: str | Path | Model) -> Side:
    """A study stands for its recommended system."""
    if isinstance(given, Model) or given in BUILT_IN_MODELS:
        return Side(given)
    if str(given).startswith("s3://"):
        folder = str(given).rstrip("/")
    else:
        folder = Path(given).expanduser().resolve().as_posix()
    if is_study(folder):
        storage = open_storage(folder)
        results = read_description(storage.fetch(RESULTS), FORMAT) if storage.exists(RESULTS) else {}
        system = results.get("recommended")
    elif (match := _IN_STUDY.fullmatch(folder)) and is_study(match["study"]):
        folder, system = match["study"], match["system"]
    else:
        return Side(given)
    return Side(given, folder, Study.model_validate(open_study(folder)[1]["study"]), system)


def find_sides(given: Sequence[str | Path | Model]) -> dict[str, Side]:
    """By the name that each is shown under. A name that is given twice gets a number."""
    sides, seen = {}, Counter[str]()
    for number, one in enumerate(given, start=1):
        if not isinstance(one, str | Path | Model):
            raise InputError(f"Give each study or model as an argument of its own, but got {one!r}.")
        name = f"model {number}" if isinstance(one, Model) else str(one)
        seen[name] += 1
        sides[name if seen[name] == 1 else f"{name} ({seen[name]})"] = find_side(one)
    return sides


def score_systems(
    sides: Mapping[str, Side],
    *,
    data: str | Path | None,
    references: str | Path | None,
    split: str | None,
    objective: str | Mapping[str, object] | None,
    plugins: Sequence[str | Path],
    sentences: CountOrAuto | None,
    words: int | None,
    max_sentences: CountOrAuto | None,
    tokenizer: str,
    reading: ReadOptions,
) -> tuple[EvaluationSet, dict[str, ScoredSystem]]:
    """Score each side by ROUGE and by every metric. The other arguments are those of `leadsum.compare`."""
    if split is not None and split not in SPLITS:
        raise unknown("split", split, SPLITS)
    metrics, warnings = _common_metrics(sides, plugins, objective, are_stored=data is None and not references)
    studies = {name: side.study for name, side in sides.items() if side.study}
    judged_by, of_objective = common_objective(studies, objective, metrics)
    if references:
        if data or split or any(isinstance(side.given, Model) for side in sides.values()):
            raise InputError(
                "--references is for files of predictions, and takes no --data, --split or model."
            )
        if words is not None or max_sentences is not None:
            raise InputError("--words and --max-sentences need a MODEL. Predictions are scored as they are.")
        files = {name: str(side.given) for name, side in sides.items()}
        length = Length.parse(_LEAD if sentences is None else sentences)
        on, scored = score_files(files, references, reading, tokenizer, length)
    elif data is not None:
        models = {name: s.model().with_length(sentences, words, max_sentences) for name, s in sides.items()}
        on, scored = _score_models(models, data, split, reading, tokenizer)
    elif (sentences, words, max_sentences, tokenizer, reading) == (None, None, None, "auto", ReadOptions()):
        on, scored = _score_stored(sides, split)
    else:
        raise InputError(
            "Stored summaries are compared as they are. To set a length, a tokenizer or how a corpus is "
            "read, give --data PATH."
        )
    for name, system in scored.items():
        values = {
            key: metric.score(system.summaries, on.documents) if metric else system.metrics[key]
            for key, metric in metrics.items()
        }
        scores = replace(
            system.scores, objective=judged_by.scoring(), metric=values.get(judged_by.metric or "")
        )
        scored[name] = replace(system, scores=scores, metrics=values, name_in_study=sides[name].system)
    stated = objective_result(judged_by.scoring(), judged_by.metric)
    return replace(on, objective=stated, warnings=warnings + of_objective + on.warnings), scored


def _common_metrics(
    sides: Mapping[str, Side], plugins: Sequence[str | Path], objective: object, are_stored: bool
) -> tuple[dict[str, Metric | None], list[str]]:
    """Those of the plug-ins and of the sides' studies, and a warning for each that cannot be scored.

    A metric is None where every side has its values stored, so that no code has to run.
    """
    files = [plugins] if isinstance(plugins, str | Path) else plugins
    metrics: dict[str, Metric | None] = dict(find_metrics(read_plugins(map(str, files))))
    holders: dict[str, list[StudyOutputs]] = defaultdict(list)
    warnings = []
    for side in sides.values():
        if side.study and side.study.plugins:
            with suppress(InputError):  # a study without results has a model that can still be run
                for name in side.outputs.metrics:
                    holders[name].append(side.outputs)
    for name, studies in holders.items():
        if name in metrics:
            continue
        if len({outputs.metrics[name] for outputs in studies}) > 1:
            warnings.append(f"{name} is not scored: the studies' plug-ins for it differ. --plugin names one.")
        elif are_stored and len(studies) == len(sides):
            metrics[name] = None
        else:
            try:
                metrics[name] = studies[0].load_metric(name)
            except InputError as error:  # as when its code is not trusted
                if objective == name:
                    raise InputError(f"{name} cannot be scored. {error}") from error
                warnings.append(f"{name} is not scored. {error}")
    return metrics, warnings


def _score_models(
    models: Mapping[str, Model], data: str | Path, split: str | None, reading: ReadOptions, tokenizer: str
) -> tuple[EvaluationSet, dict[str, ScoredSystem]]:
    trainings = {name: _training_of(model) for name, model in models.items()}
    on = select_documents(trainings, data, split, reading, tokenizer, [m.tokenizer for m in models.values()])
    scored = {}
    for name, model in models.items():
        made = list(model.summarize_all(on.documents))
        summaries = [summary.sentences for summary in made]
        scores = on.rouge(summaries, picks_array([summary.indices for summary in made]))
        scored[name] = ScoredSystem(summaries, scores, model.length, sum(summary.unread for summary in made))
    return on, scored


def _training_of(model: Model) -> TrainingDocuments:
    if model.folder is None or not model.folder.is_dir():
        return TrainingDocuments(is_known=isinstance(model.picker, LeadPicker | LexRankPicker))
    return find_training(model.folder, model.name)


def _score_stored(
    sides: Mapping[str, Side], split: str | None
) -> tuple[EvaluationSet, dict[str, ScoredSystem]]:
    """In the first study's order of documents. Studies of other documents are refused."""
    studies = {name: _outputs_of(name, side) for name, side in sides.items()}
    split, tokenizer = _common_split(studies, split), _common_tokenizer(studies)
    documents = {name: list(documents_in(outputs.split(split))) for name, outputs in studies.items()}
    contents = {name: list(map(_content, own)) for name, own in documents.items()}
    first, scored, warnings = next(iter(studies)), {}, []
    if any(outputs.context.prepared["synthetic"] for outputs in studies.values()):
        warnings.append("These scores are on synthetic data, and say nothing about real articles.")
    if any(o.model_labelled and o.model_labelled["documents"][split] for o in studies.values()):
        warnings.append(
            "There are model-labelled references. A score against those is agreement with a teacher."
        )
    if split == "validation":
        warnings.append("Validation chose each study's models, so these scores flatter them.")
    for name, outputs in studies.items():
        if Counter(contents[name]) != Counter(contents[first]):
            shared = (Counter(contents[name]) & Counter(contents[first])).total()
            raise InputError(
                f"{first} and {name} were scored on different {split} documents: {len(contents[first]):,} "
                f"and {len(contents[name]):,}, of which {shared:,} are the same. {_RUN_THEM}"
            )
        rows = np.empty(len(contents[name]), np.int64)
        rows[np.argsort(contents[first], kind="stable")] = np.argsort(contents[name], kind="stable")
        system = str(sides[name].system)
        scores = outputs.scores(system, split)[rows]
        assert scores.picks is not None
        summaries = [
            [documents[name][row].sentences[index] for index in picks if index >= 0]
            for row, picks in zip(rows.tolist(), scores.picks.tolist(), strict=True)
        ]
        metrics = {key: outputs.metric_values(key, system, split)[0, rows] for key in outputs.metrics}
        scored[name] = ScoredSystem(summaries, scores, outputs.study.length, metrics=metrics)
        if split == "validation" and system == outputs.refitted:
            warnings.append(f"The scores of {name} are from before its refit on train and validation.")
    on = EvaluationSet(
        source="stored", documents=documents[first], tokenizer=tokenizer, split=split, warnings=warnings
    )
    return on, scored


def _outputs_of(name: str, side: Side) -> StudyOutputs:
    if side.folder is None:
        is_built_in = isinstance(side.given, str) and side.given in BUILT_IN_MODELS
        hint = f" A study's own {side.given} is STUDY/models/{side.given}." if is_built_in else ""
        raise InputError(
            f"{name} is not a study, nor a model in a study's folder, so it has no stored summaries. "
            f"To run a model, give --data PATH.{hint}"
        )
    if side.system is None:
        raise InputError(f"The study in {side.folder} has no results yet. `leadsum run` resumes it.")
    if side.system not in side.outputs.systems:
        raise unknown("system", side.system, side.outputs.systems)
    return side.outputs


def _common_split(studies: Mapping[str, StudyOutputs], asked: str | None) -> str:
    """The split that was asked for; else test, if every study has scored it; else validation."""
    untested = [name for name, outputs in studies.items() if "test" not in outputs.splits]
    if asked == "train":
        raise InputError(f"A study stores no summaries of its train split. {_RUN_THEM}")
    if asked == "test" and untested:
        raise InputError(
            f"{untested[0]} has not scored its test split. Run it to its end, or pass --split validation."
        )
    return asked or ("validation" if untested else "test")


def _common_tokenizer(studies: Mapping[str, StudyOutputs]) -> str:
    (first, one), *others = ((name, outputs.corpus.tokenizer) for name, outputs in studies.items())
    for name, tokenizer in others:
        if tokenizer != one:
            raise InputError(
                f"{first} was scored with the {one} tokenizer and {name} with {tokenizer}, so their stored "
                f"scores do not compare. {_RUN_THEM}"
            )
    return one


def _content(document: Document) -> str:
    """What makes two documents the same: the article, however it was cut into sentences, and the references.

    Neither an id nor a split's fingerprint would do. Two corpora may share ids, and the fingerprint changes
    with the study's lengths.
    """
    return digest(article_text(document), document.reference, document.alternatives)
