# The shim. It runs inside other people's programs, so it is built apart from the analyzer:
# - the compiler must not turn its loops into calls to the very functions that it replaces;
# - it binds at load time, since lazy binding needs kilobytes of a stack that may be tiny;
# - it is built with -fplt, or else calls between its own files would go through the GOT;
# - its constructor runs first, so that an allocator is patched before anyone calls it;
# - its symbol table shares no page with code, because lookup_withdraw edits it.
WIRE_OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(WIRE_SOURCES))
SHIM_OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard preload/*/*.c preload/*/arch/$(ARCH).c)) $(WIRE_OBJECTS)
LIBUNWIND_FOLDER := $(realpath $(dir $(shell $(CC) -print-file-name=libunwind-$(ARCH).so.8)))
SHIM_DEFINES := -DHEAPPROF_LIBUNWIND_FOLDER='"$(LIBUNWIND_FOLDER)"'
SHIM_FLAGS := -fPIC -fvisibility=hidden -ffreestanding -fno-lto -fno-stack-protector -fplt \
              -fasynchronous-unwind-tables -ftls-model=initial-exec -U_FORTIFY_SOURCE \
              -include preload/elf/imports.h

$(SHIM_OBJECTS): $(BUILD)/obj/%.o: %.c
	$(SAY)
	$(CC) $(COMMON) -I. $(SHIM_DEFINES) $(CPPFLAGS) $(CFLAGS) $(SHIM_FLAGS) -c $< -o $@

$(BUILD)/libheapprof.so: $(SHIM_OBJECTS)
	$(SAY)
	$(CC) -shared $(CFLAGS) $(LDFLAGS) -fno-lto $^ -o $@ -Wl,-soname,libheapprof.so \
	    -Wl,-z,now,-z,defs,-z,nodelete,-z,initfirst,-z,separate-code,-z,noexecstack,--wrap=memcpy \
	    -Wl,--entry=attach_entry

$(BUILD)/obj/analyzer.a: $(WIRE_OBJECTS)

# A unit test links only the layers that it tests, so one that calls a higher layer fails to link.
shim_layer = $(filter $(BUILD)/obj/preload/$(1)/%,$(SHIM_OBJECTS))
SHIM_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/shim/test_*.c))

$(BUILD)/tests/shim/test_unwinder: $(call shim_layer,unwind)
$(BUILD)/tests/shim/test_sample: $(BUILD)/obj/preload/record/sample.o
$(SHIM_TESTS): $(BUILD)/%: $(BUILD)/obj/%.o $(call shim_layer,core) $(call shim_layer,elf) \
    $(WIRE_OBJECTS)
	$(SAY)
	$(CC) $(ANALYZER_FLAGS) -fno-lto $(LDFLAGS) $^ -lcmocka -ldl -pthread -o $@

# A fuzzer needs its part of the shim instrumented, so it compiles that itself.
$(BUILD)/fuzzers/shim/fuzz_eh_frame: tests/shim/fuzz_eh_frame.c preload/unwind/eh_frame.c
	$(SAY)
	$(CC) $(COMMON) -I. $(ANALYZER_FLAGS) -fsanitize=fuzzer $(LDFLAGS) $(filter %.c,$^) -o $@

$(BUILD)/fuzzers/inspect/fuzz_proc_files: $(BUILD)/obj/instrumented/thread_files.o
$(BUILD)/fuzzers/attach/fuzz_seccomp: $(BUILD)/obj/instrumented/filter.o
$(BUILD)/obj/instrumented/%.o: common/wire/%.c
	$(SAY)
	$(CC) $(COMMON) -I. $(ANALYZER_FLAGS) -c $< -o $@
