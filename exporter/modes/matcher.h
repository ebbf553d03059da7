/*
 * Pairs an earlier and a later list of rows by the digests of their keys. Both lists are spread
 * over the lanes of a spool, and only one lane is in memory at a time.
 */
#pragma once

#include "common/base/error.h"
#include "exporter/modes/md5.h"

#define MATCHER_MAX_ROWS 250000000

typedef enum { LIST_EARLIER, LIST_LATER } List;

typedef struct {
    int64_t changed;   /* later rows that are new, or differ */
    int64_t marked;    /* those of them that are to be sent */
    int64_t vanished;  /* earlier rows whose key no later row has */
    int64_t surviving; /* the other earlier rows */
    bool key_repeats;  /* among the later rows */
} Matches;

typedef struct Matcher Matcher;

/* `sent` is as in a Comparison. */
Matcher *matcher_new(unsigned sent);
void matcher_free(Matcher *matcher);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Matcher, matcher_free)

/* Each list's rows are numbered from 0. */
bool matcher_add(Matcher *matcher, List list, Digest key, Digest row, Error *err);
bool matcher_finish(Matcher *matcher, Matches *matches, Error *err);
/* Whether that later row is to be sent, or that earlier row has vanished. */
bool matcher_marked(const Matcher *matcher, List list, uint32_t number);
