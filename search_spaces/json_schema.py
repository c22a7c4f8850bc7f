"""The JSON Schema of a study file, with the parameters of the built-in components named."""

from typing import Any

from pydantic import TypeAdapter

from search_spaces.schema import Study
from search_spaces.spaces import annotations, configs
from trainables.registry import ENCODERS, MODELS, REGULARIZERS


def json_schema() -> dict[str, Any]:
    """What `leadsum init` writes beside a study file, for editors to complete and check it."""
    schema = Study.model_json_schema()
    schema["required"].remove("name")  # the file's name stands in
    schema["$defs"]["Parameters"] = {"type": "object", "properties": _parameters()}
    schema["properties"]["defaults"] = {"$ref": "#/$defs/Parameters"}
    for kind in ("System", "SummarizerSpec", "ClassifierSpec"):
        properties = schema["$defs"][kind]["properties"]
        properties["params"] = {"$ref": "#/$defs/Parameters"}
        properties["model"]["examples"] = MODELS.names()
    return schema


def _parameters() -> dict[str, Any]:
    """Plug-ins add parameters, so others are allowed."""
    values: dict[str, Any] = {}
    for config in (c for model in MODELS.names() for name in ENCODERS.names() for c in configs(model, name)):
        values |= {
            name: TypeAdapter(annotation).json_schema() for name, annotation in annotations(config).items()
        }
    values["encoder"]["examples"], values["regularizer"]["examples"] = ENCODERS.names(), REGULARIZERS.names()
    return {
        name: {"anyOf": [value, {"$ref": "#/$defs/Distribution"}]} for name, value in sorted(values.items())
    }
