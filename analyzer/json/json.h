/* The JSON report. docs/analyzer.md has the keys. */
#pragma once

#include "analyzer/render/renderer.h"

renderer render_json;
