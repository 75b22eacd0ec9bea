/* The JSON report. docs/analyzer.md has the keys. */
#ifndef ANALYZER_JSON_JSON_H
#define ANALYZER_JSON_JSON_H

#include "analyzer/render/renderer.h"

renderer render_json;

#endif
