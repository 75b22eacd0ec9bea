"""Makes and reads the stored profiles and reports of each released format; see README.md.

    released.py record FORMAT BUILD    record the profiles with the release in BUILD, as root
    released.py report FORMAT BUILD    store that release's reports of them
    released.py reword FORMAT BUILD    accept the wording of the text reports of today's BUILD
"""
import hashlib
import json
import lzma
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent

# For each profile: how it was recorded, and the filters that apply to it alone.
PLAIN = {
    "exact": ("HEAPPROF_MMAP=1", ["--thread worker"]),
    "sampled": ("HEAPPROF_SAMPLE=16KiB", []),
    "spans": ("", ["--span parse", "--exclude-span parse", "--budgets budgets.txt"]),
    "tree": ("", ["--process 2", "--diff spans.sqlite"]),
    "bounded": ("HEAPPROF_MAX_SIZE=432KiB", ["--span step"]),
    "truncated": ("", []),
}
INSPECTED = {
    "inspected": ("HEAPPROF_INSPECT=1", [
        "--inspection warm", "--process 2", "--suppress known.supp", "--metric leaked --site 1",
        "--budget 'request: leaked <= 0'", "--diff attached.sqlite", "--by function",
        "--by module"]),
    "attached": ("HEAPPROF_INSPECT=1", ["--inspection warm", "--span request"]),
}
ROOMIER = {"bounded": ("HEAPPROF_MAX_SIZE=640KiB", ["--span step"])}  # format 2 has more tables
PROFILES = {"format1": PLAIN, "format2": {**PLAIN, **ROOMIER, **INSPECTED}}
QUESTIONS = ["", "--function keep", "--at ready", "--from ready", "--what-if", "--site 1"]
METRICS = ["peak", "allocated", "allocations", "temporary", "live", "copied", "copies"]
MORE_METRICS = {"exact": ["mapped", "mapped-peak", "pooled", "pooled-peak", "count"],
                "inspected": ["leaked", "pinned", "untouched"]}
MOST_ROWS = 30  # of a longer table, only a digest is stored

# Runs in namespaces of its own, so that the profile has no path, name or pid of this machine.
RECORD = """
mount -t tmpfs none /opt && hostname example && mkdir /opt/example && cd /opt/example
cp -r "$1" /opt/heapprof && cp "$2" example.c && cp "$3" .
gcc -O0 -g -fno-builtin -pthread -D_GNU_SOURCE example.c -o example
mkdir out && mount --bind "$4" out
if [ $5 != attached ]; then
    env -i LD_PRELOAD=/opt/heapprof/libheapprof.so HEAPPROF_OUT=out/$5.sqlite $6 ./example $5
    exit
fi
mkfifo input output log
env -i ./example $5 <input >output & program=$!
exec 3>input 4<output && read -r line <&4
env -i $6 /opt/heapprof/heapprof -p $program -o out/$5.sqlite 2>log & launcher=$!
exec 5<log && read -r line <&5
echo >&3 && read -r line <&4
kill $launcher && cat <&5 >/dev/null && wait $launcher
"""


def unpack(release, folder):
    """Puts the profiles of a format, its budget file and a suppression file in `folder`."""
    for packed in (HERE / release).glob("*.xz"):
        (folder / packed.stem).write_bytes(lzma.decompress(packed.read_bytes()))
    shutil.copy(HERE / release / "budgets.txt", folder)
    (folder / "known.supp").write_text("leak:legacy_init\n")


def ask(analyzer, folder, name, options):
    """The analyzer's output. Only a budget may fail, and nothing may be refused."""
    done = subprocess.run([analyzer, f"{name}.sqlite", *shlex.split(options)], cwd=folder,
                          capture_output=True, text=True, check=False, timeout=120)
    assert done.returncode in ((0, 1) if "--budget" in options else (0,)), (options, done.stderr)
    return done.stdout


def table_rows(analyzer, folder, name, table, columns):
    """The rows that --sql gives, a line each; or their count and digest, if they are many."""
    values = ", ".join(f"quote({column})" for column in columns)
    query = shlex.quote(f"SELECT {values} FROM {table} ORDER BY {columns[0]}, {columns[1]}")
    rows = ask(analyzer, folder, name, f"--sql {query}").splitlines()
    rows = [row for row in rows if not row.startswith("quote(")]
    if len(rows) <= MOST_ROWS and "data" not in columns:
        return rows
    return {"count": len(rows), "sha256": hashlib.sha256("\n".join(rows).encode()).hexdigest()}


def read_texts(path):
    """The text reports in a file, by their options."""
    parts = re.split(r"^\$ heapprof-analyze \S+ ?(.*)\n", path.read_text(), flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2]))


def questions_of(name):
    return QUESTIONS + {**PLAIN, **INSPECTED}[name][1]


def text_reports(analyzer, folder, name):
    questions = ["", *(f"{each} --top 0".strip() for each in questions_of(name))]
    return "".join(f"$ heapprof-analyze {name}.sqlite {options}".strip() + "\n" +
                   ask(analyzer, folder, name, options) for options in questions)


def data_reports(analyzer, folder, name):
    def run(options):
        return ask(analyzer, folder, name, options)

    def first_column(query):
        rows = json.loads(run(f"--format json --sql {shlex.quote(query)}"))
        return [next(iter(row.values())) for row in rows]

    folded = [f"--metric {metric}" for metric in METRICS + MORE_METRICS.get(name, [])]
    tables = first_column("SELECT name FROM sqlite_master") + ["stacks", "costs", "events"]
    columns = {table: first_column(f"SELECT name FROM pragma_table_info('{table}') -- {table}")
               for table in tables}
    return {
        "json": {options: json.loads(run(f"--format json {options}"))
                 for options in questions_of(name)},
        "folded": {options: run(f"--format folded {options}").splitlines()
                   for options in folded + ["--function keep", "--at ready"]},
        "sql": {table: {"columns": " ".join(columns[table]),
                        "rows": table_rows(analyzer, folder, name, table, columns[table])}
                for table in tables},
    }


def lay_out(value, indent=""):
    """JSON with a line for each innermost object, which keeps the files short and editable."""
    items = value.values() if isinstance(value, dict) else value
    if not isinstance(value, (dict, list)) or not value or (
            isinstance(value, dict) and not any(isinstance(item, list) for item in items)):
        if len(indent) > 2:
            return json.dumps(value)
    keys = [json.dumps(key) + ": " for key in value] if isinstance(value, dict) else None
    lines = [f"{indent} {keys[i] if keys else ''}{lay_out(item, indent + ' ')}"
             for i, item in enumerate(items)]
    opening, closing = "{}" if isinstance(value, dict) else "[]"
    return opening + "\n" + ",\n".join(lines) + "\n" + indent + closing


def record(release, build, folder):
    for name, (settings, _) in PROFILES[release].items():
        source = HERE / "programs" / ("stored_heap.c" if name in INSPECTED else "stored_example.c")
        command = ["unshare", "--mount", "--uts", "--pid", "--kill-child", "--mount-proc", "sh",
                   "-ec", RECORD, "sh", build, source, build.parent / "include" / "heapprof.h",
                   folder, name, settings]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as namespace:
            if namespace.stdout.readline() == b"flushed\n":
                namespace.kill()  # and the recorder with it, as when a container ends
                namespace.stdout.read()
    for path in folder.iterdir():
        (HERE / release / f"{path.name}.xz").write_bytes(lzma.compress(path.read_bytes()))
    budgets = ask(build / "heapprof-analyze", folder, "spans", "--write-budgets")
    (HERE / release / "budgets.txt").write_text(budgets)


def main(action, release, build):
    analyzer = Path(build).resolve() / "heapprof-analyze"
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        if action == "record":
            record(release, analyzer.parent, folder)
            return
        unpack(release, folder)
        for name in PROFILES[release]:
            text = text_reports(analyzer, folder, name)
            released = HERE / release / f"{name}.txt"
            reworded = released.with_suffix(".reworded.txt")
            if action == "report":
                released.write_text(text)
                data = lay_out(data_reports(analyzer, folder, name))
                released.with_suffix(".json").write_text(data + "\n")
            elif text != released.read_text():
                reworded.write_text(text)
            else:
                reworded.unlink(missing_ok=True)


if __name__ == "__main__":
    if len(sys.argv) != 4 or sys.argv[1] not in ("record", "report", "reword"):
        sys.exit(__doc__)
    main(*sys.argv[1:])
