#include "exporter/changes/json_scanner.h"

#include <string.h>

void scan_spoil(JsonScanner *scanner)
{
    scanner->bad = true;
    scanner->at = scanner->end;
}

bool scan_accept(JsonScanner *scanner, char expected)
{
    bool found = scanner->at < scanner->end && *scanner->at == expected;
    scanner->at += found;
    return found;
}

void scan_expect(JsonScanner *scanner, char expected)
{
    if (!scan_accept(scanner, expected))
        scan_spoil(scanner);
}

/* PostgreSQL uses \u only for control characters, and its text never holds a NUL. */
static char scan_escape(JsonScanner *scanner)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const char *at = scanner->at;
    size_t left = (size_t)(scanner->end - at);
    const char *letter = left > 0 ? memchr(letters, *at, sizeof letters - 1) : NULL;
    if (letter != NULL) {
        scanner->at++;
        return meanings[letter - letters];
    }
    if (left >= 5 && memcmp(at, "u00", 3) == 0 && g_ascii_isxdigit(at[3]) &&
        g_ascii_isxdigit(at[4])) {
        int code = g_ascii_xdigit_value(at[3]) * 16 + g_ascii_xdigit_value(at[4]);
        scanner->at += 5;
        if (code > 0 && code < 128)
            return (char)code;
    }
    scan_spoil(scanner);
    return '?';
}

Cell scan_string(JsonScanner *scanner, const char *prefix)
{
    scan_expect(scanner, '"');
    const char *start = scanner->at;
    const char *quote = memchr(start, '"', (size_t)(scanner->end - start));
    if (quote == NULL) {
        scan_spoil(scanner);
        return cell_of("", 0);
    }
    if (*prefix == '\0' && memchr(start, '\\', (size_t)(quote - start)) == NULL) {
        scanner->at = quote + 1;
        return cell_of(start, (size_t)(quote - start));
    }

    char *text = scanner->spare;
    char *out = mempcpy(text, prefix, strlen(prefix));
    while (scanner->at < scanner->end && *scanner->at != '"') {
        char byte = *scanner->at++;
        *out++ = byte == '\\' ? scan_escape(scanner) : byte;
    }
    scan_expect(scanner, '"');
    scanner->spare = out;
    return cell_of(text, (size_t)(out - text));
}

static bool accept_word(JsonScanner *scanner, const char *word)
{
    size_t size = strlen(word);
    bool found = (size_t)(scanner->end - scanner->at) >= size && !memcmp(scanner->at, word, size);
    scanner->at += found ? size : 0;
    return found;
}

static bool in_number(char byte)
{
    return g_ascii_isdigit(byte) || byte == '-' || byte == '+' || byte == '.' || byte == 'e' ||
           byte == 'E';
}

Cell scan_scalar(JsonScanner *scanner, const char *prefix)
{
    const char *start = scanner->at;
    if (start < scanner->end && *start == '"')
        return scan_string(scanner, prefix);
    while (scanner->at < scanner->end && in_number(*scanner->at))
        scanner->at++;
    if (scanner->at > start)
        return cell_of(start, (size_t)(scanner->at - start));
    if (accept_word(scanner, "true"))
        return cell_of("t", 1);
    if (accept_word(scanner, "false"))
        return cell_of("f", 1);
    if (!accept_word(scanner, "null"))
        scan_spoil(scanner);
    return NULL_CELL;
}
