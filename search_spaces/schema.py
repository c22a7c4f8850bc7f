"""What a study file may say, as pydantic models, with the short forms of `time` and `objective`.

The attributes' docstrings reach editors through the JSON Schema, so they are written for the file's author.
"""

import math
import re
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from search_spaces.distributions import Option, Parameter, Strict, Value
from trainables.corpus.readers import ReadOptions
from trainables.length import MOST_PICKS, WHOLE_DOCUMENT, Length
from trainables.rouge.objective import Measure, Objective

Name = Annotated[str, Field(pattern=r"^\w[\w.\-]*$", max_length=80)]
Perturbation = Literal["original", "random", "reverse", "insert_lead", "insert_lead3"]

_UNIT_SECONDS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86400),
}
_DURATION_PART = re.compile(r"(\d+(?:\.\d+)?)\s*([a-z]+)\s*")
_ROUGE_TYPES = {"1": "rouge1", "2": "rouge2", "l": "rougeLsum", "lsum": "rougeLsum"}
_ROUGE_TYPE = r"r(?:ouge)?(1|2|lsum|l)"
_SHORT_FORM = re.compile(rf"(?P<types>(?:{_ROUGE_TYPE}\+?)+|mean|meanrouge|rouge)?(?P<measure>f1|f|recall)?")


def parse_duration(text: object) -> float:
    """The seconds in a `text` such as 90s or 1h30m. A bare number is refused, since it could be minutes."""
    typed = str(text).strip().lower()
    parts = _DURATION_PART.findall(typed)
    is_readable = not _DURATION_PART.sub("", typed) and all(unit in _UNIT_SECONDS for _, unit in parts)
    if is_readable and (seconds := sum(float(number) * _UNIT_SECONDS[unit] for number, unit in parts)):
        return seconds
    raise ValueError(f"a time is a positive number with its unit, such as 90s, 15m or 2h, but got {text!r}")


def format_duration(seconds: float) -> str:
    """The shortest round time that is at least this long, in a form that `parse_duration` reads."""
    if seconds <= 180:
        return f"{10 * math.ceil(seconds / 10)}s"
    return f"{math.ceil(seconds / 60)}m"


def _checked_duration(text: object) -> object:
    parse_duration(text)
    return text


def spelt_out(given: object) -> object:
    """The mapping that a short form stands for, such as `rouge-2` or `rouge1+rouge2_recall`.

    Any other name is taken for a plug-in's metric, which cannot be checked before the plug-ins have run.
    """
    if not isinstance(given, str):
        return given
    found = _SHORT_FORM.fullmatch(re.sub(r"[\s_\-]", "", given.lower()))
    if not (found and found[0]):
        return {"metric": given}
    weights = {_ROUGE_TYPES[kind]: 1 for kind in re.findall(_ROUGE_TYPE, found["types"] or "")}
    return {**weights, "measure": "recall" if found["measure"] == "recall" else "f1"}


class ObjectiveSettings(Strict):
    """What the study maximises. With no weight given, the three types of ROUGE count equally."""

    rouge1: NonNegativeFloat | None = None
    """Its weight. Once one type is named, those that are not have none."""
    rouge2: NonNegativeFloat | None = None
    rougeLsum: NonNegativeFloat | None = None
    measure: Measure = "f1"
    """`recall` needs the study's `words`."""
    metric: str | None = None
    """A plug-in's metric, which every choice follows. The models' losses keep to the ROUGE above."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not any(self._weights):
            raise ValueError("every weight is 0: give rouge1, rouge2 or rougeLsum one above 0")
        return self

    def scoring(self, words: int | None = None) -> Objective:
        """The weighting of ROUGE. `words` is the study's budget, which only recall keeps."""
        return Objective(self._weights, self.measure, words if self.measure == "recall" else None)

    @property
    def _weights(self) -> tuple[float, ...]:
        given = (self.rouge1, self.rouge2, self.rougeLsum)
        if all(weight is None for weight in given):
            return (1.0, 1.0, 1.0)
        return tuple(weight or 0.0 for weight in given)


class Resources(Strict):
    """What one trial takes. They never change a stage's key."""

    workers: PositiveInt = 1
    """Above 1, the trial runs under Ray Train with DistributedDataParallel."""
    max_workers: PositiveInt = 1
    """Where the cluster has resources free for more than `workers`, a trial takes up to this many."""
    cpus_per_worker: PositiveFloat = 1
    gpus_per_worker: Annotated[float, Field(ge=0, le=1)] = 0
    """A fraction lets trials share a GPU."""
    spread: bool = False
    """Put each worker on a node of its own."""

    @property
    def shares_gpus(self) -> bool:
        """Whether two workers of a trial could land on one GPU, which NCCL refuses."""
        return 0 < self.gpus_per_worker < 1 and not self.spread

    @property
    def most_workers(self) -> int:
        """The workers that a trial takes on a cluster with resources to spare."""
        return self.workers if self.shares_gpus else max(self.workers, self.max_workers)

    def with_workers(self, count: int) -> "Resources":
        """The same, for exactly `count` workers."""
        return self.model_copy(update={"workers": count, "max_workers": count})


class Rung(Strict):
    """A short training that settings are screened by. It has its own decay of the learning rate."""

    documents: PositiveInt | None = None
    """Train on this many documents."""
    validation_documents: PositiveInt | None = None
    """Score on this many documents."""
    params: dict[str, Value] = {}
    """Values that hold in this rung only, such as fewer epochs."""


class Search(Strict):
    """How a system's trials are proposed and stopped."""

    documents: PositiveInt | None = None
    """Train the trials on this many documents; the winner is then retrained on all."""
    validation_documents: PositiveInt | None = None
    """Score a summariser's trials on this many documents; the winner is then retrained."""
    params: dict[str, Value] = {}
    """Values that hold during the search only, such as fewer epochs; the winner is then retrained."""
    rungs: list[Rung] = []
    """Successive halving, the cheapest rung first. Each has three times the trials of the next, and passes
    its best third on. The system's own `trials` come last."""
    min_trials: PositiveInt = 1
    """The trials that a time limit may shorten, but not drop."""
    patience: PositiveInt | None = None
    """End the search once this many trials in a row have not beaten the best by a standard error."""
    sampler: Literal["tpe", "random", "gp", "qmc"] = "tpe"
    """Optuna's TPESampler, RandomSampler, GPSampler or QMCSampler."""
    sampler_options: dict[str, Value] = {}
    """Arguments of the sampler's class, such as n_startup_trials."""
    pruning: bool = True
    """Stop poor trials early."""
    pruner: Literal["asha", "hyperband", "median", "percentile"] = "asha"
    """Optuna's SuccessiveHalvingPruner, HyperbandPruner, MedianPruner or PercentilePruner."""
    pruner_options: dict[str, Value] = {}
    """Arguments of the pruner's class, such as reduction_factor."""
    grace: PositiveInt = 2
    """Validations that every trial gets before it can be stopped."""
    own_seeds: bool = False
    """Give each trial its own seed, which suits an ensemble. By default they differ only by parameters."""
    parallel: PositiveInt = 8
    """The most trials of this search at once. Fewer run until the sampler has results to learn from."""

    def at(self, rung: int | None) -> "Search":
        """The settings in a `rung`, counted from 1. With None, those of the system's own trials."""
        if rung is None:
            return self
        own = self.rungs[rung - 1]
        changes = own.model_dump(exclude_none=True) | {"params": self.params | own.params, "patience": None}
        return self.model_copy(update=changes)

    def fidelities(self) -> dict[str, "Search | Rung"]:
        """All that can make its trials cheaper, by its key in the system."""
        return {"search": self, **{f"search.rungs.{i}": rung for i, rung in enumerate(self.rungs)}}


class Ensembling(Strict):
    """How the system `ensemble` is chosen."""

    candidates: PositiveInt = 8
    """The best trials, of all systems together, that it chooses from."""


class CrossValidation(Strict):
    """Systems are compared by their out-of-fold summaries of train and validation together."""

    folds: Annotated[int, Field(ge=2)] = 5
    curve: list[Annotated[float, Field(gt=0, lt=1)]] = [0.25, 0.5]
    """The shares of a fold's training documents at which the learning curve is measured."""

    @property
    def shares(self) -> list[float]:
        """From the whole down, which is the order in which they are trained."""
        return sorted({1.0, *self.curve}, reverse=True)


class Cluster(Strict):
    """How a study treats the cluster that it has joined. It never changes a stage's key."""

    wait_minutes: NonNegativeFloat = 20
    """How long to wait for nodes that can hold a trial. A wait behind other work has no limit."""


class Data(Strict):
    """Where the corpus is, and how its files are read."""

    path: str | None = None
    """A file, folder, glob, archive, prepared corpus or s3:// address. `--data` replaces it."""
    sample: bool = True
    """With no path, use the embedded synthetic sample."""
    text_field: str | None = None
    summary_field: str | None = None
    id_field: str | None = None
    language: str | None = None
    """For sentence splitting; guessed by default."""
    encoding: str | None = None
    """Of the corpus's files; detected by default."""
    references_field: str | None = None
    """A field whose list holds alternative summaries. One named `references` needs no mention."""
    group_field: Annotated[str, Field(min_length=1)] | None = None
    """Documents that share this field's value stay in one split, where the splits are drawn."""
    tokenizer: Literal["auto", "english", "unicode"] = "auto"
    limit: PositiveInt | None = None
    """Keep only a sample of this many documents of each split, drawn with the study's seed."""

    def reading(self) -> ReadOptions:
        return ReadOptions(**self.model_dump(exclude={"path", "sample", "tokenizer", "limit"}))


class Teacher(Strict):
    """The large model that writes references for documents that have none."""

    name: Annotated[str, Field(min_length=1)]
    """A Hugging Face model or its folder; with `url`, the model's name at that endpoint."""
    url: str | None = None
    """An OpenAI-compatible endpoint, to which the documents are sent. The key is OPENAI_API_KEY."""
    instruction: str | None = None
    """What a summary should give, in plain words. It needs a chat model."""
    documents: PositiveInt = 200
    """How many it labels. Raising it keeps the answers so far."""
    max_tokens: Annotated[int, Field(ge=2)] = 512
    """Of an answer, with any reasoning. One that is cut off is not used."""
    window: PositiveInt | None = None
    """The tokens that it can take, with a chat model's answer. By default its own, if that is known."""
    batch_size: PositiveInt = 8
    """Documents that a worker takes at once, or requests that are under way at once."""
    retries: Annotated[int, Field(ge=0)] = 10
    """Of a request that meets a rate limit or a passing fault."""
    options: dict[str, Value] = {}
    """Further arguments of transformers' `generate` or of the request, such as num_beams or temperature."""


class TrainedSpec(Strict):
    """A model, and the parameters that are set or searched for it."""

    model: str
    """coverage, pretrained_coverage, banditsum, bertsum, matchsum, summary_ranker, subset_ranker, or a
    plug-in's."""
    trials: PositiveInt | None = None
    """By default, one for each cell of the grid or entry of the portfolio. Raising it extends a search."""
    params: dict[str, Parameter] = {}
    portfolio: list[dict[str, Option]] = []
    """Values of the searched parameters to try first, in order. One that is left out takes its `start`, or
    is sampled."""
    search: Search = Search()
    documents: PositiveInt | None = None
    """Never train on more documents than this."""
    resources: Resources = Resources()
    """The keys given here replace the study's."""

    def trial_count(self, cells: int) -> int:
        """The trials of its search, whose grid has this many `cells`."""
        return self.trials or max(cells, len(self.portfolio), 2 if self.search.rungs else 1)


class SummarizerSpec(TrainedSpec):
    seeds: PositiveInt | None = None
    """Replaces the study's."""
    inputs: dict[str, str] = {}
    """Other systems that this one is built on, by role: MatchSum's `extractor`."""


class System(SummarizerSpec):
    perturbation: Perturbation = "original"
    """The order of sentences that it is trained and chosen on."""


class ClassifierSpec(TrainedSpec):
    model: str = "lead_classifier"


class Assembly(Strict):
    """LeadClassifySum, in which a classifier sends each document to the lead or to a specialist."""

    base: str = "best"
    """The system that routing has to beat; `best` is the best on validation."""
    sweep: str | None = None
    """The system whose threshold sweep defines early and late documents; by default the base."""
    late: SummarizerSpec
    early: SummarizerSpec | None = None
    classifier: ClassifierSpec = ClassifierSpec()
    classifiers: dict[Name, ClassifierSpec] = {}
    """Further searches, whose winners compete for the assembly too."""
    folds: Annotated[int, Field(ge=2)] = 2
    """Of the out-of-fold summaries that the `gain` target learns from."""


class Imported(Strict):
    predictions: str
    """Another system's summaries of test documents."""
    references: str | None = None
    """To find the documents by, where the predictions have no ids."""


class Ranking(Strict):
    documents: PositiveInt = 500
    pool: Annotated[int, Field(ge=21)] = 120
    """Candidates a document: the true top 20, and others drawn evenly from the remaining ranks."""


class Analyses(Strict):
    perturbations: list[str] = []
    """Systems to score under every perturbation, besides those trained on one."""
    ranking: Ranking | None = None
    """How well each system ranks whole summaries."""
    comparisons: list[Annotated[list[str], Field(min_length=2, max_length=2)]] = []
    """Pairs of systems to test, besides the usual ones."""
    by: str | None = None
    """A field of the corpus to break the scores down by; `source`, where there is one."""


class Tracking(Strict):
    uri: str | None = None
    """By default MLFLOW_TRACKING_URI, or else a database in the study's folder."""
    experiment: str | None = None
    registered_model: str | None = None
    """The recommended model's name in the registry; by default the study's."""
    corpus_text: bool = False
    """Let MLflow have the report's sample articles too. By default it gets no text of the corpus."""


class Study(Strict):
    """A corpus, the systems to train on it, and how the best is chosen."""

    name: Name
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    sentences: Annotated[int, Field(ge=1, le=MOST_PICKS)] | Literal["auto"] = 3
    """K, the length of a summary. With `auto`, each model chooses."""
    words: PositiveInt | None = None
    """A hard cap on a summary's words, counted between spaces. Unless `sentences` is set, that is free."""
    max_sentences: Annotated[int, Field(ge=1, le=WHOLE_DOCUMENT)] | Literal["auto"] = "auto"
    """Sentences of a document that can be picked. `auto` reads whole documents, up to 5,000 sentences."""
    objective: Annotated[
        ObjectiveSettings, BeforeValidator(spelt_out, json_schema_input_type=ObjectiveSettings | str)
    ] = ObjectiveSettings()
    """What is maximised: weights of the types of ROUGE, a name such as rouge2, or a plug-in's metric."""
    scale: Literal["full", "smoke"] = "full"
    """`smoke` shrinks every stage to seconds."""
    time: Annotated[str, BeforeValidator(_checked_duration)] | None = None
    """How long a run may take, such as 90s, 15m or 2h. Searches and trials are cut to fit."""
    data: Data = Data()
    teacher: Teacher | None = None
    """Has the missing references written before the study, outside its `time`."""
    resources: Resources = Resources()
    cluster: Cluster = Cluster()
    concurrent_trials: PositiveInt | None = None
    """By default, as many as fit. With 1, a study's choices are the same on every run."""
    seeds: PositiveInt = 1
    """How many times each summariser's winner is trained."""
    init_from: Annotated[str, Field(min_length=1)] | None = None
    """A stored model to fine-tune, or a stored study whose best settings the searches start from."""
    plugins: list[str] = []
    """Python files that register further components, or metrics."""
    defaults: dict[str, Parameter] = {}
    """Parameters for every system that they apply to."""
    systems: Annotated[dict[Name, System], Field(min_length=1)]
    assembly: Assembly | None = None
    ensemble: Ensembling | None = None
    """With `{}`, the system `ensemble` combines the trials that have been trained."""
    cross_validation: CrossValidation | None = None
    """With `{}`, the validation scores come from five folds. It suits a small corpus."""
    prefer_lead: bool = False
    """Recommend the lead unless another system beats it by more than chance, on validation."""
    refit: bool = False
    """Train the recommended model again on train and validation together, before the test."""
    imports: dict[Name, Imported] = {}
    analyses: Analyses = Analyses()
    tracking: Tracking = Tracking()

    @property
    def length(self) -> Length:
        """The length of a summary. A word budget leaves the number of sentences free, unless that is set."""
        only_words = self.words is not None and "sentences" not in self.model_fields_set
        return Length.parse(None if only_words else self.sentences, self.words)

    @property
    def scoring(self) -> Objective:
        """The ROUGE that models are trained on. It is the objective, unless that is a plug-in's metric."""
        return self.objective.scoring(self.words)

    @property
    def seconds(self) -> float | None:
        """`time`, if there is one."""
        return None if self.time is None else parse_duration(self.time)

    def summarizers(self) -> dict[str, SummarizerSpec]:
        """The systems and the specialists, by name."""
        specialists = {"late": self.assembly.late, "early": self.assembly.early} if self.assembly else {}
        return {**self.systems, **{name: system for name, system in specialists.items() if system}}

    def classifiers(self) -> dict[str, ClassifierSpec]:
        return {"classifier": self.assembly.classifier, **self.assembly.classifiers} if self.assembly else {}

    def trained(self) -> dict[str, TrainedSpec]:
        """All that has a search, by name."""
        return {**self.summarizers(), **self.classifiers()}

    def needs_validation_split(self) -> str | None:
        """A key in use that cannot go with `cross_validation`, if there is one."""
        used: dict[str, object] = {
            "ensemble": self.ensemble,
            "assembly": self.assembly,
            "seeds": self.seeds > 1,
            "analyses.ranking": self.analyses.ranking,
            "analyses.perturbations": self.analyses.perturbations,
        }
        for name, system in self.systems.items():
            params = self.defaults | system.params
            used[f"systems.{name}.seeds"] = (system.seeds or 1) > 1
            used[f"systems.{name}.inputs"] = system.inputs
            used[f"systems.{name}.perturbation"] = system.perturbation != "original"
            used[f"systems.{name}.params.pretrain_epochs"] = params.get("pretrain_epochs")
        return next((key for key, value in used.items() if value), None)

    def perturbation_of(self, name: str) -> Perturbation:
        return self.systems[name].perturbation if name in self.systems else "original"

    def inputs_of(self, name: str) -> dict[str, str]:
        """The systems that this one is built on, by role."""
        return self.summarizers()[name].inputs if name in self.summarizers() else {}

    def resources_of(self, name: str) -> Resources:
        """The study's resources, with the keys that this system replaces."""
        return self.resources.model_copy(update=self.trained()[name].resources.model_dump(exclude_unset=True))

    def key_of(self, name: str) -> str:
        """Where a system stands in the file, for messages."""
        if name in self.systems:
            return f"systems.{name}"
        further = self.assembly and name in self.assembly.classifiers
        return f"assembly.classifiers.{name}" if further else f"assembly.{name}"
