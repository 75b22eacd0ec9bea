"""The page in use: long text, a narrow window, the focus, and what a reload and Back keep."""
import pytest

from chromium import start_browser
from conftest import compile_program, execute, need, record
from test_html import point_of_mark, record_phases, write_page
from test_page_answers import drag, groups, record_many_sites


@pytest.fixture(scope="module")
def browser():
    with start_browser() as started:
        yield started


@pytest.fixture(scope="module")
def batch(tmp_path_factory):
    return record_phases(tmp_path_factory.mktemp("batch"), "batch", "4")


def cut(browser, selector):
    """The text of each element that does not show whole."""
    return [text for text, is_cut in browser.each(
        selector, "[node.textContent, node.scrollWidth > node.clientWidth]") if is_cut]


def test_a_reload_keeps_the_choices_and_back_undoes_them_in_turn(browser, batch):
    def state():
        return (browser.text("[role=tab][aria-selected=true]"), browser.texts("#top-sites h2"),
                browser.texts("#overview .detail h2"), browser.each("html", "node.dataset.theme"))

    browser.open(write_page(batch))
    drag(browser, point_of_mark(browser, 0), point_of_mark(browser, 1))
    browser.call("click", "#top-sites tr:has-text('make_buffer')")
    browser.press("t")
    chosen = state()
    assert chosen[1][0].startswith("Net change") and chosen[2:] == (["make_buffer"], ["dark"])
    browser.call("reload")
    assert state() == chosen

    browser.press("/")
    browser.call("keyboard.type", "load")
    browser.call("reload")
    assert browser.texts("#flame .match") == ["load_rows"]
    browser.call("goBack")
    assert state() == chosen
    browser.call("goBack")
    assert state() == ("Overview", ["Top sites: at the peak"], ["load_rows"], ["dark"])


@pytest.mark.parametrize("choices", ["time=9999-0&site=77&metric=x", "tab=flame-graph&flame-metric",
                                     "tab=nothing&time=-1&theme=%"])
def test_an_address_from_another_report_does_no_harm(browser, batch, choices):
    browser.call("open", f"{write_page(batch).as_uri()}#{choices}", "light")
    browser.open_tab("Overview")
    assert browser.text("#top-sites h2") == "Top sites: at the peak"


def test_escape_keeps_the_focus(browser, batch):
    browser.open(write_page(batch))
    for target in ("#top-sites [aria-current=true]", "#top-sites .bar button"):
        browser.call("mouse.click", *point_of_mark(browser, 1))
        browser.call("focus", target)
        browser.press("Escape")
        assert browser.each("#top-sites :focus", "node.tagName") == ["TR"]
    browser.open_tab("Flame graph")
    browser.call("click", "#flame div:has-text('sort_rows')")
    browser.call("focus", "text=Reset zoom")
    browser.press("Escape")
    assert browser.each(":focus", "node.id") == ["flame"]


def test_a_narrow_window_cuts_no_total_and_no_tag(browser, tmp_path):
    run = record_many_sites(tmp_path, "extras", "2")
    browser.open(write_page(run, "--budget", "peak <= 1 MiB", status=1))
    browser.call("setViewportSize", {"width": 420, "height": 800})
    assert cut(browser, ".total > *") == []
    for title in browser.texts("[role=tab]"):
        browser.open_tab(title)
        assert cut(browser, "html") == []
    browser.open_tab("Spans")
    assert "qqqq" in browser.card("Worst calls")[0]["Tags"]
    assert cut(browser, "#spans .wrap") == []


def test_a_long_name_keeps_its_function_and_its_line(browser, tmp_path):
    name = "ns::Table<" + "std::pair<int, long>, " * 60 + "int>::grow"
    execute(need("objcopy"), "--redefine-sym", f"renamed_by_the_test={name}",
            compile_program("phases.c", "-g0"), tmp_path / "renamed")
    browser.open(write_page(record(tmp_path, tmp_path / "renamed", "named", "plain")))
    assert "::grow" in browser.texts("#top-sites .own")
    assert "::grow" not in cut(browser, "#overview .own")


def test_the_site_of_the_command_line_is_chosen_everywhere(browser, tmp_path):
    run = record_many_sites(tmp_path, "random", "1")
    browser.open(write_page(run, "--site", "30", "--metric", "allocations"))
    chosen = "[aria-current=true] td:first-child"
    assert browser.text(f"#top-sites {chosen}") == "30"
    browser.open_tab("Sites")
    assert browser.text(f"#sites {chosen}") == "30"
    browser.open_tab("Flame graph")
    assert browser.text("#flame-site").startswith("Only site 30:")
    [site] = [one for one in run.json("--top", "0")["sites"] if one["id"] == 30]
    assert f"{site['allocations']} calls" in browser.text("#flame-status")
    assert [row["Name"] for row in browser.table("#flame-totals")] == [
        one["name"] for one in groups(run, "function", "--site", "30")]
