#include "common/config/syntax.h"

#include "common/config/config.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define NO_BREAK_SPACE "\xC2\xA0"
#define DEEPEST 8
/* libconfig wraps a number of more than 32 bits without a word. */
#define MOST_DIGITS 9
/* libconfig takes quadratic time over the keys of one group. */
#define MOST_KEYS 2000

static bool read_file(const char *path, GString *text, Error *err)
{
    FILE *file = fopen(path, "rbe");
    char chunk[16384];
    size_t size = 0;
    while (file != NULL && text->len <= CONFIG_MAX_BYTES &&
           (size = fread(chunk, 1, sizeof chunk, file)) > 0)
        g_string_append_len(text, chunk, (gssize)size);
    int cause = file == NULL || ferror(file) ? errno : 0;
    if (file != NULL)
        (void)fclose(file);
    if (cause != 0) {
        error_set(err, ERROR_USAGE, "cannot read the configuration %s: %s", path,
                  g_strerror(cause));
        return error_hint(err, "Name the file with -c FILE. The init command writes one.");
    }
    return text->len <= CONFIG_MAX_BYTES ||
           error_set(err, ERROR_USAGE, "%s: the configuration is larger than the limit of %zu MB",
                     path, CONFIG_MAX_BYTES >> 20);
}

/* Drops a byte order mark, and ends every line, the last too, with a line feed. */
static void normalise_lines(GString *text)
{
    size_t kept = 0;
    size_t start = g_str_has_prefix(text->str, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    for (size_t i = start; i < text->len; i++) {
        if (text->str[i] != '\r')
            text->str[kept++] = text->str[i];
        else if (text->str[i + 1] != '\n')
            text->str[kept++] = '\n';
    }
    g_string_append_c(g_string_truncate(text, kept), '\n');
}

/* Past the string or comment that starts here; `at` if none does; NULL if it never ends. */
static char *skip_opaque(char *at)
{
    if (*at == '#' || strncmp(at, "//", 2) == 0)
        return strchr(at, '\n');
    if (strncmp(at, "/*", 2) == 0) {
        char *end = strstr(at + 2, "*/");
        return end == NULL ? NULL : end + 2;
    }
    if (*at != '"')
        return at;
    for (at++; *at != '"'; at += *at == '\\' ? 2 : 1)
        if (*at == '\0')
            return NULL;
    return at + 1;
}

typedef struct {
    char *at;
    char *comma; /* the last token, if it was a comma */
    size_t depth;
    unsigned keys[DEEPEST + 1];
} Scan;

static const char *scan_symbol(Scan *scan)
{
    char symbol = *scan->at;
    if (symbol == '\'' || (unsigned char)symbol > 127)
        return "text must stand in straight double quotes (\")";
    if (symbol == '@')
        return "text must stand in double quotes, and @include is not supported";
    if (strspn(scan->at, G_CSET_DIGITS) > MOST_DIGITS)
        return "the number is too large; sizes and durations stand in quotes, with a unit";
    if (strchr("{([", symbol) != NULL) {
        if (++scan->depth > DEEPEST)
            return "brackets are nested too deeply";
        scan->keys[scan->depth] = 0;
    } else if (strchr("})]", symbol) != NULL) {
        scan->depth -= scan->depth > 0;
        if (scan->comma != NULL)
            *scan->comma = ' ';
    } else if (strchr("=:", symbol) != NULL && ++scan->keys[scan->depth] > MOST_KEYS) {
        return "a group has more than " G_STRINGIFY(MOST_KEYS) " keys";
    }
    if (!g_ascii_isspace(symbol))
        scan->comma = symbol == ',' ? scan->at : NULL;
    scan->at++;
    return NULL;
}

/* Blanks the trailing commas and pasted spaces that libconfig refuses. Returns a fault, or NULL. */
static const char *tidy(Scan *scan)
{
    const char *fault = NULL;
    while (fault == NULL && *scan->at != '\0') {
        if (strncmp(scan->at, NO_BREAK_SPACE, 2) == 0)
            scan->at[0] = scan->at[1] = ' ';
        char *end = skip_opaque(scan->at);
        if (end == NULL)
            return "a string or comment is never closed; a quote is missing here or above";
        if (*scan->at == '"')
            scan->comma = NULL;
        if (end == scan->at)
            fault = scan_symbol(scan);
        else
            scan->at = end;
    }
    return fault;
}

static bool fail_at(const char *path, const char *text, const char *at, const char *fault,
                    Error *err)
{
    int line = 1;
    for (; text < at; text++)
        line += *text == '\n';
    return error_set(err, ERROR_USAGE, "%s:%d: %s", path, line, fault);
}

bool syntax_read(const char *path, config_t *tree, Error *err)
{
    config_init(tree);
    g_autoptr(GString) text = g_string_new(NULL);
    if (!read_file(path, text, err))
        return false;
    normalise_lines(text);
    const char *invalid = NULL;
    if (!g_utf8_validate_len(text->str, text->len, &invalid)) {
        fail_at(path, text->str, invalid, "the file's encoding is not UTF-8", err);
        return error_hint(err, "Save it as UTF-8.");
    }
    Scan scan = {.at = text->str};
    const char *fault = tidy(&scan);
    if (fault != NULL)
        return fail_at(path, text->str, scan.at, fault, err);
    if (config_read_string(tree, text->str) == CONFIG_TRUE)
        return true;
    error_set(err, ERROR_USAGE, "%s:%d: %s", path, config_error_line(tree),
              config_error_text(tree));
    return error_hint(err, "Write each key once, as key = \"value\"; with sizes and durations in "
                           "quotes too. Groups stand in { }, and a list of groups in ( ) with "
                           "commas between them.");
}
