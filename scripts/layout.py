"""Checks the layout against the table of folders in docs/architecture.md.

A folder includes only from folders below it in that table, and its row names exactly those. The
shim, the recorder and the analyzer include nothing of each other's, and the launcher builds on the
analyzer. No object files call each other in a circle.
"""
import argparse
import graphlib
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

PARTS = ("preload", "recorder", "launcher", "analyzer", "common")
MAX_SOURCES_A_FOLDER = 16
DOCUMENT = Path("docs/architecture.md")
ROW = re.compile(r"^\| `((?:%s)(?:/\w+)*)/` \| (.*) \| ?(.*?) ?\|$" % "|".join(PARTS), re.MULTILINE)


def folder_of(path: str) -> str:
    """An arch/ folder is a part of the one that holds it."""
    return str(Path(path).parent).split("/arch")[0]


def may_include(user: str, used: str) -> bool:
    part = user.split("/")[0]
    others = {"preload": ("common/wire",), "launcher": ("analyzer", "common")}
    return used.startswith((part, *others.get(part, ("common",))))


def sources(pattern: str) -> list[Path]:
    return sorted(path for part in PARTS for path in Path(part).rglob(pattern))


def includes() -> dict[str, dict[str, Path]]:
    """For each folder, the others that it includes from, each with one file that does."""
    found: dict[str, dict[str, Path]] = {}
    for path in sources("*.[ch]"):
        folder = folder_of(str(path))
        uses = found.setdefault(folder, {})
        for header in re.findall(r'^#include "(.*/.*)"', path.read_text(), re.MULTILINE):
            if folder_of(header) != folder:
                uses.setdefault(folder_of(header), path)
    return found


def spell_uses(uses: dict[str, Path], order: list[str]) -> str:
    return ", ".join(folder.split("/")[-1] for folder in order if folder in uses)


def update_table() -> None:
    text, found = DOCUMENT.read_text(), includes()
    order = [row[0] for row in ROW.findall(text)]
    DOCUMENT.write_text(ROW.sub(
        lambda row: f"| `{row[1]}/` | {row[2]} | {spell_uses(found.get(row[1], {}), order)} |",
        text))


def include_faults() -> Iterator[str]:
    rows = {folder: uses for folder, _, uses in ROW.findall(DOCUMENT.read_text())}
    order, found = list(rows), includes()
    for folder in sorted(rows.keys() ^ found.keys()):
        yield f"{DOCUMENT}: {folder}/ has " + ("no sources" if folder in rows else "no row")
    for folder in sorted(rows.keys() & found.keys()):
        for used, path in found[folder].items():
            if not may_include(folder, used) or used in order[:order.index(folder)]:
                yield f"{path}: {folder}/ may not include from {used}/ (see {DOCUMENT})"
        if rows[folder] != spell_uses(found[folder], order):
            yield f"{DOCUMENT}: the row of {folder}/ is out of date: run {sys.argv[0]} --update"


def size_faults() -> Iterator[str]:
    for folder in sorted({path.parent for path in sources("*.c")}):
        if (count := len(list(folder.glob("*.c")))) > MAX_SOURCES_A_FOLDER:
            yield f"{folder}/ has {count} .c files, more than {MAX_SOURCES_A_FOLDER}: split it"


def call_faults(objects: list[Path]) -> Iterator[str]:
    """Looks for a circle among object files that are linked together."""
    listing = subprocess.check_output(["nm", "--portability", "--print-file-name", "--extern-only",
                                       "--quiet", *objects], text=True)
    symbols = re.findall(r"^(.*): (\S+) (\w)", listing, re.MULTILINE)
    owners = {name: path for path, name, kind in symbols if kind not in "Uvw"}
    calls: graphlib.TopologicalSorter[str] = graphlib.TopologicalSorter()
    for path, name, kind in symbols:
        if kind == "U" and name in owners:
            calls.add(owners[name], path)
    try:
        calls.prepare()
    except graphlib.CycleError as circle:
        yield "object files call each other in a circle: " + " -> ".join(circle.args[1])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", nargs="?", type=Path, default=Path("build"))
    parser.add_argument("--update", action="store_true", help="rewrite the table's last column")
    options = parser.parse_args()
    if options.update:
        update_table()
    faults = [*include_faults(), *size_faults()]
    for linked_together in (("preload", "common/wire"), PARTS[1:]):
        objects = [options.build / "obj" / path.with_suffix(".o") for path in sources("*.c")
                   if str(path).startswith(linked_together)]
        built = [path for path in objects if path.exists()]
        faults += call_faults(built) if built else [f"{options.build} has no objects: run make"]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
