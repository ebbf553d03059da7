#include "importer/load/input.h"

#include "common/base/stop.h"
#include "importer/load/inflate.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PIECE (1 << 16)

struct Input {
    const char *name;
    const char *encoding;
    const StoreConfig *like;
    int copy; /* an unnamed file that holds what a pipe gave, or -1 */
};

typedef struct {
    StoreConsumer *consume;
    void *context;
    const char *encoding;
    iconv_t converter;
    GString *pending; /* the start of a character that a piece cut through */
    int64_t line;
    bool begun;
} Decoder;

static bool fail_with_errno(Error *err)
{
    return error_set(err, errno == ENOENT || errno == EISDIR ? ERROR_USAGE : ERROR_FAILED, "%s",
                     g_strerror(errno));
}

static bool read_all(int fd, StoreConsumer *consume, void *context, Error *err)
{
    char piece[PIECE];
    for (;;) {
        struct pollfd waits[] = {{.fd = fd, .events = POLLIN}, {.fd = stop_fd(), .events = POLLIN}};
        poll(waits, G_N_ELEMENTS(waits), -1);
        if (stop_requested())
            return error_stopped(err);
        ssize_t size = read(fd, piece, sizeof piece);
        if (size <= 0)
            return size == 0 || fail_with_errno(err);
        if (!consume(context, piece, (size_t)size, err))
            return false;
    }
}

static bool read_path(const char *path, StoreConsumer *consume, void *context, Error *err)
{
    int fd = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_with_errno(err);
    bool done = read_all(fd, consume, context, err);
    close(fd);
    return done;
}

static bool read_object(const Input *input, StoreConsumer *consume, void *context, Error *err)
{
    const char *slash = strchr(input->name + strlen("s3://"), '/');
    if (slash == NULL || !store_key_is_safe(slash + 1))
        return error_set(err, ERROR_USAGE, "this names no single object");
    g_autofree char *bucket = g_strndup(input->name, (size_t)(slash - input->name));
    g_autoptr(Store) store = store_open_url(bucket, input->like, err);
    bool found = false;
    return store != NULL && store_read(store, slash + 1, consume, context, &found, err) &&
           (found || error_set(err, ERROR_USAGE, "there is no such object"));
}

static bool append_to_copy(void *context, const char *data, size_t size, Error *err)
{
    const Input *input = context;
    for (ssize_t written = 0; size > 0; data += written, size -= (size_t)written)
        if ((written = write(input->copy, data, size)) < 0)
            return error_set(err, ERROR_FAILED, "could not keep a copy in %s: %s", g_get_tmp_dir(),
                             g_strerror(errno));
    return true;
}

static bool is_in_s3(const Input *input)
{
    return g_str_has_prefix(input->name, "s3://");
}

/* A pipe can be read only once. */
static bool copy_if_pipe(Input *input, Error *err)
{
    struct stat facts = {0};
    if (strcmp(input->name, "-") != 0 && stat(input->name, &facts) != 0)
        return fail_with_errno(err);
    if (S_ISREG(facts.st_mode))
        return true;
    g_autofree char *path = g_build_filename(g_get_tmp_dir(), "redferry-XXXXXX", NULL);
    input->copy = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);
    if (input->copy < 0 || unlink(path) != 0)
        return error_set(err, ERROR_FAILED, "could not make %s: %s", path, g_strerror(errno));
    return read_path(input->name, append_to_copy, input, err);
}

Input *input_open(const char *name, const char *encoding, const StoreConfig *like, Error *err)
{
    Input *input = g_new(Input, 1);
    *input = (Input){.name = name, .encoding = encoding, .like = like, .copy = -1};
    if (is_in_s3(input) || copy_if_pipe(input, err))
        return input;
    error_context(err, "cannot read %s", name);
    input_free(input);
    return NULL;
}

void input_free(Input *input)
{
    if (input->copy >= 0)
        close(input->copy);
    g_free(input);
}

const char *input_name(const Input *input)
{
    return input->name;
}

static bool not_text(const Decoder *decoder, const char *cause, Error *err)
{
    error_set(err, ERROR_FAILED, "line %" PRId64 " is not %s text%s", decoder->line,
              decoder->encoding, cause);
    return error_hint(err, "Name the file's encoding with --encoding, such as windows-1252 or "
                           "utf-16.");
}

static bool pass_on(Decoder *decoder, const char *text, size_t size, Error *err)
{
    size_t mark = strlen(BYTE_ORDER_MARK);
    if (!decoder->begun && size >= mark && memcmp(text, BYTE_ORDER_MARK, mark) == 0) {
        text += mark;
        size -= mark;
    }
    decoder->begun = decoder->begun || size > 0;
    const char *end = text + strnlen(text, size);
    for (const char *at = text; (at = memchr(at, '\n', (size_t)(end - at))) != NULL; at++)
        decoder->line++;
    if (end != text + size)
        return not_text(decoder, ": it holds a NUL character", err);
    return size == 0 || decoder->consume(decoder->context, text, size, err);
}

static bool decode(void *context, const char *data, size_t size, Error *err)
{
    Decoder *decoder = context;
    char *in = g_string_append_len(decoder->pending, data, (gssize)size)->str;
    size_t left = decoder->pending->len;
    int cause = E2BIG;
    while (cause == E2BIG) {
        char text[PIECE];
        char *out = text;
        size_t room = sizeof text;
        cause = iconv(decoder->converter, &in, &left, &out, &room) == (size_t)-1 ? errno : 0;
        if (!pass_on(decoder, text, sizeof text - room, err))
            return false;
    }
    g_string_erase(decoder->pending, 0, in - decoder->pending->str);
    return cause != EILSEQ || not_text(decoder, "", err);
}

static bool read_bytes(Input *input, Inflater *inflater, Error *err)
{
    if (is_in_s3(input))
        return read_object(input, inflater_write, inflater, err);
    if (input->copy < 0)
        return read_path(input->name, inflater_write, inflater, err);
    lseek(input->copy, 0, SEEK_SET);
    return read_all(input->copy, inflater_write, inflater, err);
}

bool input_read(Input *input, StoreConsumer *consume, void *context, Error *err)
{
    iconv_t converter = iconv_open("UTF-8", input->encoding);
    if ((intptr_t)converter == -1) {
        error_set(err, ERROR_USAGE, "--encoding \"%s\" is not known", input->encoding);
        return error_hint(err, "`iconv --list` prints the names.");
    }
    g_autoptr(GString) pending = g_string_new(NULL);
    Decoder decoder = {consume, context, input->encoding, converter, pending, 1, false};
    g_autoptr(Inflater) inflater = inflater_new(decode, &decoder);
    bool done = read_bytes(input, inflater, err) && inflater_finish(inflater, err) &&
                (pending->len == 0 || not_text(&decoder, "", err));
    iconv_close(converter);
    return done;
}
