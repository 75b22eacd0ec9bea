#include "recorder/output/update.h"

/* Its strings are those of the live catalog's pool, which never change. */
struct update {
    update_marks from;
    profile news;
};

#define TAKE(news, live, first)                                                                    \
    do {                                                                                           \
        (news).count = (live).count - (first);                                                     \
        (news).items = memory_copy((news).count > 0 ? (live).items + (first) : NULL, (news).count, \
                                   sizeof *(news).items);                                          \
        (first) = (live).count;                                                                    \
    } while (0)

#define APPLY(saved, news, first)                                                                  \
    do {                                                                                           \
        ARRAY_EXTEND(saved, (first) + (news).count);                                               \
        memcpy((saved).items + (first), (news).items, (news).count * sizeof *(news).items);        \
    } while (0)

#define EACH_TABLE(X)                                                                              \
    X(modules) X(locations) X(stacks) X(spans) X(origins) X(processes) X(threads) X(marks)

update *update_take(const profile *live, update_marks *sent)
{
    update *self = memory_allocate(1, sizeof *self);
    self->from = *sent;
#define TAKE_TABLE(name) TAKE(self->news.catalog.name, live->catalog.name, sent->name);
    EACH_TABLE(TAKE_TABLE)
    TAKE(self->news.failures, live->failures, sent->failures);
    TAKE(self->news.warnings, live->warnings, sent->warnings);
    TAKE(self->news.blind_spots, live->blind_spots, sent->blind_spots);
    return self;
}

#define REPOOL(array, field)                                                                       \
    for (size_t i = 0; i < (array).count; i++)                                                     \
    (array).items[i].field = string_pool_add(&saved->catalog.strings, (array).items[i].field)

void update_apply(update *self, profile *saved)
{
    run_catalog *news = &self->news.catalog;
    REPOOL(news->modules, path);
    REPOOL(news->modules, build_id);
    REPOOL(news->spans, name);
    REPOOL(news->origins, name);
    REPOOL(news->processes, command);
    REPOOL(news->processes, program);
    REPOOL(news->processes, title);
    REPOOL(news->processes, rank);
    REPOOL(news->threads, name);
    REPOOL(news->marks, name);
#define APPLY_TABLE(name) APPLY(saved->catalog.name, news->name, self->from.name);
    EACH_TABLE(APPLY_TABLE)
    if (self->news.failures.count > 0)
        APPLY(saved->failures, self->news.failures, self->from.failures);
    for (size_t i = 0; i < self->news.warnings.count; i++)
        profile_warn(saved, "%s", self->news.warnings.items[i]);
    REPOOL(self->news.blind_spots, reason);
    saved->blind_spots.count = self->from.blind_spots;
    for (size_t i = 0; i < self->news.blind_spots.count; i++)
        *ARRAY_PUSH(saved->blind_spots) = self->news.blind_spots.items[i];
    profile_free(&self->news);
    free(self);
}
