/* What the live view shows, as plain text of a given size, and what each key does to it. */
#pragma once

#include "analyzer/watch/moment.h"

typedef enum { VIEW_UP = 256, VIEW_DOWN, VIEW_OPEN, VIEW_BACK } view_key; /* or a character */

/* Start one as all zeroes, and give it a moment with view_advance. */
typedef struct {
    moment *shown;
    uint64_t rate; /* bytes a second */
    listing_kind listing;
    share_order order;
    bool paused;
    heap_share_list rows;
    size_t chosen;    /* among the rows */
    uint32_t site_id; /* the one that is open, when stacks are listed */
} view;

/* Takes over a newer moment. The open site and the chosen row stay what they were. */
void view_advance(view *self, moment *next);
void view_press(view *self, int key);
void view_free(view *self);

/* Writes at most `height` lines. Returns the number of the line to highlight, or -1. */
int view_write(const view *self, FILE *out, size_t width, size_t height, bool unicode);

/* One line of the totals, with the site that has gained most. */
void view_write_line(const view *self, FILE *out);
