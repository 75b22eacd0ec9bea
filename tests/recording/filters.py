"""Runs programs under seccomp filters."""
import functools
import re

from conftest import compile_program, execute, need


@functools.lru_cache(maxsize=None)
def call_numbers():
    macros = execute(need("gcc"), "-E", "-dM", "-", input="#include <sys/syscall.h>").stdout
    return dict(re.findall(r"#define __NR_(\w+) (\d+)", macros))


def filtered(mode, names, action):
    numbers = ",".join(call_numbers()[name] for name in names if name in call_numbers())
    return [compile_program("filtered.c"), mode, numbers, action]
