#include "recorder/ingest/steering.h"

void steering_publish(wire_control *control, int control_id, int profile_descriptor)
{
    struct stat status;
    struct flock address = {
        .l_type = F_RDLCK, .l_start = STEERING_ADDRESS_OFFSET + control_id, .l_len = getpid()};
    if (fstat(profile_descriptor, &status) != 0)
        return;
    control->steering.profile_device = status.st_dev;
    control->steering.profile_inode = status.st_ino;
    fcntl(profile_descriptor, F_OFD_SETLK, &address);
}

void steering_notice(steering_desk *self)
{
    /* Pairs with the sender's release, after the command. */
    self->noticed = atomic_load_explicit(&self->control->steering.asked, memory_order_acquire);
}

/* Each process follows before its next event: the new round sends its threads through their slow
 * path, and a stopped process looks at every event. */
static void switch_all(const steering_desk *self, bool on)
{
    wire_control *control = self->control;
    image_table *images = self->targets->images;
    uint32_t earlier = atomic_load_explicit(&control->switches, memory_order_relaxed);
    atomic_store_explicit(&control->switches, (earlier | 1) + 1 + on, memory_order_relaxed);
    /* Pairs with the increment by which a thread takes its next stamp. */
    atomic_fetch_add_explicit(&control->counter, WIRE_STAMP_ROUND, memory_order_release);
    FOR_EACH_POINTER (owner, images->all)
        if (owner->began && !owner->ended)
            images_set_recording(images, owner, on);
}

/* The oldest image that is running, or NULL. */
static const image *first_running(const image_table *images)
{
    const image *first = NULL;
    FOR_EACH_POINTER (next, images->all)
        if (next->began && !next->ended && (first == NULL || next->id < first->id))
            first = next;
    return first;
}

static void answer_inspection(steering_desk *self, const char *refusal)
{
    wire_steering *mailbox = &self->control->steering;
    snprintf(mailbox->refusal, sizeof mailbox->refusal, "%s", refusal != NULL ? refusal : "");
    self->awaits_inspection = false;
    commit_profile(self->targets, false, &(reply){&mailbox->answered, self->obeyed, NULL}, 1);
}

void steering_obey(steering_desk *self)
{
    const char *refusal;
    if (self->awaits_inspection && inspector_has_answered(self->targets->inspector, &refusal))
        answer_inspection(self, refusal);
    if (self->noticed == self->obeyed)
        return;
    const message_targets *targets = self->targets;
    wire_steering *mailbox = &self->control->steering;
    const image *first = first_running(targets->images);
    char name[sizeof mailbox->name];
    snprintf(name, sizeof name, "%.*s", (int)sizeof name - 1, mailbox->name);
    reply answer = {&mailbox->answered, self->noticed, NULL};
    self->obeyed = self->noticed;
    switch (mailbox->command) {
    case STEER_START:
    case STEER_STOP:
        switch_all(self, mailbox->command == STEER_START);
        /* A run that started stopped was meant to cover only chosen periods. */
        if (mailbox->command == STEER_STOP && self->control->started)
            draft_add_blind_spot(targets->draft, 0, BLIND_STOPPED, "",
                                 "recording was stopped by --control stop, so calls are missing; "
                                 "to record only chosen periods, start the run with --stopped");
        break;
    case STEER_MARK:
        if (first != NULL)
            messages_add_mark(targets, first->rings.items[0], clock_ticks(targets->clock), name);
        else
            snprintf(mailbox->refusal, sizeof mailbox->refusal, "no profiled process is running");
        break;
    case STEER_INSPECT:
        self->awaits_inspection = true;
        if (!self->control->inspect)
            answer_inspection(self, "the run does not inspect: start it with --inspect");
        else if (first == NULL)
            answer_inspection(self, "no profiled process is running");
        else
            inspector_knock(targets->inspector,
                            draft_text(targets->draft, *name != '\0' ? name : "request"));
        return;
    case STEER_DETACH:
        /* The end of the run is the answer. */
        targets->exits->must_finish = targets->exits->detaching = true;
        return;
    default:
        break;
    }
    commit_profile(targets, false, &answer, 1);
}
