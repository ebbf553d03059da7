/* Reads compact JSON in place, keeping each number's text. Once `bad`, a scanner stays so. */
#pragma once

#include "common/batch/csv.h"

typedef struct {
    const char *at, *end;
    char *spare; /* for strings that cannot be borrowed; as much room as the text has bytes */
    bool bad;
} JsonScanner;

void scan_spoil(JsonScanner *scanner);
/* Steps over the character if it comes next. */
bool scan_accept(JsonScanner *scanner, char expected);
void scan_expect(JsonScanner *scanner, char expected);
/* `prefix`, of at most two bytes, is put before the string's own text. */
Cell scan_string(JsonScanner *scanner, const char *prefix);
/* A string, number, boolean (as "t" or "f") or null. Only a string gets the prefix. */
Cell scan_scalar(JsonScanner *scanner, const char *prefix);
