/* Small vocabularies in stored objects: an enumeration's values by name. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <string.h>

/* The word's index in a list that ends with NULL, `absent` for NULL, or -1. */
static inline int word_index(const char *const *words, const char *word, int absent)
{
    if (word == NULL)
        return absent;
    for (int i = 0; words[i] != NULL; i++)
        if (strcmp(words[i], word) == 0)
            return i;
    return -1;
}

/* Whether the text is safe anywhere: ASCII letters and digits, and at least one. */
static inline bool is_plain_word(const char *text)
{
    return text != NULL && *text != '\0' && strlen(text) <= 64 &&
           text[strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS)] == '\0';
}
