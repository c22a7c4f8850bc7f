import math
import re
import shutil
from dataclasses import replace

import pytest
from playwright.sync_api import sync_playwright

import leadsum
from trainables.inference.summary import Summary

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
ARTICLE = [
    "<script>window.hacked = 1</script> &amp; more.",
    '</td></table><img src="x" onerror="window.hacked = 1"><!--',
    "https://example.org/" + "a" * 300,
    "ارتفع النهر خلال الليل.",
    "Nobody read this.",
]
SUMMARY = Summary([1, 3], ARTICLE[1:4:2], "<b>id</b>", "late", 0.25, [0.5, 2, -math.inf, -1], ARTICLE, 1)
SUMMARY = replace(SUMMARY, file="<b>file</b>", model="</title><img src=x>")


def test_the_terminal_shows_picks_scores_and_where_reading_stopped():
    summary = Summary([1], scores=[0.25, 0.75], article=["One\x1b[2J.", "Two\nlines.", "Three."], unread=1)
    assert summary.explain().splitlines() == [
        "A score is the model's liking for a sentence on its own.",
        "    0   0.250  One.",
        "*   1   0.750  Two lines.",
        "  --- The model did not read the rest: 1 of 3 sentences.",
        "    2          Three.",
    ]


@pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium on PATH")
def test_the_page_shows_text_as_text_on_a_phone(tmp_path):
    path, requests = tmp_path / "why.html", []
    path.write_text(SUMMARY.html(), encoding="utf-8")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=CHROMIUM, args=["--disable-background-networking"]
        )
        # Without the page's policy, so that its escaping is what is tested.
        page = browser.new_page(bypass_csp=True, viewport={"width": 340, "height": 700})
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        assert requests == [path.as_uri()]
        assert page.locator("script, img, b").count() == 0
        assert page.locator(".text").all_inner_texts() == ARTICLE
        assert page.locator("mark").all_inner_texts() == SUMMARY.sentences
        assert page.locator(".score").all_text_contents() == ["0.500", "2.000", "-inf", "-1.000"]
        assert page.locator(".unread .text").all_inner_texts() == ARTICLE[4:]
        assert page.locator(".note").all_inner_texts()[:2] == [
            f"File: {SUMMARY.file}",
            f"Model: {SUMMARY.model}",
        ]
        assert page.locator(".reason").count() == 1
        assert page.evaluate("document.documentElement.scrollWidth") <= 340


@pytest.mark.parametrize(("cutoff", "route"), [(0.0, "lead"), (1.0, "late")])
def test_a_routed_documents_page_names_its_file_model_and_cutoff(routed, tmp_path, cutoff, route):
    folder, article, page = routed(cutoff), tmp_path / "article.txt", tmp_path / "why.html"
    article.write_text("The river rose overnight. Two roads are closed. Nobody was hurt. More rain is due.")
    (summary,) = leadsum.summarize(folder, article, html=page)
    for shown in (summary.explain(), re.sub("<.*?>", "", page.read_text())):
        assert f"File: {article}" in shown
        assert f"Model: {folder}" in shown
        assert re.search(f"Route: {route}; .* the cutoff, {cutoff:.3f}", shown)
