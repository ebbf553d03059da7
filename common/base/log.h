/*
 * Log lines on standard error, plain or JSON. Registered secrets are masked and control characters
 * escaped, so users' text can neither leak a password nor forge a line. Safe from any thread.
 */
#pragma once

#include "common/base/error.h"

typedef enum { LOG_DEBUG, LOG_INFO, LOG_WARNING, LOG_ERROR } LogLevel;

/* Call before threads start. */
void log_configure(LogLevel least, bool json);
void log_add_secret(const char *secret);
/* Returns a copy of the text with every registered secret masked. */
char *log_redact(const char *text);
/* The same, as valid UTF-8 with control characters escaped, for one line of any output. */
char *log_printable(const char *text);

/* Whether a person is watching: plain lines go to a terminal that can move its cursor. */
bool log_is_interactive(void);
/* Keeps these whole lines below the log, in place of the last ones; "" removes them. */
void log_set_footer(const char *lines);

void log_write(LogLevel level, const char *format, ...) G_GNUC_PRINTF(2, 3);
void log_failure(LogLevel level, const Error *err);

#define log_debug(...) log_write(LOG_DEBUG, __VA_ARGS__)
#define log_info(...) log_write(LOG_INFO, __VA_ARGS__)
#define log_warning(...) log_write(LOG_WARNING, __VA_ARGS__)
