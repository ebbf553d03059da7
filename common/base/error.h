/*
 * Errors are values. The layer that sees the SQLSTATE or HTTP status picks the kind, callers add
 * context, and whoever handles the error logs it, once.
 *
 * The message is a lower-case line naming object and cause ("could not" if a retry might work,
 * "cannot" if it never will); the detail gives facts and the hint gives the fix, in sentences.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef enum {
    ERROR_FAILED,    /* lasting; exit status 1 */
    ERROR_TRANSIENT, /* may pass: a daemon tries again; exit status 1 */
    ERROR_USAGE,     /* wrong usage or configuration; exit status 2 */
    ERROR_DECISION,  /* a person must decide; exit status 3 */
    ERROR_STOPPED,   /* a signal asked for a stop; exit status 0 */
} ErrorKind;

typedef struct {
    ErrorKind kind;
    char code[48]; /* the SQLSTATE or AWS error code, if there is one */
    char message[768];
    char detail[1024];
    char hint[1024];
} Error;

/* All of these return false, so that a failure is `return error_set(...)`. */
bool error_set(Error *err, ErrorKind kind, const char *format, ...) G_GNUC_PRINTF(3, 4);
bool error_detail(Error *err, const char *format, ...) G_GNUC_PRINTF(2, 3);
bool error_hint(Error *err, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Puts "context: " before the message. */
bool error_context(Error *err, const char *format, ...) G_GNUC_PRINTF(2, 3);
bool error_stopped(Error *err);

bool error_has_code(const Error *err, const char *code);
int error_exit_status(const Error *err);
