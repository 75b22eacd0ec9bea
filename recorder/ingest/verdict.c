#include "recorder/ingest/verdict.h"

#include "common/budget/explanation.h"

/* Why the figures of a call cannot be trusted, or NULL. */
static const char *reason_unmeasured(const profile *recorded, const ring *source, uint64_t handle)
{
    if (source->judged.handle != handle || handle == 0)
        return "its span was not begun in this process";
    if (recorded->run.sample_bytes > 0)
        return "the run is sampled (HEAPPROF_SAMPLE), so its figures are estimates";
    if (source->judged.flags & (EVENT_INTERRUPTED | EVENT_UNRECORDED))
        return "recording was stopped, or events were lost, during the call";
    return NULL;
}

static void write_heading(const profile *recorded, const ended_call *ended, FILE *out)
{
    SCOPED char *path = catalog_span_path(&recorded->catalog, ended->path);
    size_t length = strlen(path);
    fputs(length > 300 ? "heapprof: span \"..." : "heapprof: span \"", out);
    text_write_safe(out, length > 300 ? path + length - 300 : path);
    fputs("\" ", out);
}

static void write_figure(limit_kind kind, uint64_t figure, FILE *out)
{
    if (!limit_is_bytes(kind))
        fputs(format_count(figure).text, out);
    else if (figure < 1024)
        fputs(format_bytes(figure).text, out);
    else
        fprintf(out, "%s (%s bytes)", format_bytes(figure).text, format_count(figure).text);
}

/* Writes a line for each limit that is broken, and returns the first; or LIMIT_KINDS. */
static limit_kind write_broken(const profile *recorded, const ended_call *ended,
                               const limits *allowed, uint64_t leaked_bytes, FILE *out)
{
    limit_kind first = LIMIT_KINDS;
    for (limit_kind kind = 0; kind < LIMIT_KINDS; kind++) {
        uint64_t actual = kind == LIMIT_LEAKED ? leaked_bytes : limit_actual(kind, &ended->cost);
        if (!allowed->given[kind] || actual <= allowed->most[kind])
            continue;
        if (first == LIMIT_KINDS) {
            first = kind;
            write_heading(recorded, ended, out);
            fputs("is over budget\n", out);
        }
        fprintf(out, "  %s: ", limit_name(kind));
        write_figure(kind, actual, out);
        fputs(", but the limit is ", out);
        write_figure(kind, allowed->most[kind], out);
        fputc('\n', out);
    }
    if (first != LIMIT_KINDS)
        explanation_write_started(out, &ended->cost, 2);
    return first;
}

static bool write_refusal(const profile *recorded, const ended_call *ended, const char *what,
                          const char *reason, FILE *out)
{
    write_heading(recorded, ended, out);
    fputs(what, out);
    text_write_safe(out, reason);
    fputc('\n', out);
    return false;
}

/* Why a limit of this kind cannot be judged in that process, or NULL. */
static const char *reason_against(const profile_draft *draft, uint32_t process_id, limit_kind kind)
{
    if (limit_is_of_copies(kind) && !draft->profile.run.copies)
        return "copies are not followed (HEAPPROF_COPIES=0)";
    return blind_table_judge_call(&draft->blind, process_id, limit_is_of_copies(kind));
}

/* The shim inspects just before it ends a call whose budget limits leaks. */
static const char *reason_against_leaks(const inspection *leaks)
{
    return leaks->process == 0 ? "a limit on leaks needs --inspect (HEAPPROF_INSPECT=1)"
                               : leaks->unmeasured ?: leaks->hides_leaks;
}

static bool check(profile_draft *draft, ring *source, const ended_call *ended, const char *budget,
                  const char *unmeasured, limit_kind *broken, FILE *out)
{
    const profile *recorded = &draft->profile;
    limits allowed;
    error failure;
    if (!limits_parse(budget, &allowed, &failure))
        return write_refusal(recorded, ended, "has a bad budget: ", failure.text, out);
    for (limit_kind kind = 0; kind < LIMIT_KINDS && unmeasured == NULL; kind++)
        if (allowed.given[kind])
            unmeasured = reason_against(draft, source->image->id, kind);
    if (unmeasured == NULL && allowed.given[LIMIT_LEAKED])
        unmeasured = reason_against_leaks(&source->span_leaks);
    if (unmeasured != NULL)
        return write_refusal(recorded, ended, "fails its budget unmeasured: ", unmeasured, out);
    char leak_sites[sizeof source->shared->text] = "";
    if (source->span_leaks.leaks.count > 0 && draft->writer != NULL) {
        draft_send(draft);
        writer_judge_leaks(draft->writer, &source->span_leaks, leak_sites, sizeof leak_sites);
    }
    *broken = write_broken(recorded, ended, &allowed,
                           inspection_leak_totals(&source->span_leaks).bytes, out);
    if (*broken == LIMIT_LEAKED)
        fputs(leak_sites, out);
    return *broken == LIMIT_KINDS;
}

void verdict_give(profile_draft *draft, event_sink *sink, ring *source, uint64_t handle,
                  const char *budget, uint64_t ticket)
{
    const char *unmeasured = reason_unmeasured(&draft->profile, source, handle);
    ended_call ended = source->judged.handle == handle ? source->judged : (ended_call){0};
    source->judged.handle = 0;
    wire_ring *shared = source->shared;
    _Static_assert(sizeof shared->figures == offsetof(call_cost, started_allocations),
                   "a reply is a cost");
    memcpy(shared->figures, &ended.cost, sizeof shared->figures);
    uint32_t process_id = source->image->id;
    shared->success = unmeasured == NULL && reason_against(draft, process_id, LIMIT_PEAK) == NULL;
    broken_budget broken = {.limit = LIMIT_KINDS,
                            .call = ended.call,
                            .begin_ns = ended.begin_ns,
                            .first_chunk = ended.first_chunk};
    FILE *out = budget != NULL ? fmemopen(shared->text, sizeof shared->text, "w") : NULL;
    if (budget != NULL && out == NULL)
        memory_exhausted();
    if (out != NULL) {
        shared->success = check(draft, source, &ended, budget, unmeasured, &broken.limit, out);
        fflush(out);
        size_t used = (size_t)ftell(out);
        broken.text = shared->text + used;
        broken.text_bytes = sizeof shared->text - used;
        fclose(out);
    }
    inspection_free(&source->span_leaks);
    source->span_leaks = (inspection){0};
    reply answer = ring_owe_reply(source, ticket);
    if (broken.limit == LIMIT_KINDS || broken.limit == LIMIT_LEAKED || draft->writer == NULL) {
        reply_give(answer);
        return;
    }
    sink_seal(sink);
    draft_send(draft);
    writer_submit(draft->writer, (writer_job){JOB_EXPLAIN, .budget = broken, &answer, 1});
}

void verdict_tell_if_limits_leaks(ring *source, const char *budget, uint64_t ticket)
{
    limits allowed;
    error failure;
    source->shared->success =
        limits_parse(budget, &allowed, &failure) && allowed.given[LIMIT_LEAKED];
    reply_give(ring_owe_reply(source, ticket));
}

void verdict_on_leaks(profile_draft *draft, ring *source, uint64_t ticket)
{
    inspection *found = &source->span_leaks;
    wire_ring *shared = source->shared;
    char sites[sizeof shared->text - 128] = "";
    if (found->leaks.count > 0 && draft->writer != NULL) {
        draft_send(draft);
        writer_judge_leaks(draft->writer, found, sites, sizeof sites);
    }
    leak_totals lost = inspection_leak_totals(found);
    shared->success = found->unmeasured != NULL || lost.blocks == 0;
    shared->text[0] = '\0';
    if (found->unmeasured != NULL)
        snprintf(shared->text, sizeof shared->text, "heapprof: a leak check is unmeasured: %s\n",
                 found->unmeasured);
    else if (lost.blocks > 0)
        snprintf(shared->text, sizeof shared->text, "heapprof: a leak check found %s leaked\n%s",
                 format_bytes(lost.bytes).text, sites);
    inspection_free(found);
    *found = (inspection){0};
    reply_give(ring_owe_reply(source, ticket));
}
