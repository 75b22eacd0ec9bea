# A build of UNITS of the project's own files, each of which takes a compiler driver, a compiler and
# an assembler. With TRACE=1 the last two run under heaptrack, which does not follow children.
comma := ,
SOURCES := $(sort $(wildcard project/common/*/*.c))
all: $(foreach unit,$(shell seq $(UNITS)),unit-$(unit).o)

unit-%.o:
	gcc $(if $(TRACE),-wrapper heaptrack$(comma)-o$(comma)trace-$*) -O0 -g -D_GNU_SOURCE \
	    -DHEAPPROF_VERSION='""' -Iproject -Iproject/include -o $@ \
	    -c $(word $*,$(foreach repeat,1 2 3 4 5 6 7 8,$(SOURCES)))
