/* Threads that stream numbered bytes with each blocking call that a stop can cut short, to two
 * descriptors in turn, as tee does. Any call that moves less than all, and any byte out of place,
 * ends it with 1. It echoes its input, and ends with 0 when that ends. */
#include "../../cases/case.h"
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>

enum { SIZE_BYTES = 600000, REST_US = 5000 };
typedef enum { WRITE, WRITEV, SEND, SENDMSG, SENDFILE, WAYS } way;

typedef struct {
    way by;
    int ends[2][2];
} stream;

static unsigned char numbered[SIZE_BYTES];
static int numbered_file;

static struct msghdr in_pieces(unsigned char *bytes, struct iovec pieces[4])
{
    static const size_t bounds[] = {0, 100, 100, SIZE_BYTES / 2, SIZE_BYTES};
    for (size_t i = 0; i < 4; i++)
        pieces[i] = (struct iovec){bytes + bounds[i], bounds[i + 1] - bounds[i]};
    return (struct msghdr){.msg_iov = pieces, .msg_iovlen = 4};
}

static void *send_all(void *argument)
{
    const stream *self = argument;
    struct iovec pieces[4];
    struct msghdr message = in_pieces(numbered, pieces);
    for (size_t round = 0;; round++) {
        int to = self->ends[round % 2][1];
        CHECK(self->by != WRITE || write(to, numbered, SIZE_BYTES) == SIZE_BYTES);
        CHECK(self->by != WRITEV || writev(to, pieces, 4) == SIZE_BYTES);
        CHECK(self->by != SEND || send(to, numbered, SIZE_BYTES, 0) == SIZE_BYTES);
        CHECK(self->by != SENDMSG || sendmsg(to, &message, 0) == SIZE_BYTES);
        CHECK(self->by != SENDFILE ||
              sendfile(to, numbered_file, &(off_t){0}, SIZE_BYTES) == SIZE_BYTES);
        CHECK(usleep(4 * REST_US) == 0);
    }
}

static void *receive_all(void *argument)
{
    const stream *self = argument;
    unsigned char *bytes = leak(SIZE_BYTES);
    struct iovec pieces[4];
    for (size_t round = 0;; round++) {
        struct msghdr message = in_pieces(memset(bytes, 0, SIZE_BYTES), pieces);
        int from = self->ends[round % 2][0];
        CHECK(self->by != SEND || recv(from, bytes, SIZE_BYTES, MSG_WAITALL) == SIZE_BYTES);
        CHECK(self->by != SENDMSG || recvmsg(from, &message, MSG_WAITALL) == SIZE_BYTES);
        bool is_read = self->by == SEND || self->by == SENDMSG;
        for (ssize_t done = 0, got; !is_read && done < SIZE_BYTES; done += got) {
            CHECK((got = read(from, bytes + done, (size_t)(SIZE_BYTES - done))) > 0);
            CHECK(done > 0 || usleep(REST_US) == 0);
        }
        CHECK(memcmp(bytes, numbered, SIZE_BYTES) == 0);
    }
}

static void *draw_random_bytes(void *unused)
{
    static char bytes[SIZE_BYTES / 4];
    for (int file = open("/dev/urandom", O_RDONLY); usleep(REST_US) == 0;) {
        CHECK(read(file, bytes, sizeof bytes) == sizeof bytes);
        CHECK(getrandom(bytes, sizeof bytes, 0) == sizeof bytes);
    }
    CHECK(false);
    return unused;
}

int main(void)
{
    static stream streams[WAYS];
    for (size_t i = 0; i < SIZE_BYTES; i++)
        numbered[i] = (unsigned char)(i % 251);
    numbered_file = memfd_create("numbered", 0);
    CHECK(write(numbered_file, numbered, SIZE_BYTES) == SIZE_BYTES);
    for (way by = 0; by < WAYS; by++) {
        streams[by].by = by;
        for (size_t i = 0; i < 2; i++)
            CHECK((by < SEND ? pipe(streams[by].ends[i])
                             : socketpair(AF_UNIX, SOCK_STREAM, 0, streams[by].ends[i])) == 0);
        start(send_all, &streams[by]);
        start(receive_all, &streams[by]);
    }
    start(draw_random_bytes, NULL);
    for (char letter; read(0, &letter, 1) == 1;)
        CHECK(write(1, &letter, 1) == 1);
    return 0;
}
