#include "analyzer/json/json.h"

#include "analyzer/sections/sections.h"

bool render_json(FILE *out, const report *whole, error *failure)
{
    SCOPED_BY(site_detail_free) site_detail detail = {0};
    uint32_t site_id = whole->options->site;
    if (site_id != 0 && !site_detail_find(whole, site_id, false, &detail, failure))
        return false;
    json_writer json = {.out = out, .line_depth = 2};
    sheet keys = {whole, .json = &json, .most_rows = sheet_top(whole, SIZE_MAX), .detailed = true};
    json_begin_object(&json, NULL);
    for (unsigned place = 1; place <= SECTION_COUNT; place++)
        for (size_t i = 0; i < SECTION_COUNT; i++)
            if (SECTIONS[i].json_place == place)
                SECTIONS[i].build(&keys);
    if (site_id != 0)
        section_site(&keys, &detail);
    json_end_object(&json);
    return true;
}
