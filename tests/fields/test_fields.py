"""Which variable or member an inspection gives each structure to, and what it calls it."""
import signal

import pytest

from conftest import (BUILD, LAUNCHER, ROOT, Run, compile_program, execute, line_of, need, record,
                      source_of)

INSPECT = {"HEAPPROF_INSPECT": "1"}


def inspect(folder, program):
    run = record(folder, program, env=INSPECT)
    found = run.json()["inspections"][0]
    return ({row["expression"]: row for row in found["fields"]},
            {row["name"]: row["blocks"] for row in found["types"]})


def figures(row):
    return row["type"], row["elements"], row["held_bytes"]


@pytest.mark.parametrize("compiler, flags", [("g++", "-O2 -gsplit-dwarf"), ("clang++", "-O0")])
def test_a_structure_belongs_to_its_owner_whoever_else_points_to_it(tmp_path, compiler, flags):
    program = compile_program("owning.cpp", *flags.split(), compiler=compiler)
    fields, types = inspect(tmp_path, program)
    pages = fields["main::server.pages"]
    assert figures(pages) == ("list<Page>", 100, 100 * (16 + 2000))
    assert (pages["line"], pages["kind"]) == (line_of("owning.cpp", "pages"), "stack")
    assert figures(fields["main::server.conns"]) == (
        "vector<unique_ptr<Conn>>", 100, 128 * 8 + 100 * (32 + 3000))
    assert fields["main::server.shapes"]["held_bytes"] == 128 * 8 + 100 * (48 + 1000)
    assert fields["main::server.index"]["type"] == "unordered_map<int, iterator>"
    assert figures(fields["scratch"]) == ("vector<long>", 12000, 12000 * 8)
    assert "current" not in fields
    [shared] = [row for row in fields.values() if row["kind"] == "shared" and row["type"] == "Page"]
    assert shared["expression"] in ("main::server.left[]", "main::server.right[]")
    assert figures(shared) == ("Page", 100, 100 * (16 + 2000))
    assert fields["main::server.left"]["held_bytes"] == 128 * 16
    assert (types["Circle"], types["Page"], types["Conn"]) == (200, 200, 100)


def test_a_library_s_locals_and_members_give_way_to_the_user_s_lines(tmp_path):
    (tmp_path / "_deps").mkdir()
    (tmp_path / "_deps" / "box.h").write_text("""#include <cstdlib>
        struct Box { char *data; };
        inline Box make(int size, bool ends) {
            char *half_made = (char *)malloc(size);
            if (ends) exit(0);
            return {half_made};
        }""")
    (tmp_path / "app.cpp").write_text("""#include "_deps/box.h"
        int main() {
            Box first = make(70000, false);
            Box second = make(50000, true);
        }""")
    fields, _ = inspect(tmp_path, compile_program(tmp_path / "app.cpp", "-O0"))
    assert [(name, row["file"].rpartition("/")[2], row["line"], row["held_bytes"])
            for name, row in fields.items() if name.startswith("ma")] == [
        ("main::first.data", "app.cpp", 3, 70000), ("main::(call on line 4)", "app.cpp", 4, 50000)]


@pytest.mark.parametrize("way, number", [
    ("abort", signal.SIGABRT), ("fault", signal.SIGSEGV), ("term", signal.SIGTERM)])
def test_the_locals_of_a_thread_that_dies_keep_their_names(tmp_path, way, number):
    run = Run(tmp_path / "p.sqlite")
    execute(LAUNCHER, "-q", "--inspect", "-o", run.profile,
            compile_program("partly_known.cpp", "-O0"), way, status=-number)
    [found] = run.json()["inspections"]
    assert (found["fields"][0]["expression"], *figures(found["fields"][0])) == (
        "main::lines", "vector<string>", 500, 500 * (32 + 1000))


def test_a_dangling_variable_does_not_take_the_block_that_now_has_its_address(tmp_path):
    fields, types = inspect(tmp_path, compile_program("dangling.c", "-O0"))
    assert figures(fields["cache->head"]) == ("entry", 3000, 3000 * 1008)
    assert not {"first_job", "last_job"} & fields.keys() and "job" not in types


def test_a_list_belongs_to_its_head_and_not_to_a_queue_that_points_into_it(tmp_path):
    fields, _ = inspect(tmp_path, compile_program("entered.c", "-O0"))
    assert figures(fields["broker.messages"]) == ("message", 3000, 3000 * 1016)


def test_what_is_known_of_a_holder_is_named_and_no_more(tmp_path):
    fields, types = inspect(tmp_path, compile_program("partly_known.cpp", "-O0"))
    assert fields["logger->text"]["held_bytes"] > 100000
    assert figures(fields["logger->pending"]) == ("vector<char>", 20000, 20000)
    assert figures(fields["spilled"]) == (None, 1, 3 * 32 + 8 + 3 * 10000)
    assert figures(fields["typed->leaf"]) == ("Leaf", 1, 50000)
    assert figures(fields["shards[]"]) == ("vector<char>", 30000, 30000)
    assert figures(fields["mixed.named"]) == ("vector<char>", 40000, 40000)
    assert "?" not in types


def test_without_debug_data_symbols_and_vtables_give_the_names(tmp_path):
    fields, types = inspect(tmp_path, compile_program("owning.cpp", "-g0", "-O0"))
    assert fields["drawn"]["held_bytes"] == 24 + 128 * 16 + 100 * (16 + 48 + 1000)
    assert fields["scratch"]["elements"] != 12000
    assert types["Circle"] == 200 and "Conn" not in types


@pytest.mark.parametrize("flags", ["-O0", "-O2 -gsplit-dwarf -gdwarf-4"])
def test_a_list_or_a_tree_of_c_is_one_field(tmp_path, flags):
    execute(need("gcc"), "-g", *flags.split(), "-I", source_of("linking.c").parents[3] / "include",
            source_of("linking.c"), "-o", "app", cwd=tmp_path)
    if "split" in flags:
        execute(need("llvm-dwp"), "-e", "app", "-o", "app.dwp", cwd=tmp_path)
        next(tmp_path.glob("*.dwo")).unlink()
    fields, types = inspect(tmp_path, tmp_path / "app")
    assert figures(fields["state.first"]) == ("job", 300, 300 * (24 + 100))
    assert figures(fields["state.tree"]) == ("branch", 255, 255 * 64)
    assert figures(fields["state.timers.next"]) == (None, 300, 300 * 64)
    assert figures(fields["state.users"])[:2] == ("user", 300)
    assert figures(fields["state.cast"]) == (None, 1, 1600)
    assert not {"header", "link"} & types.keys()


def test_rust_s_statics_trait_objects_and_channels(tmp_path):
    program = tmp_path / "sending"
    execute(need("rustc"), "--edition=2021", "-g", source_of("sending.rs"), "-o", program)
    fields, types = inspect(tmp_path, program)
    assert figures(fields["sending::HANDLERS"]) == (
        "Vec<Box<dyn sending::Handler>>", 70, 128 * 16 + 70 * (24 + 1000))
    assert figures(fields["sending::SHARED._lines"]) == ("Vec<u8>", 40000, 40000)
    assert figures(fields["main::kept"]) == ("Vec<u32>", 8000, 36000)
    assert types["sending::Logger"] == 71
    if b"mpmc" in program.read_bytes():  # the channels of Rust 1.67 and later
        for name, size in (("main::open", 2000), ("main::bounded", 3000)):
            assert figures(fields[name]) == (
                "channel<sending::Message>", 70, pytest.approx(70 * size, rel=0.05))


def test_the_variables_of_tokio_s_tasks_go_by_their_async_functions(tmp_path):
    need("/usr/share/cargo/registry")
    (tmp_path / "Cargo.toml").write_text(
        '[package]\nname = "serving"\nversion = "0.0.0"\nedition = "2021"\n'
        f'[[bin]]\nname = "serving"\npath = "{source_of("serving.rs")}"\n'
        '[dependencies]\ntokio = { version = "1", features = ["rt", "sync"] }\n[workspace]\n')
    execute(need("cargo"), "--config", ROOT / "scripts" / "debian-crates.toml", "--offline",
            "build", "--target-dir", BUILD / "cargo", cwd=tmp_path, timeout=600)
    fields, types = inspect(tmp_path, BUILD / "cargo" / "debug" / "serving")
    [channel] = [row for row in fields.values() if row["type"] == "channel<serving::Job>"]
    assert channel["expression"] in ("worker::jobs", "client::sender", "main::sender")
    assert figures(channel)[1:] == (1000, pytest.approx(1000 * 5000, rel=0.02))
    assert figures(fields["client::scratch"]) == ("Vec<u8>", 50 * 20000, 50 * 20000)
    assert fields["client::scratch"]["line"] == line_of("serving.rs", "waiting")
    [sessions] = [row for name, row in fields.items() if name.endswith("::state.sessions")]
    assert figures(sessions)[1:] == (50, pytest.approx(50 * 8000, rel=0.02))
    assert (types["task<client>"], types["task<worker>"]) == (50, 1)


def test_blocks_without_a_name_are_told_by_their_distance(tmp_path):
    run = record(tmp_path, compile_program("owning.cpp", "-g0", "-O0"), env=INSPECT)
    held = run.text("--inspection", "busy", "--show", "holders").split("HELD BY")[1]
    assert "behind 3 pointers" in held.split("drawn")[1] and " > " not in held


def test_a_run_that_only_limits_leaks_names_its_cycles_and_no_other_types(tmp_path):
    program, run = compile_program("lost_cycles.cpp", "-O0"), Run(tmp_path / "gate.sqlite")
    execute(LAUNCHER, "-o", run.profile, "--budget", "leaked <= 0", program, status=1)
    found = run.json()["inspections"][-1]
    cycles = [row["cycle"] for row in found["leaks"]]
    assert ["Session.subscriptions", "Subscription.owner"] in cycles
    assert found["holders"] and (found["types"], found["waste"]) == (None, None)
    assert "add --inspect" in run.text("--show", "holders")
    assert "add --inspect" in run.text("--show", "types")
    execute(LAUNCHER, "-o", run.profile, "--inspect", "--budget", "leaked <= 0", program, status=1)
    assert run.json()["inspections"][-1]["types"]


def test_the_first_screen_has_the_field_and_where_its_bytes_gather(tmp_path):
    program = compile_program("owning.cpp", "-O2", "-gsplit-dwarf", compiler="g++")
    lines = record(tmp_path, program, env=INSPECT).text("--inspection", "busy").split("HELD BY")[1]
    first, below = (line.split() for line in lines.splitlines()[1:3])
    assert first[3:] == ["main::server.conns", "vector", "of", "100", "Conn",
                         f"owning.cpp:{line_of('owning.cpp', 'conns')}"]
    assert below[2:6] == ["[]->buffer", "100", "x", "vector<char>"]
