#include "common/config/values.h"

#include "common/base/nearest.h"
#include "common/config/checks.h"

#include <inttypes.h>
#include <string.h>

#define NAME_LETTERS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_"

void *value_keep(GPtrArray *memory, void *block)
{
    g_ptr_array_add(memory, block);
    return block;
}

/* A variable that holds a URL's password may have any character, or be encoded already. */
static void append_variable(GString *out, const char *value, const char *rest)
{
    bool is_password = *rest == '@' &&
                       g_regex_match_simple("^postgres(ql)?://[^:@/]*:$", out->str, G_REGEX_RAW, 0);
    for (; *value != '\0'; value++) {
        bool is_encoded = *value == '%' && g_ascii_isxdigit(value[1]) && g_ascii_isxdigit(value[2]);
        if (is_password && !is_encoded && !g_ascii_isalnum(*value))
            g_string_append_printf(out, "%%%02X", (unsigned char)*value);
        else
            g_string_append_c(out, *value);
    }
}

/* `*text` is at "${", and moves past the closing brace. */
static bool expand_variable(const char **text, GString *out, Error *err)
{
    const char *start = *text + 2;
    size_t length = strspn(start, NAME_LETTERS);
    if (length == 0 || start[length] != '}') {
        error_set(err, ERROR_USAGE, "has a \"${\" that does not begin a ${NAME}");
        return error_hint(err, "For those two characters themselves, write $${.");
    }
    g_autofree char *name = g_strndup(start, length);
    const char *value = g_getenv(name);
    if (value == NULL) {
        error_set(err, ERROR_USAGE, "uses the environment variable %s, which is not set", name);
        return error_hint(err, "Set it, or write $${ for the characters themselves.");
    }
    *text = start + length + 1;
    append_variable(out, value, *text);
    return out->len <= CONFIG_MAX_BYTES ||
           error_set(err, ERROR_USAGE, "is longer than %zu MB", CONFIG_MAX_BYTES >> 20);
}

static char *expand(const char *text, Error *err)
{
    g_autoptr(GString) out = g_string_new(NULL);
    while (*text != '\0') {
        if (strncmp(text, "$${", 3) == 0) {
            g_string_append(out, "${");
            text += 3;
        } else if (strncmp(text, "${", 2) != 0) {
            g_string_append_c(out, *text++);
        } else if (!expand_variable(&text, out, err)) {
            return NULL;
        }
    }
    return g_strdup(out->str);
}

char *value_choices(const Option *option, char quote)
{
    GString *text = g_string_new(NULL);
    for (const Choice *choice = option->choices; choice->name != NULL; choice++) {
        if (choice != option->choices)
            g_string_append(text, choice[1].name == NULL ? " or " : ", ");
        g_string_append_printf(text, "%c%s%c", quote, choice->name, quote);
    }
    return g_string_free(text, false);
}

static bool wrong_type(const Option *option, Error *err)
{
    static const char *const wanted[] = {
        [OPTION_STRING] = "a string in double quotes",
        [OPTION_STRINGS] = "a string or a list of strings, such as [\"a\", \"b\"]",
        [OPTION_PAIRS] = "a group, such as { note = \"varchar(500)\"; }, or a list of pairs",
        [OPTION_FLAG] = "true or false",
        [OPTION_INTEGER] = "a whole number",
        [OPTION_DURATION] =
            "a duration with its unit, in quotes, such as \"30s\", \"5m\" or \"2h\"",
        [OPTION_SIZE] = "a size with its unit, in quotes, such as \"64MB\"",
    };
    if (option->choices == NULL)
        return error_set(err, ERROR_USAGE, "must be %s", wanted[option->type]);
    g_autofree char *choices = value_choices(option, '"');
    return error_set(err, ERROR_USAGE, "must be %s%s",
                     option->type == OPTION_CHOICES ? "a list of " : "", choices);
}

static bool parse_choice(const Option *option, const char *text, unsigned *field, Error *err)
{
    Nearest nearest = {.typed = text};
    for (const Choice *choice = option->choices; choice->name != NULL; choice++) {
        if (g_ascii_strcasecmp(choice->name, text) == 0) {
            *field = choice->value;
            return true;
        }
        nearest_offer(&nearest, choice->name);
    }
    wrong_type(option, err);
    error_detail(err, "It is \"%.60s\".", text);
    return nearest.distance <= 2 && error_hint(err, "Did you mean \"%s\"?", nearest.best);
}

static bool parse_number(const Option *option, const char *text, int64_t *field, Error *err)
{
    bool parsed = false;
    if (option->type == OPTION_DURATION)
        parsed = parse_duration(text, field);
    else if (option->type == OPTION_SIZE)
        parsed = parse_size(text, field);
    else
        parsed = g_ascii_string_to_signed(text, 10, INT64_MIN, INT64_MAX, field, NULL);
    if (!parsed) {
        wrong_type(option, err);
        return error_detail(err, "It is \"%.60s\".", text);
    }
    if (option->max != 0 && (*field < option->min || *field > option->max))
        return error_set(err, ERROR_USAGE, "must be from %" PRId64 " to %" PRId64, option->min,
                         option->max);
    return *field >= option->min || error_set(err, ERROR_USAGE, "must be more than zero");
}

static bool parse_scalar(const Option *option, char *text, void *field, Error *err)
{
    switch (option->type) {
    case OPTION_STRING:
        *(char **)field = text;
        return option->check == NULL || option->check(text, err);
    case OPTION_FLAG:
        *(bool *)field = g_ascii_strcasecmp(text, "true") == 0;
        return *(bool *)field || g_ascii_strcasecmp(text, "false") == 0 || wrong_type(option, err);
    case OPTION_CHOICE:
    case OPTION_CHOICES:
        return parse_choice(option, text, field, err);
    default:
        return parse_number(option, text, field, err);
    }
}

static char *read_text(const Option *option, const config_setting_t *setting, GPtrArray *memory,
                       Error *err)
{
    int type = config_setting_type(setting);
    if (type == CONFIG_TYPE_BOOL && option->type == OPTION_FLAG)
        return value_keep(memory, g_strdup(config_setting_get_bool(setting) ? "true" : "false"));
    if ((type == CONFIG_TYPE_INT || type == CONFIG_TYPE_INT64) && option->type == OPTION_INTEGER)
        return value_keep(memory, g_strdup_printf("%lld", config_setting_get_int64(setting)));
    if (type != CONFIG_TYPE_STRING) {
        wrong_type(option, err);
        return NULL;
    }
    char *text = value_keep(memory, expand(config_setting_get_string(setting), err));
    /* Spaces are part of a key, but elsewhere only a slip of the hand. */
    if (text != NULL && option->check != check_secret &&
        (option->check != NULL || option->type > OPTION_PAIRS))
        g_strstrip(text);
    if (text == NULL || *text != '\0')
        return text;
    error_set(err, ERROR_USAGE, "is empty");
    error_hint(err, "Give it a value, or leave the key out.");
    return NULL;
}

static bool is_sequence(const config_setting_t *setting)
{
    return config_setting_is_list(setting) || config_setting_is_array(setting);
}

static char **read_strings(const Option *option, const config_setting_t *setting, GPtrArray *memory,
                           Error *err)
{
    unsigned count = is_sequence(setting) ? (unsigned)config_setting_length(setting) : 1;
    if (count < option->min) {
        error_set(err, ERROR_USAGE, "is an empty list");
        return NULL;
    }
    char **strings = value_keep(memory, g_new0(char *, count + 1));
    for (unsigned i = 0; i < count; i++) {
        const config_setting_t *item =
            is_sequence(setting) ? config_setting_get_elem(setting, i) : setting;
        strings[i] = read_text(option, item, memory, err);
        if (strings[i] == NULL)
            return NULL;
    }
    return strings;
}

static bool read_pairs(const Option *option, const config_setting_t *setting, char ***field,
                       GPtrArray *memory, Error *err)
{
    if (!config_setting_is_aggregate(setting))
        return wrong_type(option, err);
    unsigned count = (unsigned)config_setting_length(setting);
    char **pair = *field = value_keep(memory, g_new0(char *, 2 * (size_t)count + 1));
    for (unsigned i = 0; i < count; i++, pair += 2) {
        const config_setting_t *item = config_setting_get_elem(setting, i);
        if (config_setting_is_group(setting)) {
            pair[0] = value_keep(memory, g_strdup(config_setting_name(item)));
        } else if (is_sequence(item) && config_setting_length(item) == 2) {
            pair[0] = read_text(option, config_setting_get_elem(item, 0), memory, err);
            item = config_setting_get_elem(item, 1);
        } else {
            return wrong_type(option, err);
        }
        if (pair[0] == NULL || (pair[1] = read_text(option, item, memory, err)) == NULL)
            return false;
    }
    return true;
}

static bool read_choices(const Option *option, const config_setting_t *setting, unsigned *field,
                         GPtrArray *memory, Error *err)
{
    char **names = read_strings(option, setting, memory, err);
    *field = 0;
    for (char **name = names; name != NULL && *name != NULL; name++) {
        unsigned bits = 0;
        if (!parse_choice(option, *name, &bits, err))
            return false;
        *field |= bits;
    }
    return names != NULL;
}

bool value_read(const Option *option, const config_setting_t *setting, void *field,
                GPtrArray *memory, Error *err)
{
    if (option->type == OPTION_PAIRS)
        return read_pairs(option, setting, field, memory, err);
    if (option->type == OPTION_CHOICES)
        return read_choices(option, setting, field, memory, err);
    if (option->type == OPTION_STRINGS)
        return (*(char ***)field = read_strings(option, setting, memory, err)) != NULL;
    char *text = read_text(option, setting, memory, err);
    return text != NULL && parse_scalar(option, text, field, err);
}

void value_set_default(const Option *option, void *field, GPtrArray *memory)
{
    Error err;
    if (option->fallback != NULL &&
        !parse_scalar(option, value_keep(memory, g_strdup(option->fallback)), field, &err))
        g_assert_not_reached();
}

size_t value_size(const Option *option)
{
    switch (option->type) {
    case OPTION_STRING:
    case OPTION_STRINGS:
    case OPTION_PAIRS:
        return sizeof(char *);
    case OPTION_FLAG:
        return sizeof(bool);
    case OPTION_CHOICE:
    case OPTION_CHOICES:
        return sizeof(unsigned);
    default:
        return sizeof(int64_t);
    }
}
