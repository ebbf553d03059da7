#include "tests/unit/unit.h"

#include "exporter/changes/decoder.h"

typedef struct {
    const char *message;
    size_t size;
    const char *expected; /* as `describe` puts it; NULL if the message is to be refused */
} Case;

#define MESSAGE(text) text, sizeof(text) - 1

static void describe_cells(GString *out, const char *label, const Event *event, const Cell *cells)
{
    for (size_t i = 0; cells != NULL && i < event->relation->column_count; i++) {
        const RelationColumn *column = &event->relation->columns[i];
        g_string_append_printf(out, "%s %s%s=", i == 0 ? label : "", column->name,
                               column->in_identity ? "*" : "");
        if (cells[i].state == CELL_VALUE)
            g_string_append_printf(out, "'%.*s'", (int)cells[i].size, cells[i].data);
        else
            g_string_append(out, cells[i].state == CELL_NULL ? "null" : "unchanged");
    }
}

static char *describe(const Event *event)
{
    GString *out = g_string_new(NULL);
    if (event->kind == EVENT_BEGIN || event->kind == EVENT_COMMIT)
        g_string_printf(out, "%s %" G_GINT64_MODIFIER "x xid %u at %" G_GINT64_FORMAT,
                        event->kind == EVENT_BEGIN ? "begin" : "commit", event->lsn, event->xid,
                        event->time);
    for (size_t i = 0; i < event->truncated_count; i++)
        g_string_append_printf(out, "truncate %s", event->truncated[i]->name);
    if (event->kind == EVENT_CHANGE) {
        g_string_printf(out, "%s.%s%s", event->relation->schema, event->relation->name,
                        event->relation->partial ? " partial" : "");
        describe_cells(out, event->change.old_is_whole ? " whole" : " old", event,
                       event->change.old);
        describe_cells(out, " new", event, event->change.row);
    }
    return g_string_free(out, false);
}

/* Every message is also tried cut short at each length, in a buffer of just that size. */
static void play(Decoder *decoder, const Case *cases, size_t count)
{
    for (const Case *row = cases; row < cases + count; row++) {
        g_autofree char *name = g_strdup_printf("message %td", row - cases);
        Event event;
        Error err;
        for (size_t size = 1; size < row->size && row->expected != NULL; size++) {
            g_autofree char *cut = g_memdup2(row->message, size);
            CHECK(!decoder->decode(decoder, cut, size, &event, &err) || *cut == 'Y', name);
        }
        bool decoded = decoder->decode(decoder, row->message, row->size, &event, &err);
        CHECK(decoded == (row->expected != NULL), name);
        if (decoded)
            assert_text(describe(&event), row->expected);
    }
    decoder->free(decoder);
}

TEST(pgoutput_messages_are_decoded_or_refused)
{
    /* clang-format off */
    static const Case cases[] = {
        {MESSAGE("I\0\0\0\7N\0\0"), NULL},
        {MESSAGE("B\0\0\0\1\0\0\0\2" "\0\0\0\0\0\0\0\5" "\377\0\0\0"),
         "begin 100000002 xid 4278190080 at 946684800000005"},
        {MESSAGE("B\0\0\0\1\0\0\0\2" "\177\377\377\377\377\377\377\377" "\0\0\0\1"), NULL},
        {MESSAGE("Y\0\0\0\1s\0mood\0"), ""},
        {MESSAGE("R\0\0\0\7s\0t\0d\0\2" "\1id\0\0\0\0\27\377\377\377\377"
                 "\0v\0\0\0\0\31\377\377\377\377"), ""},
        {MESSAGE("I\0\0\0\7N\0\2t\0\0\0\1" "1" "t\0\0\0\0"), "s.t new id*='1' v=''"},
        {MESSAGE("U\0\0\0\7N\0\2t\0\0\0\1" "1" "n"), "s.t new id*='1' v=null"},
        {MESSAGE("U\0\0\0\7K\0\2t\0\0\0\1" "1" "nN\0\2t\0\0\0\1" "2" "u"),
         "s.t old id*='1' v=null new id*='2' v=unchanged"},
        {MESSAGE("D\0\0\0\7O\0\2t\0\0\0\1" "2" "t\0\0\0\1x"), "s.t whole id*='2' v='x'"},
        {MESSAGE("T\0\0\0\1\0\0\0\0\7"), "truncate t"},
        {MESSAGE("T\377\377\377\377\0\0\0\0\7"), NULL},
        {MESSAGE("D\0\0\0\7N\0\2nn"), NULL},
        {MESSAGE("I\0\0\0\7N\0\1n"), NULL},
        {MESSAGE("I\0\0\0\7N\0\2nnn"), NULL},
        {MESSAGE("I\0\0\0\7N\0\2nt\377\377\377\377x"), NULL},
        {MESSAGE("I\0\0\0\7N\0\2nb\0\0\0\1x"), NULL},
        {MESSAGE("S\0\0\0\1\1"), NULL},
        {MESSAGE(""), NULL},
        {MESSAGE("C\0" "\0\0\0\1\0\0\0\2" "\0\0\0\1\0\0\0\3" "\0\0\0\0\0\0\0\5"),
         "commit 100000003 xid 0 at 946684800000005"},
    };
    /* clang-format on */
    play(pgoutput_decoder_new(), cases, G_N_ELEMENTS(cases));
}

#define TIMES "\"timestamp\":\"2000-01-01 01:00:00.5+01\",\"lsn\":\"1/A\",\"nextlsn\":\"1/B\"}"
#define ON_TABLE(action) "{\"action\":\"" action "\",\"schema\":\"s\",\"table\":\"t\""
#define FIELD(name, type, value) "{\"name\":\"" name "\",\"typeoid\":" #type ",\"value\":" value "}"
#define NEW(fields) ",\"columns\":[" fields "]"
#define OLD(fields) ",\"identity\":[" fields "]"
#define INSERT(type, value) MESSAGE(ON_TABLE("I") NEW(FIELD("v", type, value)) "}")
#define ID(value) FIELD("id", 23, value)

TEST(wal2json_messages_are_decoded_or_refused)
{
    static const Case cases[] = {
        {MESSAGE("{\"action\":\"B\",\"xid\":9," TIMES), "begin 10000000a xid 9 at 946684800500000"},
        {MESSAGE("{\"action\":\"B\",\"xid\":9}"), NULL},
        {INSERT(1700, "-12345678901234567890.10"), "s.t new v='-12345678901234567890.10'"},
        {INSERT(701, "1e+300"), "s.t new v='1e+300'"},
        {INSERT(16, "false"), "s.t new v='f'"},
        {INSERT(17, "\"00ff\""), "s.t new v='\\x00ff'"},
        {INSERT(17, "\"\""), "s.t new v='\\x'"},
        {INSERT(17, "null"), "s.t new v=null"},
        {INSERT(-5, "\"null\""), "s.t new v='null'"},
        {INSERT(25, "\"é\\\"\\\\\\n\\u001f\\\\\""), "s.t new v='é\"\\\n\x1f\\'"},
        {INSERT(25, "\"\\u0000\""), NULL},
        {INSERT(25, "\"\\x\""), NULL},
        {INSERT(25, "[]"), NULL},
        {MESSAGE(ON_TABLE("U") NEW(ID("2")) OLD(ID("1")) "}"),
         "s.t partial old id*='1' new id*='2'"},
        {MESSAGE(ON_TABLE("U") NEW(ID("2")) OLD(FIELD("v", 25, "\"x\"") "," ID("1")) "}"),
         "s.t partial old v*='x' id*='1' new v*=unchanged id*='2'"},
        {MESSAGE(ON_TABLE("D") OLD(ID("2")) "}"), "s.t partial old id*='2'"},
        {MESSAGE(ON_TABLE("D") "}"), NULL},
        {MESSAGE(ON_TABLE("T") "}"), "truncate t"},
        {MESSAGE(ON_TABLE("T") "}}"), NULL},
        {MESSAGE(ON_TABLE("X") "}"), NULL},
        {MESSAGE("{\"action\":\"M\",\"xid\":null,\"transactional\":false,\"content\":\"\"}"), ""},
        {MESSAGE("{\"action\":\"C\",\"xid\":9," TIMES),
         "commit 10000000b xid 0 at 946684800500000"},
    };
    play(wal2json_decoder_new(), cases, G_N_ELEMENTS(cases));
}

TEST(wal2json_keeps_a_relation_while_its_columns_stay_the_same)
{
    static const Case cases[] = {
        {INSERT(23, "1"), ""}, {INSERT(20, "1"), ""}, {INSERT(23, "2"), ""}};
    Decoder *decoder = wal2json_decoder_new();
    uint64_t serials[G_N_ELEMENTS(cases)];
    EACH (row, cases) {
        Event event;
        Error err;
        assert_true(decoder->decode(decoder, row->message, row->size, &event, &err));
        serials[row - cases] = event.relation->serial;
    }
    assert_int_not_equal(serials[0], serials[1]);
    assert_int_equal(serials[0], serials[2]);
    decoder->free(decoder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pgoutput_messages_are_decoded_or_refused),
        cmocka_unit_test(wal2json_messages_are_decoded_or_refused),
        cmocka_unit_test(wal2json_keeps_a_relation_while_its_columns_stay_the_same),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
