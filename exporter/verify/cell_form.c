#include "exporter/verify/cell_form.h"

#include "common/base/digest.h"
#include "common/batch/fit.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define MD5_SIZE 16

/* GLib's MD5 is there even where OpenSSL is set to refuse it. */
struct Former {
    GChecksum *md5;
    GString *text;
};

Former *former_new(void)
{
    Former *former = g_new(Former, 1);
    *former = (Former){g_checksum_new(G_CHECKSUM_MD5), g_string_new(NULL)};
    return former;
}

void former_free(Former *former)
{
    g_checksum_free(former->md5);
    g_string_free(former->text, true);
    g_free(former);
}

static void md5(Former *former, Cell value, uint8_t digest[MD5_SIZE])
{
    size_t size = MD5_SIZE;
    g_checksum_reset(former->md5);
    g_checksum_update(former->md5, (const guchar *)value.data, value.size);
    g_checksum_get_digest(former->md5, digest, &size);
}

uint64_t former_hash(Former *former, const GString *text, unsigned digits)
{
    uint8_t digest[MD5_SIZE];
    uint64_t head = 0;
    md5(former, cell_of(text->str, text->len), digest);
    memcpy(&head, digest, sizeof head);
    return GUINT64_FROM_BE(head) >> (64 - 4 * digits);
}

static void append_digest(Former *former, GString *out, Cell value)
{
    uint8_t digest[MD5_SIZE];
    char hex[2 * MD5_SIZE + 1];
    md5(former, value, digest);
    hex_encode(digest, sizeof digest, hex);
    g_string_append_len(out, hex, 2 * MD5_SIZE);
}

static void append_chunked_digest(Former *former, GString *out, Cell hex)
{
    g_autoptr(GString) digests = g_string_new(NULL);
    for (size_t at = 0; at < hex.size; at += 2 * CHUNK_BYTES)
        append_digest(former, digests, cell_of(hex.data + at, MIN(hex.size - at, 2 * CHUNK_BYTES)));
    append_digest(former, out, cell_of(digests->str, digests->len));
}

static void append_cell(GString *out, Cell value)
{
    g_string_append_len(out, value.data, value.size);
}

static Cell trim_end(Cell value, char letter)
{
    while (value.size > 0 && value.data[value.size - 1] == letter)
        value.size--;
    return value;
}

static Cell without_zeroes(Cell value)
{
    return memchr(value.data, '.', value.size) == NULL ? value
                                                       : trim_end(trim_end(value, '0'), '.');
}

/* With a terminator. */
static GString *copy_of(Former *former, Cell value)
{
    return g_string_append_len(g_string_truncate(former->text, 0), value.data, value.size);
}

static Cell lower_case(Former *former, Cell value)
{
    return cell_of(g_string_ascii_down(copy_of(former, value))->str, value.size);
}

/* Text that `types` turns into a number may have blanks, a plus or zeroes in front. */
static void append_number(GString *out, Cell value)
{
    value = without_zeroes(trim_end(value, ' '));
    size_t start = 0;
    bool negative = false;
    for (; start < value.size && strchr(" +-0", value.data[start]) != NULL; start++)
        negative |= value.data[start] == '-';
    if (negative && start < value.size)
        g_string_append_c(out, '-');
    if (start == value.size || value.data[start] == '.')
        g_string_append_c(out, '0');
    append_cell(out, cell_of(value.data + start, value.size - start));
}

static void append_float(Former *former, GString *out, Cell value, Form form)
{
    const char *text = copy_of(former, value)->str;
    double number = form == FORM_REAL ? strtof(text, NULL) : g_ascii_strtod(text, NULL);
    if (number == 0 || !isfinite(number)) {
        g_string_append(out, number == 0     ? "0"
                             : isnan(number) ? "nan"
                             : number > 0    ? "inf"
                                             : "-in");
        return;
    }
    int exponent = (int)floor(log(fabs(number)) / log(2) + EXPONENT_SHIFT);
    exponent = CLAMP(exponent, -1022, 1023);
    g_string_append_printf(out, "%" PRId64 "e%d", (int64_t)ldexp(number, MANTISSA_BITS - exponent),
                           exponent);
}

static void cut_out(GString *text, const char *part)
{
    const char *found = strstr(text->str, part);
    if (found != NULL)
        g_string_erase(text, found - text->str, (gssize)strlen(part));
}

static void append_moment(Former *former, GString *out, Cell value)
{
    GString *text = copy_of(former, value);
    cut_out(text, "+00");
    g_string_truncate(text, without_zeroes(cell_of(text->str, text->len)).size);
    cut_out(text, " 00:00:00");
    append_cell(out, cell_of(text->str, text->len));
}

static bool is_true(Former *former, Cell value)
{
    const char *word = g_strstrip((char *)lower_case(former, value).data);
    return *word == 't' || *word == 'y' || *word == '1' || strcmp(word, "on") == 0;
}

static void append_json_on_redshift(Former *former, GString *out, Cell value)
{
    if (value.size == strlen("null") && memcmp(value.data, "null", value.size) == 0) {
        g_string_append_c(out, '-');
    } else if (value.size <= REDSHIFT_MAX_STRING) {
        append_digest(former, out, value);
    } else {
        GString *hex = g_string_set_size(former->text, 2 * (size_t)value.size);
        hex_encode(value.data, value.size, hex->str);
        append_chunked_digest(former, out, cell_of(hex->str, hex->len));
    }
}

static void append_value(Former *former, GString *out, Form form, Cell value, bool redshift)
{
    switch (form) {
    case FORM_PRESENCE:
        g_string_append_c(out, '?');
        break;
    case FORM_BOOLEAN:
        g_string_append_c(out, is_true(former, value) ? 't' : 'f');
        break;
    case FORM_NUMBER:
        append_number(out, value);
        break;
    case FORM_LONG_NUMBER:
        append_digest(former, out, without_zeroes(value));
        break;
    case FORM_REAL:
    case FORM_DOUBLE:
        append_float(former, out, value, form);
        break;
    case FORM_MOMENT:
        append_moment(former, out, value);
        break;
    case FORM_UUID:
        append_cell(out, lower_case(former, value));
        break;
    case FORM_TEXT:
    case FORM_PADDED:
        append_digest(former, out, form == FORM_PADDED ? trim_end(value, ' ') : value);
        break;
    case FORM_BINARY:
        (redshift && value.size > 2 * CHUNK_BYTES ? append_chunked_digest : append_digest)(
            former, out, lower_case(former, value));
        break;
    case FORM_JSON:
        (redshift ? append_json_on_redshift : append_digest)(former, out, value);
        break;
    }
}

void former_append(Former *former, GString *out, Form form, Cell value, Engine engine)
{
    if (value.state == CELL_VALUE)
        append_value(former, out, form, value.size > 0 ? value : cell_of("", 0),
                     engine == ENGINE_REDSHIFT);
    else
        g_string_append_c(out, '-');
    g_string_append_c(out, ',');
}
