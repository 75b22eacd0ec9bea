/* How reports and messages speak of a process. */
#pragma once

#include "common/model/catalog.h"

/* "exit 0", "killed by SIGKILL" */
quantity process_describe_end(const process *one);

typedef struct {
    char text[160];
} process_label;

/* "process 4 (sleep 10)", or "process 4 (sleep 10, killed by SIGTERM)". The program's folder is
 * left out, and a long command is cut. */
process_label process_describe(const run_catalog *catalog, uint32_t id);
