"""MLflow's pages, as a new user sees them from the address that `ui` prints."""

import re

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.integration.report.test_browser import CHROMIUM
from tests.integration.tracking.studies import best_trial_with_threshold, results_of

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium on PATH")


@pytest.fixture
def page(ui_address):
    """It may load nothing but this UI, and nothing of MLflow's assistant, which talks to other programs."""
    origin = ui_address.partition("#")[0]
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=CHROMIUM, args=["--disable-background-networking"]
        )
        page = browser.new_page(viewport={"width": 1400, "height": 900})
        page.route(
            lambda url: not url.startswith(origin) or "/assistant/" in url, lambda route: route.abort()
        )
        page.goto(ui_address)
        yield page
        browser.close()


def test_the_four_choices_are_shown_without_a_click(page, finished_folder):
    chosen, best = results_of(finished_folder)["chosen"], best_trial_with_threshold(finished_folder)
    source = best["sampled"] if chosen["threshold"] is None else chosen
    shown = {
        "β": chosen["beta"],
        "T": source["threshold"],
        "removal": source["removal"],
        "cutoff": chosen["cutoff"],
    }
    for name, value in shown.items():
        expect(page.get_by_text(f"{name} = {value:.4g}")).to_be_visible()
    for name in ("beta", "threshold", "removal", "cutoff"):
        row = page.get_by_role("row").filter(has=page.get_by_text(name, exact=True))
        expect(row).to_contain_text("not used" if chosen[name] is None else str(chosen[name]))


def test_the_reports_contents_lead_to_its_sections(page):
    page.get_by_role("tab", name="Artifacts").click()
    page.get_by_text("report.html", exact=True).first.click()
    report = page.frame_locator("iframe.mlflow-html-iframe")
    report.locator("nav").get_by_role("link", name="Routing").click()
    expect(report.locator("#routing h2")).to_be_in_viewport(timeout=5000)
    expect(report.locator("#sample-articles")).to_contain_text("The whole report is report.html")


@pytest.mark.slow
def test_one_click_leads_to_the_models_with_their_names_versions_and_scores(page, finished_folder):
    results = results_of(finished_folder)
    page.set_viewport_size({"width": 2800, "height": 900})  # the table draws only the columns that fit
    page.get_by_role("link", name="Models", exact=True).click()
    for system in (results["recommended"], "lead_classify_sum"):
        expect(page.get_by_role("link", name=system, exact=True)).to_be_visible()
        score = str(results["systems"][system]["validation"]["mean"])
        expect(page.get_by_text(score[:8]).first).to_be_visible()
    expect(page.get_by_role("gridcell").filter(has_text=re.compile(r"^tiny\s*v1$"))).to_be_visible()
    expect(page.get_by_text("Not registered")).to_have_count(0)
