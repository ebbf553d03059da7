/* Finds the known word that a mistyped one was most likely meant to be. */
#pragma once

#include <stddef.h>

/* Start from {.typed = word}. Borrows every word. */
typedef struct {
    const char *typed;
    const char *best; /* NULL until a word is offered */
    size_t distance;  /* edits from `typed` to `best`, letter case aside */
} Nearest;

void nearest_offer(Nearest *nearest, const char *known);
