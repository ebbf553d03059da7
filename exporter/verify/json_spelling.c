#include "exporter/verify/json_spelling.h"

#include <string.h>

#define MAX_DEPTH 2000
#define MAX_EXPONENT 200000

typedef struct {
    const char *at, *end;
    Spelling spelling;
    GString *out;
    GString *string; /* the latest one, unescaped */
} Speller;

/* An object's member, as a range of the output. */
typedef struct {
    size_t start, size;
    size_t name_start, name_size; /* in the object's unescaped names */
    bool replaced;
} Member;

static bool spell_value(Speller *speller, unsigned depth);

static char next(Speller *speller)
{
    while (speller->at < speller->end && g_ascii_isspace(*speller->at))
        speller->at++;
    return speller->at < speller->end ? *speller->at : '\0';
}

static bool accept(Speller *speller, char expected)
{
    bool found = next(speller) == expected;
    speller->at += found;
    return found;
}

static void put_separator(const Speller *speller, char separator)
{
    g_string_append_c(speller->out, separator);
    if (speller->spelling == SPELLING_JSONB)
        g_string_append_c(speller->out, ' ');
}

static gunichar take_code_unit(Speller *speller)
{
    gunichar unit = 0;
    for (int i = 0; i < 4 && speller->at < speller->end; i++)
        unit = unit * 16 + (gunichar)(g_ascii_xdigit_value(*speller->at++) & 15);
    return unit;
}

static const char escape_letters[] = "bfnrt\"\\", escaped_bytes[] = "\b\f\n\r\t\"\\";

static void unescape(Speller *speller)
{
    char letter = *speller->at++;
    const char *known = memchr(escape_letters, letter, sizeof escape_letters - 1);
    if (letter != 'u') {
        g_string_append_c(speller->string, known ? escaped_bytes[known - escape_letters] : letter);
        return;
    }
    gunichar code = take_code_unit(speller);
    if ((code & 0xfc00) == 0xd800 && speller->end - speller->at >= 6 && *speller->at == '\\') {
        speller->at += strlen("\\u");
        code = 0x10000 + ((code & 0x3ff) << 10) + (take_code_unit(speller) & 0x3ff);
    }
    g_string_append_unichar(speller->string, code);
}

static void put_escaped(GString *out, const GString *string)
{
    g_string_append_c(out, '"');
    for (size_t i = 0; i < string->len; i++) {
        char byte = string->str[i];
        if ((byte & ~31) != 0 && byte != '"' && byte != '\\') {
            g_string_append_c(out, byte);
            continue;
        }
        const char *known = memchr(escaped_bytes, byte, sizeof escaped_bytes - 1);
        if (known != NULL)
            g_string_append_printf(out, "\\%c", escape_letters[known - escaped_bytes]);
        else
            g_string_append_printf(out, "\\u%04x", (unsigned)byte);
    }
    g_string_append_c(out, '"');
}

static bool spell_string(Speller *speller)
{
    if (!accept(speller, '"'))
        return false;
    const char *start = speller->at - 1;
    bool escaped = false;
    g_string_truncate(speller->string, 0);
    while (speller->at < speller->end && *speller->at != '"') {
        char byte = *speller->at++;
        escaped |= byte == '\\';
        if (byte == '\\' && speller->at < speller->end)
            unescape(speller);
        else
            g_string_append_c(speller->string, byte);
    }
    if (!accept(speller, '"'))
        return false;
    if (escaped && speller->spelling != SPELLING_STRIPPED)
        put_escaped(speller->out, speller->string);
    else
        g_string_append_len(speller->out, start, speller->at - start);
    return true;
}

/* As PostgreSQL prints a numeric: the exponent moves the point, and zero has no sign. */
static bool put_decimal(GString *out, const char *token, size_t size)
{
    g_autofree char *digits = g_strndup(token + (*token == '-'), size - (*token == '-'));
    char *mark = digits + strcspn(digits, "eE");
    int64_t exponent = *mark == '\0' ? 0 : g_ascii_strtoll(mark + 1, NULL, 10);
    if (exponent < -MAX_EXPONENT || exponent > MAX_EXPONENT)
        return false;
    *mark = '\0';
    char *point = strchrnul(digits, '.');
    int64_t whole = point - digits + exponent;
    if (*point == '.')
        memmove(point, point + 1, strlen(point));

    int64_t count = (int64_t)strlen(digits), zeroes = (int64_t)strspn(digits, "0");
    if (*token == '-' && zeroes < count)
        g_string_append_c(out, '-');
    for (int64_t i = zeroes < count ? MIN(zeroes, whole - 1) : whole - 1; i < MAX(count, whole);
         i++) {
        if (i == whole)
            g_string_append_c(out, '.');
        g_string_append_c(out, i >= 0 && i < count ? digits[i] : '0');
    }
    return true;
}

static bool spell_word(Speller *speller)
{
    const char *start = speller->at;
    while (speller->at < speller->end && (g_ascii_isalnum(*speller->at) || *speller->at == '-' ||
                                          *speller->at == '+' || *speller->at == '.'))
        speller->at++;
    size_t size = (size_t)(speller->at - start);
    if (size > 0 && speller->spelling == SPELLING_JSONB && !g_ascii_isalpha(*start))
        return put_decimal(speller->out, start, size);
    g_string_append_len(speller->out, start, (gssize)size);
    return size > 0;
}

static int by_name(const void *first, const void *second, void *names)
{
    const Member *a = first, *b = second;
    if (a->name_size != b->name_size)
        return a->name_size < b->name_size ? -1 : 1;
    return memcmp((char *)names + a->name_start, (char *)names + b->name_start, a->name_size);
}

static int by_place(const void *first, const void *second)
{
    const Member *a = first, *b = second;
    return (a->start > b->start) - (a->start < b->start);
}

/* Rewrites the members, which lie side by side at the end of the output from `start` on. */
static void arrange(const Speller *speller, GArray *members, const GString *names, size_t start)
{
    if (speller->spelling != SPELLING_STRIPPED) {
        g_array_sort_with_data(members, by_name, names->str);
        for (guint i = 1; i < members->len; i++) {
            Member *member = &g_array_index(members, Member, i);
            member[-1].replaced = by_name(member - 1, member, names->str) == 0;
        }
    }
    if (speller->spelling == SPELLING_COMPACT)
        g_array_sort(members, by_place);
    g_autofree char *unordered = g_memdup2(speller->out->str + start, speller->out->len - start);
    g_string_truncate(speller->out, start);
    for (guint i = 0; i < members->len; i++) {
        const Member *member = &g_array_index(members, Member, i);
        if (member->replaced)
            continue;
        if (speller->out->len > start)
            put_separator(speller, ',');
        g_string_append_len(speller->out, unordered + (member->start - start),
                            (gssize)member->size);
    }
}

static bool spell_members(Speller *speller, unsigned depth)
{
    g_autoptr(GArray) members = g_array_new(false, false, sizeof(Member));
    g_autoptr(GString) names = g_string_new(NULL);
    size_t start = speller->out->len;
    do {
        Member member = {.start = speller->out->len, .name_start = names->len};
        if (!spell_string(speller) || !accept(speller, ':'))
            return false;
        member.name_size = speller->string->len;
        g_string_append_len(names, speller->string->str, (gssize)member.name_size);
        put_separator(speller, ':');
        if (!spell_value(speller, depth))
            return false;
        member.size = speller->out->len - member.start;
        g_array_append_val(members, member);
    } while (accept(speller, ','));
    arrange(speller, members, names, start);
    return true;
}

static bool spell_elements(Speller *speller, unsigned depth)
{
    while (spell_value(speller, depth)) {
        if (!accept(speller, ','))
            return true;
        put_separator(speller, ',');
    }
    return false;
}

static bool spell_value(Speller *speller, unsigned depth)
{
    char first = next(speller);
    if (first != '{' && first != '[')
        return first == '"' ? spell_string(speller) : spell_word(speller);
    char last = first == '{' ? '}' : ']';
    speller->at++;
    g_string_append_c(speller->out, first);
    bool spelt =
        next(speller) == last ||
        (depth < MAX_DEPTH && (first == '{' ? spell_members : spell_elements)(speller, depth + 1));
    g_string_append_c(speller->out, last);
    return spelt && accept(speller, last);
}

Cell json_respell(Cell value, Spelling spelling, GString *room)
{
    if (spelling == SPELLING_GIVEN || value.state != CELL_VALUE)
        return value;
    g_autoptr(GString) string = g_string_new(NULL);
    Speller speller = {value.data, value.data + value.size, spelling, g_string_truncate(room, 0),
                       string};
    bool spelt = spell_value(&speller, 0) && next(&speller) == '\0';
    return spelt ? cell_of(room->str, room->len) : value;
}
