# `make help` lists the targets. Paths here are relative, so the project's own may hold spaces.
# V=1 shows every command. DEBUG=1 builds into build/debug, with preconditions asserted.
VERSION := 0.2.0
BUILD ?= build$(if $(DEBUG),/debug)
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g
FUZZ_SECONDS ?= 10
ARCH := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null)))

# Use every core, unless the command line has its own -j or the goals must run in turn.
ifeq ($(MAKELEVEL)$(filter clean,$(MAKECMDGOALS)),0)
MAKEFLAGS += -j$(shell nproc)
endif

# $(SAY) starts a recipe that makes a file: it makes the folder, and names the file.
ifeq ($(V)$(findstring s,$(firstword -$(MAKEFLAGS))),)
SAY = @mkdir -p $(@D) && echo '  $(patsubst $(BUILD)/obj/%,%,$@)'
.SILENT:
else
SAY = @mkdir -p $(@D)
endif

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 \
            $(if $(WERROR),-Werror)
COMMON := -std=c11 -D_GNU_SOURCE -DHEAPPROF_VERSION='"$(VERSION)"' $(WARNINGS) -Iinclude -MMD -MP \
          -fsigned-char $(if $(DEBUG),-DHEAPPROF_DEBUG,-DNDEBUG)
LIBRARIES := -Wl,--as-needed -lsqlite3 -ldw -lelf -liberty -lzstd -llzma -lz -lresolv -lncursesw -ltinfo \
             -lm -ldl -pthread

# The recorder's hot path crosses files, so it needs link-time optimization. Fat objects work with
# any `ar`, and let each unit test link without compiling everything again.
ifeq ($(origin LTO),undefined)
LTO := $(shell flags='-flto=auto -ffat-lto-objects'; \
               $(CC) -Werror $$flags -S -xc /dev/null -o - >/dev/null 2>&1 && echo $$flags)
endif

# INSTRUMENT applies to all but the shim: a sanitizer's runtime cannot be preloaded into programs.
ANALYZER_FLAGS = $(CFLAGS) $(LTO) $(INSTRUMENT)
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

# common/wire is built as the shim is, and the programs that need it link those objects.
WIRE_SOURCES := $(wildcard common/wire/*.c)
SOURCES := $(filter-out $(WIRE_SOURCES),$(wildcard common/*/*.c recorder/*.c \
               recorder/*/*.c analyzer/*/*.c launcher/*.c launcher/*/*.c \
               recorder/*/arch/$(ARCH).c common/trace/arch/$(ARCH).c))
OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(filter-out %_main.c,$(SOURCES)))
PROGRAMS := $(BUILD)/heapprof $(BUILD)/heapprof-analyze $(BUILD)/heapprof-recorder
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/*/test_*.c))
FUZZERS := $(patsubst tests/%.c,$(BUILD)/fuzzers/%,$(wildcard tests/*/fuzz_*.c))

PACKAGES := CC='$(CC)' CPPFLAGS='$(CPPFLAGS)' scripts/packages
SUBMAKE_FLAGS := --no-print-directory

.PHONY: all demo test test-all check unit-tests sanitize fuzz fuzzers bench lint format install \
        uninstall dist deb test-deb test-glibc test-debian test-aarch64 clean help
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/libheapprof.so $(PROGRAMS) ## Build into build/; installs nothing

demo: ## Profile an example and print its report; installs the packages that it lacks
	@$(PACKAGES) install build
	@$(MAKE) $(SUBMAKE_FLAGS) all $(BUILD)/examples/demo
	@set -x; $(BUILD)/heapprof -q -o $(BUILD)/demo.sqlite $(BUILD)/examples/demo
	@set -x; $(BUILD)/heapprof-analyze $(BUILD)/demo.sqlite --top 5

test: ## Run the tests (TESTS='-k spans' chooses); installs the packages that they lack
	@$(PACKAGES) install build test
	@$(MAKE) $(SUBMAKE_FLAGS) check

test-all: ## As `make test`, but first installs the large tools whose tests that would skip
	@$(PACKAGES) install build test ci
	@scripts/test-tools
	@$(MAKE) $(SUBMAKE_FLAGS) check

test-aarch64: ## Cross-build, and test on emulated AArch64 machines; installs what that lacks
	@$(PACKAGES) install build test emulator
	@$(MAKE) $(SUBMAKE_FLAGS) all BUILD=build
	scripts/python scripts/aarch64/machines.py $(BUILD)/aarch64 $(TESTS)

check: all $(BUILD)/bench_rings unit-tests ## Run the tests; installs nothing
	HEAPPROF_BUILD=$(BUILD) scripts/python -m pytest -n auto --dist loadfile $(TESTS)

unit-tests: $(UNIT_TESTS:=.run) ## Run the unit tests alone

%.run: %
	@if $< >$<.log 2>&1; then echo "passed $<"; else cat $<.log; exit 1; fi

sanitize: ## Run the tests with the analyzer and the recorder under ASan and UBSan
	@$(PACKAGES) check build test sanitize
	+scripts/sanitize $(MAKE) $(SUBMAKE_FLAGS) check BUILD=$(BUILD)/sanitize CC=clang LTO= \
	    DEBUG=1 INSTRUMENT='$(SANITIZERS)'

fuzz: ## Run each fuzzer for FUZZ_SECONDS
	@$(PACKAGES) check build sanitize
	@$(MAKE) $(SUBMAKE_FLAGS) fuzzers BUILD=$(BUILD)/fuzz CC=clang LTO= DEBUG=1 \
	    INSTRUMENT='$(SANITIZERS) -fsanitize=fuzzer-no-link'

fuzzers: $(FUZZERS:=.fuzz)

# A script fuzz_NAME.seeds beside a fuzzer's source writes its first inputs.
%.fuzz: %
	@mkdir -p $<.corpus
	@$(foreach script,$(wildcard $(<:$(BUILD)/fuzzers/%=tests/%.seeds)),$(script) $<.corpus)
	@$< $<.corpus -max_total_time=$(FUZZ_SECONDS) -timeout=10 -artifact_prefix=$<- >$<.log 2>&1 || \
	    { tail -n 60 $<.log; exit 1; }
	@echo "$<: $$(tail -n 1 $<.log)"

bench: all $(BUILD)/bench_rings ## Measure beside heaptrack (BENCH='churn --runs 5' chooses; BENCH=--help lists)
	@$(PACKAGES) check bench
	scripts/python scripts/bench.py --build $(BUILD) $(BENCH)

lint: all ## Check formatting and the layout, and run every linter
	@$(PACKAGES) check lint
	scripts/python scripts/layout.py $(BUILD)
	scripts/lint

format: ## Format the sources in place
	scripts/lint --format

# The prefix goes through the environment, where no character of it needs quoting.
install uninstall: export PREFIX := $(PREFIX)
install uninstall: export DESTDIR := $(DESTDIR)

install: all ## Install under PREFIX (/usr/local), inside DESTDIR if that is set
	@scripts/install $(BUILD) $(VERSION)

uninstall: ## Remove what `make install` put there
	@scripts/install --remove

dist: ## Write heapprof-VERSION.tar.gz
	@scripts/sources | tar --create --gzip --null --files-from=- --owner=0 --group=0 \
	    --numeric-owner --transform='s,^,heapprof-$(VERSION)/,S' --file=heapprof-$(VERSION).tar.gz
	@echo "wrote heapprof-$(VERSION).tar.gz"

deb: all ## Write heapprof_VERSION_ARCHITECTURE.deb
	@$(PACKAGES) check deb
	@CC='$(CC)' scripts/deb $(BUILD) $(VERSION) .

test-deb: deb ## Check the package with lintian, and use it in a bare root; needs root
	@$(PACKAGES) install test systems
	scripts/systems/package heapprof_$(VERSION)_$$(dpkg --print-architecture).deb

test-glibc: ## Build against an older glibc (GLIBC=2.28), and run the cases on it
	@$(PACKAGES) install build test
	+scripts/systems/glibc $(or $(GLIBC),2.28) $(TESTS)

test-debian: ## Build in a root of another release (SUITE=sid), and run the cases; needs root
	@$(PACKAGES) install systems
	scripts/systems/debian $(or $(SUITE),sid) $(TESTS)

clean: ## Remove what was built
	rm -rf $(BUILD) bindings/rust/target

help: ## List these targets
	@sed -n 's/^\([a-z-]*\):.* ## /\1|/p' Makefile | awk -F'|' '{printf "make %-12s %s\n", $$1, $$2}'

# Names every missing package at once, before the compiler stumbles over the first.
$(BUILD)/obj/packages-found: scripts/packages.txt
	@$(PACKAGES) check build
	@mkdir -p $(@D) && touch $@

$(patsubst %.c,$(BUILD)/obj/%.o,$(SOURCES) $(WIRE_SOURCES) $(wildcard preload/*/*.c)) \
    $(BUILD)/obj/html_assets.o: | $(BUILD)/obj/packages-found

# Packing an event's fields into vectors takes more instructions than storing them one by one.
$(BUILD)/obj/recorder/%.o $(BUILD)/obj/common/%.o: COMMON += -fno-tree-slp-vectorize

$(BUILD)/obj/%.o: %.c
	$(SAY)
	$(CC) $(COMMON) -I. $(CPPFLAGS) $(ANALYZER_FLAGS) -c $< -o $@

$(BUILD)/obj/analyzer.a: $(OBJECTS)
	$(SAY)
	rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/heapprof: $(BUILD)/obj/launcher/launcher_main.o
$(BUILD)/heapprof-analyze: $(BUILD)/obj/analyzer/cli/analyze_main.o
$(BUILD)/heapprof-recorder: $(BUILD)/obj/recorder/recorder_main.o
$(BUILD)/bench_rings: $(BUILD)/obj/scripts/bench_rings.o
$(PROGRAMS) $(BUILD)/bench_rings: $(BUILD)/obj/analyzer.a
	$(SAY)
	$(CC) $(ANALYZER_FLAGS) $(LDFLAGS) $(filter %.o,$^) $(filter %.a,$^) $(LIBRARIES) -o $@

$(BUILD)/tests/%: $(BUILD)/obj/tests/%.o $(BUILD)/obj/analyzer.a
	$(SAY)
	$(CC) $(ANALYZER_FLAGS) -fno-lto $(LDFLAGS) $^ $(LIBRARIES) -lcmocka -o $@

$(BUILD)/fuzzers/%: $(BUILD)/obj/tests/%.o $(BUILD)/obj/analyzer.a
	$(SAY)
	$(CC) $(ANALYZER_FLAGS) -fsanitize=fuzzer $(LDFLAGS) $(filter %.o,$^) $(filter %.a,$^) \
	    $(LIBRARIES) -o $@

$(BUILD)/examples/demo: examples/demo.c include/heapprof.h
	$(SAY)
	$(CC) -O2 -g $(WARNINGS) -Iinclude $< -o $@

include analyzer/html/html.mk
-include preload/preload.mk
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
