/* The file holds the head, the items, and a CRC-32 of both in the place of one more item. */
#include "analyzer/push/receipt.h"

#include <zlib.h>

#include "common/base/staged_file.h"

receipt receipt_for(const profile *run, uint64_t until_unix_ns)
{
    receipt self = {
        .head = {run->run.started_unix_ns, until_unix_ns, run->run.state != STATE_RUNNING}};
    FOR_EACH (const cost, spent, run->figures.origins)
        *ARRAY_PUSH(self.origins) = (receipt_item){spent->calls, spent->bytes};
    return self;
}

char *receipt_path(const char *profile_path, const char *account)
{
    return text_format("%s.pushed-%08lx", profile_path,
                       crc32_z(0, (const Bytef *)account, strlen(account)));
}

static receipt_item seal_of(const receipt *self)
{
    uLong sum = crc32_z(0, (const Bytef *)&self->head, sizeof self->head);
    return (receipt_item){self->origins.count, crc32_z(sum, (const Bytef *)self->origins.items,
                                                       self->origins.count * sizeof(receipt_item))};
}

bool receipt_load(receipt *out, const char *path, error *failure)
{
    *out = (receipt){0};
    FILE *file = fopen(path, "re");
    if (file == NULL)
        return errno == ENOENT || error_set(failure, "%s: %s", path, strerror(errno));
    bool is_whole = fread(&out->head, sizeof out->head, 1, file) == 1;
    for (receipt_item item; is_whole && fread(&item, sizeof item, 1, file) == 1;)
        *ARRAY_PUSH(out->origins) = item;
    fclose(file);
    if (out->origins.count > 0) {
        receipt_item stored = out->origins.items[--out->origins.count], seal = seal_of(out);
        if (stored.calls == seal.calls && stored.bytes == seal.bytes)
            return true;
    }
    return error_set(failure,
                     "%s is damaged, so what was sent is not known: remove it to send the "
                     "run from its start",
                     path);
}

bool receipt_save(const receipt *self, const char *path, error *failure)
{
    int descriptor = staged_file_open(path);
    FILE *file = descriptor >= 0 ? fdopen(descriptor, "w") : NULL;
    bool done = file != NULL;
    if (done) {
        receipt_item seal = seal_of(self);
        fwrite(&self->head, sizeof self->head, 1, file);
        fwrite(self->origins.items, sizeof(receipt_item), self->origins.count, file);
        fwrite(&seal, sizeof seal, 1, file);
        done = fflush(file) == 0 && !ferror(file) && fsync(descriptor) == 0;
        done = fclose(file) == 0 && done;
    }
    return staged_file_finish(path, done) || error_set(failure, "%s: %s", path, strerror(errno));
}

void receipt_free(receipt *self)
{
    ARRAY_FREE(self->origins);
    *self = (receipt){0};
}
