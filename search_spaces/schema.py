"""What a study file may say. The attributes' docstrings reach editors through the JSON Schema."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from search_spaces.distributions import Parameter, Strict, Value
from trainables.corpus.readers import ReadOptions

Name = Annotated[str, Field(pattern=r"^\w[\w.\-]*$", max_length=80)]
Perturbation = Literal["original", "random", "reverse", "insert_lead", "insert_lead3"]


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
    tokenizer: Literal["auto", "english", "unicode"] = "auto"
    limit: PositiveInt | None = None
    """Keep only the first documents of each split."""

    def reading(self) -> ReadOptions:
        return ReadOptions(**self.model_dump(exclude={"path", "sample", "tokenizer", "limit"}))


class Resources(Strict):
    """What one trial takes. They never change a stage's key."""

    workers: PositiveInt = 1
    """Above 1, the trial runs under Ray Train with DistributedDataParallel."""
    cpus_per_worker: PositiveFloat = 1
    gpus_per_worker: Annotated[float, Field(ge=0, le=1)] = 0
    """A fraction lets trials share a GPU."""
    spread: bool = False
    """Put each worker on a node of its own."""


class Search(Strict):
    documents: PositiveInt | None = None
    """Train the trials on this many documents; the winner is then retrained on all."""
    validation_documents: PositiveInt | None = None
    """Score a summariser's trials on this many documents; the winner is then retrained."""
    params: dict[str, Value] = {}
    """Values that hold during the search only, such as fewer epochs; the winner is then retrained."""
    sampler: Literal["tpe", "random"] = "tpe"
    pruning: bool = True
    """Stop poor trials early, by asynchronous successive halving."""
    grace: PositiveInt = 2
    """Validations that every trial gets before it can be stopped."""
    parallel: PositiveInt = 8
    """Trials of this search at once. The sampler learns only from those that have ended."""


class Trained(Strict):
    model: str
    """banditsum, bertsum, matchsum, summary_ranker, subset_ranker, or a plug-in's."""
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


class Study(Strict):
    name: Name
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    sentences: Annotated[int, Field(ge=1, le=100)] = 3
    """K, the length of a summary."""
    max_sentences: Annotated[int, Field(ge=1, le=2000)] = 100
    """Sentences of a document that can be picked."""
    scale: Literal["full", "smoke"] = "full"
    """`smoke` shrinks every stage to seconds."""
    data: Data = Data()
    resources: Resources = Resources()
    concurrent_trials: PositiveInt | None = None
    """By default, as many as fit. With 1, a study's choices are the same on every run."""
    seeds: PositiveInt = 1
    """How many times each summariser's winner is trained."""
    plugins: list[str] = []
    """Python files that register further components."""
    defaults: dict[str, Parameter] = {}
    """Parameters for every system that they apply to."""
    systems: Annotated[dict[Name, System], Field(min_length=1)]
    assembly: Assembly | None = None
    imports: dict[Name, Imported] = {}
    analyses: Analyses = Analyses()
    tracking: Tracking = Tracking()

    def summarizers(self) -> dict[str, Summarizer]:
        specialists = {"late": self.assembly.late, "early": self.assembly.early} if self.assembly else {}
        return {**self.systems, **{name: system for name, system in specialists.items() if system}}

    def classifiers(self) -> dict[str, Classifier]:
        return {"classifier": self.assembly.classifier, **self.assembly.classifiers} if self.assembly else {}

    def trained(self) -> dict[str, Trained]:
        return {**self.summarizers(), **self.classifiers()}

    def resources_of(self, name: str) -> Resources:
        return self.resources.model_copy(update=self.trained()[name].resources.model_dump(exclude_unset=True))

    def key_of(self, name: str) -> str:
        """Where a system stands in the file, for messages."""
        if name in self.systems:
            return f"systems.{name}"
        further = self.assembly and name in self.assembly.classifiers
        return f"assembly.classifiers.{name}" if further else f"assembly.{name}"
