import re
import runpy

import pytest

from tests import CHECKOUT

PAGES = sorted([*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/**/*.md")])


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), flags=re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_paths_lead_somewhere(page):
    text = page.read_text()
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
    folders = "leadsum|orchestrator|search_spaces|trainables|tests|benchmarks"
    if page.name != "CHANGELOG.md":  # which names what is gone
        paths = re.findall(rf"`((?:{folders})/[\w./-]*)`", text)
        assert [path for path in paths if not (CHECKOUT / path).exists()] == []


def test_the_python_reference_is_that_of_the_docstrings(capsys):
    runpy.run_path(str(CHECKOUT / "docs/reference.py"), run_name="__main__")
    assert capsys.readouterr().out == (CHECKOUT / "docs/python.md").read_text(), "Run make docs."
