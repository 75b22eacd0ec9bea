"""The runs that the tests of the exports share, and the other tools that read those exports."""
import base64
import collections
import contextlib
import functools
import glob
import html
import json
import os
import re
import sqlite3
import tempfile
from pathlib import Path

from chromium import start_browser
from conftest import ROOT, SCRATCH, analyze, compile_program, execute, missing, need, record

# The scenario `known`: six blocks of 100 bytes, then 3,000 for 250 ms, and 500 that stay.
ALLOCATIONS, ALLOCATED, PEAK, LIVE = 8, 6 * 100 + 3000 + 500, 3000 + 500, 500
COPIES, COPIED = 4, 4 * 500

HOSTILE = b"</script><b>\"q\" 'r' a;b #c %s\nsnapshot=9\x1b[31m\xff\\ end"
ESCAPED = "</script><b>\"q\" 'r' a;b #c %s\\nsnapshot=9\\x1b[31m\\xff\\ end"  # as on a terminal
DECODED = HOSTILE.decode(errors="replace")  # as in JSON

VARIANTS = {"sampled": ("busy", {"HEAPPROF_SAMPLE": "64KiB"}),
            "bounded": ("busy", {"HEAPPROF_MAX_SIZE": "1MiB"})}


def new_folder():
    return Path(tempfile.mkdtemp(dir=SCRATCH))


@functools.lru_cache(maxsize=None)
def recorded(name):
    """The Run of a scenario of programs/exported.c, or of one of VARIANTS."""
    scenario, env = VARIANTS.get(name, (name, {}))
    arguments = [HOSTILE] if name == "text" else []
    run = record(new_folder(), compile_program("exported.c"), scenario, *arguments, env=env)
    if name == "text":
        # No compiler makes such a symbol, but a binary can hold one.
        with contextlib.closing(sqlite3.connect(run.profile)) as database, database:
            assert database.execute("update names set text = cast(? as text) where text = 'load'",
                                    [HOSTILE]).rowcount == 1
    if name == "bounded":
        assert run.json()["events_from_ns"] > 0
    return run


def export(name, ending, *options):
    """Exports a recorded() run to a file whose ending chooses the format, and gives its path."""
    path = new_folder() / f"profile{ending}"
    assert analyze(recorded(name).profile, "-o", path, *options).stderr == ""
    return path


def load_json(path):
    """Rejects invalid UTF-8, control characters and repeated keys."""
    def unique(pairs):
        assert len(dict(pairs)) == len(pairs)
        return dict(pairs)
    return json.loads(path.read_bytes().decode(), object_pairs_hook=unique)


def installed_file(what, *patterns):
    found = [path for pattern in patterns for path in sorted(glob.glob(pattern))]
    return found[0] if found else missing(what)


def browse(url, selector):
    """The document as Chromium has it once `selector` matches. No host name resolves."""
    with start_browser() as browser:
        return browser.call("markup", url, selector)


def text_of(markup):
    return html.unescape(re.sub(r"<[^>]*>", "", markup))


def number(text):
    return int(text.replace(",", ""))


def pprof(path, *options):
    """What `go tool pprof` prints. Go compiles it at its first use."""
    done = execute(need("go"), "tool", "pprof", *options, path, timeout=600,
                   env={"GOTOOLCHAIN": "local", "GOPROXY": "off", "PPROF_TMPDIR": path.parent})
    return done.stdout


def pprof_total(path, *options):
    heading = pprof(path, "-top", "-unit=B", *options)
    return int(re.search(r"of (\d+)B? total", heading)[1])


def dh_view(path):
    """The text that valgrind's viewer shows."""
    script = installed_file("valgrind's dh_view.js", "/usr/lib*/valgrind/dh_view.js",
                            "/usr/lib/*/valgrind/dh_view.js", "/usr/share/valgrind/dh_view.js")
    page = path.with_suffix(".html")
    page.write_text(f'<meta charset="utf-8"><body><script src="file://{script}"></script>'
                    f"<script>onLoad(); gData = {path.read_text()};"
                    "tryFunc(() => { buildTree(); displayTree(); });</script>")
    markup = browse(page.as_uri(), "body")  # its scripts have finished when it has loaded
    shown = text_of(re.sub(r"<script.*?</script>", "", markup, flags=re.DOTALL))
    assert "Invocation {" in shown, shown
    shown = shown[shown.index("Invocation {"):shown.index("Legend:")]
    assert not re.search("NaN|undefined|∞", shown), shown
    return shown


def dh_view_root(shown, title):
    """The two figures of the root's line with that title."""
    found = re.search(rf"{title}: +([\d,]+) \w+ \(.*?\) in ([\d,]+) ", shown)
    return number(found[1]), number(found[2])


def ms_print(path):
    done = execute(need("ms_print"), "--threshold=0", path, env={"TMPDIR": path.parent})
    assert done.stderr == ""
    return done.stdout


def ms_print_peak(shown):
    peak = re.search(r"(\d+) \(peak\)", shown)[1]
    return number(re.search(rf"^ *{peak} +[\d,]+ +([\d,]+) +[\d,]+ +0 +0$", shown, re.M)[1])


def flame_graph(path):
    """The figure of each function in what flamegraph.pl draws."""
    script = installed_file("flamegraph.pl", "/usr/share/perl5/Devel/NYTProf/flamegraph.pl",
                            "/usr/lib/*/perl5/*/Devel/NYTProf/flamegraph.pl",
                            *(f"{folder}/flamegraph.pl" for folder in os.get_exec_path()))
    done = execute(need("perl"), script, "--countname=bytes", "--minwidth=0", path)
    assert done.stderr == ""
    boxes = collections.Counter()
    for name, figure in re.findall(r"<title>(.*?) \(([\d,]+) bytes", done.stdout):
        boxes[html.unescape(name)] += number(figure)
    return boxes


def speedscope(path):
    """The total that speedscope's table shows for each function, such as "3.42 KB"."""
    page = Path(need(str(ROOT / "node_modules/speedscope/dist/release/index.html")))
    loader = path.with_suffix(".js")
    loader.write_text(f"speedscope.loadFileFromBase64({json.dumps(path.name)}, "
                      f"'{base64.b64encode(path.read_bytes()).decode()}')")
    # The rows come a frame after the table, which until then looks like that of an empty profile.
    shown = browse(f"{page.as_uri()}#localProfilePath={loader}&view=sandwich",
                   "td:nth-child(3), td:has-text('No symbols found')")
    assert " - speedscope</title>" in shown
    rows = [[text_of(cell) for cell in re.findall(r"<td.*?</td>", row, re.DOTALL)]
            for row in re.findall(r"<tr.*?</tr>", shown, re.DOTALL)]
    return {row[2]: row[0].split(" (")[0] for row in rows if len(row) == 3}
