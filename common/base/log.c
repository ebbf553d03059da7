#include "common/base/log.h"

#include "common/base/clock.h"
#include "common/base/json.h"
#include "common/base/thread.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define LONGEST_ORDINARY_WORD 8
#define ERASE_LINE_ABOVE "\033[A\r\033[K"
#define WRAP_OFF "\033[?7l"
#define WRAP_ON "\033[?7h"

static const char *const level_names[] = {"debug", "info", "warning", "error"};

static LogLevel least_level = LOG_INFO;
static bool as_json;

static pthread_mutex_t secrets_lock = PTHREAD_MUTEX_INITIALIZER;
static GPtrArray *secrets;

static pthread_mutex_t output_lock = PTHREAD_MUTEX_INITIALIZER;
static char *footer;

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
    if (g_ptr_array_find_with_equal_func(secrets, secret, g_str_equal, NULL))
        return;
    /* Longest first, or masking a secret's part would leave the rest of it showing. */
    guint place = 0;
    while (place < secrets->len && strlen(secrets->pdata[place]) > strlen(secret))
        place++;
    g_ptr_array_insert(secrets, (gint)place, g_strdup(secret));
}

static bool is_word_letter(char letter)
{
    return g_ascii_isalnum(letter) || letter == '_' || letter == '-';
}

/* A short password, such as "shop", is no secret where it is only a part of some other word. */
static void mask(GString *text, const char *secret)
{
    size_t length = strlen(secret);
    for (size_t at = 0; at < text->len; at++) {
        const char *found = strstr(text->str + at, secret);
        if (found == NULL)
            return;
        at = (size_t)(found - text->str);
        bool inside = (at > 0 && is_word_letter(found[-1])) || is_word_letter(found[length]);
        if (inside && length <= LONGEST_ORDINARY_WORD)
            continue;
        g_string_insert(g_string_erase(text, (gssize)at, (gssize)length), (gssize)at, "***");
        at += strlen("***") - 1;
    }
}

char *log_redact(const char *text)
{
    GString *clean = g_string_new(text);
    LOCKED(&secrets_lock);
    for (guint i = 0; secrets != NULL && i < secrets->len; i++)
        mask(clean, secrets->pdata[i]);
    return g_string_free(clean, false);
}

static char *printable(const char *text)
{
    g_autofree char *redacted = log_redact(text);
    return g_utf8_make_valid(redacted, -1);
}

char *log_printable(const char *text)
{
    g_autofree char *clean = printable(text);
    GString *line = g_string_new(NULL);
    for (const char *c = clean; *c != '\0'; c++) {
        if (g_ascii_iscntrl(*c))
            g_string_append_printf(line, "\\x%02x", (unsigned)*c);
        else
            g_string_append_c(line, *c);
    }
    return g_string_free(line, false);
}

bool log_is_interactive(void)
{
    return !as_json && isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

/* Writes the lines where the footer was, then the footer: a new one, if that is not NULL. */
static void write_above_footer(const char *lines, const char *new_footer)
{
    g_autoptr(GString) out = g_string_new(NULL);
    LOCKED(&output_lock);
    for (const char *c = footer; c != NULL && (c = strchr(c, '\n')) != NULL; c++)
        g_string_append(out, ERASE_LINE_ABOVE);
    g_string_append(out, lines);
    if (new_footer != NULL) {
        g_free(footer);
        footer = *new_footer == '\0' ? NULL : g_strdup(new_footer);
    }
    if (footer != NULL)
        g_string_append_printf(out, WRAP_OFF "%s" WRAP_ON, footer);
    (void)fputs(out->str, stderr);
}

void log_set_footer(const char *lines)
{
    write_above_footer("", lines);
}

static void append_plain(GString *line, const char *label, const char *text)
{
    if (*text == '\0')
        return;
    g_autofree char *clean = log_printable(text);
    g_string_append_printf(line, "%s%s\n", label, clean);
}

static void add_json(cJSON *record, const char *key, const char *text)
{
    g_autofree char *clean = *text == '\0' ? NULL : printable(text);
    json_add_string(record, key, clean);
}

static void emit(LogLevel level, const char *message, const char *detail, const char *hint)
{
    int64_t now = g_get_real_time();
    char time[TIME_TEXT_SIZE];
    g_autoptr(GString) line = g_string_new(NULL);
    if (as_json) {
        g_autoptr(cJSON) record = cJSON_CreateObject();
        json_add_string(record, "time", clock_format_iso(now, time));
        json_add_string(record, "level", level_names[level]);
        add_json(record, "message", message);
        add_json(record, "detail", detail);
        add_json(record, "hint", hint);
        g_autofree char *text = json_print(record);
        g_string_printf(line, "%s\n", text);
    } else {
        g_string_printf(line, "%.23sZ %s: ", clock_format(now, time), level_names[level]);
        append_plain(line, "", message);
        append_plain(line, "  detail: ", detail);
        append_plain(line, "  hint: ", hint);
    }
    write_above_footer(line->str, NULL);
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
