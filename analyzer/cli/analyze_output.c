#include "analyzer/cli/analyze_options.h"

#include "common/base/staged_file.h"

static bool is_file(const char *path, const struct stat *target)
{
    struct stat other;
    return path != NULL && stat(path, &other) == 0 && other.st_dev == target->st_dev &&
           other.st_ino == target->st_ino;
}

static bool holds_profile(const char *path)
{
    SCOPED_DESCRIPTOR descriptor = open(path, O_RDONLY | O_CLOEXEC);
    return descriptor >= 0 && store_is_profile(descriptor);
}

bool output_check(const report_options *options, error *failure)
{
    const char *path = options->output_path;
    bool is_copy = options->format->render == NULL;
    if (path == NULL && (is_copy || (options->format->is_binary && isatty(STDOUT_FILENO))))
        return error_set(failure, "the %s format is binary: name a file with -o",
                         options->format->name);

    struct stat target;
    if ((path != NULL ? stat(path, &target) : fstat(STDOUT_FILENO, &target)) != 0 ||
        !S_ISREG(target.st_mode))
        return true;
    if (ARRAY_FIND(options->paths, is_file(*item, &target)) ||
        is_file(options->diff_base, &target) ||
        ARRAY_FIND(options->debug_files, is_file(*item, &target)) ||
        ARRAY_FIND(options->budget_paths, is_file(*item, &target)))
        return error_set(failure, "%s: is one of the inputs, and is left as it is",
                         path != NULL ? path : "standard output");
    return path == NULL || is_copy || !holds_profile(path) ||
           error_set(failure, "%s: is a profile, and is left as it is", path);
}

/* Returns NULL where a file cannot be renamed into place: for a device, a pipe or a link, as
 * /dev/stdout is, and in a folder that takes no new file. */
static FILE *open_staged(output *self, const char *path)
{
    struct stat target;
    mode_t mask = umask(0);
    umask(mask);
    bool exists = lstat(path, &target) == 0;
    if (exists && (!S_ISREG(target.st_mode) || target.st_nlink > 1 || access(path, W_OK) != 0))
        return NULL;
    int descriptor = staged_file_open(path);
    if (descriptor < 0)
        return NULL;
    fchmod(descriptor, exists ? target.st_mode & 0777 : 0666 & ~mask);
    FILE *stream = fdopen(descriptor, "w");
    if (stream == NULL)
        memory_exhausted();
    self->is_staged = true;
    return stream;
}

bool output_open(output *self, const char *path, error *failure)
{
    *self = (output){.stream = stdout, .name = path ?: "standard output"};
    if (path == NULL)
        return true;
    self->stream = open_staged(self, path);
    if (self->stream == NULL)
        self->stream = fopen(path, "we");
    return self->stream != NULL ||
           error_set(failure, "%s: cannot write: %s", path, strerror(errno));
}

bool output_close(output *self, bool complete, error *failure)
{
    /* If an earlier write failed and nothing is left to flush, errno still has its cause. */
    int cause = errno ?: EIO;
    bool written = !ferror(self->stream);
    if (fclose(self->stream) != 0) {
        cause = errno;
        written = false;
    }
    if (self->is_staged && !staged_file_finish(self->name, complete && written) && written) {
        cause = errno;
        written = false;
    }
    return complete &&
           (written || error_set(failure, "%s: cannot write: %s", self->name, strerror(cause)));
}
