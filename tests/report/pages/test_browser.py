import shutil
from pathlib import Path

import pytest

from helpers import spec
from reporting import AWKWARD, climb

playwright = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
    if not program:
        pytest.skip("Chromium is not on the PATH")
    with playwright.sync_playwright() as driver:
        yield (launched := driver.chromium.launch(executable_path=program, args=QUIET))
        launched.close()


@pytest.fixture
def visit(browser):
    """Opens a report, which must neither complain nor ask for anything."""
    page, faults = browser.new_page(viewport={"width": 1300, "height": 1200}), []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("request", lambda it: it.is_navigation_request() or faults.append(it.url))

    def open_report(path):
        page.goto(path.resolve().as_uri())
        page.wait_for_selector("body[data-ready]", state="attached", timeout=120_000)
        assert page.locator(".chart svg.marks").count() == page.locator(".chart").count() > 0
        return page

    yield open_report
    page.close()
    assert faults == []


def tooltip_at(page, mark):
    mark.hover(force=True)
    cells = page.locator("#vg-tooltip-element.visible td")
    cells.first.wait_for(timeout=10_000)
    texts = [text.strip() for text in cells.all_text_contents()]
    return dict(zip(texts[::2], texts[1::2], strict=True))


def opacities(chart):
    return [x.get_attribute("opacity") for x in chart.locator(".mark-line.role-mark path").all()]


@pytest.mark.slow
def test_hover_and_legend_work_in_every_panel(store, visit):
    runs = store.run(spec(n=[20, 30], controller=["static", "cerf"], seeds=5, budget=150))
    page = visit(runs.report())
    chart = page.locator("h3:text('Fitness within a budget') + figure")
    tip = tooltip_at(page, chart.locator(".mark-symbol.role-mark path").last)
    last = runs.fixed_budget(150).filter(n=30).row(-1, named=True)
    assert (tip[""], tip["evaluations"]) == (last["algorithm"], "150")
    assert float(tip["mean best fitness"]) == pytest.approx(last["mean_best"])

    label = chart.locator(".role-legend-label text").first
    label.click(force=True)
    playwright.expect(chart.locator(".mark-line path[opacity='0.06']")).to_have_count(2)
    assert opacities(chart) == ["1", "0.06"] * 2
    label.click(force=True)
    playwright.expect(chart.locator(".mark-line path[opacity='1']")).to_have_count(4)

    with page.expect_download() as saved:
        page.locator("button:text('LaTeX')").first.click()
    assert Path(saved.value.path()).read_text().startswith(r"\begin{tabular}")


def test_names_stay_text(store, visit):
    for time, name in enumerate(AWKWARD, 2):
        climb(store, name, time, problem="</title><i>", experiment="</title><i>")
    page = visit(store.runs().report())
    assert page.title() == "</title><i>"
    assert page.locator("main script, main b, main i").count() == 0
    assert set(page.locator("td").all_text_contents()) >= set(AWKWARD)
    labels = page.locator(".role-legend-label").all_text_contents()
    assert {label.partition("\u2002")[2] for label in labels} >= set(AWKWARD)
    dots = page.locator("h3:text('Time to the target') + figure .mark-symbol path").all()
    assert {tooltip_at(page, dot)[""] for dot in dots} == set(AWKWARD)

    query = r"""SELECT algorithm AS "<i>\""", hit_at AS constructor FROM runs """
    query += "WHERE algorithm > '''; <i>'"
    Path("a.md").write_text("".join(f"```sql {k}\n{query}\n```\n" for k in ("table", "bar")))
    page = visit(store.runs().report(source="a.md"))
    assert page.locator("main script, main b, main i").count() == 0
    assert page.locator("code").first.text_content() == query
    tip = tooltip_at(page, page.locator(".mark-rect.role-mark path").first)
    assert tip == {'<i>\\"': "<script>", "constructor": "2"}


def test_a_decision_shows_its_reason_and_evidence_and_all_panels_zoom(store, visit):
    runs = store.run(spec(controller="success-rule", budget=40))
    page = visit(runs.report())
    changes = runs.sql(
        "SELECT *, evidence ->> 'after' AS after FROM parameter_changes ORDER BY seq"
    )
    last = changes.row(-1, named=True)
    dot = page.locator(".mark-symbol.role-mark:has(path[opacity='0.9']) path").nth(len(changes) - 1)
    tip = tooltip_at(page, dot)
    assert (tip["reason"], int(tip["generation"])) == (last["reason"], last["generation"])
    assert float(tip["to"]) == pytest.approx(last["new_value"], rel=1e-4)
    assert f"after = {float(last['after']):g}" in tip["evidence"].splitlines()

    def shapes():
        return [x.get_attribute("d") for x in page.locator(".mark-line.role-mark path").all()]

    before = shapes()
    page.keyboard.down("Shift")
    page.mouse.wheel(0, -300)
    playwright.expect(page.locator(f"path[d='{before[0]}']")).to_have_count(0)
    assert len(before) > 2 and not set(shapes()) & set(before)
