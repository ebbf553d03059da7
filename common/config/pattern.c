#include "common/config/pattern.h"

#include <string.h>

#define LONGEST_PART 512

typedef struct {
    char letter;
    bool quoted;
} Symbol;

typedef struct {
    Symbol symbols[LONGEST_PART];
    size_t length;
} Part;

static bool is_wildcard(Symbol symbol)
{
    return symbol.letter == '*' && !symbol.quoted;
}

static char folded(Symbol symbol)
{
    return symbol.quoted ? symbol.letter : g_ascii_tolower(symbol.letter);
}

/* Reads up to a dot or the end, and returns that place, or NULL if the part is malformed. */
static const char *read_part(const char *text, Part *part)
{
    bool quoted = false;
    part->length = 0;
    for (text += strspn(text, " \t"); *text != '\0' && (quoted || *text != '.'); text++) {
        if (*text == '"' && !(quoted && text[1] == '"')) {
            quoted = !quoted;
            continue;
        }
        if (part->length == LONGEST_PART)
            return NULL;
        text += *text == '"';
        part->symbols[part->length++] = (Symbol){*text, quoted};
    }
    while (part->length > 0 && !part->symbols[part->length - 1].quoted &&
           g_ascii_isspace(part->symbols[part->length - 1].letter))
        part->length--;
    return quoted || part->length == 0 ? NULL : text;
}

/* The number of parts, 1 or 2, or 0 if the text is malformed. */
static size_t read_parts(const char *text, Part parts[2])
{
    for (size_t count = 0; count < 2; text++) {
        text = read_part(text, &parts[count++]);
        if (text == NULL)
            return 0;
        if (*text == '\0')
            return count;
    }
    return 0;
}

static bool glob_matches(const Part *part, const char *name, bool fold)
{
    size_t at = 0;
    size_t after_wildcard = 0;
    const char *resume = NULL;
    while (*name != '\0') {
        const Symbol *symbol = at < part->length ? &part->symbols[at] : NULL;
        if (symbol != NULL && is_wildcard(*symbol)) {
            after_wildcard = ++at;
            resume = name;
        } else if (symbol != NULL && *name == (fold ? folded(*symbol) : symbol->letter)) {
            at++;
            name++;
        } else if (resume != NULL) {
            at = after_wildcard;
            name = ++resume;
        } else {
            return false;
        }
    }
    while (at < part->length && is_wildcard(part->symbols[at]))
        at++;
    return at == part->length;
}

static bool part_matches(const Part *part, const char *name)
{
    return glob_matches(part, name, true) || glob_matches(part, name, false);
}

bool table_pattern_matches(const char *pattern, const char *default_schema, const char *schema,
                           const char *name)
{
    Part parts[2];
    size_t count = read_parts(pattern, parts);
    if (count == 0 || !part_matches(&parts[count - 1], name))
        return false;
    return count == 2 ? part_matches(&parts[0], schema) : g_strcmp0(schema, default_schema) == 0;
}

static bool has_wildcard(const Part *part)
{
    for (size_t i = 0; i < part->length; i++)
        if (is_wildcard(part->symbols[i]))
            return true;
    return false;
}

static char *part_text(const Part *part)
{
    char *text = g_malloc0(part->length + 1);
    for (size_t i = 0; i < part->length; i++)
        text[i] = folded(part->symbols[i]);
    return text;
}

bool table_pattern_parse(const char *text, char **schema, char **name, Error *err)
{
    Part parts[2];
    size_t count = read_parts(text, parts);
    *schema = *name = NULL;
    if (count == 0) {
        error_set(err, ERROR_USAGE, "'%.200s' is not a table name", text);
        return error_hint(err, "Write table or schema.table, with double quotes around a part that "
                               "holds a dot, as in SQL.");
    }
    if (has_wildcard(&parts[0]) || has_wildcard(&parts[count - 1]))
        return true;
    *schema = count == 2 ? part_text(&parts[0]) : NULL;
    *name = part_text(&parts[count - 1]);
    return true;
}
