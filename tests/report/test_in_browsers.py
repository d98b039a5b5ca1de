"""The reports and the site, in real browsers. In one file, so that each browser starts once."""

import base64
import shutil
import subprocess
from datetime import UTC, datetime, timedelta
from itertools import product
from pathlib import Path

import polars as pl
import pytest
from playwright.sync_api import sync_playwright
from publishing.sites import FIRST_RUN, listed, model, publish
from report.results import HOSTILE, write_comparison, write_watch

CHROMIUM, FIREFOX, GECKODRIVER = map(shutil.which, ("chromium", "firefox-esr", "geckodriver"))
_OFFLINE = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
LONG_REPLY = "It begins.\n" + "It goes on.\n" * 150 + "The last line."
FAMILIES = ["billing", "refunds", "shipping"]
needs_pdftotext = pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext")
# Dates that a line breaks, and labels on a chart that run into each other.
_UNREADABLE = """() => {
  const broken = [...document.querySelectorAll("time")].filter(t => t.getClientRects().length > 1);
  const crowded = [...document.querySelectorAll(".plot")].flatMap(plot => {
    const ticks = [...plot.querySelectorAll('text[dy="19"]')];
    const box = i => ticks[i].getBoundingClientRect();
    return ticks.filter((_, i) => i && box(i).width && box(i).left < box(i - 1).right);
  });
  return [...broken, ...crowded].map(each => each.textContent);
}"""
_GREEN = """() => [...document.querySelectorAll(".fine, .d-usual")].some(each => {
  const style = getComputedStyle(each);
  const colour = each.matches(".pill") ? style.color : style.backgroundColor;
  const [red, green, blue] = colour.match(/[\\d.]+/g).map(Number);
  return green > red && green > blue;
})"""


@pytest.fixture
def report(cli):
    """Of 90 questions, `new` loses the 30 refunds on facts and 5 others on tone."""
    texts = {1: " ".join(HOSTILE) + "x" * 300, 88: LONG_REPLY}
    rows = [
        {"item": f"q{i:02}", "arm": arm, "family": FAMILIES[i % 3], "metric": metric}
        | {"score": int(arm != "new" or not lost), "answer": texts.get(i, f"{arm} said {i:02}")}
        for arm in ("old", "new", "spare")
        for i in range(90)
        for metric, lost in (("facts", i % 3 == 1), ("tone", i % 18 == 0))
    ]
    pl.DataFrame(rows).write_csv("results.csv")
    assert cli("report --from results.csv --private --out private.html").code == 0
    return Path("private.html").resolve().as_uri()


@pytest.fixture(scope="module")
def chromium():
    if not CHROMIUM:
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=_OFFLINE)


@pytest.fixture(scope="module")
def firefox():
    webdriver = pytest.importorskip("selenium.webdriver")
    if not (FIREFOX and GECKODRIVER):
        pytest.skip("needs firefox-esr and geckodriver on the PATH")
    options = webdriver.FirefoxOptions()
    options.binary_location = FIREFOX
    options.add_argument("--headless")
    options.set_preference("network.dns.disabled", True)
    options.set_preference("network.captive-portal-service.enabled", False)
    options.set_preference("network.connectivity-service.enabled", False)
    with webdriver.Firefox(options, webdriver.FirefoxService(GECKODRIVER)) as driver:
        yield driver


def questions_shown(page):
    return page.locator(".entry:visible summary code").all_inner_texts()


def check_whole(pdf):
    """The printed text has every closed question, the end of a long reply and the folded model."""
    done = subprocess.run(["pdftotext", "-", "-"], input=pdf, capture_output=True, check=True)
    text = " ".join(done.stdout.decode().split())
    assert all(f"new said {i:02}" in text for i in range(2, 88))
    assert text.count("It begins.") == text.count("The last line.") == 3
    assert text.count("It goes on.") == 3 * 150
    assert text.count("What this many questions can catch") == 2


def test_the_reader_goes_from_metric_and_family_to_question_and_can_search(chromium, report):
    page, events = chromium.new_page(), []
    for kind in ("console", "pageerror", "dialog"):
        page.on(kind, lambda event: events.append(event))
    page.on("request", lambda request: events.append(request.url))
    page.goto(report)
    assert len(questions_shown(page)) == 50 and questions_shown(page)[:2] == ["q01", "q04"]
    page.get_by_role("button", name="Show more (40 left)").click()
    assert len(questions_shown(page)) == 90

    page.get_by_role("link", name="tone").click()
    page.get_by_role("radio", name="Worse 5").check()
    assert questions_shown(page) == ["q00", "q18", "q36", "q54", "q72"]
    page.get_by_label("Candidate").select_option(label="spare")
    assert questions_shown(page) == []
    page.get_by_role("link", name="shipping").click()
    assert questions_shown(page) == [f"q{i:02}" for i in range(2, 90, 3)]

    page.get_by_label("Family").select_option(label="All")
    page.get_by_role("searchbox").fill("LAST line")
    assert questions_shown(page) == ["q88"]
    assert page.locator("output").inner_text() == "Questions that match: 1 of 90."
    page.get_by_role("button", name="Open these").click()
    assert page.locator(".entry:visible pre").last.inner_text() == LONG_REPLY
    assert events == [report]


def test_no_script_runs_but_our_own(chromium, report):
    path = Path("private.html")
    stranger = "<script>document.title = 'ran'</script></body>"
    path.write_text(path.read_text("utf-8").replace("</body>", stranger), "utf-8")
    page = chromium.new_page()
    page.goto(report)
    assert page.title() != "ran" and page.get_by_role("searchbox").is_visible()


def test_with_scripts_off_every_question_opens_and_fits_a_narrow_screen(chromium, report):
    page = chromium.new_page(java_script_enabled=False, viewport={"width": 320, "height": 640})
    page.goto(report)
    assert page.locator(".entry:visible").count() == 90
    assert not page.get_by_role("searchbox").is_visible()
    page.get_by_role("link", name="shipping").click()
    page.locator(".entry:target summary").click()
    assert "new said 02" in page.locator(".entry:target").inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") == 320


@needs_pdftotext
@pytest.mark.parametrize("scripts", [True, False])
def test_printing_leaves_nothing_out(chromium, report, scripts):
    page = chromium.new_page(java_script_enabled=scripts)
    page.goto(report)
    check_whole(page.pdf())


def test_both_reports_open_offline_fit_the_screen_and_keep_text_as_text(cli, chromium):
    reply = " ".join(HOSTILE) + "x" * 300
    write_comparison({"old" * 30: 40, HOSTILE[0]: 0}, [*HOSTILE, *map(str, range(20))])
    pl.read_csv("results.csv").with_columns(answer=pl.lit(reply)).write_csv("results.csv")
    write_watch(arm=HOSTILE[0], answer=pl.lit(reply), family=pl.lit(HOSTILE[1]))
    files = [Path(f"{name}.html").resolve() for name in ("results", "watch")]
    for file in files:
        assert cli(f"report --from {file.stem}.csv --private --out {file.name}").code == 0

    events, papers = [], set()
    page = chromium.new_page()
    for kind in ("console", "pageerror", "dialog"):
        page.on(kind, lambda event: events.append(event))
    page.on("request", lambda request: events.append(request.url))
    for file, width, scheme in product(files, (360, 1200), ("light", "dark")):
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(color_scheme=scheme)
        page.goto(file.as_uri())
        assert events == [file.as_uri()]
        events.clear()
        assert page.evaluate("document.documentElement.scrollWidth") == width
        assert page.locator("body script, img, a:not([href^='#'])").count() == 0
        assert page.locator("pre").first.inner_text() == reply.replace("\x1b", r"\x1b")
        assert page.locator("figure svg text").first.bounding_box()["height"] >= 12
        papers.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(papers) == 2


def address(path):
    return Path("report", path).resolve().as_uri()


@pytest.mark.parametrize("first_run", [FIRST_RUN, None])
def test_a_thousand_runs_and_odd_names_are_readable_at_any_width_and_offline(
    cli, chromium, first_run
):
    names = [HOSTILE[0], "x" * 120]
    long = model(names[0], "swap", 1000, first_run, questions=4)
    publish(cli, long, model(names[1], days=12, first_run=first_run, questions=4))
    page, problems, papers = chromium.new_page(), [], set()
    for kind in ("console", "pageerror", "dialog", "requestfailed"):
        page.on(kind, lambda event: problems.append(event))
    files = ["index.html", *(each["page"] for each in listed().values()), "../report.html"]
    for file, (width, scheme) in product(files, [(320, "dark"), (1200, "light")]):
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(color_scheme=scheme)
        page.goto(address(file))
        assert page.evaluate("document.documentElement.scrollWidth") == width
        assert (problems, page.evaluate(_UNREADABLE)) == ([], [])
        text = page.inner_text("body")
        assert any(name in text for name in names) and "<time" not in text
        papers.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(papers) == 2


def test_a_page_that_is_no_longer_updated_says_so_and_loses_its_green(cli, chromium):
    publish(cli, model("steady"))
    page, updated = chromium.new_page(), datetime(2026, 3, 30, 12, tzinfo=UTC)
    for file, days in product(["index.html", listed()["steady"]["page"]], (2, 3)):
        page.clock.set_fixed_time(updated + timedelta(days))
        page.goto(address(file))
        assert f"2026-03-30 ({days} days ago)" in page.inner_text("nav")
        assert page.evaluate(_GREEN) != page.get_by_text("3 days old").is_visible() == (days == 3)


@needs_pdftotext
def test_with_no_script_the_answer_is_on_a_phones_first_screen_and_everything_prints(cli, chromium):
    publish(cli, model("swapped", "swap"))
    page = chromium.new_page(java_script_enabled=False, viewport={"width": 390, "height": 760})
    page.goto(address("index.html"))
    page.get_by_role("link", name="swapped").first.click()
    assert page.locator("dt").all_inner_texts() == [
        "Since when",
        "How big",
        "How sure",
        "What to do",
    ]
    cards = page.locator(".figures").bounding_box()
    assert cards["y"] + cards["height"] < 760 and "2026-03-30" in page.inner_text("nav")
    page.pdf(path="page.pdf")
    printed = subprocess.check_output(["pdftotext", "page.pdf", "-"], text=True)
    assert all(text in printed for text in ("2026-03-21", "moved in", "99% intervals"))


@needs_pdftotext
def test_firefox_prints_everything_and_filters_too(firefox, report):
    def shown():
        return [each.text for each in firefox.find_elements("css selector", ".listed summary code")]

    firefox.get(report)
    check_whole(base64.b64decode(firefox.print_page()))
    firefox.find_element("link text", "tone").click()
    firefox.find_element("css selector", "[value=worse]").click()
    assert shown() == ["q00", "q18", "q36", "q54", "q72"]
    firefox.find_element("name", "words").send_keys("said 36")
    assert shown() == ["q36"]


def test_firefox_shows_the_site_too(cli, firefox):
    publish(cli, model("swapped", "swap"), model("steady"))
    firefox.get(address("index.html"))
    assert "days old" in firefox.find_element("id", "old").text
    firefox.find_element("link text", "swapped").click()
    assert "swapped" in firefox.find_element("tag name", "h1").text
    assert firefox.execute_script(f"return ({_UNREADABLE})()") == []
    assert firefox.execute_script("return document.querySelector('.take img').naturalWidth") > 100
