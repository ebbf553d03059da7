#include "exporter/tables/mask.h"

#include <string.h>

struct Masker {
    const TablePlan *plan;
    Cell *cells;
    char (*digests)[SHA256_HEX_SIZE];
};

Masker *masker_new(const TablePlan *plan)
{
    size_t count = plan->any_masked ? plan->shape->column_count : 0;
    Masker *masker = g_new(Masker, 1);
    *masker = (Masker){plan, g_new(Cell, count), g_malloc(count * SHA256_HEX_SIZE)};
    return masker;
}

void masker_free(Masker *masker)
{
    if (masker == NULL)
        return;
    g_free(masker->cells);
    g_free(masker->digests);
    g_free(masker);
}

Cell masker_cell(Masker *masker, size_t column, Cell value)
{
    const TablePlan *plan = masker->plan;
    if (!plan->masked[column] || value.state != CELL_VALUE)
        return value;
    uint8_t mac[SHA256_SIZE];
    hmac_sha256(plan->mask_key, strlen(plan->mask_key), value.data, value.size, mac);
    hex_encode(mac, sizeof mac, masker->digests[column]);
    return cell_of(masker->digests[column], 2 * sizeof mac);
}

const Cell *masker_row(Masker *masker, const Cell *cells)
{
    if (!masker->plan->any_masked)
        return cells;
    for (size_t i = 0; i < masker->plan->shape->column_count; i++)
        masker->cells[i] = masker_cell(masker, i, cells[i]);
    return masker->cells;
}
