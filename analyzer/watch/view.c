#include "analyzer/watch/view.h"

#include "analyzer/sections/sections.h"

/* Returns a site's id in a newer moment, or 0. Ids are ranks, so they change. */
static uint32_t find_again(const moment *next, const site *wanted)
{
    const site *found =
        ARRAY_FIND(next->whole->sites, item->line == wanted->line &&
                                           strcmp(item->function, wanted->function) == 0 &&
                                           strcmp(item->file, wanted->file) == 0);
    return found != NULL ? found->id : 0;
}

static void list_rows(view *self, uint32_t chosen_id)
{
    moment_rank(self->shown, self->listing, self->site_id, self->order, &self->rows);
    self->chosen = 0;
    for (size_t i = 0; i < self->rows.count; i++)
        if (self->rows.items[i].id == chosen_id)
            self->chosen = i;
}

void view_advance(view *self, moment *next)
{
    moment *last = self->shown;
    /* Until the user moves the cursor, it stays on the first row. */
    uint32_t chosen_id = self->chosen > 0 ? self->rows.items[self->chosen].id : 0;
    if (chosen_id != 0 && self->listing == LISTING_SITES)
        chosen_id = find_again(next, report_site(last->whole, chosen_id));
    if (self->site_id != 0)
        self->site_id = find_again(next, report_site(last->whole, self->site_id));
    if (self->site_id == 0 && self->listing == LISTING_STACKS)
        self->listing = LISTING_SITES;
    if (last == NULL || next->loaded.run.duration_ns != last->loaded.run.duration_ns)
        self->rate = moment_rate(next, last);
    moment_destroy(last);
    self->shown = next;
    list_rows(self, chosen_id);
}

void view_press(view *self, int key)
{
    if (key == 'p' || key == ' ') {
        self->paused = !self->paused;
    } else if (key == VIEW_UP || key == 'k') {
        self->chosen -= self->chosen > 0;
    } else if (key == VIEW_DOWN || key == 'j') {
        self->chosen += self->chosen + 1 < self->rows.count;
    } else if (key == 's' || key == 'g' || key == 'a') {
        self->order = key == 's' ? ORDER_SIZE : key == 'g' ? ORDER_GROWTH : ORDER_ALLOCATED;
        list_rows(self, 0);
    } else if (key == VIEW_OPEN && self->listing == LISTING_SITES && self->rows.count > 0) {
        self->site_id = self->rows.items[self->chosen].id;
        self->listing = LISTING_STACKS;
        list_rows(self, 0);
    } else if (key == '\t' || (key == VIEW_BACK && self->listing == LISTING_STACKS)) {
        uint32_t closed = self->site_id;
        self->listing = self->listing == LISTING_SITES ? LISTING_SPANS : LISTING_SITES;
        self->site_id = 0;
        list_rows(self, closed);
    }
}

void view_free(view *self)
{
    moment_destroy(self->shown);
    ARRAY_FREE(self->rows);
}

/* ---- Writing */

static quantity spell_gain(const report *whole, int64_t gained_bytes)
{
    quantity result = {"0"},
             size = spell_bytes(whole, number_min((uint64_t)gained_bytes, -(uint64_t)gained_bytes));
    if (gained_bytes != 0)
        snprintf(result.text, sizeof result.text, "%c%.30s", gained_bytes > 0 ? '+' : '-',
                 size.text);
    return result;
}

static void write_totals(const view *self, FILE *out)
{
    const moment *now = self->shown;
    fprintf(out, "heap %s  peak %s  RSS %s  allocating %s/s",
            spell_bytes(now->whole, now->total.live_bytes).text,
            spell_bytes(now->whole, now->loaded.figures.totals[ORIGIN_HEAP].peak_bytes).text,
            format_bytes(figures_latest_rss_bytes(&now->loaded.figures)).text,
            spell_bytes(now->whole, self->rate).text);
}

void view_write_line(const view *self, FILE *out)
{
    fprintf(out, "%8s  ", format_duration(self->shown->loaded.run.duration_ns).text);
    write_totals(self, out);
    SCOPED heap_share_list sites = {0};
    moment_rank(self->shown, LISTING_SITES, 0, ORDER_GROWTH, &sites);
    if (sites.count > 0 && sites.items[0].gained_bytes > 0) {
        const site *where = report_site(self->shown->whole, sites.items[0].id);
        quantity gain = spell_gain(self->shown->whole, sites.items[0].gained_bytes);
        text_print(out, "  %s in %s", gain.text, where->function);
        if (where->file[0] != '\0')
            text_print(out, " %s:%u", text_base_name(where->file), where->line);
    }
    fputc('\n', out);
}

static void write_fitted(sheet *out, const char *before, const char *text, const char *after)
{
    SCOPED char *fitted =
        grid_fit(text, number_less(out->width, strlen(before) + strlen(after)), false);
    sheet_line(out, "%s%s%s", before, fitted, after);
}

/* Returns the lines written. */
static size_t write_heading(const view *self, sheet *out)
{
    const profile *run = &self->shown->loaded;
    char words[64];
    snprintf(words, sizeof words, "  %s%s", format_duration(run->run.duration_ns).text,
             self->paused ? "  PAUSED" : "");
    size_t room = number_less(out->width, strlen(words));
    write_fitted(out, "", section_command(section_first_program(&run->catalog), room), words);
    write_totals(self, out->text);
    sheet_gap(out);
    if (run->warnings.count == 0)
        return 2;
    snprintf(words, sizeof words, "Warning 1 of %zu: ", run->warnings.count);
    write_fitted(out, run->warnings.count > 1 ? words : "Warning: ", run->warnings.items[0], "");
    return 3;
}

/* Writes `count` rows from `first` on. A star marks the heading that they are ordered by. */
static void write_rows(const view *self, sheet *out, size_t first, size_t count)
{
    static const char *const TITLES[] = {"site", "span", "stack"};
    char gain[48];
    snprintf(gain, sizeof gain, "%sin %s", self->order == ORDER_GROWTH ? "*" : "",
             format_duration(self->shown->gain_period_ns).text);
    list_form form = {
        .cut = CUT_NEVER,
        COLUMNS({self->order == ORDER_SIZE ? "*live" : "live", "live"}, {"blocks", "blocks"},
                {gain, "gain"},
                {self->order == ORDER_ALLOCATED ? "*allocated" : "allocated", "allocated"},
                {TITLES[self->listing], "name"})};
    list_begin(out, &form);
    for (size_t i = first; i < first + count && list_row(out); i++) {
        const heap_share *one = &self->rows.items[i];
        row_figure(out, "live", AS_HEAP_BYTES, one->live_bytes);
        row_figure(out, "blocks", AS_HEAP_COUNT, one->live_blocks);
        cell_spelt(out, "gain", 0, "%s", spell_gain(out->whole, one->gained_bytes).text);
        row_figure(out, "allocated", AS_HEAP_BYTES, one->allocated_bytes);
        if (self->listing == LISTING_SITES)
            cell_site(out, "name", report_site(out->whole, one->id));
        else if (self->listing == LISTING_SPANS)
            row_span(out, "name", &self->shown->loaded.catalog, one->id);
        else
            cell_text(out, "name", "stack %zu of %zu", i + 1, self->rows.count);
    }
    list_end(out, count);
}

static void write_frames(const view *self, sheet *out)
{
    static const list_form FRAMES = {COLUMNS({"", "place"})};
    SCOPED stack_frame_list frames = {0};
    stack_frames(&self->shown->loaded.catalog, self->shown->whole->index,
                 self->rows.items[self->chosen].id, &frames);
    list_begin(out, &FRAMES);
    for (size_t i = 0; i < frames.count; i++) {
        const stack_frame *one = &frames.items[i];
        if ((i > 0 && !stack_frame_shows(one, i + 1 < frames.count && one[1].own)) ||
            !list_row(out))
            continue;
        list_indent(out, 1);
        cell_place(out, "place", one->function, one->file, one->line, "");
    }
    list_end(out, frames.count);
}

int view_write(const view *self, FILE *out, size_t width, size_t height, bool unicode)
{
    enum { STACK_ROWS = 4, LEAST_HEIGHT_FOR_PLOT = 16 };
    sheet screen = {self->shown->whole, out, .width = number_max(width, 2), .unicode = unicode,
                    .one_line_rows = true};
    size_t used = write_heading(self, &screen);
    bool is_open = self->listing == LISTING_STACKS;
    if (height >= LEAST_HEIGHT_FOR_PLOT && !is_open)
        used += section_plot_of_height(&screen, height / 5);
    fputc('\n', out);
    used += 2; /* with the headings */
    size_t room = number_max(number_less(height, used), 1);
    size_t count = number_min(self->rows.count, is_open ? number_min(room, STACK_ROWS) : room);
    if (count == 0) {
        fputs(self->listing == LISTING_SPANS ? "No span has allocated.\n"
                                             : "Nothing has been allocated.\n",
              out);
        return -1;
    }
    size_t first = number_less(self->chosen + 1, count);
    write_rows(self, &screen, first, count);
    if (is_open) {
        fputc('\n', out);
        screen.most_rows = number_less(room, count + 1);
        write_frames(self, &screen);
    }
    return (int)(used + self->chosen - first);
}
