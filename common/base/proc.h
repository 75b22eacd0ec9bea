/* The one reader of /proc; the shim, which cannot allocate, has common/wire/thread_files.h. Files
 * are read whole. What cannot be read, or is not in the file, is unknown and never a default. A
 * thread's id serves wherever a `pid` is taken. */
#pragma once

#include "common/base/base.h"

enum { PROC_UNKNOWN = -1 };

/* Fields of /proc/PID/stat, numbered as in proc(5). */
typedef enum {
    STAT_STATE = 3,
    STAT_PARENT = 4,
    STAT_FLAGS = 9,
    STAT_CHILDREN_MINOR_FAULTS = 11,
    STAT_CHILDREN_MAJOR_FAULTS = 13,
    STAT_THREADS = 20,
    STAT_EXIT_CODE = 52
} stat_field;

typedef ARRAY(int) id_list;

typedef struct {
    char text[PATH_MAX + 64];
} proc_name;

/* One mapping of a process. Only smaps gives the sizes, and the last four flags. */
typedef struct {
    uint64_t start, end;
    const char *name; /* a path, a name in brackets, or "" */
    uint64_t rss_bytes, anonymous_bytes, swap_bytes, huge_bytes, lazily_freed_bytes;
    bool readable, writable, executable, shared, has_file;
    bool is_device;     /* reading it may have effects, or fault for its memory tags */
    bool is_not_forked; /* a child lacks it, or finds it zeroed */
    bool is_served;     /* a userfaultfd handles its page faults */
    bool is_marked;     /* has MADV_RANDOM, which marks the shim's own mappings */
} region;

typedef ARRAY(region) region_list; /* by address */

/* "/proc/PID/", and then what printf would write. */
proc_name proc_path(int pid, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Returns a whole file, which the caller frees; or NULL. `size_bytes` may be NULL. */
char *proc_read(const char *path, size_t *size_bytes);

/* Returns what follows a key such as "Uid:" on its line, which the caller frees; or NULL. */
char *proc_field(const char *path, const char *key);

/* The first number after a key, or in the file if the key is ""; or PROC_UNKNOWN. */
int64_t proc_number(const char *path, const char *key);
int64_t proc_status_number(int pid, const char *key);

/* A size in the status, such as "VmRSS:"; or 0, which raises no figure and passes no level. */
uint64_t proc_status_bytes(int pid, const char *key);

/* The soft limit of `ulimit -v`, or 0 if the process has none. */
uint64_t proc_address_limit_bytes(int pid);

/* One of the numbers after a key, counted from 0; the last if there are fewer; or PROC_UNKNOWN. */
int64_t proc_status_column(int tid, const char *key, int column);

/* Whether a set of signals in a thread's status, such as "SigCgt:", is known to have this one. */
bool proc_has_signal(int tid, const char *key, int number);

/* The id by which a thread knows itself, which differs in another pid namespace; or PROC_UNKNOWN.
 */
int proc_own_tid(int tid);

/* A field's number, or for STAT_STATE its letter; or PROC_UNKNOWN. Safe in a signal handler. */
int64_t proc_stat(int pid, stat_field field);

/* A zombie is not alive, unless it is a first thread that has left others running. */
bool proc_is_alive(int pid);

/* Each appends ids: those in a folder such as "task" or "fd"; the threads that have not ended, with
 * the first thread last; the children of one thread. */
void proc_list(int pid, const char *folder, id_list *out);
void proc_list_threads(int pid, id_list *out);
void proc_list_children(int pid, int tid, id_list *out);
bool proc_has_children(int tid);

/* A thread through which /proc shows the process, as it does not through an ended one; or 0. */
int proc_live_thread(int pid);

/* Replaces `out` by the mappings in the text of maps or smaps, which may be NULL. Their names point
 * into the text. Lines that make no sense are left out. */
void proc_parse_regions(char *text, uint64_t page_bytes, region_list *out);

/* Returns the first region that ends above an address; or the end of the list. */
const region *regions_from(const region_list *self, uint64_t address);

/* Returns the region that holds an address, or NULL. */
const region *regions_find(const region_list *self, uint64_t address);

/* Moves this process, which has one thread, into the IPC namespace of `pid`, by way of the user
 * namespace of `pid` if that takes privileges. Sets errno on failure. */
bool proc_share_ipc(int pid);
