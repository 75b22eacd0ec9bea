/* Work that a site could plainly do without. */
#ifndef ANALYZER_QUERY_WASTE_H
#define ANALYZER_QUERY_WASTE_H

#include "common/model/profile.h"

typedef enum {
    WASTE_REGROWTH,  /* blocks replaced by larger ones, which a reserve would end */
    WASTE_TEMPORARY, /* blocks freed at once */
    WASTE_COPIES,    /* large copies, repeated */
} waste_kind;

typedef struct {
    waste_kind kind;
    uint32_t site;
    uint64_t calls, bytes; /* for temporary blocks, `bytes` assumes the site's mean size */
    double share;          /* of the run's calls or bytes, whichever is higher */
} waste;

typedef ARRAY(waste) waste_list;

/* Replaces `*out` with the findings that matter to the run as a whole, the largest share first. */
void waste_find(const profile *run, const site_list *sites, waste_list *out);

#endif
