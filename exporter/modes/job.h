/* One table's part in one run: decides from its record what to send, and makes the next record. */
#pragma once

#include "exporter/export.h"
#include "exporter/verify/verifier.h"

typedef struct {
    TablePlan *plan;
    const cJSON
        *before; /* the table's record, or NULL if the table must be copied whatever it is */
    cJSON *after;
    GPtrArray *steps;
    bool needs_copier; /* then call job_copied once its rows are gathered */
    bool needs_tap;    /* and take their fingerprint on the way */
    bool is_news;      /* `after` is worth a batch even if there are no steps */
    bool failed;
    Errand *errand; /* set by job_verify, with the step that follows the others */
    Step *sums;
} Job;

/* `record` is the table's stored one, or NULL; it must outlive the job. */
Job *job_new(Export *export, const TablePlan *plan, const cJSON *record);
void job_free(Job *job);

/* What a record must have been made under, to be of use. The caller frees it. */
char *job_signature(const TablePlan *plan);
/* Whether someone has asked for a copy since the record was made. */
bool job_is_requested(Export *export, const TablePlan *plan, const cJSON *record);

/* Reads what the mode needs. `sighting` and `open` are as for cursor_advance. */
bool job_examine(Job *job, Export *export, Source *reader, const cJSON *sighting, char *const *open,
                 Error *err);
/* Last in the snapshot: repairs and sums the table, if that has been asked for. */
bool job_verify(Job *job, Export *export, Source *reader, Error *err);
/* `fingerprint` is that of the copied rows, or NULL if job_examine has taken it. */
void job_copied(Job *job, const char *copy, const char *fingerprint);
