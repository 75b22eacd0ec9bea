/* The tracer of one image: a child of the recorder that stops its threads with ptrace.
 *
 * It is a process apart so that nothing which befalls one of the two harms the program. A seccomp
 * filter that kills for ptrace ends only the tracer. If the recorder stops or dies, the tracer
 * still lets the threads go, and still finishes the system calls that it has disturbed. */
#pragma once

/* Obeys the tracer_orders in a segment, until the recorder or the process needs it no more. */
_Noreturn void tracing_run(int orders_id);
