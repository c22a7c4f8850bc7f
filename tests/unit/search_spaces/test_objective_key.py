"""The study key `objective`, as people write it."""

import pytest

from search_spaces.loading import load_study
from search_spaces.schema import Study
from trainables.errors import InputError
from trainables.rouge.objective import MEAN_ROUGE, Objective


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ([], MEAN_ROUGE),
        (["objective=mean"], MEAN_ROUGE),
        (["objective={rouge1: 2, rouge2: 2, rougeLsum: 2}"], MEAN_ROUGE),
        (["objective=rouge2"], Objective((0, 1, 0))),
        (["objective=ROUGE-2 F1"], Objective((0, 1, 0))),
        (["objective=rouge-l"], Objective((0, 0, 1))),
        (["objective=rouge1+rougeLsum"], Objective((1, 0, 1))),
        (["objective.rouge2=1"], Objective((0, 1, 0))),
        (["objective={rouge1: 0.5, rouge2: 1.5}"], Objective((1, 3, 0))),
        (["objective=recall"], Objective(measure="recall", words=50)),
        (["objective=rouge2_recall"], Objective((0, 1, 0), "recall", 50)),
        (["objective=rouge2", "objective.measure=recall"], Objective((0, 1, 0), "recall", 50)),
        (["objective=rouge2", "objective=null"], MEAN_ROUGE),
    ],
)
def test_each_form_gives_its_objective_and_is_stored_whole(settings, expected):
    study = load_study("demo", ["words=50", *settings])
    assert study.scoring == expected
    assert Study.model_validate(study.model_dump(exclude_unset=True)).scoring == expected


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("objective=rouge2_recall", "recall needs a word budget"),
        ("objective.rouge1=-1", "objective.rouge1: .* greater than or equal to 0"),
        ("objective.rouge1=0", "every weight is 0"),
        ("objective.rouge1=.inf", "objective.rouge1: .* finite"),
        ("objective.rouge3=1", "objective.rouge3: .*rouge2"),
        ("objective.measure=precision", "'f1' or 'recall'"),
        ("objective=bleu", "such as rouge2.*'bleu'"),
        ("objective=rouge12", "such as rouge2"),
        ("objective=[1, 2, 3]", "objective: .*mapping"),
    ],
)
def test_a_wrong_objective_is_refused_with_the_reason(setting, message):
    with pytest.raises(InputError, match=message):
        load_study("demo", [setting])
