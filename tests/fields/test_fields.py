"""Which variable or member an inspection gives each structure to, and what it calls it."""
import pytest

from conftest import compile_program, execute, line_of, need, record, source_of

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
    fields, types = inspect(tmp_path, compile_program("owning.cpp", *flags.split(), compiler=compiler))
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


def test_the_first_screen_has_the_field_and_where_its_bytes_gather(tmp_path):
    program = compile_program("owning.cpp", "-O2", "-gsplit-dwarf", compiler="g++")
    lines = record(tmp_path, program, env=INSPECT).text("--inspection", "busy").split("HELD BY")[1]
    first, below = (line.split() for line in lines.splitlines()[1:3])
    assert first[3:] == ["main::server.conns", "vector", "of", "100", "Conn",
                         f"owning.cpp:{line_of('owning.cpp', 'conns')}"]
    assert below[2:6] == ["[]->buffer", "100", "x", "vector<char>"]
