"""Seeded random nests of containers, against the program's own count of elements and bytes.

FIELD_PROGRAMS=FIRST:COUNT runs other seeds, each with every compiler and level of optimization.
"""
import os
import random
import subprocess

import pytest

from conftest import LAUNCHER, TOOLS, Run, compile_program, execute, need, record, source_of

LIBCXX = TOOLS / "libcxx"
WITH_LIBCXX = ("-nostdinc++", f"-isystem{LIBCXX}/include/c++/v1", "-stdlib=libc++",
               f"-L{LIBCXX}/lib", f"-Wl,-rpath,{LIBCXX}/lib")
BUILDS = {"g++": ("g++",), "clang": ("clang++",), "libc++": ("clang++", *WITH_LIBCXX),
          "rust": ("rustc",)}
CPP = {"leaves": ["int", "string", "Leaf"], "keys": ["int", "string"],
       "containers": ["vector<T>", "deque<T>", "list<T>", "forward_list<T>", "map<K, T>",
                      "multimap<K, T>", "unordered_map<K, T>", "set<K>", "unordered_set<K>"],
       "wrappers": ["unique_ptr<T>", "shared_ptr<T>", "optional<T>", "variant<long, T>"]}
RUST = {"leaves": ["u32", "String", "Leaf"], "keys": ["u32", "String"],
        "containers": ["Vec<T>", "VecDeque<T>", "HashMap<K, T>", "BTreeMap<K, T>", "HashSet<K>",
                       "BTreeSet<K>"],
        "wrappers": ["Box<T>", "Rc<T>", "Arc<T>", "Mutex<T>", "Option<T>"]}
FIELDS = 8


def cases():
    first, count = map(int, os.environ.get("FIELD_PROGRAMS", "0:0").split(":"))
    usual = [(1, "g++", "0"), (2, "libc++", "0"), (3, "rust", "0"),
             (107, "g++", "0")]  # has variants of containers
    return [(seed, build, level) for seed in range(first, first + count) for build in BUILDS
            for level in "02"] or usual


def draw(dice, language, depth, names):
    """A type's name. `names` gets it, and those within it."""
    kinds = ("containers",) if depth == 0 else ("containers", "wrappers", "leaves")[depth // 3 * 2:]
    name = dice.choice(language[dice.choice(kinds)])
    name = name.replace("<K", "<" + dice.choice(language["keys"]))
    if name.endswith("T>"):
        name = name[:-2] + draw(dice, language, depth + 1, names) + ">"
    names.add(name)
    return name


def write_program(folder, is_rust, types):
    if is_rust:
        (folder / "app.rs").write_text(
            source_of("filling.rs").read_text() +
            "struct State {" + "".join(f"{name}: {kind}," for name, kind in types.items()) + "}\n"
            'fn main() { println!(); let state = Box::new(State {' +
            "".join(f'{name}: report("{name}", |all: &{kind}| all.len()),'
                    for name, kind in types.items()) +
            "}); finish(&state); }\n")
        return folder / "app.rs"
    (folder / "app.cpp").write_text(
        f'#include "{source_of("filling.hpp")}"\nusing namespace std;\n'
        "struct State {" + "".join(f"{kind} {name};" for name, kind in types.items()) + "};\n"
        "State *state;\nint main() { mallopt(M_MMAP_MAX, 0); state = new State;" +
        "".join(f'report("{name}", state->{name});' for name in types) + "return finish(); }\n")
    return folder / "app.cpp"


def check(found, printed, column, prefix, types, names):
    fields = {row["expression"]: row for row in found["fields"]}
    assert {name for name in fields if name.startswith(prefix)} <= {prefix + name for name in types}
    rows = [line.split() for line in printed if " " in line]
    assert [row[0] for row in rows] == list(types)
    for name, elements, *sizes in rows:
        if prefix + name not in fields:  # a profile leaves out what is below 1/500 of its variable
            assert int(sizes[column]) * 499 < sum(int(row[2 + column]) for row in rows)
            continue
        row = fields[prefix + name]
        assert (row["type"].replace("app::", ""), row["elements"]) == (types[name], int(elements))
        assert row["held_bytes"] == pytest.approx(int(sizes[column]), rel=0.02), types[name]
    large = {row["name"].replace("app::", ""): row["bytes"] for row in found["types"]
             if row["bytes"] > 10000}
    assert large.keys() <= names
    assert large.get("(unknown)", 0) < 100000  # the C++ library's reserve for exceptions


@pytest.mark.parametrize("seed, build, level", cases())
def test_elements_are_exact_and_bytes_within_two_percent(tmp_path, seed, build, level):
    compiler, *flags = BUILDS[build]
    if build == "libc++":
        need(LIBCXX / "include/c++/v1/vector")
    is_rust, dice = build == "rust", random.Random(seed)
    language = RUST if is_rust else CPP
    names = {"(unknown)", "short", "u16", *language["leaves"]}
    types = {f"field{i}": draw(dice, language, 0, names) for i in range(FIELDS)}
    flags += [] if is_rust else ["-std=c++17", "-O" + level]
    program = tmp_path / "app"
    source = write_program(tmp_path, is_rust, types)
    if is_rust:
        execute(need(compiler), "--edition=2021", "-g", f"-Copt-level={level}",
                source, "-o", program)
    else:
        program = compile_program(str(source), *flags, compiler=compiler)
    prefix = "main::state." if is_rust else "state->"

    run = record(tmp_path, program, env={"HEAPPROF_INSPECT": "1"})
    check(run.json()["inspections"][0], run.stdout.splitlines(), 0, prefix, types, names)

    with subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True) as app:
        printed = list(iter(lambda: app.stdout.readline() or "ready\n", "ready\n"))
        execute(LAUNCHER, "--snapshot", app.pid, "-o", tmp_path / "snapshot.sqlite")
    [found] = Run(tmp_path / "snapshot.sqlite").json()["inspections"]
    check(found, printed, 1, prefix, types, names)
