"""The text report takes the terminal's width, and never cuts a figure, a file's name or a line."""
import re
import shlex

import pytest

from conftest import ANALYZER, analyze, compile_program, execute, need, record

FILE = "a_file_whose_name_is_rather_long.cpp"
NAME = "storage::detail::ColumnChunkReader::decode_dictionary_page"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("width")
    (folder / FILE).write_text("""#include <cstdlib>
        void *kept;
        namespace storage::detail { struct ColumnChunkReader {
            static void decode_dictionary_page() { kept = malloc(3 << 20); } }; }
        int main() { kept = malloc(1 << 20); %s(); }""" % NAME)
    return record(folder, compile_program(folder / FILE, "-O0"), env={"HEAPPROF_INSPECT": "1"})


@pytest.mark.parametrize("columns", [48, 60, 80, 100, 220])
def test_rows_are_whole_at_any_width(run, columns):
    text = analyze(run.profile, env={"COLUMNS": columns}).stdout
    lines = [line for line in text.splitlines() if not line.startswith("Next: ")]
    assert max(map(len, lines)) <= columns
    sites = text.partition("AT THE PEAK")[2].partition("\n\n")[0]
    assert re.search(rf"3.0 MiB +7\d% +1\s.*decode_dictionary_page\s+{FILE}:4\s.*"
                     rf"1.0 MiB +2\d% +1\s+main\s+{FILE}:5", sites, re.DOTALL), text
    assert "..." not in sites


def test_the_width_is_that_of_the_terminal(run):
    command = f"stty cols 220; {shlex.join([str(ANALYZER), str(run.profile)])}"
    assert f"{NAME}  {FILE}:4" in execute(need("script"), "-qec", command, "/dev/null").stdout
    assert f"{NAME}  {FILE}:4" not in run.text()


def test_a_long_cell_moves_no_later_cell_from_under_its_heading(tmp_path):
    (tmp_path / "queues.cpp").write_text("""#include <deque>
        #include <vector>
        struct WaitingRequest { char body[1000]; };
        std::deque<WaitingRequest> retry_queue;
        std::vector<int> rows;
        extern "C" void _exit(int);
        int main() { retry_queue.resize(1000); rows.resize(9999); _exit(0); }""")
    run = record(tmp_path, compile_program(tmp_path / "queues.cpp"), env={"HEAPPROF_INSPECT": "1"})
    heading, *rows = run.text("--show", "holders").partition("\n\nHELD BY")[2].splitlines()
    starts = [row.index(place) for row in rows for place in ("queues.cpp:4", "queues.cpp:5")
              if place in row]
    assert starts == [len("HELD BY") + heading.index("where")] * 2, rows
