"""A command's arguments, options and help, derived from the public function that it calls.

The function's signature gives the names, the types and the defaults. The first paragraph of its docstring is
the command's help, and each entry of `Args` is an option's help, less any ending that begins "In Python,".
Only the way that an option is spelt on the command line is stated here.
"""

import inspect
import re
import textwrap
from collections.abc import Callable, Mapping
from inspect import Parameter
from typing import Annotated, Any, Literal, get_args

import typer

from trainables.errors import InputError

STUDIES = ("auto", "demo", "laptop", "thesis", "perturbations", "ranking")

# What stands for a parameter's value, after its flag if that is not its name. Others take N or NAME.
_SPELLINGS = {
    "address": "RAY",
    "data": "PATH",
    "folder": "DIR",
    "html": "FILE",
    "language": "CODE",
    "max_sentences": "N|auto",
    "out": "DIR",
    "per_document": "FILE",
    "plugins": "--plugin FILE",
    "predictions": "FILE",
    "references": "FILE",
    "sentences": "K|auto",
    "settings": "--set KEY=VALUE",
    "sides": "A B ...",
    "instruction": "TEXT",
    "teacher_url": "URL",
    "time": "90s|15m|2h",
    "until": "STAGE",
}

Command = Callable[..., None]


def command_for(function: Callable, arguments: int = 1, **spellings: str) -> Callable[[Command], Command]:
    """Make a Typer command of a handler, which calls `function` and prints what it returns.

    The handler gets the function's arguments by keyword. Its parameters that the function lacks, such as
    `--json`, belong to the command line alone, and are declared as Typer has it.

    Args:
        function: A public function of `leadsum`.
        arguments: How many of its first parameters are positional on the command line.
        **spellings: For this command, in place of those in `_SPELLINGS`.
    """
    parameters, described = _parameters(function)
    spelt, names = _SPELLINGS | spellings, list(parameters)
    flags = {name: _flag(name, spelt) for name in names[arguments:]}
    derived = [
        _for_typer(parameters[name], flags.get(name), spelt.get(name), _help(described.get(name, ""), flags))
        for name in names
    ]

    def decorate(handler: Command) -> Command:
        def command(**values: Any) -> None:
            given = {name: value for name, value in values.items() if value is not None}
            for name in given.keys() & flags.keys():
                if _is_count_or_auto(parameters[name]):
                    given[name] = _count_or_auto(flags[name], given[name])
            handler(**given)

        own = [
            parameter.replace(kind=Parameter.KEYWORD_ONLY)
            for name, parameter in inspect.signature(handler).parameters.items()
            if name not in parameters and parameter.kind is not Parameter.VAR_KEYWORD
        ]
        command.__name__ = handler.__name__
        command.__doc__ = (inspect.getdoc(function) or "").partition("\n\n")[0]
        command.__signature__ = inspect.Signature(derived + own)  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in derived + own}
        return command

    return decorate


def _parameters(function: Callable) -> tuple[dict[str, Parameter], dict[str, str]]:
    """Its parameters and their descriptions. `**options: Unpack[Options]` gives one for each key."""
    parameters, described = {}, _descriptions(function)
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is Parameter.VAR_KEYWORD:
            (options,) = get_args(parameter.annotation)
            described |= _descriptions(options)
            for key, annotation in options.__annotations__.items():
                parameters[key] = Parameter(key, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        else:
            parameters[name] = parameter
    return parameters, described


def _descriptions(documented: object) -> dict[str, str]:
    """The entries of a docstring's `Args` or `Attributes`, each on one line."""
    section = re.search(
        r"^(?:Args|Attributes):\n((?: .*\n?)+)", inspect.getdoc(documented) or "", re.MULTILINE
    )
    entries = re.findall(
        r"^\**(\w+): (.*(?:\n .*)*)", textwrap.dedent(section[1]) if section else "", re.MULTILINE
    )
    return {name: " ".join(text.split()) for name, text in entries}


def _flag(name: str, spellings: Mapping[str, str]) -> str:
    spelling = spellings.get(name, "")
    return spelling.split()[0] if spelling.startswith("--") else f"--{name.replace('_', '-')}"


def _help(description: str, flags: Mapping[str, str]) -> str:
    """Another parameter that the description names is called by its flag."""
    text = description.partition(" In Python,")[0].replace('"', "")
    return re.sub(r"`(\w+)`", lambda named: flags.get(named[1], named[0]), text)


def _for_typer(parameter: Parameter, flag: str | None, spelling: str | None, text: str) -> Parameter:
    """An option, or with no flag an argument. What is not a switch, a number or a list is taken as text."""
    kind: Any = str
    default = parameter.default
    if parameter.kind is Parameter.VAR_POSITIONAL or default == ():
        kind, default = list[str], default or None
    elif _is_count_or_auto(parameter):
        default = None if default is None else str(default)
    elif parameter.annotation in (bool, int, int | None):
        kind = bool if parameter.annotation is bool else int
    if flag:
        metavar = spelling.removeprefix(f"{flag} ") if spelling else {bool: None, int: "N"}.get(kind, "NAME")
        declared = typer.Option(flag, metavar=metavar, help=text)
    else:
        completion = (lambda: STUDIES) if parameter.name == "study" else None
        declared = typer.Argument(metavar=spelling, help=text, autocompletion=completion)
    annotation = Annotated[kind | None if default is None else kind, declared]  # type: ignore[valid-type]
    return Parameter(parameter.name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _is_count_or_auto(parameter: Parameter) -> bool:
    return Literal["auto"] in get_args(parameter.annotation)


def _count_or_auto(flag: str, text: str) -> int | str:
    try:
        return text if text == "auto" else int(text)
    except ValueError:
        raise InputError(f"{flag} takes a whole number or auto, not {text!r}.") from None
