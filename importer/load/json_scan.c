#include "importer/load/json_scan.h"

#include <string.h>

#define DEEPEST 1000
#define HIGH_SURROGATE 0xD800U
#define LOW_SURROGATE 0xDC00U
#define SURROGATE_BITS 0x3FFU

void json_skip_space(const char **at)
{
    while (**at == ' ' || **at == '\t' || **at == '\r' || **at == '\n')
        (*at)++;
}

bool json_take(const char **at, char symbol)
{
    json_skip_space(at);
    bool found = **at == symbol;
    *at += found;
    return found;
}

/* Reads \uXXXX; 0 if that is not there. */
static gunichar scan_code_unit(const char **at)
{
    if (strncmp(*at, "\\u", 2) != 0)
        return 0;
    gunichar unit = 0;
    for (int i = 2; i < 6; i++) {
        if (!g_ascii_isxdigit((*at)[i]))
            return 0;
        unit = unit << 4 | (gunichar)g_ascii_xdigit_value((*at)[i]);
    }
    *at += 6;
    return unit;
}

/* 0 for an escape that is wrong. */
static gunichar scan_escape(const char **at)
{
    static const char escapes[] = "\"\\/bfnrt";
    const char *simple = (*at)[1] == '\0' ? NULL : strchr(escapes, (*at)[1]);
    if (simple != NULL) {
        *at += 2;
        return (gunichar) "\"\\/\b\f\n\r\t"[simple - escapes];
    }
    gunichar unit = scan_code_unit(at);
    if ((unit & ~SURROGATE_BITS) != HIGH_SURROGATE)
        return (unit & ~SURROGATE_BITS) == LOW_SURROGATE ? 0 : unit;
    gunichar low = scan_code_unit(at);
    if ((low & ~SURROGATE_BITS) != LOW_SURROGATE)
        return 0;
    return 0x10000 + ((unit & SURROGATE_BITS) << 10 | (low & SURROGATE_BITS));
}

bool json_scan_string(const char **at, GString *out)
{
    if (!json_take(at, '"'))
        return false;
    for (;;) {
        const char *end = *at;
        while ((unsigned char)*end >= ' ' && *end != '"' && *end != '\\')
            end++;
        if (out != NULL)
            g_string_append_len(out, *at, end - *at);
        *at = end + (*end == '"');
        if (*end != '\\')
            return *end == '"';
        gunichar letter = scan_escape(at);
        if (letter == 0)
            return false;
        if (out != NULL)
            g_string_append_unichar(out, letter);
    }
}

static bool scan_digits(const char **at)
{
    const char *start = *at;
    while (g_ascii_isdigit(**at))
        (*at)++;
    return *at > start;
}

static bool scan_number(const char **at)
{
    *at += **at == '-';
    if (**at == '0')
        (*at)++;
    else if (!scan_digits(at))
        return false;
    if (**at == '.') {
        (*at)++;
        if (!scan_digits(at))
            return false;
    }
    if (**at != 'e' && **at != 'E')
        return true;
    (*at)++;
    *at += **at == '+' || **at == '-';
    return scan_digits(at);
}

static bool scan_word(const char **at, const char *word)
{
    bool found = strncmp(*at, word, strlen(word)) == 0;
    *at += found ? strlen(word) : 0;
    return found;
}

static bool scan_nested(const char **at, int depth)
{
    json_skip_space(at);
    if (**at == '"')
        return json_scan_string(at, NULL);
    if (**at != '{' && **at != '[')
        return g_ascii_isalpha(**at)
                   ? scan_word(at, "null") || scan_word(at, "true") || scan_word(at, "false")
                   : scan_number(at);
    if (depth == DEEPEST)
        return false;
    char close = *(*at)++ == '{' ? '}' : ']';
    if (json_take(at, close))
        return true;
    do {
        if (close == '}' && !(json_scan_string(at, NULL) && json_take(at, ':')))
            return false;
        if (!scan_nested(at, depth + 1))
            return false;
    } while (json_take(at, ','));
    return json_take(at, close);
}

bool json_scan_value(const char **at)
{
    return scan_nested(at, 0);
}

bool json_scan_not_finite(const char *start, const char **at)
{
    json_skip_space(&start);
    bool found =
        scan_word(&start, "NaN") || scan_word(&start, "Infinity") || scan_word(&start, "-Infinity");
    *at = found ? start : *at;
    return found;
}
