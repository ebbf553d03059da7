/* Shared by the code that reads publications and the code that changes them. */
#pragma once

#include "exporter/follow/publication.h"

typedef struct {
    int64_t id;
    char *table;   /* as SQL; or a schema's name */
    bool filtered; /* by rows or by columns */
} PublicationEntry;

/* The entry through which the publication carries the heap's changes, or NULL. */
const PublicationEntry *publication_entry(const Publication *publication, const SourceTable *table,
                                          const Heap *heap);
