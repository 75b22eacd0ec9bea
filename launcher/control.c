#include "launcher/control.h"

#include "common/base/proc.h"
#include "common/base/suggest.h"
#include "common/wire/system.h"

#define COMMANDS "start, stop, flush, mark NAME, inspect [NAME] or detach"

typedef struct {
    const char *word;
    steer_command command;
    enum { NO_NAME, NEEDS_NAME, MAY_HAVE_NAME } operand;
} verb;

static const verb verbs[] = {
    {"start", STEER_START, NO_NAME},   {"stop", STEER_STOP, NO_NAME},
    {"flush", STEER_FLUSH, NO_NAME},   {"mark", STEER_MARK, NEEDS_NAME},
    {"detach", STEER_DETACH, NO_NAME}, {"inspect", STEER_INSPECT, MAY_HAVE_NAME},
};

static bool check_operand(const verb *chosen, char *const *operands, error *failure)
{
    if (chosen->operand == NEEDS_NAME && (operands[0] == NULL || operands[0][0] == '\0'))
        return error_set(failure, "%s needs a NAME", chosen->word);
    if (operands[0] == NULL)
        return true;
    if (chosen->operand == NO_NAME)
        return error_set(failure, "%s takes nothing after it", chosen->word);
    if (operands[1] != NULL)
        return error_set(failure, "%s takes one NAME; quote a name with spaces", chosen->word);
    return strlen(operands[0]) <= WIRE_MAX_NAME ||
           error_set(failure, "a name has at most %d bytes", WIRE_MAX_NAME);
}

static bool read_command(char *const *words, steer_command *out, error *failure)
{
    if (words[0] == NULL)
        return error_set(failure, "--control PROFILE needs a command: " COMMANDS);
    suggestion near = suggest_start(words[0]);
    for (const verb *next = verbs; next < verbs + COUNT_OF(verbs); next++) {
        *out = next->command;
        if (strcmp(words[0], next->word) == 0)
            return check_operand(next, words + 1, failure);
        suggest_offer(&near, next->word);
    }
    return error_set(failure, "unknown command %.64s%s; --control takes " COMMANDS, words[0],
                     suggest_hint(&near).text);
}

static wire_control *attach_segment(int id, const struct stat *profile)
{
    wire_control *control = system_attach(id, sizeof *control);
    if (control == NULL)
        return NULL;
    if (control->version == WIRE_VERSION && control->steering.profile_inode == profile->st_ino &&
        control->steering.profile_device == profile->st_dev)
        return control;
    shmdt(control);
    return NULL;
}

static bool find_run(const char *path, int profile, wire_control **out, error *failure)
{
    struct stat status;
    struct flock address = {.l_type = F_WRLCK, .l_start = STEERING_ADDRESS_OFFSET};
    if (fstat(profile, &status) != 0 || (geteuid() != 0 && geteuid() != status.st_uid))
        return error_set(failure, "%s is another user's; only its owner and root may steer the run",
                         path);
    if (fcntl(profile, F_OFD_GETLK, &address) != 0 || address.l_type == F_UNLCK)
        return error_set(failure, "no run is writing %s", path);
    int id = (int)(address.l_start - STEERING_ADDRESS_OFFSET);
    if ((*out = attach_segment(id, &status)) == NULL && proc_share_ipc((int)address.l_len))
        *out = attach_segment(id, &status);
    return *out != NULL ||
           error_set(
               failure,
               "the run that is writing %s is out of reach: it is in another container, or of "
               "another version; use the heapprof that started it, from where it ran",
               path);
}

/* Returns false if the run ends first. */
static bool await_answer(wire_control *control)
{
    wire_steering *mailbox = &control->steering;
    for (bool served = true; served;) {
        served = control_is_served(control);
        /* Pairs with the release in the recorder's reply. */
        uint32_t answered = atomic_load_explicit(&mailbox->answered, memory_order_acquire);
        if (answered == atomic_load_explicit(&mailbox->asked, memory_order_relaxed))
            return true;
        if (served && mailbox->command == STEER_DETACH)
            control_wait(control, &control->state, RUN_OPEN);
        else if (served)
            control_wait(control, &mailbox->answered, answered);
    }
    return false;
}

static bool exchange(wire_control *control, steer_command command, const char *name)
{
    wire_steering *mailbox = &control->steering;
    /* An earlier sender may have been killed while it waited. */
    if (!await_answer(control))
        return false;
    mailbox->command = command;
    mailbox->refusal[0] = '\0';
    snprintf(mailbox->name, sizeof mailbox->name, "%s", name);
    /* Publishes the command. Pairs with the acquire by which the recorder finds it. */
    atomic_fetch_add_explicit(&mailbox->asked, 1, memory_order_release);
    control_ring_doorbell(control);
    return await_answer(control);
}

bool control_send(wire_control *control, int profile, steer_command command, const char *name,
                  error *failure)
{
    struct flock turn = {.l_type = F_WRLCK, .l_start = STEERING_TURN_OFFSET, .l_len = 1};
    TEMP_FAILURE_RETRY(fcntl(profile, F_OFD_SETLKW, &turn));
    bool answered = exchange(control, command, name);
    const char *reason = answered ? control->steering.refusal : control_failure(control);
    /* A finished file holds all that a flush or a detach asks for. */
    if (reason == NULL)
        reason = command == STEER_FLUSH || command == STEER_DETACH ? "" : "the run has ended";
    bool done = *reason == '\0' || error_set(failure, "%.500s", reason);
    turn.l_type = F_UNLCK;
    fcntl(profile, F_OFD_SETLK, &turn);
    return done;
}

void control_inspect_before_detach(wire_control *control, int profile)
{
    error cause;
    if (control->attached && control->inspect && control_is_served(control) &&
        !control_send(control, profile, STEER_INSPECT, "detach", &cause))
        text_write_line(stderr, "heapprof: %s", cause.text);
}

bool control_steer(const char *profile_path, char *const *words, error *failure)
{
    steer_command command = STEER_FLUSH;
    if (!read_command(words, &command, failure))
        return false;
    SCOPED_DESCRIPTOR profile = open(profile_path, O_RDWR | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (profile < 0)
        return error_set(failure, "cannot open %s: %s%s", profile_path, strerror(errno),
                         errno == EACCES ? "; only its owner and root may steer the run" : "");
    wire_control *control = NULL;
    if (!find_run(profile_path, profile, &control, failure))
        return false;
    assert(control != NULL);
    if (command == STEER_DETACH)
        control_inspect_before_detach(control, profile);
    bool done = control_send(control, profile, command, words[1] ?: "", failure);
    shmdt(control);
    return done;
}
