import numpy as np

from tests.bench import example
from trainables.context import Context
from trainables.length import Length
from trainables.rouge.scorer import sentence_rewards


def test_targets_are_computed_once_for_each_text_and_reference(bench, tmp_path):
    computed = []

    def compute(missing):
        computed.extend(missing)
        return [{"rewards": sentence_rewards(document)} for document in missing]

    references = [["red fox"], ["blue owl"], ["fox red"], ["fox", "red"]]
    documents = [example(["red fox", "blue owl"], reference) for reference in references]
    for _ in range(2):  # as in two trials
        context = Context(3, 100, "unicode", tmp_path, bench.data("banditsum")[0], length=Length(3))
        found = context.target_cache("rewards").get(documents, compute)
        np.testing.assert_equal([row["rewards"] for row in found], [*map(sentence_rewards, documents)])
    assert len(computed) == 4
