"""The kinds of stage. A stage's name is its kind, then its subject: `search/banditsum`."""

from enum import StrEnum


class Kind(StrEnum):
    PREPARE = "prepare"
    PERTURB = "perturb"  # of a perturbation and a split
    SEARCH = "search"  # of a system
    TRAIN = "train"  # of a system
    SWEEP = "sweep"
    TRAIN_FOLDS = "folds/train"
    SUMMARIZE_FOLDS = "folds/summarize"
    PERTURBATIONS = "perturbations"  # of a system
    RANKING = "ranking"  # of a system
    CLASSIFIER_FIT = "classifier_fit"
    ENSEMBLE = "ensemble"
    ASSEMBLE = "assemble"
    MERGE = "merge"
    REFIT = "refit"
    TEST = "test"
    IMPORT = "import"  # of an imported system
    REPORT = "report"

    def named(self, *subject: str) -> str:
        """The name of the stage of this kind that has this subject."""
        return "/".join([self.value, *subject])

    @classmethod
    def of(cls, name: str) -> "Kind":
        """The kind of a stored stage, which is known only by its name."""
        return next(kind for kind in cls if name == kind or name.startswith(f"{kind}/"))
