"""The rating page and the Mechanical Turk template, in headless Chromium."""

import re
import shutil

import pandas as pd
import pytest

from legible.data.ratings import read_ratings
from legible.ratings.batch import build_batch
from legible.ratings.writing import write_batch

pytestmark = pytest.mark.slow

MARKUP = (
    '=1+1 </script><script>window.ran=1</script><img src=x onerror="window.ran=1"> $5 and $10 ${x} 한글 🙂'
)
SUMMARIES = pd.DataFrame(
    [(f"doc{a}", f"Article {a} {MARKUP}", f"s@{s}", f"{MARKUP} [s@{s}]") for a in range(2) for s in range(4)],
    columns=["id", "article", "system", "summary"],
)
PICKS = ["abca", "cbab", "bcba", "acbc", "baac"]  # best and worst for each of the two criteria


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("needs Chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page, errors = browser.new_context(offline=True).new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        browser.close()
    assert not errors


def rate(page, screens, reload_at):
    """Answer by keyboard, and return the choices as they were seen: a summary here names its system."""
    chosen = []
    for number in range(screens):
        page.get_by_text(f"Screen {number + 1} of {screens}").wait_for()
        texts, article = page.locator(".summary .text").all_inner_texts(), page.inner_text("#article")
        assert all(text.startswith(MARKUP) for text in texts) and article.endswith(MARKUP)
        assert page.locator("img").count() == 0 and page.evaluate("window.ran") is None
        asked = "".join(re.findall(r"([A-C]) as (?:best|worst)", " ".join(texts))).lower()
        keys = asked * 2 or PICKS[number % len(PICKS)]
        page.keyboard.type(keys[:3])
        if number == reload_at:
            page.reload()
            page.get_by_text(f"Screen {number + 1} of").wait_for()
        page.keyboard.press("Enter")  # one line is still open, so this must not move on
        page.keyboard.type(keys[3])
        page.keyboard.press("Enter")
        systems = [re.search(r"\[(.*)]", texts["abc".index(key)])[1] for key in keys]
        item, status = f"doc{article.split()[1]}", "check_passed" if asked else "ok"
        chosen += [
            ("readability", item, *systems[:2], status),
            ("informativeness", item, *systems[2:], status),
        ]
    return chosen


def choices(ratings):
    def system(row, letter):
        return row.shown.split("|")["ABC".index(letter)]

    return [
        (r.criterion, r.item, system(r, r.best), system(r, r.worst), r.status) for r in ratings.itertuples()
    ]


def test_page_by_keyboard_with_a_reload(page, tmp_path):
    batch = build_batch(SUMMARIES, raters=3)
    paths = write_batch(batch, tmp_path / "batch")
    page.goto(paths["page"].as_uri())
    page.locator("#rater:focus").wait_for()
    page.keyboard.type("Ada <b>")
    page.keyboard.press("Tab")
    page.keyboard.type("2")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    chosen = rate(page, batch.shares["screens"][1], reload_at=3)
    with page.expect_download() as download:
        page.keyboard.press("Enter")
    download.value.save_as(tmp_path / "returned" / download.value.suggested_filename)
    ratings = read_ratings(tmp_path / "returned", key=paths["key"])
    assert choices(ratings) == chosen
    assert set(ratings["rater"]) == {"Ada <b> (2)"} and not ratings["simulated"].any()

    # The next student at this computer starts afresh, and can't call one summary both best and worst.
    page.click("#leave")
    page.fill("#rater", "Bo")
    page.select_option("#share", "2")
    page.click("#begin")
    page.get_by_text("Screen 1 of").wait_for()
    page.keyboard.type("aa")
    page.locator("[name=best1][value=A]").check()
    page.locator("[name=worst1][value=B]").check()
    page.click("#next")
    assert "another as worst" in page.inner_text("#notice") and "Screen 1 of" in page.inner_text("#progress")


def test_turk_template_filled_as_turk_fills_it(page, tmp_path):
    batch = build_batch(SUMMARIES, raters=3)
    paths = write_batch(batch, tmp_path)
    row = pd.read_csv(paths["turk_csv"]).iloc[2]
    template = re.sub(r"<script src=.*?</script>", "", paths["turk_template"].read_text(encoding="utf-8"))
    hit = tmp_path / "hit.html"  # without Amazon's script, which only submits the form
    hit.write_text(re.sub(r"\$\{(\w+)}", lambda found: row[found[1]], template), encoding="utf-8")
    page.goto(hit.as_uri())
    page.locator("#begin:focus").wait_for()
    assert page.locator("crowd-button").is_hidden()
    page.keyboard.press("Enter")
    chosen = rate(page, batch.shares["screens"][2], reload_at=1)
    assert page.locator("crowd-button").is_visible()
    results = {"WorkerId": "W1", **row.add_prefix("Input."), "Answer.ratings": page.input_value("#ratings")}
    pd.DataFrame([results]).to_csv(tmp_path / "results.csv", index=False)
    assert choices(read_ratings(tmp_path / "results.csv", key=tmp_path)) == chosen
