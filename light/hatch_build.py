"""Copies leadsum's packages, which lie one folder up, into the light install's wheel and sdist.

A fixed `force-include` would fail for a wheel that is built from the sdist, where they lie beside this file.
"""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class IncludePackages(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        here = Path(self.root)
        is_sdist = (here / "PKG-INFO").exists()
        if not is_sdist and version != "editable":  # that points at the checkout: see `dev-mode-dirs`
            packages = self.metadata.hatch.build_targets["wheel"]["packages"]
            build_data["force_include"] |= {str(here.parent / package): package for package in packages}
