"""A model folder's checksums and format versions."""

import json
import re

import pytest

from trainables.errors import InputError
from trainables.formats import check_format
from trainables.inference.loading import load_summarizer


def edit(folder, **changes):
    path = folder / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_any_changed_or_missing_file_is_named(routed, folder):
    for model in (folder, routed(0.5)):
        files = [path for path in model.rglob("*") if path.is_file() and path != model / "model.json"]
        assert len(files) >= 2
        for path in files:
            sound = path.read_bytes()
            path.write_bytes(sound[:-1] + bytes([sound[-1] ^ 1]))
            with pytest.raises(InputError, match=f"{re.escape(str(path))} does not match"):
                load_summarizer(model)
            path.unlink()
            with pytest.raises(InputError, match=f"{re.escape(str(path))} is missing"):
                load_summarizer(model)
            path.write_bytes(sound)
        load_summarizer(model)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"files": None}, "no valid 'files'"),
        ({"sentences": "3"}, "no valid 'sentences'"),
        ({"files": {"../weights.safetensors": "0"}, "checksum": None}, "outside the model's folder"),
        ({"sentences": 4}, "does not match its checksum"),
        ({"format": 3}, "Upgrade"),
        ({"format": 0}, "format 0, which never existed"),
    ],
)
def test_a_wrong_description_is_named(folder, changes, message):
    edit(folder, **changes)
    with pytest.raises(InputError, match=rf"model\.json.*{message}"):
        load_summarizer(folder)


@pytest.mark.parametrize("version", [0, -1, True, False, 1.0, "1", None])
def test_nothing_stored_has_a_format_that_never_existed(version):
    with pytest.raises(InputError, match=r"study\.json"):
        check_format({"format": version}, 2, "study.json")
