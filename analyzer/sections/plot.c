/* A small plot of the heap over time. Each column is the highest heap in its stretch of time. */

#include "analyzer/sections/sections.h"

enum { LABEL_COLUMNS = 11, TIME_COLUMNS = 11, MAX_COLUMNS = 400, HEIGHT = 4, DETAILED_HEIGHT = 12 };

typedef struct {
    size_t count;
    uint64_t heights[MAX_COLUMNS], highest;
    size_t steps; /* of the timeline, that lie in the period */
} plot;

static size_t column_of(const report *whole, size_t count, uint64_t time_ns)
{
    double share =
        (double)number_less(time_ns, whole->from_ns) / (double)(whole->to_ns - whole->from_ns);
    return share < 1 ? (size_t)(share * (double)count) : count - 1;
}

static plot fill_columns(const report *whole, size_t width)
{
    plot self = {.count =
                     number_min(number_max(number_less(width, LABEL_COLUMNS + 2 + TIME_COLUMNS), 1),
                                MAX_COLUMNS)};
    const figures *sums = &whole->profile->figures;
    uint64_t end_ns = whole->to_ns;
    for (size_t i = sums->timeline.count; i-- > 0 && end_ns > whole->from_ns;) {
        const timeline_point *point = &sums->timeline.items[i];
        if (point->process != 0)
            continue;
        size_t first = column_of(whole, self.count, point->time_ns),
               last = column_of(whole, self.count, end_ns - 1);
        for (size_t column = first; column <= number_max(first, last); column++)
            self.heights[column] = number_max(self.heights[column], point->live_bytes);
        self.highest = number_max(self.highest, point->live_bytes);
        end_ns = point->time_ns;
        self.steps++;
    }
    return self;
}

static void write_level(sheet *out, const plot *columns, size_t level, size_t height)
{
    static const char *const BLOCKS[] = {" ",      "\u2581", "\u2582", "\u2583", "\u2584",
                                         "\u2585", "\u2586", "\u2587", "\u2588"};
    static const char *const LETTERS[] = {" ", "_", "_", ".", ".", ":", ":", "#", "#"};
    int owed = 0;
    for (size_t column = 0; column < columns->count; column++) {
        uint64_t eighths = spell_round((double)columns->heights[column] / (double)columns->highest *
                                       8 * (double)height);
        eighths = number_min(
            number_less(number_max(eighths, columns->heights[column] > 0), 8 * level), 8);
        if (eighths > 0)
            fprintf(out->text, "%*s%s", owed, "", (out->unicode ? BLOCKS : LETTERS)[eighths]);
        owed = eighths > 0 ? 0 : owed + 1;
    }
    fputs("\n", out->text);
}

static void write_axis(sheet *out, size_t count)
{
    const report *whole = out->whole;
    const run_catalog *catalog = &whole->profile->catalog;
    char axis[MAX_COLUMNS + 1] = "";
    memset(axis, '-', count);
    FOR_EACH_ID (const mark, one, id, catalog->marks)
        if (report_covers(whole, one->time_ns))
            axis[column_of(whole, count, one->time_ns)] = '^';
    fprintf(out->text, "%*s +%s %.*s\n", LABEL_COLUMNS - 1,
            whole->from_ns > 0 ? format_duration(whole->from_ns).text : "0", axis, TIME_COLUMNS,
            format_duration(whole->to_ns).text);
}

static void write_plot(sheet *out, const plot *columns, size_t height)
{
    for (size_t level = height; level-- > 0;) {
        fprintf(out->text, "%*.*s |", LABEL_COLUMNS - 1, LABEL_COLUMNS - 1,
                level + 1 == height ? spell_bytes(out->whole, columns->highest).text : "");
        write_level(out, columns, level, height);
    }
    write_axis(out, columns->count);
}

size_t section_plot_of_height(sheet *out, size_t height)
{
    plot columns = fill_columns(out->whole, out->width);
    if (columns.highest > 0)
        write_plot(out, &columns, height);
    return columns.highest > 0 ? height + 1 : 0;
}

size_t section_plot(sheet *out)
{
    enum { FEWEST_STEPS = 5 };
    plot columns = fill_columns(out->whole, out->width);
    /* Several files share no clock, so their plot need not reach their peak. */
    bool telling = columns.steps >= FEWEST_STEPS && out->whole->sources.count <= 1;
    if (columns.highest == 0 || !(telling || out->detailed))
        return 0;

    size_t height = out->detailed ? DETAILED_HEIGHT : number_min(out->most_rows, HEIGHT - 1) + 1;
    write_plot(out, &columns, height);
    return height - 1;
}
