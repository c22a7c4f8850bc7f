"""The papers' figures, all on CNN/Daily Mail, and how that corpus is recognised."""

import re
from statistics import fmean

from trainables.corpus.split import Split

# ROUGE-1, -2, -L and lead overlap on the test split. Grenander (2020), Tables 3.3 and 4.5; BertSum's and
# MatchSum's are their authors' own.
SCORES: dict[str, tuple[float, float, float, float | None]] = {
    "lead": (40.06, 17.53, 36.18, 100.0),
    "refresh": (40.0, 18.2, 36.6, None),
    "neusum": (40.15, 17.80, 36.63, 58.24),
    "rnes": (41.15, 18.81, 37.75, 68.44),
    "banditsum": (41.68, 18.78, 38.00, 69.87),
    "banditsum_pretrain": (41.68, 18.79, 37.99, 70.77),
    "banditsum_entropy": (41.71, 18.87, 38.04, 64.83),
    "banditsum_kl": (41.81, 18.96, 38.16, 65.13),
    "banditsum_bert": (42.70, 19.40, 39.03, 57.52),
    "lead_classify_sum": (41.82, 18.62, 38.12, 73.52),
    "lead_classify_sum_thesis": (41.82, 18.62, 38.12, 73.52),
    "bertsum": (43.25, 20.24, 39.63, None),
    "matchsum": (44.22, 20.62, 40.38, None),
    "oracle_classifier": (43.73, 20.49, 40.13, 52.02),
    "oracle": (56.53, 32.65, 53.12, 27.24),
}
# Table 3.1, by the order trained on; the columns are in the same order as the rows.
PERTURBATIONS = {
    "lead": (32.68, 22.81, 17.94, 27.67, 27.68),
    "original": (33.85, 26.18, 20.71, 31.71, 31.11),
    "random": (30.88, 29.70, 29.79, 29.97, 30.09),
    "reverse": (21.35, 26.32, 33.59, 21.63, 21.65),
    "insert_lead": (33.21, 26.07, 20.70, 33.41, 31.59),
    "insert_lead3": (32.29, 25.57, 20.22, 32.92, 32.15),
}
# Table 3.4: early, median, late.
SLICES = {
    "lead": (46.17, 30.90, 20.18),
    "oracle": (50.52, 47.92, 42.21),
    "banditsum": (43.10, 32.65, 21.63),
    "banditsum_entropy": (41.96, 32.59, 22.12),
    "banditsum_kl": (42.63, 33.05, 21.96),
}
# Tables 4.1 and 4.2, by removal: the bilinear classifier on train and on test, and the majority class.
ACCURACIES = {
    0.0: (81.64, 62.5, 64.62),
    0.2: (90.29, 65.09, 52.61),
    0.3: (95.74, 67.09, 52.94),
    0.5: (93.31, 71.9, 53.29),
    0.6: (93.61, 73.49, 53.16),
}
# Tables 4.3 and 4.4: ROUGE-1, -2 and -L. The base is BanditSum+BERT.
SIDES = {
    "late": {
        "lead": (35.32, 13.38, 31.77), "base": (40.17, 17.56, 36.61),
        "late": (40.75, 18.17, 37.30), "oracle": (57.19, 33.50, 53.94),
    },
    "early": {
        "lead": (49.01, 24.52, 45.04), "base": (47.01, 22.84, 43.18),
        "early": (49.01, 24.52, 45.04), "oracle": (56.16, 30.70, 52.45),
    },
}  # fmt: skip
# Saravanan et al. (2021), Table 1: how many of the true top 20 are among a model's top 20.
TOP_20_FOUND = {"bertsum": 1.42, "matchsum": 0.86, "summary_ranker_fixed": 1.17, "summary_ranker": 1.71}

_SOURCE = re.compile(r"cnn|dm|daily.?mail", re.IGNORECASE)
_BYLINE = re.compile(r"(\(|-lrb-) ?cnn ?(\)|-rrb-)|daily mail reporter|mail ?online", re.IGNORECASE)
_URL_HASH = re.compile(r"[0-9a-f]{40}(\.story)?")


def gain(system: str) -> float:
    """A published `system`'s mean ROUGE less the published lead's."""
    return fmean(SCORES[system][:3]) - fmean(SCORES["lead"][:3])


def is_cnn_daily_mail(split: Split) -> bool:
    """By the articles' `source`, or by the newsrooms' bylines: fewer suffice beside the corpus's own ids."""
    sample = split.sample(200)
    documents = [sample.document(index) for index in range(len(sample))]
    sources = sum(bool(_SOURCE.fullmatch(d.fields.get("source", ""))) for d in documents)
    bylines = sum(bool(_BYLINE.search(" ".join(d.sentences[:3]))) for d in documents)
    has_ids = all(_URL_HASH.fullmatch(d.id) for d in documents)
    return sources >= 0.9 * len(documents) or bylines >= (0.02 if has_ids else 0.2) * len(documents)
