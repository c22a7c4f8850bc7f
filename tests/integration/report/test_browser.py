import shutil
import urllib.request
from types import SimpleNamespace

import pytest
from playwright.sync_api import sync_playwright

from orchestrator.report.page import _SCRIPT
from tests.integration.report.hostile import DESKS, SCRIPT

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium on PATH")

_CUT_OFF_TEXT = """() => [...document.querySelectorAll("svg text")].filter(text => {
    const own = text.getBoundingClientRect(), box = text.ownerSVGElement.getBoundingClientRect();
    return own.left < box.left - 1 || own.right > box.right + 1
        || own.top < box.top - 1 || own.bottom > box.bottom + 1;
}).map(text => text.textContent)"""
_SCROLLED_TO_THE_END = """boxes => boxes.map(box => {
    box.scrollLeft = box.scrollWidth;
    const cell = box.querySelector("td").getBoundingClientRect();
    return {scrolled: box.scrollLeft, left: cell.left - box.getBoundingClientRect().left, width: cell.width};
})"""


@pytest.fixture(scope="module")
def visit(study):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=CHROMIUM, args=["--disable-background-networking"]
        )
        page = browser.new_page(bypass_csp=True)  # so that the escaping is tested, and not the policy
        seen = SimpleNamespace(page=page, url=(study.folder / "report.html").as_uri(), requests=[], errors=[])
        page.on("request", lambda request: seen.requests.append(request.url))
        page.on("console", lambda message: seen.errors.append(message.text))
        page.on("pageerror", lambda error: seen.errors.append(error))
        page.goto(seen.url)
        page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
        yield seen
        browser.close()


def test_the_page_asks_for_nothing_and_has_no_error(visit):
    assert visit.requests == [visit.url]
    assert visit.errors == []


def test_users_text_is_shown_and_never_run(visit):
    assert visit.page.evaluate("window.hacked") is None
    assert visit.page.locator("img, #injected").count() == 0
    assert visit.page.locator("script").all_text_contents() == [_SCRIPT]
    text = visit.page.inner_text("main")
    assert [wanted for wanted in (SCRIPT, *DESKS) if wanted not in text] == []


@pytest.mark.parametrize("width", [340, 800, 1400])
def test_nothing_overflows(visit, width):
    visit.page.set_viewport_size({"width": width, "height": 800})
    assert visit.page.evaluate("document.documentElement.scrollWidth") <= width
    assert visit.page.evaluate(_CUT_OFF_TEXT) == []


def test_every_link_leads_somewhere(visit, study):
    links = visit.page.eval_on_selector_all(
        "a:not([download])", "links => links.map(link => link.getAttribute('href'))"
    )
    ids = visit.page.eval_on_selector_all("[id]", "elements => elements.map(element => element.id)")
    assert len(ids) == len(set(ids))
    assert "#routing" in links
    assert [link for link in links if link[1:] not in ids and not (study.folder / link).is_file()] == []


def test_the_page_holds_every_exported_file(visit, study):
    links = visit.page.eval_on_selector_all("a[download]", "links => links.map(a => [a.download, a.href])")
    held = {name: urllib.request.urlopen(url).read() for name, url in links if url.startswith("data:")}
    exported = [*study.folder.glob("tables/*"), *study.folder.glob("figures/*")]
    assert held == {path.name: path.read_bytes() for path in exported}


def test_a_page_that_is_sent_alone_saves_its_csv(visit, study, tmp_path):
    page = visit.page.context.browser.new_page()
    page.goto(shutil.copy(study.folder / "report.html", tmp_path / "sent.html").as_uri())
    with page.expect_download() as saved:
        page.click("#table-leaderboard a:text('CSV')")
    assert saved.value.suggested_filename == "leaderboard.csv"
    assert saved.value.path().read_bytes() == (study.folder / "tables/leaderboard.csv").read_bytes()


def test_a_frame_that_may_not_save_files_shows_the_csv(visit, study):
    """The frame is as MLflow makes it."""
    page = visit.page.context.browser.new_page()
    page.set_content('<iframe sandbox="allow-scripts" width="900" height="900"></iframe>')
    page.evaluate(
        "text => document.querySelector('iframe').src = "
        "URL.createObjectURL(new Blob([text], {type: 'text/html'}))",
        (study.folder / "report.html").read_text(encoding="utf-8"),
    )
    table = page.frame_locator("iframe").locator("#table-leaderboard")
    text = table.locator("samp").first
    assert not text.is_visible()
    table.locator("a:text('CSV')").click()
    text.click()
    selected = text.evaluate("() => getSelection().toString()")
    assert selected.strip() == (study.folder / "tables/leaderboard.csv").read_text(encoding="utf-8").strip()


def test_a_phone_keeps_each_tables_first_column_in_view(visit):
    visit.page.set_viewport_size({"width": 340, "height": 800})
    tables = visit.page.eval_on_selector_all(".scroll:not(:has(.stacked))", _SCROLLED_TO_THE_END)
    assert any(table["scrolled"] > 100 for table in tables)
    assert [table for table in tables if abs(table["left"]) > 1 or table["width"] > 200] == []


def test_a_phone_shows_each_choice_beside_its_value(visit):
    visit.page.set_viewport_size({"width": 390, "height": 800})
    hidden = "boxes => boxes.filter(box => box.scrollWidth > box.clientWidth).length"
    assert visit.page.eval_on_selector_all(".scroll:has(.stacked)", hidden) == 0
    row = visit.page.locator("#table-chosen tr", has_text="late_threshold")
    name, value = (row.locator(f"[data-label={label}]").bounding_box() for label in ("Setting", "Value"))
    assert name["y"] == value["y"]
    assert name["x"] < value["x"] < 390 - value["width"]
