#include "common/base/error.h"

#include <stdarg.h>
#include <string.h>

/* Formats apart from the field, because an argument may point into it. */
static void format_field(char *field, size_t size, const char *format, va_list args)
    G_GNUC_PRINTF(3, 0);

static void format_field(char *field, size_t size, const char *format, va_list args)
{
    g_autofree char *text = g_strdup_vprintf(format, args);
    g_strlcpy(field, text, size);
}

bool error_set(Error *err, ErrorKind kind, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    format_field(err->message, sizeof err->message, format, args);
    va_end(args);
    err->kind = kind;
    err->code[0] = err->detail[0] = err->hint[0] = '\0';
    return false;
}

bool error_detail(Error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    format_field(err->detail, sizeof err->detail, format, args);
    va_end(args);
    return false;
}

bool error_hint(Error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    format_field(err->hint, sizeof err->hint, format, args);
    va_end(args);
    return false;
}

bool error_context(Error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *context = g_strdup_vprintf(format, args);
    va_end(args);
    g_autofree char *message = g_strconcat(context, ": ", err->message, NULL);
    g_strlcpy(err->message, message, sizeof err->message);
    return false;
}

bool error_stopped(Error *err)
{
    return error_set(err, ERROR_STOPPED, "stopped on request");
}

bool error_has_code(const Error *err, const char *code)
{
    return strcmp(err->code, code) == 0;
}

int error_exit_status(const Error *err)
{
    switch (err->kind) {
    case ERROR_STOPPED:
        return 0;
    case ERROR_USAGE:
        return 2;
    case ERROR_DECISION:
        return 3;
    default:
        return 1;
    }
}
