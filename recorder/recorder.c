#include "recorder/recorder.h"

#include "common/base/clock.h"

static run_facts first_facts(const wire_control *control)
{
    return (run_facts){
        .started_unix_ns = clock_read_ns(CLOCK_REALTIME),
#define STORED(type, field, ...) .field = control->field,
#include "common/wire/setting_list.h"
    };
}

static void connect_tracking(recorder *self)
{
    event_accounts *accounts = &self->accounts;
    clock_init(&self->clock, self->control);
    accounts->draft = &self->draft;
    sink_init(&accounts->sink, &self->draft);
    scopes_init(&accounts->spans, &self->draft, &accounts->sink, &self->clock,
                &self->control->lost_events);
    self->modules = (module_table){.draft = &self->draft};
    self->plans = (plan_table){.draft = &self->draft};
    if (self->control->attached)
        plans_make_early(&self->plans, self->control->first_pid);
}

static void connect_processes(recorder *self)
{
    wire_control *control = self->control;
    self->images = (image_table){.draft = &self->draft,
                                 .sink = &self->accounts.sink,
                                 .spans = &self->accounts.spans,
                                 .clock = &self->clock};
    tasks_init(&self->tasks, &self->images, &self->draft, &self->clock, control->children);
    self->rss = (rss_monitor){.draft = &self->draft, .sink = &self->accounts.sink};
    self->exits = (exit_queue){.first_pid = control->first_pid};
}

static void connect_ingest(recorder *self)
{
    self->decoder.targets = (message_targets){.draft = &self->draft,
                                              .clock = &self->clock,
                                              .accounts = &self->accounts,
                                              .modules = &self->modules,
                                              .plans = &self->plans,
                                              .images = &self->images,
                                              .tasks = &self->tasks,
                                              .rss = &self->rss,
                                              .exits = &self->exits,
                                              .control = self->control,
                                              .damage = &self->decoder.damage};
    self->decoder.targets.inspector =
        inspector_create(self->control, &self->accounts, &self->images);
    self->steering = (steering_desk){.control = self->control, .targets = &self->decoder.targets};
    self->merger =
        (ring_merger){.control = self->control, .images = &self->images, .decoder = &self->decoder};
}

recorder *recorder_create(wire_control *control, int control_id, writer *output)
{
    recorder *self = memory_allocate(1, sizeof *self);
    self->control = control;
    self->control_id = control_id;
    draft_init(&self->draft, output);
    self->draft.profile.run = first_facts(control);
    connect_tracking(self);
    connect_processes(self);
    connect_ingest(self);
    return self;
}

void recorder_destroy(recorder *self)
{
    /* First, since the writer may still have replies to give in the images' rings. */
    draft_close_writer(&self->draft);
    inspector_destroy(self->decoder.targets.inspector);
    order_free(&self->merger);
    ARRAY_FREE(self->exits.waiters);
    rss_free(&self->rss);
    tasks_free(&self->tasks);
    images_free_all(&self->images);
    plans_free(&self->plans);
    code_free_modules(&self->modules);
    forks_free(&self->accounts.forks);
    guards_free(&self->accounts.guards);
    scopes_free(&self->accounts.spans);
    sink_free(&self->accounts.sink);
    draft_free(&self->draft);
    free(self);
}
