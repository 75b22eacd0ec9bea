/* For the recorder. While the file "stuck" is in $DISK, a write sleeps. While "busy" is, a write
 * computes now and then, as a long job does on a crowded machine. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static const char *in_disk(char path[static 4096], const char *name)
{
    snprintf(path, 4096, "%s/%s", getenv("DISK"), name);
    return path;
}

ssize_t pwrite64(int file, const void *bytes, size_t size, off64_t offset)
{
    char path[4096];
    /* It is a FIFO, which opens once the test writes to it. */
    FILE *gate = fopen(in_disk(path, "stuck"), "re");
    if (gate != NULL)
        fclose(gate);
    while (access(in_disk(path, "busy"), F_OK) == 0) {
        for (volatile int i = 0; i < 1000000; i++)
            continue;
        usleep(100000);
    }
    return syscall(SYS_pwrite64, file, bytes, size, offset);
}
