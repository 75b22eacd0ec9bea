"""--format markdown, as GitHub's own parser reads it."""
import xml.etree.ElementTree as ElementTree

import pytest

from conftest import ROOT, analyze, compile_program, execute, need, record

HOSTILE = "a|b `` ``` <img src=x> [y](http://z) @me *c* \\| &amp;"


def rendered(*arguments, status=0):
    source = analyze(*arguments, "--format", "markdown", status=status).stdout
    html = execute(need("cmark-gfm"), "--unsafe", "-e", "table", "-e", "autolink", "-e",
                   "strikethrough", input=source).stdout
    return ElementTree.fromstring(f"<page>{html}</page>")


def tables(page):
    """The rows of each table, by its first heading."""
    every = [[["".join(cell.itertext()).strip() for cell in row] for row in table.iter("tr")]
             for table in page.iter("table")]
    return {rows[0][0]: [dict(zip(rows[0], row)) for row in rows[1:]] for rows in every}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder, demo = tmp_path_factory.mktemp("markdown"), compile_program(ROOT / "examples/demo.c")
    return [record(folder, demo, lines, name=f"{lines}.sqlite").profile for lines in (1000, 1500)]


def test_a_report_has_real_tables(runs):
    page = rendered(runs[0], "--top", "20")
    assert page[0].text == "heapprof" and "Peak heap" in page.find("pre/code").text
    spans = {row["SPANS"]: row["calls"] for row in tables(page)["SPANS"]}
    assert spans == {"load": "1", "parse": "1,000", "index": "1", "query": "200",
                     "(outside any span)": ""}


def test_a_diff_and_its_verdicts(runs):
    page = rendered(runs[1], "--diff", runs[0], "--max-increase", "allocations<=0", "--budget",
                    "parse: allocations <= 4", status=1)
    assert page[0].text == "heapprof: 1 of 2 limits failed"
    [limit] = tables(page)["LIMITS"]
    assert (limit["LIMITS"], limit["change"]) == ("FAILED", f"+{500 * 5:,}")
    assert "held        parse: allocations <= 4" in page[-1][0].text
    assert rendered(runs[0], "--budget", "peak <= 1 GiB")[0].text == "heapprof: 1 limit held"


def test_the_users_text_stays_text(tmp_path):
    source = tmp_path / "named.c"
    source.write_text("#include <heapprof.h>\n#include <stdlib.h>\nvoid *volatile kept;\n"
                      "int main(int count, char **words) {\n"
                      "HEAPPROF_SCOPE(words[count - 1]); kept = malloc(9); }\n")
    run = record(tmp_path, compile_program(source), "\n```\n# x", HOSTILE,
                 env={"HEAPPROF_SAMPLE": "1"})
    page = rendered(run.profile)
    assert {node.tag for node in page.iter()} == {"page", "h3", "pre", "code", "table", "thead",
                                                  "tbody", "tr", "th", "td"}
    assert [row["SPANS"] for row in tables(page)["SPANS"]] == [HOSTILE]
