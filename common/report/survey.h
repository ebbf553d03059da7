/* The whole pipeline as the store shows it: each program's report, and what follows from them. */
#pragma once

#include "common/report/status.h"

typedef struct {
    char *name;        /* an importer's, or NULL */
    char *title;       /* "exporter", "importer" or "importer <name>" */
    Status *status;    /* NULL if it has never reported */
    const char *state; /* a RunState's name, "silent" or "never run" */
    bool alive;
    int64_t lag; /* or STATUS_UNKNOWN */
    int64_t backlog;
} Program;

typedef struct {
    int64_t now;
    GPtrArray *programs; /* Program: the exporter, then each importer */
} Survey;

Survey *survey_take(const Config *config, Side side, Store *store, Error *err);
void survey_free(Survey *survey);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Survey, survey_free)

void survey_print(const Survey *survey, GString *out);
cJSON *survey_to_json(const Survey *survey);
