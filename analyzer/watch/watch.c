#include "analyzer/watch/watch.h"

#include <curses.h>
#include <langinfo.h>
#include <locale.h>
#include <poll.h>

#include "analyzer/text/text.h"
#include "analyzer/watch/view.h"
#include "common/base/clock.h"

/* The recorder commits about once a second. A profile that takes long to read is read less often,
 * so that watching takes at most a fifth of a core. */
enum { REFRESH_MS = 500, REST_PER_READ = 4 };

typedef struct {
    const report_options *options;
    view screen;
    uint64_t due_ms; /* of the next reading */
} watcher;

static uint64_t now_ms(void)
{
    return clock_read_ns(CLOCK_MONOTONIC) / 1000000;
}

static bool is_running(const watcher *self)
{
    return self->screen.shown->loaded.run.state == STATE_RUNNING;
}

static bool read_again(watcher *self, error *failure)
{
    uint64_t began_ms = now_ms();
    moment *next = moment_read(self->options, failure);
    const moment *last = self->screen.shown;
    if (next != NULL && last != NULL &&
        next->loaded.run.started_unix_ns != last->loaded.run.started_unix_ns) {
        moment_destroy(next);
        return error_set(failure, "%s: another run has replaced the one that was being watched",
                         self->options->paths.items[0]);
    }
    if (next != NULL)
        view_advance(&self->screen, next);
    self->due_ms = now_ms() + number_max(REFRESH_MS, REST_PER_READ * (now_ms() - began_ms));
    return next != NULL;
}

static bool follow_in_lines(watcher *self, error *failure)
{
    size_t warned = 0;
    for (uint64_t printed_ns = UINT64_MAX; is_running(self);) {
        const profile *run = &self->screen.shown->loaded;
        for (; warned < run->warnings.count; warned++)
            text_write_line(stdout, "Warning: %s", run->warnings.items[warned]);
        if (run->run.duration_ns != printed_ns)
            view_write_line(&self->screen, stdout);
        printed_ns = run->run.duration_ns;
        if (fflush(stdout) != 0)
            return error_set(failure, "standard output: %s", strerror(errno));
        poll(NULL, 0, (int)number_less(self->due_ms, now_ms()));
        if (!read_again(self, failure))
            return false;
    }
    return true;
}

static void draw(const view *screen)
{
    text_builder lines;
    int chosen = view_write(screen, text_begin(&lines), (size_t)COLS, (size_t)LINES - 1,
                            strcmp(nl_langinfo(CODESET), "UTF-8") == 0);
    SCOPED char *text = text_finish(&lines);
    char *rest = text;
    erase();
    for (int row = 0; rest != NULL && row < LINES - 1; row++) {
        move(row, 0);
        clrtoeol(); /* erases what a long line above has wrapped into this row */
        addstr(strsep(&rest, "\n"));
    }
    clrtobot();
    mvchgat(0, 0, -1, A_BOLD, 0, NULL);
    if (chosen >= 0)
        mvchgat(chosen, 0, -1, A_REVERSE, 0, NULL);
    move(LINES - 1, 0);
    clrtoeol();
    addnstr(
        screen->listing == LISTING_STACKS
            ? "q quit  p pause  Esc back  sort: s size, g growth, a allocated"
            : "q quit  p pause  Enter open  Tab sites/spans  sort: s size, g growth, a allocated",
        COLS - 1);
    refresh();
}

static int view_key_of(int key)
{
    enum { ESCAPE = 27 };
    return key == KEY_UP                                         ? VIEW_UP
           : key == KEY_DOWN                                     ? VIEW_DOWN
           : key == '\n' || key == KEY_ENTER || key == KEY_RIGHT ? VIEW_OPEN
           : key == ESCAPE || key == KEY_LEFT                    ? VIEW_BACK
           : key < KEY_MIN - 1                                   ? key
                                                                 : 0;
}

/* A resize arrives as a key, and so draws the view again. */
static bool follow_on_screen(watcher *self, error *failure)
{
    cbreak();
    noecho();
    keypad(stdscr, true);
    set_escdelay(50);
    curs_set(0);
    while (is_running(self)) {
        draw(&self->screen);
        timeout(self->screen.paused ? -1 : (int)number_less(self->due_ms, now_ms()));
        errno = 0;
        int key = getch();
        bool is_early = self->screen.paused || now_ms() + REFRESH_MS / 10 < self->due_ms;
        if (key == 'q' || (key == ERR && is_early && errno != EINTR)) /* the terminal is gone */
            break;
        if (key != ERR)
            view_press(&self->screen, view_key_of(key));
        if (!self->screen.paused && (key == ERR || now_ms() >= self->due_ms) &&
            !read_again(self, failure))
            return false;
    }
    return true;
}

bool watch_run(const report_options *options, error *failure)
{
    watcher self = {.options = options};
    if (!read_again(&self, failure))
        return false;
    setlocale(LC_CTYPE, "");
    bool has_terminal = is_running(&self) && isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
    SCREEN *terminal = has_terminal ? newterm(NULL, stdout, stdin) : NULL;
    /* A terminal that cannot move its cursor gets plain lines too. */
    bool on_screen = terminal != NULL && tigetstr("cup") != NULL;
    bool done = !on_screen || follow_on_screen(&self, failure);
    if (terminal != NULL) {
        endwin();
        delscreen(terminal);
    }
    done = done && (on_screen || follow_in_lines(&self, failure));
    if (done)
        render_summary(stdout, &self.screen.shown->loaded, options->paths.items[0]);
    view_free(&self.screen);
    return done;
}
