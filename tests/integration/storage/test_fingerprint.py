from dataclasses import fields

from orchestrator.storage.corpora import preparation_inputs
from trainables.corpus.preparation import Preparation
from trainables.corpus.readers import ReadOptions


def test_every_setting_is_part_of_the_key(tmp_path):
    (tmp_path / "a.txt").write_text("A.")
    reading = ReadOptions(**{field.name: "ascii" for field in fields(ReadOptions)})
    scoring, _, _, options = preparation_inputs(str(tmp_path), Preparation(group_field="a"), reading)
    assert scoring.keys() == {field.name for field in fields(Preparation)}
    assert options.keys() | {"group_field"} == {field.name for field in fields(ReadOptions)}
