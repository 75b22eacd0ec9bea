"""What the reader chooses on the page is what the page then shows, and keeps, at any width."""
import unicodedata

import pytest

from chromium import start_browser
from conftest import compile_program, record
from test_html import point_of_mark, write_page
from test_inspection_page import INSPECTED, record_varied
from test_page_answers import drag, function_of
from test_page_use import cut

HEBREW = "\u05e7\u05e8\u05d9\u05d0\u05ea \u05e7\u05d5\u05d1\u05e5 " * 3 + "\u05d0"
ARABIC = "\u0642\u0631\u0627\u0621\u0629 \u0627\u0644\u0645\u0644\u0641 " * 3 + "\u0623"
ACCENTS = "e\u0301" * 20 + "x"
NARROW = {"width": 420, "height": 800}


@pytest.fixture(scope="module")
def browser():
    with start_browser() as started:
        yield started


@pytest.fixture(scope="module")
def steady(tmp_path_factory):
    program = compile_program("steady.c", "-O0", "-fno-builtin")
    return write_page(record(tmp_path_factory.mktemp("steady"), program, HEBREW, ARABIC, ACCENTS,
                             env=INSPECTED))


def callers(browser, tab):
    """The function that called make_record, for each stack in the site's card."""
    return [next(name for name in ("start_up", "handle_request", "use_scratch") if name in text)
            for text in browser.texts(f"#{tab} .stack")]


def test_stacks_follow_the_range_the_moment_and_the_column(browser, steady):
    browser.open(steady)
    drag(browser, point_of_mark(browser, 0), point_of_mark(browser, 1))
    assert callers(browser, "overview") == ["handle_request"]
    assert browser.text("#overview .stack summary").startswith("+100.0 KiB")
    browser.call("mouse.click", *point_of_mark(browser, 0))
    assert callers(browser, "overview") == ["start_up"]
    browser.call("mouse.click", *point_of_mark(browser, 1))
    assert callers(browser, "overview") == ["start_up", "handle_request"]

    browser.open_tab("Sites")
    headings = browser.texts("[aria-label=Sites] .scroll th")
    for heading, first in ("Allocations", "use_scratch"), ("Live", "start_up"):
        browser.call("click", "#sites tr:has-text('make_record') >> nth=0 >> "
                              f"td:nth-child({headings.index(heading) + 1})")
        assert callers(browser, "sites")[0] == first


def test_a_leak_comes_before_larger_falls(browser, steady):
    browser.open(steady)
    drag(browser, point_of_mark(browser, 0), point_of_mark(browser, 2))
    leak, fall, *_ = browser.table("#top-sites")
    assert (function_of(leak), leak["Change"]) == ("make_record", "+100.0 KiB")
    assert (function_of(fall), fall["Change"]) == ("make_buffer_0", "−1.0 MiB")


@pytest.mark.parametrize("site, marked", [(8, ["8"]), (13, [])])
def test_the_marked_row_is_the_site_beside_it(browser, steady, site, marked):
    browser.open(steady)
    browser.open_tab("Sites")
    browser.call("click", f"#sites td:first-child:has(:text-is('{site}')) >> nth=0")
    browser.open_tab("Overview")
    assert browser.text("#overview .detail h2") == f"make_buffer_{site - 2}"
    assert browser.texts("#top-sites [aria-current=true] td:first-child") == marked


def test_the_inspection_at_exit_points_to_a_fuller_one(browser, steady):
    browser.open(steady)
    browser.open_tab("Leaks and holders")
    first = browser.card("Inspections")[0]
    assert first["Name"] == "exit" and first["Command"].startswith("steady ")
    assert '16.1 MiB was live at inspection "busy"' in browser.texts(".parts .notice")[0]
    browser.call("click", "[aria-label='Held by'] tr:has-text('table') >> nth=0")
    assert "line: table" in browser.text(".declared .here")
    browser.call("click", "[aria-label=Inspections] tr:has-text('busy')")
    assert "buffers" in browser.card("Held by")[0]["Field"]


def test_with_no_fuller_inspection_the_page_says_how_to_get_one(browser, tmp_path):
    (tmp_path / "brief.c").write_text("#include <stdlib.h>\nint main() { free(malloc(8 << 20)); }")
    program = compile_program(tmp_path / "brief.c", "-O0", "-fno-builtin")
    browser.open(write_page(record(tmp_path, program, env=INSPECTED)))
    browser.open_tab("Leaks and holders")
    assert "8.0 MiB. Record with --inspect-at peak" in browser.texts(".parts .notice")[0]


def test_a_process_leads_to_its_own_sites(browser, tmp_path):
    run = record_varied(tmp_path, "children")
    browser.open(write_page(run))
    browser.open_tab("Processes")
    for place, process in list(enumerate(browser.card("Processes"), 1))[:3]:
        browser.call("click", f"[aria-label=Processes] tbody tr:nth-child({place})")
        sites = run.json("--process", process["Pid"])["sites"]
        assert {function_of(row) for row in browser.card("Sites of the process")} == {
            site["function"] for site in sites if site["allocations"]}
    browser.call("click", "[aria-label='Sites of the process'] tbody tr >> nth=0")
    assert "alloc(" in browser.text("#processes .source .here")


def test_a_reload_and_back_keep_the_zoom(browser, steady):
    browser.open(steady)
    browser.open_tab("Flame graph")
    whole = browser.texts("#flame div")
    browser.call("click", "#flame div:has-text('start_up')")
    zoomed = browser.texts("#flame div")
    browser.call("reload")
    assert browser.texts("#flame div") == zoomed != whole
    browser.open_tab("Sites")
    for expected in zoomed, whole:
        browser.call("goBack")
        assert browser.texts("#flame div") == expected
    browser.call("fill", "#flame-search", "start_up ")
    assert browser.texts("#flame .match") == ["start_up"]


@pytest.mark.parametrize("tab, title", [("Copies", "Bytes copied"), ("Spans", "Spans")])
def test_a_reload_and_back_keep_the_row_and_the_order(browser, steady, tab, title):
    def state():
        return (browser.texts(f"{card} [aria-current=true]"), browser.texts(f"{card} tbody tr"),
                browser.texts(f"{card} [aria-sort=ascending]"))

    card = f".card[aria-label='{title}']"
    browser.open(steady)
    browser.open_tab(tab)
    first = state()
    browser.call("click", f"{card} tbody tr:last-child td:last-child")
    browser.call("dblclick", f"{card} th:has(:text-is('Calls'))")
    chosen = state()
    assert chosen[0] != first[0] and chosen[2] == ["Calls"]
    browser.call("reload")
    assert state() == chosen
    browser.open_tab("Overview")
    browser.call("goBack")
    assert state() == chosen


def test_a_narrow_window_keeps_units_functions_and_lines(browser, steady):
    browser.open(steady)
    browser.call("setViewportSize", NARROW)
    browser.call("reload")
    browser.call("mouse.move", *point_of_mark(browser, 1))
    figures = browser.boxes("#tooltip .row > :last-child")
    assert figures and all(0 < box["left"] and box["right"] <= 420 for box in figures)
    for tab, scope in ("Overview", "#top-sites"), ("Sites", "#sites .parts"):
        browser.open_tab(tab)
        assert browser.texts(f"{scope} .own")
        assert cut(browser, f"{scope} :is(.name, .own, td.wide)") == []
        assert max(box["right"] for box in browser.boxes(f"{scope} .name")) <= 420


def test_scrolling_from_the_chart_chooses_no_moment(browser, steady):
    browser.open(steady)
    x, y = point_of_mark(browser, 1)
    browser.call("mouse.move", x, y)
    browser.call("mouse.down")
    # This is what a browser sends once it takes a finger's move for a scroll.
    for event in "pointercancel", "lostpointercapture":
        browser.call("dispatchEvent", "#timeline", event)
    browser.call("mouse.up")
    assert browser.text("#top-sites h2") == "Top sites: at the peak"


def test_a_span_s_name_is_not_split_inside_a_word_or_a_letter(browser, steady):
    browser.open(steady)
    browser.open_tab("Spans")
    pieces = browser.texts(".card[aria-label=Spans] .code")
    assert HEBREW in pieces and ARABIC in pieces and ACCENTS in "".join(pieces)
    assert not any(unicodedata.combining(piece[0]) for piece in pieces)


def test_long_text_is_cut_between_characters(browser, tmp_path):
    for padding in "", "x":
        run = record_varied(tmp_path, "random", "1", padding + "\u65e5" * 700 + padding)
        browser.open(write_page(run))
        assert "\u65e5…\u65e5" in browser.text("#command")
