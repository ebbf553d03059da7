#include "common/base/log.h"

#include "common/base/clock.h"
#include "common/base/json.h"
#include "common/base/thread.h"

#include <stdio.h>
#include <string.h>

static const char *const level_names[] = {"debug", "info", "warning", "error"};

static LogLevel least_level = LOG_INFO;
static bool as_json;

static pthread_mutex_t secrets_lock = PTHREAD_MUTEX_INITIALIZER;
static GPtrArray *secrets;

void log_configure(LogLevel least, bool json)
{
    least_level = least;
    as_json = json;
}

void log_add_secret(const char *secret)
{
    if (secret == NULL || *secret == '\0')
        return;
    LOCKED(&secrets_lock);
    if (secrets == NULL)
        secrets = g_ptr_array_new();
    if (!g_ptr_array_find_with_equal_func(secrets, secret, g_str_equal, NULL))
        g_ptr_array_add(secrets, g_strdup(secret));
}

char *log_redact(const char *text)
{
    GString *clean = g_string_new(text);
    LOCKED(&secrets_lock);
    for (guint i = 0; secrets != NULL && i < secrets->len; i++)
        g_string_replace(clean, secrets->pdata[i], "***", 0);
    return g_string_free(clean, false);
}

static char *printable(const char *text)
{
    g_autofree char *redacted = log_redact(text);
    return g_utf8_make_valid(redacted, -1);
}

static void append_plain(GString *line, const char *label, const char *text)
{
    if (*text == '\0')
        return;
    g_autofree char *clean = printable(text);
    g_string_append(line, label);
    for (const char *c = clean; *c != '\0'; c++) {
        if (g_ascii_iscntrl(*c))
            g_string_append_printf(line, "\\x%02x", (unsigned)*c);
        else
            g_string_append_c(line, *c);
    }
    g_string_append_c(line, '\n');
}

static void add_json(cJSON *record, const char *key, const char *text)
{
    g_autofree char *clean = *text == '\0' ? NULL : printable(text);
    json_add_string(record, key, clean);
}

static void emit(LogLevel level, const char *message, const char *detail, const char *hint)
{
    char now[TIME_TEXT_SIZE];
    clock_format(g_get_real_time(), now);
    g_autoptr(GString) line = g_string_new(NULL);
    if (as_json) {
        g_autoptr(cJSON) record = cJSON_CreateObject();
        json_add_string(record, "time", now);
        json_add_string(record, "level", level_names[level]);
        add_json(record, "message", message);
        add_json(record, "detail", detail);
        add_json(record, "hint", hint);
        g_autofree char *text = json_print(record);
        g_string_printf(line, "%s\n", text);
    } else {
        g_string_printf(line, "%.23sZ %s: ", now, level_names[level]);
        append_plain(line, "", message);
        append_plain(line, "  detail: ", detail);
        append_plain(line, "  hint: ", hint);
    }
    (void)fputs(line->str, stderr);
}

void log_write(LogLevel level, const char *format, ...)
{
    if (level < least_level)
        return;
    va_list args;
    va_start(args, format);
    g_autofree char *message = g_strdup_vprintf(format, args);
    va_end(args);
    emit(level, message, "", "");
}

void log_failure(LogLevel level, const Error *err)
{
    if (level >= least_level)
        emit(level, err->message, err->detail, err->hint);
}
