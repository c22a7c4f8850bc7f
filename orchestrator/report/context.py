"""What every section of the report reads: the study's outputs and results, and how to name and show them."""

import functools
from dataclasses import dataclass

from orchestrator.report.blocks import SystemName, TableColumn, signed
from orchestrator.report.outputs import StudyOutputs
from orchestrator.report.published import is_cnn_daily_mail
from orchestrator.stages.baselines import LEAD_K
from orchestrator.stages.routing import ROUTED
from orchestrator.storage.results import ComparisonResult, Results, is_model_labelled
from trainables.errors import counted
from trainables.length import Length
from trainables.metrics import decimals

_TITLES = {
    "random": "Random", "oracle": "Oracle", "oracle_classifier": "Oracle classifier",
    "banditsum": "BanditSum", "banditsum_kl": "BanditSum+KL", "banditsum_entropy": "BanditSum+entropy",
    "banditsum_pretrain": "BanditSum+pretrain", "kl_only": "KL alone", "banditsum_bert": "BanditSum+BERT",
    "banditsum_bert_kl": "BanditSum+BERT+KL", "early": "Early specialist", "late": "Late specialist",
    ROUTED: "LeadClassifySum", f"{ROUTED}_thesis": "Thesis’s router", f"{ROUTED}_gain": "Gain router",
    f"{ROUTED}_proportion": "Proportion router", "bertsum": "BertSum", "matchsum": "MatchSum",
    "matchsum_early": "MatchSum (early)", "summary_ranker": "Summary Ranker",
    "summary_ranker_fixed": "Summary Ranker (fixed)", "refresh": "Refresh",
    "neusum": "NeuSum", "rnes": "RNES", "subset_ranker": "Subset ranker", "coverage": "Coverage",
    "coverage_pretrained": "Coverage+encoder", "ensemble": "Ensemble", "lexrank": "LexRank",
}  # fmt: skip
# Okabe and Ito's colours, then Paul Tol's. Each set stays apart under the common kinds of colour blindness.
PALETTE = (
    "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9",
    "#332288", "#882255", "#999933", "#44aa99", "#661100", "#aa4499", "#117733",
)  # fmt: skip
_BASELINES = {
    "lead": ("#777777", "--"), "random": ("#bbbbbb", ":"), "lexrank": ("#999999", "-."),
    LEAD_K: ("#555555", "--"), "oracle_classifier": ("#444444", "-."), "oracle": ("#000000", ":"),
}  # fmt: skip


@dataclass(frozen=True)
class ReportContext:
    """A study as the report sees it. A *score* is a value of the study's objective, ROUGE or not."""

    outputs: StudyOutputs
    results: Results

    @property
    def split(self) -> str:
        """The split that the headline figures are on."""
        return self.outputs.splits[-1]

    @property
    def rouge_name(self) -> str:
        """What the losses and the oracle follow, such as "mean ROUGE" or "ROUGE-2 recall"."""
        objective = self.outputs.objective
        if "+" in objective.describe():  # too long for an axis, so only the page's opening spells it out
            return "weighted ROUGE recall" if objective.measure == "recall" else "weighted ROUGE"
        return objective.describe()

    @property
    def rouge_title(self) -> str:
        """The same, to begin a sentence or to label an axis."""
        return self.rouge_name[0].upper() + self.rouge_name[1:]

    @property
    def score_name(self) -> str:
        """What the study maximises: a plug-in's metric, or else that ROUGE."""
        return self.outputs.objective_metric or self.rouge_name

    @property
    def score_title(self) -> str:
        """The same, to begin a sentence or to label an axis."""
        return self.outputs.objective_metric or self.rouge_title

    @property
    def baseline(self) -> str:
        """The lead that a model has to beat: the best Lead-k, where that is not `lead` itself."""
        return LEAD_K if self.outputs.lead_k_differs else "lead"

    @property
    def base(self) -> str:
        """The system that routing has to beat. It is empty in a study without an assembly."""
        return self.results["chosen"]["base"] or ""

    @property
    def recommended(self) -> SystemName:
        return self.system(self.results["recommended"])

    @property
    def mark(self) -> str:
        """What every table and figure must say of itself, since it may be copied out of the page."""
        is_smoke = self.outputs.study.scale == "smoke"
        marks = {"synthetic data": self.results["data"]["synthetic"], "smoke run": is_smoke}
        labelled = " and ".join(
            split for split in self.outputs.splits if is_model_labelled(self.results, split)
        )
        marks[f"model-labelled {labelled} references"] = bool(labelled)
        return ", ".join(mark for mark, applies in marks.items() if applies)

    @functools.cached_property
    def is_comparable(self) -> bool:
        """Whether the papers' figures belong beside ours."""
        if self.results["data"]["synthetic"] or self.outputs.baselines.lead_length != Length(3):
            return False
        if self.outputs.model_labelled:
            return False
        is_mean_rouge = self.outputs.objective.is_default and not self.outputs.objective_metric
        return is_mean_rouge and is_cnn_daily_mail(self.outputs.split("train"))

    @property
    def main_systems(self) -> list[str]:
        """Without the random baseline and the routers' variants, which would crowd a figure."""
        variants = {"random", "oracle_classifier", *self.outputs.assembled["routers"]} - {ROUTED}
        if self.outputs.lead_k and not self.outputs.lead_k_differs:
            variants.add(LEAD_K)
        return [n for n in self.outputs.systems if n not in variants or n == self.results["recommended"]]

    def system(self, name: str) -> SystemName:
        """A system's title, colour and dashes, which are the same all through the report."""
        lead, title = self.outputs.baselines.lead_length, _TITLES.get(name, name)
        if name == "lead":
            title = f"Lead-{lead.sentences}" if lead.sentences else f"Lead, {lead.words} words"
        elif name == LEAD_K and self.outputs.lead_k:
            title = f"Best lead (k = {self.outputs.lead_k})"
        if name in _BASELINES:
            return SystemName(name, title, *_BASELINES[name])
        others = [other for other in self.results["systems"] if other not in _BASELINES]
        turn, place = divmod(others.index(name), len(PALETTE))
        return SystemName(name, title, PALETTE[place], ("-", "--", "-.")[turn % 3])

    def mean(self, name: str, split: str) -> float:
        """The score of a system's saved model."""
        return float(self.outputs.scores(name, split).mean.mean())

    def gain(self, name: str, against: str, split: str) -> float | None:
        """One saved model's score less another's. A system has none over itself."""
        return None if name == against else self.mean(name, split) - self.mean(against, split)

    def comparison(self, name: str, against: str, split: str | None = None) -> ComparisonResult | None:
        """The paired test of two systems, if they were tested. By default it is on the headline split."""
        entries = self.results["comparisons"][split or self.split]
        return next((e for e in entries if (e["system"], e["against"]) == (name, against)), None)

    def documents(self, split: str) -> str:
        """Such as "500 test documents"."""
        is_pooled = split == "validation" and self.outputs.study.cross_validation
        return counted(
            len(self.outputs.split(split)), f"{'cross-validated' if is_pooled else split} document"
        )

    def decimals(self, metric: str | None = None) -> int:
        """How many a plug-in's `metric` is shown with, or by default a score."""
        metric = metric or self.outputs.objective_metric
        summaries = [system["validation"] for system in self.results["systems"].values()]
        return decimals(own[metric] for own in summaries if own) if metric else 2

    def score_column(self, name: str, group: str = "", metric: str | None = None) -> TableColumn:
        """For scores, or for the values of a plug-in's `metric`."""
        return TableColumn(name, f".{self.decimals(metric)}f", group)

    def gain_column(self, name: str, group: str = "", metric: str | None = None) -> TableColumn:
        """For differences of them."""
        return TableColumn(name, f"+z.{self.decimals(metric)}f", group)

    def score_text(self, score: float) -> str:
        return signed(score, f".{self.decimals()}f")

    def difference(self, comparison: ComparisonResult) -> str:
        """Such as "+1.20 mean ROUGE (95% interval +0.80 to +1.60)"."""
        form, low, high = f"+z.{self.decimals()}f", comparison["low"], comparison["high"]
        gain = f"{signed(comparison['difference'], form)} {self.score_name}"
        if low is None or high is None:
            return f"{gain} (one document gives no interval)"
        return f"{gain} (95% interval {signed(low, form)} to {signed(high, form)})"
