"""What a study file may say. The attributes' docstrings reach editors through the JSON Schema."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, PositiveInt

from search_spaces.distributions import Parameter, Strict
from search_spaces.durations import parse_duration
from search_spaces.objective import ObjectiveSettings, spelt_out
from search_spaces.running import Cluster as Cluster
from search_spaces.running import Ensembling as Ensembling
from search_spaces.running import Resources as Resources
from search_spaces.running import Search as Search
from trainables.corpus.readers import ReadOptions
from trainables.length import MOST_PICKS, WHOLE_DOCUMENT
from trainables.rouge.objective import Objective

Name = Annotated[str, Field(pattern=r"^\w[\w.\-]*$", max_length=80)]
Perturbation = Literal["original", "random", "reverse", "insert_lead", "insert_lead3"]


def _checked_duration(text: object) -> object:
    parse_duration(text)
    return text


class Data(Strict):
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


class Trained(Strict):
    model: str
    """coverage, banditsum, bertsum, matchsum, summary_ranker, subset_ranker, or a plug-in's."""
    trials: PositiveInt | None = None
    """By default, one for each cell of the grid. Raising it extends a finished search."""
    params: dict[str, Parameter] = {}
    search: Search = Search()
    documents: PositiveInt | None = None
    """Never train on more documents than this."""
    resources: Resources = Resources()
    """The keys given here replace the study's."""


class Summarizer(Trained):
    seeds: PositiveInt | None = None
    """Replaces the study's."""
    inputs: dict[str, str] = {}
    """Other systems that this one is built on, by role: MatchSum's `extractor`."""


class System(Summarizer):
    perturbation: Perturbation = "original"
    """The order of sentences that it is trained and chosen on."""


class Classifier(Trained):
    model: str = "lead_classifier"


class Assembly(Strict):
    base: str = "best"
    """The system that routing has to beat; `best` is the best on validation."""
    sweep: str | None = None
    """The system whose threshold sweep defines early and late documents; by default the base."""
    late: Summarizer
    early: Summarizer | None = None
    classifier: Classifier = Classifier()
    classifiers: dict[Name, Classifier] = {}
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
    """What is maximised: weights of the three types of ROUGE, or a name such as rouge2 or rouge2_recall."""
    scale: Literal["full", "smoke"] = "full"
    """`smoke` shrinks every stage to seconds."""
    time: Annotated[str, BeforeValidator(_checked_duration)] | None = None
    """How long a run may take, such as 90s, 15m or 2h. Searches and trials are cut to fit."""
    data: Data = Data()
    resources: Resources = Resources()
    cluster: Cluster = Cluster()
    concurrent_trials: PositiveInt | None = None
    """By default, as many as fit. With 1, a study's choices are the same on every run."""
    seeds: PositiveInt = 1
    """How many times each summariser's winner is trained."""
    init_from: Annotated[str, Field(min_length=1)] | None = None
    """A stored model to fine-tune, or a stored study whose best settings the searches start from."""
    plugins: list[str] = []
    """Python files that register further components."""
    defaults: dict[str, Parameter] = {}
    """Parameters for every system that they apply to."""
    systems: Annotated[dict[Name, System], Field(min_length=1)]
    assembly: Assembly | None = None
    ensemble: Ensembling | None = None
    """With `{}`, the system `ensemble` combines the trials that have been trained."""
    prefer_lead: bool = False
    """Recommend the lead unless another system beats it by more than chance, on validation."""
    refit: bool = False
    """Train the recommended model again on train and validation together, before the test."""
    imports: dict[Name, Imported] = {}
    analyses: Analyses = Analyses()
    tracking: Tracking = Tracking()

    @property
    def has_auto_length(self) -> bool:
        """Whether the number of sentences is left to the models."""
        return self.sentences == "auto" or (
            self.words is not None and "sentences" not in self.model_fields_set
        )

    @property
    def scoring(self) -> Objective:
        """The objective, with the word budget where it is recall."""
        return self.objective.scoring(self.words)

    @property
    def seconds(self) -> float | None:
        """`time`, if there is one."""
        return None if self.time is None else parse_duration(self.time)

    def summarizers(self) -> dict[str, Summarizer]:
        specialists = {"late": self.assembly.late, "early": self.assembly.early} if self.assembly else {}
        return {**self.systems, **{name: system for name, system in specialists.items() if system}}

    def classifiers(self) -> dict[str, Classifier]:
        return {"classifier": self.assembly.classifier, **self.assembly.classifiers} if self.assembly else {}

    def trained(self) -> dict[str, Trained]:
        return {**self.summarizers(), **self.classifiers()}

    def perturbation_of(self, name: str) -> Perturbation:
        return self.systems[name].perturbation if name in self.systems else "original"

    def inputs_of(self, name: str) -> dict[str, str]:
        """The systems that this one is built on, by role."""
        return self.summarizers()[name].inputs if name in self.summarizers() else {}

    def resources_of(self, name: str) -> Resources:
        return self.resources.model_copy(update=self.trained()[name].resources.model_dump(exclude_unset=True))

    def key_of(self, name: str) -> str:
        """Where a system stands in the file, for messages."""
        if name in self.systems:
            return f"systems.{name}"
        further = self.assembly and name in self.assembly.classifiers
        return f"assembly.classifiers.{name}" if further else f"assembly.{name}"
