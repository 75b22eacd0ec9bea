"""Writes a random C or C++ program, and works out by construction what each inspection must find.

A program is a tree of bodies: main, threads, signal handlers, forked children and programs that
are started by exec. Only one body runs at a time, so its inspections come in a known order.
programs/stage.c has the functions that it calls.
"""
import dataclasses
import random

SIGNAL_STACK_BYTES = 1 << 18
SIZES = [8, 16, 24, 32, 40, 48, 64, 96, 100, 128, 500, 1000, 1024, 4096, 30000, 200000]
PLACES = ["global", "first_block", "private_mapping", "shared_mapping", "shared_file",
          "raw_mapping", "unforked_mapping"]
KEEPERS = ["keep_protected_in_mapping", "keep_protected_in_block", "keep_in_epoll",
           "keep_as_result_of_thread", "keep_on_sleeping_thread"]
ENDINGS = ["exit(0)", "_Exit(0)", "_exit(0)", "quick_exit(0)"]

PRELUDE = """\
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <heapprof.%s>
#include "stage.h"
typedef void *volatile word;
static word sink;
"""


@dataclasses.dataclass
class Lost:
    bytes: int = 0
    blocks: int = 0
    threads: int = 0  # never joined; each has one block, whose size is glibc's affair

    def add(self, sizes):
        self.bytes += sum(sizes)
        self.blocks += len(sizes)


@dataclasses.dataclass
class Process:
    lost: Lost = dataclasses.field(default_factory=Lost)
    has_busy_thread: bool = False


@dataclasses.dataclass
class Thread:
    process: Process
    held: list = dataclasses.field(default_factory=list)  # the sizes that are lost when it ends
    has_signal_stack: bool = False


class Program:
    """`source`, and what a run must give: `inspections`, a name and a Lost each, and `output`."""

    def __init__(self, seed, is_cpp, allocator):
        self.random, self.is_cpp, self.allocator = random.Random(seed), is_cpp, allocator
        self.loses = self.random.random() < 0.7
        self.functions, self.programs, self.inspections, self.output = [], [], [], ""
        first = self.main_body(depth=0)
        cases = "".join(f"if (count > 1 && atoi(arguments[1]) == {number}) {{ {body} return 0; }}\n"
                        for number, body in enumerate(self.programs))
        self.source = (PRELUDE % ("hpp" if is_cpp else "h") + "".join(self.functions) +
                       f"int main(int count, char **arguments) {{\nstage_begin();\n{cases}"
                       f"{first}\nreturn 0; }}\n")

    def function(self, statements):
        name = f"step_{len(self.functions)}"
        self.functions.append(
            f"static __attribute__((noinline)) void {name}(void) {{ {statements} }}\n")
        return name

    def allocation(self, size):
        forms = [f"malloc({size})", f"calloc(1, {size})", f"realloc(sink = malloc(8), {size})"]
        if size % 64 == 0:
            forms.append(f"aligned_alloc(64, {size})")
        if self.is_cpp:
            forms += [f"new char[{size}]", f"operator new({size})"]
        return f"(word *){self.random.choice(forms)}"

    def structure(self):
        """Statements that leave a list or a ring in `head`, and the sizes of its blocks."""
        sizes = self.random.choices(SIZES, k=self.random.choice([1, 1, 2, 3]))
        text = f"word *head = {self.allocation(sizes[0])}, *last = head; "
        for size in sizes[1:]:
            text += f"*last = (void *)({self.allocation(size)}); last = (word *)*last; "
        text += f"*last = {self.random.choice(['0', '(void *)head'])}; "
        return text + "sink = (void *)head; sink = 0; ", sizes

    def lose(self, thread):
        text, sizes = self.structure()
        thread.process.lost.add(sizes)
        return text + self.random.choice([
            "",
            "word *owner = (word *)malloc(64); owner[5] = (void *)head; free((void *)owner);",
            "word *place = in_global(); *place = (void *)head; *place = 0;"])

    def keep(self, thread):
        text, sizes = self.structure()
        kind = self.random.choice(["place", "place", "keeper", "thread", "tag", "inside", "end"])
        if kind == "keeper":
            return text + f"{self.random.choice(KEEPERS)}((void *)head);"
        if kind == "thread":
            thread.held += sizes
            return text + "*in_thread_local() = (void *)head;"
        pointer = {"place": "head", "inside": f"((char *)head + {sizes[0] - 1})",
                   "tag": f"((size_t)head | (size_t){self.random.randrange(1, 1 << 16)} << 48)",
                   "end": "(header + %d)"}[kind]
        if kind == "end":
            # Without glibc's headers, a block that fills its size class ends where the next starts.
            words = self.random.choice([3, 4, 12] if self.allocator == "glibc" else [3, 5])
            text += f"word *header = (word *)malloc({words * 8}); *header = (void *)head; "
            pointer %= words
        return text + f"*in_{self.random.choice(PLACES)}() = (void *){pointer};"

    def churn(self, _):
        size = self.random.choice(SIZES)
        return f"for (int i = 0; i < 20; i++) free(sink = malloc({size})); sink = 0;"

    def work(self, thread):
        """Statements that allocate, and start no other body."""
        steps = [self.keep, self.churn] + [self.lose] * 2 * self.loses
        return " ".join(f"{{ {self.random.choice(steps)(thread)} }}"
                        for _ in range(self.random.randint(1, 2)))

    def plain(self, thread, _):
        return f"{self.function(self.work(thread))}();"

    def span(self, thread, _):
        before = thread.process.lost.bytes
        work = self.work(thread)
        lost_bytes = thread.process.lost.bytes - before
        holds = lost_bytes == 0 or self.random.random() < 0.3
        self.output += "1" if holds else "0"
        limit = f'"leaked <= {lost_bytes if holds else lost_bytes - 1}"'
        if self.is_cpp:
            form = self.random.choice(["within_budget", "verify_budget"])
            check = f'report(bool(heapprof::{form}("span", {limit}, [] {{ {work} }})));'
        else:
            check = (f'heapprof_span span = heapprof_span_begin("span"); {self.function(work)}(); '
                     f"report(heapprof_span_check(span, {limit}));")
        return f"wipe_stack(); {self.function(check)}();"

    def note(self, name, process):
        self.inspections.append((name, dataclasses.replace(process.lost)))

    def inspect(self, thread, _):
        self.note("now", thread.process)
        return 'heapprof_inspect("now");'

    def thread(self, parent, depth):
        kind = self.random.choice(["joined", "detached"] + ["forgotten"] * self.loses)
        thread = Thread(parent.process)
        body = self.function(self.body(thread, depth + 1))
        parent.process.lost.add(thread.held)
        parent.process.lost.threads += kind == "forgotten"
        return f"wipe_stack(); on_{kind}_thread({body});"

    def handler(self, thread, _):
        body = self.function(self.work(thread))
        if self.random.random() < 0.5 or not (self.loses or thread.has_signal_stack):
            return f"in_handler({body});"
        thread.held += [] if thread.has_signal_stack else [SIGNAL_STACK_BYTES]
        thread.has_signal_stack = True
        return f"in_handler_on_own_stack({body});"

    def busy(self, thread, _):
        thread.process.has_busy_thread = True
        # A stream points to the end of its buffer, where all but glibc put another block.
        kinds = ["allocating", "writing" if self.allocator == "glibc" else "allocating"]
        return f"start_{self.random.choice(kinds)}_thread();"

    def child(self, parent, depth):
        # These two can be left locked by a fork.
        if parent.process.has_busy_thread and self.allocator in ("mimalloc", "tcmalloc"):
            return ""
        thread = Thread(Process(), has_signal_stack=parent.has_signal_stack)
        body = self.body(thread, depth + 1) + self.ending(thread, depth + 1, ENDINGS)
        return f"wipe_stack(); in_child({self.function(body)});"

    def ending(self, thread, depth, endings):
        if depth < 2 and self.random.random() < 0.15:
            self.note("exec", thread.process)
            self.programs.append(self.main_body(depth + 1))
            return f'execl("./program", "./program", "{len(self.programs) - 1}", (char *)0);'
        self.note("exit", thread.process)
        return f"{self.random.choice(endings)};"

    def body(self, thread, depth):
        steps = [self.plain] * 5 + [self.span, self.inspect, self.handler]
        steps += [self.thread, self.thread, self.child, self.busy] if depth < 2 else []
        return " ".join(self.random.choice(steps)(thread, depth)
                        for _ in range(self.random.randint(1, 5 if depth == 0 else 3)))

    def main_body(self, depth):
        thread = Thread(Process())
        return self.body(thread, depth) + self.ending(thread, depth, ENDINGS + ["return 0"] * 4)
