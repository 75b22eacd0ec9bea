#include "analyzer/render/renderer.h"

#include "analyzer/render/grid.h"
#include "analyzer/render/json_writer.h"
#include "common/store/sql.h"

enum { MOST_ALIGNED_CELLS = 20000 };

typedef struct {
    FILE *out;
    json_writer json;
    bool aligned;
    size_t column_count;
    ARRAY(char *) held; /* cells that wait for the widths of their columns */
} result_writer;

static char *spell_value(const sql_value *value)
{
    if (value->type != SQL_BLOB)
        return memory_copy_text(value->text);
    char *digits = memory_allocate(value->length + 1, 2);
    for (size_t i = 0; i < value->length; i++)
        snprintf(digits + 2 * i, 3, "%02x", (unsigned char)value->text[i]);
    return digits;
}

static void write_held(result_writer *self)
{
    size_t count = self->column_count;
    SCOPED size_t *widths = memory_allocate(count, sizeof *widths);
    for (size_t i = 0; self->aligned && i < self->held.count; i++)
        widths[i % count] = number_max(widths[i % count], grid_text_width(self->held.items[i]));
    for (size_t i = 0; i < self->held.count; i++) {
        SCOPED char *cell = self->held.items[i];
        text_write_safe(self->out, cell);
        if (i % count + 1 == count)
            putc('\n', self->out);
        else if (self->aligned)
            fprintf(self->out, "%*s", (int)(widths[i % count] - grid_text_width(cell) + 2), "");
        else
            putc('\t', self->out);
    }
    self->held.count = 0;
}

static bool write_text_row(void *context, size_t column_count, const char *const *names,
                           const sql_value *values)
{
    result_writer *self = context;
    if (values == NULL || !self->aligned || self->held.count > MOST_ALIGNED_CELLS)
        write_held(self);
    self->column_count = column_count;
    for (size_t i = 0; i < column_count; i++)
        *ARRAY_PUSH(self->held) =
            values != NULL ? spell_value(&values[i]) : memory_copy_text(names[i]);
    return !ferror(self->out);
}

static bool write_json_row(void *context, size_t column_count, const char *const *names,
                           const sql_value *values)
{
    result_writer *self = context;
    if (values == NULL)
        return true;
    json_begin_object(&self->json, NULL);
    for (size_t i = 0; i < column_count; i++) {
        SCOPED char *text = spell_value(&values[i]);
        if (values[i].type == SQL_INTEGER)
            json_literal(&self->json, names[i], text);
        else if (values[i].type == SQL_REAL)
            json_real(&self->json, names[i], strtod(text, NULL));
        else
            json_string(&self->json, names[i], values[i].type == SQL_NULL ? NULL : text);
    }
    json_end_object(&self->json);
    return !ferror(self->out);
}

bool render_sql(FILE *out, profile_source *file, const char *sql, bool as_json, error *failure)
{
    result_writer self = {
        .out = out, .json = {.out = out, .line_depth = 1}, .aligned = isatty(fileno(out))};
    if (as_json)
        json_begin_array(&self.json, NULL);
    bool done = store_query(file->file, &file->loaded, sql,
                            as_json ? write_json_row : write_text_row, &self, failure);
    if (as_json)
        json_end_array(&self.json);
    write_held(&self);
    ARRAY_FREE(self.held);
    return done;
}
