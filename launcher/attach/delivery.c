#include "launcher/attach/delivery.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/sendfile.h>

#include "common/wire/attach.h"

enum { LOAD_FLAGS = RTLD_NOW | RTLD_GLOBAL, REASON_BYTES = 256 };

typedef uint64_t call_arguments[CPU_CALL_ARGUMENTS];

static bool put_text(const borrowed_thread *thread, const char *text)
{
    return strlen(text) < BORROW_SCRATCH_BYTES &&
           tracer_write(thread->process, thread->scratch, text, strlen(text) + 1);
}

static bool stat_inside(const borrowed_thread *thread, const char *path, struct stat *out)
{
    return stat(proc_path(thread->thread->tid, "root%s", path).text, out) == 0;
}

bool delivery_is_visible(const borrowed_thread *thread, const char *path)
{
    struct stat status;
    return stat_inside(thread, path, &status);
}

static bool copy_file(const char *from, const char *to)
{
    SCOPED_DESCRIPTOR source = open(from, O_RDONLY | O_CLOEXEC);
    SCOPED_DESCRIPTOR target = open(to, O_WRONLY | O_CLOEXEC);
    ssize_t copied = source >= 0 && target >= 0 ? 1 : -1;
    while (copied > 0)
        copied = sendfile(target, source, NULL, INT_MAX);
    return copied == 0;
}

bool delivery_hand_over(borrowed_thread *thread, const char *path, handed_file *out)
{
    cpu_syscall create = {SYS_memfd_create, .arguments = {thread->scratch, MFD_CLOEXEC}};
    *out = (handed_file){.descriptor = -1};
    if (!put_text(thread, text_base_name(path)) ||
        (out->descriptor = (int)borrow_syscall(thread, create)) < 0)
        return false;
    snprintf(out->path, sizeof out->path, "/proc/thread-self/fd/%d", out->descriptor);
    return copy_file(path, proc_path(thread->thread->tid, "fd/%d", out->descriptor).text);
}

void delivery_close(borrowed_thread *thread, const handed_file *file)
{
    if (file->descriptor >= 0)
        borrow_syscall(thread, (cpu_syscall){SYS_close, .arguments = {(uint64_t)file->descriptor}});
}

/* Every dlopen frees the thread's last error, which the program may have yet to fetch or be
 * reading. So that is out of sight meanwhile. Returns the handle, or 0 and the reason. */
static uint64_t call_public_dlopen(borrowed_thread *thread, const process_survey *survey,
                                   char reason[REASON_BYTES])
{
    const tracer *process = thread->process;
    uint64_t state = thread->errno_address - survey->errno_variable + survey->dlerror_variable;
    uint64_t pending, handle = 0, text;
    if (!tracer_read(process, state, &pending, sizeof pending) ||
        !tracer_write(process, state, &(uint64_t){0}, sizeof pending))
        return 0;
    bool returned =
        borrow_call(thread, survey->dlopen, (call_arguments){thread->scratch, LOAD_FLAGS}, &handle);
    /* The second dlerror frees the text of the first. */
    if (returned && handle == 0 &&
        borrow_call(thread, survey->dlerror, (call_arguments){0}, &text)) {
        tracer_read(process, text, reason, REASON_BYTES - 1);
        borrow_call(thread, survey->dlerror, (call_arguments){0}, &text);
    }
    tracer_write(process, state, &pending, sizeof pending);
    return returned ? handle : 0;
}

static bool call_dlopen(borrowed_thread *thread, const process_survey *survey, const char *path,
                        error *failure)
{
    char marked[PATH_MAX + 8], reason[REASON_BYTES] = "dlopen has failed";
    uint64_t handle = 0;
    snprintf(marked, sizeof marked, ATTACH_PATH_PREFIX "%s", path + 1);
    if (!put_text(thread, marked))
        return error_set(failure, CALL_FAILED);
    if (survey->dlopen != 0)
        handle = call_public_dlopen(thread, survey, reason);
    else if (!borrow_call(thread, survey->inner_dlopen,
                          (call_arguments){thread->scratch, LOAD_FLAGS}, &handle))
        return error_set(failure, CALL_FAILED);
    return handle != 0 ||
           error_set(failure, "it cannot load the profiler (%s); start it under heapprof instead",
                     reason);
}

bool delivery_load_shim(borrowed_thread *thread, const process_survey *survey, const char *path,
                        error *failure)
{
    struct stat ours, theirs;
    thread->may_need_others = true;
    bool loaded = stat(path, &ours) == 0 && stat_inside(thread, path, &theirs) &&
                  ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino &&
                  call_dlopen(thread, survey, path, failure);
    if (!loaded) {
        handed_file copy;
        loaded = delivery_hand_over(thread, path, &copy)
                     ? call_dlopen(thread, survey, copy.path, failure)
                     : error_set(failure, "it can neither read the profiler's library nor take a "
                                          "copy; it may be out of descriptors");
        delivery_close(thread, &copy);
    }
    thread->may_need_others = false;
    return loaded;
}

bool delivery_find_entry(const tracer *process, const process_survey *survey, const char *path,
                         uint64_t *entry, error *failure)
{
    /* The headers, and then the notes with the build id. */
    union {
        ElfW(Ehdr) file;
        char bytes[2048];
    } ours = {0}, theirs;
    SCOPED_DESCRIPTOR file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0 || read(file, &ours, sizeof ours) != sizeof ours ||
        !tracer_read(process, survey->shim.start, &theirs, sizeof theirs))
        return error_set(failure, "cannot read %s", path);
    size_t compared_bytes = sizeof ours.file + ours.file.e_phnum * sizeof(ElfW(Phdr)) + 128;
    *entry = survey->shim.start + ours.file.e_entry;
    return (compared_bytes <= sizeof ours && memcmp(&ours, &theirs, compared_bytes) == 0) ||
           error_set(failure, "it has another version of libheapprof.so loaded; use the heapprof "
                              "of that version, or restart it");
}
