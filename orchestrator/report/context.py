"""What every section reads: the outputs, the results, and how each system is shown."""

import functools
from dataclasses import dataclass

from orchestrator.report.blocks import SystemName
from orchestrator.report.outputs import StudyOutputs
from orchestrator.report.published import is_cnn_daily_mail
from orchestrator.stages.baselines import LEAD_K
from orchestrator.stages.routing import ROUTED
from orchestrator.storage.results import ComparisonResult, Results
from trainables.errors import counted
from trainables.length import Length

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
    "ensemble": "Ensemble",
}  # fmt: skip
# Okabe and Ito's colours, then Paul Tol's. Each set stays apart under the common kinds of colour blindness.
PALETTE = (
    "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9",
    "#332288", "#882255", "#999933", "#44aa99", "#661100", "#aa4499", "#117733",
)  # fmt: skip
_BASELINES = {
    "lead": ("#777777", "--"), "random": ("#bbbbbb", ":"),
    LEAD_K: ("#555555", "--"), "oracle_classifier": ("#444444", "-."), "oracle": ("#000000", ":"),
}  # fmt: skip


@dataclass(frozen=True)
class ReportContext:
    outputs: StudyOutputs
    results: Results

    @property
    def split(self) -> str:
        """The one that the headline figures are on."""
        return self.outputs.splits[-1]

    @property
    def metric(self) -> str:
        """What the study maximises, such as "mean ROUGE" or "ROUGE-2 recall"."""
        objective = self.outputs.objective
        if "+" in objective.describe():  # too long for an axis, so only the page's opening spells it out
            return "weighted ROUGE recall" if objective.measure == "recall" else "weighted ROUGE"
        return objective.describe()

    @property
    def metric_title(self) -> str:
        """The same, to begin a sentence or to label an axis."""
        return self.metric[0].upper() + self.metric[1:]

    @property
    def baseline(self) -> str:
        """The lead that a model has to beat: the best Lead-k, where that is not `lead` itself."""
        return LEAD_K if self.outputs.lead_k_differs else "lead"

    @property
    def base(self) -> str:
        """The system that routing has to beat, in a study with an assembly."""
        base = self.results["chosen"]["base"]
        assert base is not None
        return base

    @property
    def mark(self) -> str:
        """What every table and figure must say of itself, since it may travel alone."""
        marks = []
        if self.results["data"]["synthetic"]:
            marks.append("synthetic data")
        if self.outputs.study.scale == "smoke":
            marks.append("smoke run")
        return ", ".join(marks)

    @functools.cached_property
    def is_comparable(self) -> bool:
        """Whether the papers' figures belong beside ours."""
        if self.results["data"]["synthetic"] or self.outputs.baselines.lead_length != Length(3):
            return False
        return self.outputs.objective.is_default and is_cnn_daily_mail(self.outputs.split("train"))

    @property
    def main_systems(self) -> list[str]:
        """Without the random baseline and the routers' variants, which would crowd a figure."""
        variants = {"random", "oracle_classifier", *self.outputs.assembled["routers"]} - {ROUTED}
        if self.outputs.lead_k and not self.outputs.lead_k_differs:
            variants.add(LEAD_K)
        return [n for n in self.outputs.systems if n not in variants or n == self.results["recommended"]]

    def system(self, name: str) -> SystemName:
        title = self._title(name)
        if name in _BASELINES:
            return SystemName(name, title, *_BASELINES[name])
        others = [other for other in self.results["systems"] if other not in _BASELINES]
        turn, place = divmod(others.index(name), len(PALETTE))
        return SystemName(name, title, PALETTE[place], ("-", "--", "-.")[turn % 3])

    def _title(self, name: str) -> str:
        lead = self.outputs.baselines.lead_length
        if name == "lead":
            return f"Lead-{lead.sentences}" if lead.sentences else f"Lead, {lead.words} words"
        if name == LEAD_K and self.outputs.lead_k:
            return f"Best lead (k = {self.outputs.lead_k})"
        return _TITLES.get(name, name)

    def mean(self, name: str, split: str) -> float:
        """Of the saved model."""
        return float(self.outputs.scores(name, split).mean.mean())

    def comparison(self, name: str, against: str) -> ComparisonResult | None:
        entries = self.results["comparisons"][self.split]
        return next((e for e in entries if (e["system"], e["against"]) == (name, against)), None)

    def documents(self, split: str) -> str:
        return counted(self.results["data"]["documents"][split], f"{split} document")
