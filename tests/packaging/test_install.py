"""Building, installing and linking as a user would, with the sources then deleted."""
import os
import re
import shlex
import shutil
import signal
import tarfile

import pytest

from conftest import ROOT, Run, compile_program, execute, need, source_of


def make(folder, *arguments, **options):
    return execute("make", f"-j{os.cpu_count()}", *arguments, cwd=folder, timeout=1200, **options)


def copy_sources(folder):
    for name in execute(ROOT / "scripts" / "sources").stdout.split("\0")[:-1]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(ROOT / name, folder / name, follow_symlinks=False)
    return folder


def clone(work):
    git = [need("git"), "-c", "user.name=test", "-c", "user.email=test@example.invalid",
           "-c", "commit.gpgsign=false"]
    origin = copy_sources(work / "origin")
    for command in (["init"], ["add", "."], ["commit", "-m", "Sources"]):
        execute(*git, *command, cwd=origin)
    execute(*git, "clone", origin, work / "my sources")
    shutil.rmtree(origin)
    return work / "my sources"


def archive_of(sources):
    make(sources, "dist")
    [archive] = sources.glob("heapprof-*.tar.gz")
    return archive


def unpack(work):
    sources = clone(work)
    execute("tar", "-xf", archive_of(sources), cwd=work)
    shutil.rmtree(sources)
    [unpacked] = work.glob("heapprof-*")
    return unpacked


def files_under(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


@pytest.fixture(scope="module", params=[clone, unpack])
def prefix(request, tmp_path_factory):
    """The clone is installed in place. The archive is staged with DESTDIR, and then moved."""
    work = tmp_path_factory.mktemp("install")
    sources, prefix = request.param(work), work / "my prefix"
    if request.param is clone:
        make(sources, "install", f"PREFIX={prefix}")
    else:
        make(sources, "install", "CFLAGS=-O0", "LTO=", f"DESTDIR={work}/a stage", "PREFIX=/opt/x y")
        (work / "a stage" / "opt" / "x y").rename(prefix)
    shutil.rmtree(sources)
    return prefix


def assert_profiled(prefix, profile):
    report = execute(prefix / "bin" / "heapprof-analyze", profile, "--top", "20").stdout
    assert "demo.c" in report
    assert "|parse|" in execute(need("sqlite3"), profile, "select * from sites").stdout
    assert Run(profile).spans()["load/parse"]["calls"] == 100


def demo():
    return [compile_program(ROOT / "examples" / "demo.c"), 100]


def test_the_library_is_preloaded_by_its_name(prefix, tmp_path):
    done = execute(*demo(), cwd=tmp_path,
                   env={"LD_PRELOAD": "libheapprof.so", "LD_LIBRARY_PATH": prefix / "lib"})
    [profile] = tmp_path.iterdir()
    assert profile.match("heapprof.demo.*.sqlite") and profile.name in done.stderr
    assert_profiled(prefix, profile)


def test_the_launcher_finds_the_library_even_through_a_link(prefix, tmp_path):
    (tmp_path / "heapprof").symlink_to(prefix / "bin" / "heapprof")
    execute("./heapprof", "-o", "db.sqlite", *demo(), cwd=tmp_path)
    assert_profiled(prefix, tmp_path / "db.sqlite")


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_a_program_linked_through_pkg_config_checks_budgets_and_leaves_no_file(
        linker, prefix, tmp_path):
    flags = execute(need("pkg-config"), "--cflags", "--libs", "heapprof",
                    env={"PKG_CONFIG_PATH": prefix / "lib" / "pkgconfig"}).stdout
    program = tmp_path / "only_new"
    execute("g++", "-g", source_of("only_new.cpp"), "-o", program,
            f"-fuse-ld={linker}", "-Wl,--as-needed", *shlex.split(flags))
    options = {"cwd": tmp_path, "env": {"TMPDIR": tmp_path}}
    assert execute(program, "allocations <= 1, peak <= 100", **options).stderr == ""
    assert "only_new.cpp:" in execute(program, "peak <= 99", status=-signal.SIGABRT,
                                      **options).stderr
    assert [path for path in tmp_path.iterdir() if not path.name.startswith("core")] == [program]

    execute(program, "peak <= 100", env={"HEAPPROF_OUT": tmp_path / "asked.sqlite"})
    assert Run(tmp_path / "asked.sqlite").spans()["numbers"]["allocated_bytes"] == 100


def anchors_of(page):
    prose = re.sub(r"(?ms)^```.*?^```", "", page.read_text())
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")
            for title in re.findall(r"(?m)^#+ (.*)", prose)}


def test_every_link_of_the_installed_manual_leads_somewhere(prefix):
    links = [(page, link) for page in (prefix / "share" / "doc" / "heapprof").rglob("*.md")
             for link in re.findall(r"\]\((?!https?:)([^) ]+)\)", page.read_text())]
    assert len(links) > 100
    dead = []
    for page, link in links:
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            dead.append(f"{page.name}: {link}")
    assert dead == []


def test_uninstall_removes_all_that_was_installed_and_no_more(prefix, tmp_path):
    copy = shutil.copytree(prefix, tmp_path / "a copy")
    wanted = {f"{folder}/{path.name}" for folder, pattern in [
        ("include", "include/*"), ("share/man/man1", "docs/man/*.1"),
        ("share/bash-completion/completions", "scripts/completion/*"),
    ] for path in ROOT.glob(pattern)}
    assert wanted <= files_under(copy)
    (copy / "bin" / "other").touch()
    make(ROOT, "uninstall", f"PREFIX={copy}")
    assert files_under(copy) == {"bin/other"}


def test_an_archive_holds_the_whole_clone_and_can_make_itself_again(tmp_path):
    sources = clone(tmp_path)
    tracked = set(execute("git", "ls-files", cwd=sources).stdout.splitlines())
    execute("tar", "-xf", archive_of(sources), cwd=tmp_path)
    [unpacked] = tmp_path.glob("heapprof-*")
    with tarfile.open(archive_of(unpacked)) as archive:
        assert set(archive.getnames()) == {f"{unpacked.name}/{name}" for name in tracked}


def test_make_names_every_missing_package_and_installs_none(tmp_path):
    sources = copy_sources(tmp_path)
    done = make(sources, "CPPFLAGS=-nostdinc", status=2)
    [line] = [line for line in done.stderr.splitlines() if line.startswith("heapprof:")]
    assert {"libdw-dev", "libunwind-dev", "uthash-dev"} <= set(line.split())
    assert "installing" not in line and not list(sources.rglob("*.o"))
