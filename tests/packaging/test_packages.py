"""What `make` says on other systems, and the Debian package of the existing build."""
import re
import shutil

import pytest

from conftest import BUILD, ROOT, compile_program, execute, need

PACKAGES = ROOT / "scripts" / "packages"


def check_headers(folder, headers, **env):
    """Checks the build's packages with a compiler that sees only these headers."""
    for name in headers:
        (folder / "include" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "include" / name).touch()
    done = execute(PACKAGES, "check", "build", status=1,
                   env={"CPPFLAGS": f"-nostdinc -I{folder}/include", **env})
    [line] = done.stderr.splitlines()
    return line


GLIBC = ["stdio.h", "threads.h", "gnu/libc-version.h"]


@pytest.mark.parametrize("absent", ["threads.h", "gnu/libc-version.h"], ids=["2.27", "musl"])
def test_a_c_library_that_will_not_do_gets_one_line(tmp_path, absent):
    assert "needs glibc 2.28 or later" in check_headers(tmp_path, set(GLIBC) - {absent})


@pytest.mark.parametrize("place", ["demangle.h", "libiberty/demangle.h"])
def test_the_demangler_is_found_in_either_place(tmp_path, place):
    line = check_headers(tmp_path, [*GLIBC, place])
    assert "uthash" in line and not re.search("libiberty|binutils", line)


@pytest.mark.parametrize("manager, expected", [
    ("dnf", {"install", "elfutils-devel", "binutils-devel"}),
    ("pacman", {"-S", "libelf", "binutils"})])
def test_every_package_of_the_build_is_named_for_the_manager(tmp_path, manager, expected):
    for tool in ("dirname", "sort", "paste", "awk", "cut", "cc"):
        (tmp_path / tool).symlink_to(shutil.which(tool))
    (tmp_path / manager).touch(0o755)
    words = set(check_headers(tmp_path, GLIBC, PATH=tmp_path, CC=None).split())
    assert {manager, *expected} <= words
    assert not [word for word in words if word.endswith("-dev")]


def test_the_debian_package_is_whole_and_runs(tmp_path):
    need("dpkg-shlibdeps")
    execute("scripts/deb", BUILD, "1.2.3", tmp_path, cwd=ROOT,
            env={"DPKG_DEB_COMPRESSOR_TYPE": "none"})
    [package] = tmp_path.glob("heapprof_1.2.3_*.deb")
    depends = execute("dpkg-deb", "--field", package, "Depends").stdout
    assert all(name in depends for name in ("libc6 (>=", "libdw1", "libsqlite3-0", "libunwind8"))
    assert "curl" not in depends and "debuginfod" not in depends

    execute("dpkg-deb", "--extract", package, tmp_path)
    usr = tmp_path / "usr"
    for name in ("share/man/man1/heapprof.1.gz", "share/bash-completion/completions/heapprof",
                 "lib/cmake/heapprof/heapprofConfig.cmake", "share/doc/heapprof/copyright",
                 "share/doc/heapprof/CHANGELOG.md"):
        assert (usr / name).is_file()
    assert "Version: 1.2.3" in (usr / "lib" / "pkgconfig" / "heapprof.pc").read_text()
    execute(usr / "bin" / "heapprof", "-o", "demo.sqlite",
            compile_program(ROOT / "examples" / "demo.c"), 10, cwd=tmp_path)
    assert "demo.c:" in execute(usr / "bin" / "heapprof-analyze", tmp_path / "demo.sqlite").stdout


def test_the_crates_have_the_version_of_the_build():
    version = re.search(r"^VERSION := (.*)", (ROOT / "Makefile").read_text(), re.M)[1]
    assert {re.search(r'^version = "(.*)"', crate.read_text(), re.M)[1]
            for crate in ROOT.glob("bindings/*/Cargo.toml")} == {version}
