"""The libraries that summarising needs."""

import re
from importlib import metadata
from modulefinder import ModuleFinder
from pathlib import Path

from trainables.model_folder import DESCRIPTION, read_model_description

LIGHT_INSTALL = Path(__file__).parents[1] / "requirements.txt"
_TRANSFORMER = ["tokenizers", "transformers"]


def light_requirements() -> dict[str, list[str]]:
    """The lines of the light install's requirements file, by the heading of their group."""
    groups: dict[str, list[str]] = {}
    group: list[str] = []
    for line in LIGHT_INSTALL.read_text().splitlines():
        if heading := re.match(r"# \[(\w+)\]", line):
            group = groups[heading[1]] = []
        elif line and not line.startswith("#"):
            group.append(line)
    return groups


def model_requirements(folder: Path) -> list[str]:
    """What is imported by loading a model and summarising strings with it, at the installed versions.

    Args:
        folder: The model's. What its plug-ins import, if it has any, is included.

    Returns:
        Sorted lines such as "numpy==2.3.1", less any local version such as "+cpu".
    """
    kind, groups = read_model_description(folder)["model"], light_requirements()
    lines = list(groups["text"])
    if kind != "lead":
        lines += groups["words"]
    if kind not in ("lead", "random"):
        lines += groups["network"]
    if any(_has_transformer(path.parent) for path in folder.rglob(DESCRIPTION)):
        lines += _TRANSFORMER
    names = {distribution_name(line) for line in lines + _plugin_distributions(folder)}
    return [f"{name}=={metadata.version(name).partition('+')[0]}" for name in sorted(names)]


def describe_missing(error: ModuleNotFoundError) -> str:
    """What to tell someone with the light install who asks for more than it can do."""
    library = (error.name or "a library").partition(".")[0]
    return (
        f"This needs {library}, which is not installed. The light install can only summarise, and not with a "
        "transformer or from S3 or MLflow. For everything else, install leadsum again without --no-deps."
    )


def distribution_name(requirement: str) -> str:
    """The name that a line of requirements starts with, in its normal form."""
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement)[0]).lower()


def _has_transformer(folder: Path) -> bool:
    return (folder / "assets" / "transformer").is_dir()


def _plugin_distributions(folder: Path) -> list[str]:
    finder = ModuleFinder(path=[])  # with nowhere to look, it lists what a file imports and goes no deeper
    for path in folder.rglob("plugins/*.py"):
        finder.run_script(str(path))
    providers = metadata.packages_distributions() if finder.any_missing() else {}
    names = [name for module in finder.any_missing() for name in providers.get(module.partition(".")[0], ())]
    return [name for name in names if name != "leadsum"]
