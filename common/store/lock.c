/* There are two locks. One is on a byte that SQLite never touches. The other is a flock, which
 * scripts can wait for, and which is all that release 0.1 takes or looks for. On NFS and SMB a
 * flock is a lock on every byte, and would shut SQLite out, so there the recorder does without it.
 */
#include "common/store/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define WRITER_BYTE ((off_t)1 << 62)

static struct flock one_byte(short type, off_t offset)
{
    return (struct flock){.l_type = type, .l_whence = SEEK_SET, .l_start = offset, .l_len = 1};
}

/* Where the file system has no locks at all, nobody holds one. */
static bool is_refused(int descriptor, struct flock wanted)
{
    return fcntl(descriptor, F_OFD_SETLK, &wanted) != 0 && (errno == EAGAIN || errno == EACCES);
}

static bool shuts_sqlite_out(const char *path)
{
    int other = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (other < 0)
        return false;
    bool refused = is_refused(other, one_byte(F_RDLCK, 0));
    close(other);
    return refused;
}

/* The number of this process's pid namespace, or 1 if that is unknown. */
static off_t pid_namespace(void)
{
    struct stat status;
    return stat("/proc/self/ns/pid", &status) == 0 ? (off_t)status.st_ino : 1;
}

bool store_lock(const char *path, int descriptor)
{
    if (flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return false;
    if (shuts_sqlite_out(path))
        flock(descriptor, LOCK_UN);
    struct flock wanted = one_byte(F_WRLCK, WRITER_BYTE);
    wanted.l_len = pid_namespace(); /* which a reader is told along with the lock */
    return !is_refused(descriptor, wanted);
}

bool store_is_locked(int descriptor)
{
    struct flock found = one_byte(F_RDLCK, WRITER_BYTE);
    if (fcntl(descriptor, F_OFD_GETLK, &found) == 0 && found.l_type != F_UNLCK)
        return true;
    if (flock(descriptor, LOCK_SH | LOCK_NB) != 0)
        return errno == EWOULDBLOCK;
    flock(descriptor, LOCK_UN);
    return false;
}

bool store_lock_shares_pids(int descriptor)
{
    struct flock found = one_byte(F_RDLCK, WRITER_BYTE);
    return fcntl(descriptor, F_OFD_GETLK, &found) != 0 || found.l_type == F_UNLCK ||
           found.l_len == pid_namespace();
}
