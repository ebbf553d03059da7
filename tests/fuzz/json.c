/* Respelling JSON a second time must change nothing. */
#include "tests/fuzz/fuzz.h"

#include "exporter/verify/json_spelling.h"

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    g_autoptr(GString) room = g_string_new(NULL), second_room = g_string_new(NULL);
    for (Spelling spelling = SPELLING_STRIPPED; spelling < SPELLING_JSONB; spelling++) {
        Cell once = json_respell(cell_of(data, size), spelling, room);
        Cell twice = json_respell(once, spelling, second_room);
        g_assert(once.size == twice.size &&
                 (size == 0 || !memcmp(once.data, twice.data, once.size)));
    }
    json_respell(cell_of(data, size), SPELLING_JSONB, room);
    return 0;
}
