VERSION := 0.1.0
BUILD ?= build
CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2
COMMON := -std=c11 -D_GNU_SOURCE -DHEAPPROF_VERSION='"$(VERSION)"' $(WARNINGS) -Iinclude -MMD -MP
LIBRARIES := -Wl,--as-needed -lsqlite3 -ldw -lelf -liberty -lzstd -lz -lm -pthread

MAINS := $(wildcard analyzer/*/*_main.c)
OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(filter-out $(MAINS),$(wildcard analyzer/*/*.c)))
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(wildcard tests/unit/test_*.c))

all: $(BUILD)/libheapprof.so $(BUILD)/heapprof $(BUILD)/heapprof-analyze $(BUILD)/heapprof-recorder

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(COMMON) -Ianalyzer -I. $(CPPFLAGS) $(CFLAGS) -c $< -o $@

$(BUILD)/obj/analyzer.a: $(OBJECTS)
	rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/heapprof: $(BUILD)/obj/analyzer/cli/launcher_main.o $(BUILD)/obj/preload/spawn.o
$(BUILD)/heapprof-analyze: $(BUILD)/obj/analyzer/cli/analyze_main.o
$(BUILD)/heapprof-recorder: $(BUILD)/obj/analyzer/record/recorder_main.o
$(BUILD)/heapprof $(BUILD)/heapprof-analyze $(BUILD)/heapprof-recorder: $(BUILD)/obj/analyzer.a
	$(CC) $(CFLAGS) $(LDFLAGS) $(filter %.o,$^) $(filter %.a,$^) $(LIBRARIES) -o $@

$(BUILD)/tests/%: $(BUILD)/obj/tests/unit/%.o $(BUILD)/obj/analyzer.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBRARIES) -lcmocka -o $@

-include preload/preload.mk
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
.SECONDARY:
