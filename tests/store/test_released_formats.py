"""Profiles that a release recorded still give its reports. See README.md."""
import collections
import contextlib
import json
import lzma
import re
import shutil
import sqlite3

import pytest

from conftest import ANALYZER, Run
from released import HERE, PROFILES, ask, read_texts, table_rows, unpack

FIGURE = re.compile(r"\d+(?:[,.]\d+)*(?: (?:[KMGT]iB|B|[nuµm]?s)\b|%)?")

pytestmark = pytest.mark.parametrize(
    "release, name", [(release, name) for release, names in PROFILES.items() for name in names])


@pytest.fixture
def folder(tmp_path, release):
    """Holds the profiles. Reading must leave them as they were; -shm is SQLite's scratch space."""
    unpack(release, tmp_path)
    yield tmp_path
    for packed in (HERE / release).glob("*.xz"):
        if not packed.stem.endswith("-shm"):
            assert (tmp_path / packed.stem).read_bytes() == lzma.decompress(packed.read_bytes())


def stored(release, name, part):
    return json.loads((HERE / release / f"{name}.json").read_text())[part].items()


def assert_keeps(today, released, place):
    """Objects may have gained keys. All else must be equal."""
    if isinstance(released, dict):
        for key, value in released.items():
            assert key in today, f"{place}.{key} is gone"
            assert_keeps(today[key], value, f"{place}.{key}")
    elif isinstance(released, list):
        assert len(today) == len(released), place
        for index, value in enumerate(released):
            assert_keeps(today[index], value, f"{place}[{index}]")
    else:
        assert today == released, place


def figures(text):
    return collections.Counter(FIGURE.findall(text.split("\nNext:")[0]))


def test_every_json_key_keeps_its_value(folder, release, name):
    for options, released in stored(release, name, "json"):
        today = json.loads(ask(ANALYZER, folder, name, f"--format json {options}"))
        assert_keeps(today, released, f"({options})")


def test_folded_output_is_the_same(folder, release, name):
    for options, released in stored(release, name, "folded"):
        assert ask(ANALYZER, folder, name, f"--format folded {options}").splitlines() == released


def test_every_sql_column_keeps_its_values(folder, release, name):
    for table, released in stored(release, name, "sql"):
        rows = table_rows(ANALYZER, folder, name, table, released["columns"].split())
        assert rows == released["rows"], table


def test_new_columns_come_after_the_released_ones(folder, release, name):
    ask(ANALYZER, folder, name, "--format sqlite -o copy.sqlite")
    for table, released in stored(release, name, "sql"):
        columns = Run(folder / "copy.sqlite").sql(f"SELECT name FROM pragma_table_info('{table}')")
        assert " ".join(column for [column] in columns).startswith(released["columns"])


def test_text_keeps_its_figures_and_its_accepted_wording(folder, release, name):
    released = read_texts(HERE / release / f"{name}.txt")
    reworded = HERE / release / f"{name}.reworded.txt"
    accepted = read_texts(reworded) if reworded.exists() else released
    for options, text in released.items():
        today = ask(ANALYZER, folder, name, options)
        # The default report drops rows to fit a screen, so only whole ones must keep every figure.
        if "--top 0" in options:
            assert not figures(text) - figures(today), f"({options}) lost figures"
        assert today == accepted[options], f"if intended, run: released.py reword {release} build"


def pack(*columns):
    """A blob as docs/schema.md describes it, of short columns: zstd frames of one raw block."""
    return b"".join(b"\x28\xb5\x2f\xfd\x20" + bytes([len(column)]) +
                    (len(column) << 3 | 1).to_bytes(3, "little") + bytes(column)
                    for column in columns)


def varint(number):
    return [number] if number < 128 else [number & 127 | 128, *varint(number >> 7)]


def test_a_new_event_table_and_column_disturb_no_report(folder, release, name):
    later = folder / "later"
    later.mkdir()
    for path in folder.glob("*.*"):
        shutil.copy(path, later)
    with contextlib.closing(sqlite3.connect(later / f"{name}.sqlite")) as database, database:
        database.executescript("""
            CREATE TABLE findings (id INTEGER PRIMARY KEY, bytes INTEGER);
            INSERT INTO findings VALUES (1, 640);
            ALTER TABLE totals ADD COLUMN found_bytes INTEGER;""")
        [[end_ns]] = database.execute("SELECT max(end_ns) FROM chunks")
        # Op 14 sets the time. Op 9 with mark 0 gives kind 200, of process 1, count 3 and size 77.
        chunk = pack([14, 9], [], [], [], [], [3, 77], varint(2 * end_ns), [0, *varint(200), 1], [])
        database.execute("INSERT INTO chunks VALUES (NULL, ?, ?, ?)", (end_ns, end_ns, chunk))

    query = "SELECT process, count, size, bytes FROM events, findings WHERE kind = 'unknown'"
    assert ask(ANALYZER, later, name, f'--sql "{query}"').endswith("1\t3\t77\t640\n")
    for options, released in stored(release, name, "json"):
        today = json.loads(ask(ANALYZER, later, name, f"--format json {options}"))
        assert_keeps(today, released, f"({options})")
    for export in ("chrome", "speedscope", "massif", "dhat"):
        options = f"--format {export}"
        assert ask(ANALYZER, later, name, options) == ask(ANALYZER, folder, name, options)
