"""Checks on a study's scores before they are quoted.

`judge` has `rouge-score` score a sample of the summaries again, and stops the study if it disagrees.
`caveats` lists what is not wrong but should be known, such as a small test split or a shortened training.
"""

import importlib.metadata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from orchestrator.report.outputs import StudyOutputs
from orchestrator.stages.cross_validation import FEWEST_DOCUMENTS
from orchestrator.stages.routing import classifiers, labels_of
from orchestrator.storage.corpora import copies_warning
from orchestrator.storage.results import JudgeResult
from trainables.corpus.split import sample_indices, unread_warning
from trainables.errors import RunError, counted
from trainables.model_folder import ENSEMBLE
from trainables.rouge.scores import ROUGE_NAMES
from trainables.rouge.tokenizers import get_tokenizer

_JUDGED_DOCUMENTS = 12
_TOLERANCE = 1e-6  # on the scale of 0 to 100
_FEW_DOCUMENTS = 200  # below this, an interval is wider than most gains


def judge(outputs: StudyOutputs) -> JudgeResult:
    """Score a sample of every system's summaries again with `rouge-score`, from their text.

    Args:
        outputs: The study's. The sample is of test, or of validation if the study has not been tested.

    Raises:
        RunError: If a score differs.
    """
    from rouge_score.rouge_scorer import RougeScorer
    from rouge_score.tokenizers import DefaultTokenizer

    words = DefaultTokenizer(use_stemmer=True)
    if outputs.corpus.tokenizer != "english":  # it reads only ASCII, so it gets our words and checks the rest
        words = SimpleNamespace(tokenize=get_tokenizer("unicode").split)
    scorer, name = RougeScorer(ROUGE_NAMES, tokenizer=words), outputs.splits[-1]
    split, differences = outputs.split(name), []
    for row in sample_indices(len(split), _JUDGED_DOCUMENTS, outputs.study.seed):
        document = split.document(row)
        references = [_lines(reference) for reference in (document.reference, *document.alternatives)]
        for system in outputs.systems:
            summary = _lines([document.sentences[i] for i in outputs.picks(system, name)[row] if i >= 0])
            scores = scorer.score_multi(references, summary)
            theirs = np.array([100 * scores[kind].fmeasure for kind in ROUGE_NAMES])
            ours = outputs.scores(system, name)[np.array([row])].f1[0]
            differences.append(float(np.abs(ours - theirs).max()))
            if not differences[-1] <= _TOLERANCE:
                raise RunError(
                    f"leadsum and rouge-score disagree on {system}'s summary of the {name} document "
                    f"{document.id}: {ours.round(4).tolist()} against {theirs.round(4).tolist()}. "
                    "No results were written. This is a fault in leadsum: please report it."
                )
    return JudgeResult(
        version=importlib.metadata.version("rouge-score"),
        split=name,
        summaries=len(differences),
        largest_difference=max(differences),
    )


def _lines(sentences: Sequence[str]) -> str:
    """ROUGE-Lsum takes each line for a sentence."""
    return "\n".join(sentence.replace("\n", " ") for sentence in sentences)


def caveats(outputs: StudyOutputs) -> list[str]:
    """What to know before quoting the scores in `outputs`: the `warnings` of `results.json`."""
    return [*_of_data(outputs), *_of_models(outputs)]


def _of_data(outputs: StudyOutputs) -> Iterator[str]:
    study, prepared, split = outputs.study, outputs.context.prepared, outputs.splits[-1]
    if prepared["synthetic"]:
        yield "These scores are on synthetic data, and say nothing about real articles."
    yield from _of_teacher(outputs)
    if study.scale == "smoke":
        yield "This was a smoke run: it shows that the study runs, and its scores mean nothing."
    if study.cross_validation:
        pooled = len(outputs.split("validation"))
        yield (
            f"The validation scores are cross-validated: each of the {pooled} documents of train and "
            f"validation is summarised by a model that was trained without its fold, one of "
            f"{study.cross_validation.folds}."
        )
        if pooled < FEWEST_DOCUMENTS:
            yield f"{pooled} references are too few to tell whether any system is better than another."
    if (count := len(outputs.split(split))) < _FEW_DOCUMENTS:
        yield f"The {split} split has only {counted(count, 'document')}, so the intervals are wide."
    if warning := copies_warning(prepared.get("dropped_copies", {})):
        yield warning
    if unread := outputs.corpus.unread:
        yield unread_warning(unread, outputs.corpus.max_sentences)
    if study.length.is_auto or study.words or prepared["inexact_oracles"]:
        yield "The oracle is inexact: it comes from a greedy search, and the true one may be higher."
    picks = outputs.picks(outputs.assembled["recommended"], split)
    if study.words and (empty := int((picks < 0).all(axis=1).sum())):
        budget, documents = counted(study.words, "word"), counted(empty, f"{split} document")
        score = "have a ROUGE of 0" if outputs.objective_metric else "score 0"
        yield f"No sentence fits {budget} in {documents}, whose summaries are empty and {score}."


def _of_teacher(outputs: StudyOutputs) -> Iterator[str]:
    if not (labelled := outputs.model_labelled):
        return
    counts = labelled["documents"]
    shares = ", ".join(
        f"{count:,} of {len(outputs.split(name)):,} in {name}" for name, count in counts.items()
    )
    text = f"References are model-labelled, by {' and '.join(labelled['teachers'])}: {shares}."
    if scored := " and ".join(name for name in outputs.splits if counts[name]):
        text += f" On {scored}, a score against those is agreement with the teacher, not with people."
    yield text
    if shortened := labelled["shortened"]:
        yield (
            f"The teacher read only the start of {counted(shortened, 'long document')}, so the models may "
            "have learnt to pass over the ends."
        )


def _of_models(outputs: StudyOutputs) -> Iterator[str]:
    if metric := outputs.objective_metric:
        yield (
            f"Trials and systems were chosen by {metric}. The models' losses, their decoding settings and "
            f"the oracle follow {outputs.objective.describe()}, so the oracle is no upper bound on {metric}."
        )
    if note := outputs.assembled.get("note"):
        yield note
    if shortened := ", ".join(_shortened(outputs)):
        yield f"The time limit shortened the training of {shortened}, so more time may do better."
    for name in outputs.study.trained():
        if patience := outputs.context.done[f"search/{name}"].result.get("patience"):
            yield (
                f"More time is unlikely to help {name}: {counted(patience, 'trial')} in a row did not beat "
                "the best by more than noise, so its search ended. A higher search.patience continues it."
            )
    if outputs.refitted:
        yield (
            f"The saved model of {outputs.refitted} was trained again on train and validation together. Its "
            "test score is that model's, and its validation score is from before."
        )
    in_use = {router["classifier"] for router in outputs.assembled["routers"].values()}
    yield from (warning for label, warning in one_class_warnings(outputs).items() if label in in_use)


def _shortened(outputs: StudyOutputs) -> Iterator[str]:
    """Each saved model that took fewer steps than were planned, with the share that it took."""
    histories = {name: [outputs.history(name)] for name in outputs.study.summarizers()}
    for router in outputs.assembled["routers"].values():
        histories[router["classifier"]] = [outputs.classifier_history(router["classifier"])]
    for stage in (name for name in outputs.context.done if name.startswith("cross_validate/")):
        folds = outputs.context.trials(stage)[: 1 + max(outputs.context.done["merge"].result["folds"])]
        histories[stage] = [trial.history for trial in folds]
    if outputs.ensemble:
        members = outputs.ensemble["members"]
        histories[ENSEMBLE] = [outputs.context.trials(m["stage"])[m["trial"]].history for m in members]
    for name, own in histories.items():
        taken = sum(history[-1]["steps"] for history in own)
        share = taken / sum(history[-1].get("planned_steps", history[-1]["steps"]) for history in own)
        if share < 1 and name != outputs.refitted:
            yield f"{name} (to {max(1, int(100 * share))}% of its steps)"


def one_class_warnings(outputs: StudyOutputs) -> dict[str, str]:
    """A sentence on each classifier in `outputs` whose training documents were all of one class, by label."""
    warnings = {}
    for label in classifiers(outputs.context):
        labels = _training_labels(outputs, label)
        if labels.all() or not labels.any():
            right = "all" if labels.any() else "none"
            warnings[label] = (
                f"The classifier {label} saw only one class: the lead is the right route for {right} of its "
                f"training documents ({len(labels):,}). It cannot have learnt to route, whatever its "
                "accuracy."
            )
    return warnings


def _training_labels(outputs: StudyOutputs, label: str) -> np.ndarray:
    """Whether the lead is the right route, for each document that the classifier learnt from."""
    context = outputs.context
    kept = classifiers(context)[label]
    spec, train = outputs.study.trained()[kept.system], outputs.split("train")
    limits = [spec.documents, spec.search.documents if kept.stage.startswith("search/") else None]
    rows = replace(context.data("train"), documents=min(filter(None, limits), default=None)).rows(train)
    if kept.params["target"] != "gain":
        labels, is_kept = labels_of(train.take(rows), None, kept.params)
        return labels[is_kept]
    done, late = context.done["folds/summarize"], np.empty(len(train))
    folds = done.result["labels"]
    for fold, name in enumerate(folds[: len(train)]):
        late[fold :: len(folds)] = context.outputs(f"{done.folder}/{name}.safetensors").scores.rouge
    return (train.lead.rouge > late)[rows]
