/* Plays changes into a lane, applies its steps as docs/formats.md says, and compares. */
#include "tests/unit/unit.h"

#include "common/base/clock.h"
#include "exporter/changes/compactor.h"

#include <ftw.h>
#include <stdio.h>
#include <zstd.h>

#define KEYS 6
#define WIDTH 3 /* a small value, the key, and a value that updates may leave out */
#define TRANSACTIONS 25
#define SEEDS 14
#define GONE (-1)

typedef struct {
    int small, large; /* `small` is GONE if there is no row; 0 is NULL */
    int64_t deleted_at;
} Row;

typedef struct {
    Row rows[KEYS];
} State;

typedef struct {
    int key;
    int64_t time;
    Row row;
} Version;

typedef struct {
    char *folder;
    Store *store;
    StagingArea *area;
    Compactor *compactor;
    Shape *shape;
    GPtrArray *steps;
    Lane *lane;
    Error err;
} Rig;

typedef struct {
    char text[WIDTH][16];
    Cell cells[WIDTH];
} Tuple;

static void rig_start(Rig *rig, Keep keep, bool keyed, bool exact)
{
    rig->folder = g_dir_make_tmp("redferry-XXXXXX", NULL);
    rig->store = store_open_url(rig->folder, NULL, &rig->err);
    rig->area = staging_new(rig->store, "data/1/");
    rig->compactor = compactor_new(rig->area);
    rig->shape = shape_new("public", "t", WIDTH);
    static const char *const names[] = {"small", "id", "large"};
    EACH (name, names)
        shape_add_column(rig->shape, *name, type_named("integer"));
    rig->shape->key[0] = 1;
    rig->shape->key_count = keyed;
    rig->shape->keep = keep;
    rig->steps = g_ptr_array_new_with_free_func((GDestroyNotify)step_free);
    rig->lane = lane_new(rig->compactor,
                         &(LaneOptions){.shape = rig->shape, .exact = exact, .steps = rig->steps});
}

static void rig_flush(Rig *rig)
{
    assert_true(compactor_flush(rig->compactor, &rig->err) && staging_wait(rig->area, &rig->err));
}

static int remove_entry(const char *path, const struct stat *status G_GNUC_UNUSED,
                        int kind G_GNUC_UNUSED, struct FTW *place G_GNUC_UNUSED)
{
    return remove(path);
}

static void rig_end(Rig *rig)
{
    lane_free(rig->lane);
    compactor_free(rig->compactor);
    g_ptr_array_unref(rig->steps);
    shape_unref(rig->shape);
    staging_free(rig->area);
    store_free(rig->store);
    nftw(rig->folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    g_free(rig->folder);
}

static Cell *tuple_of(Tuple *tuple, int key, Row row)
{
    const int values[WIDTH] = {row.small, key, row.large};
    for (size_t i = 0; i < WIDTH; i++) {
        int size = g_snprintf(tuple->text[i], sizeof tuple->text[i], "%d", values[i]);
        tuple->cells[i] =
            i != 1 && values[i] == 0 ? NULL_CELL : cell_of(tuple->text[i], (size_t)size);
    }
    return tuple->cells;
}

/* The step's rows, with NULL as 0. */
static char *text_of(Rig *rig, const Step *step)
{
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < step->files->len; i++) {
        const StagedFile *file = step->files->pdata[i];
        g_auto(StoreObject) object = {0};
        assert_true(store_get(rig->store, file->key, SIZE_MAX / 2, &object, &rig->err));
        size_t size = (size_t)file->raw_bytes;
        g_autofree char *raw = g_malloc(size);
        assert_int_equal(ZSTD_decompress(raw, size, object.body->str, object.body->len), size);
        g_string_append_len(text, raw, (gssize)size);
    }
    g_string_replace(text, staging_null_marker(rig->area), "0", 0);
    return g_string_free(text, false);
}

static int number(const char *text)
{
    return (int)g_ascii_strtoll(text, NULL, 10);
}

static void retire(State *target, Keep keep, GArray *versions, int key, int64_t time)
{
    Row *row = &target->rows[key];
    if (keep != KEEP_DELETED)
        *row = (Row){.small = GONE};
    else if (row->small != GONE && row->deleted_at == 0)
        row->deleted_at = time;
    g_array_append_val(versions, ((Version){key, time, *row}));
}

static void apply_merge(Rig *rig, const Step *step, State *target, GArray *versions)
{
    const State before = *target;
    int64_t latest[KEYS] = {0};
    g_autofree char *text = text_of(rig, step);
    g_auto(GStrv) lines = g_strsplit(g_strchomp(text), "\n", -1);
    for (char **line = lines; *line != NULL; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, ",", -1);
        assert_int_equal(g_strv_length(fields), step_field_count(step));
        int key = number(fields[1]);
        Row row = {number(fields[0]), number(fields[2]), 0};
        char **next = fields + WIDTH;
        char operation = step->layout == LAYOUT_KEYED ? **next++ : ROW_UPSERT;
        int64_t time = step->at;
        assert_true(!step->timed || clock_parse(*next++, &time));
        assert_true(step->shape->keep == KEEP_HISTORY ? time > latest[key] : latest[key] == 0);
        latest[key] = time;
        assert_true(!step->fresh || before.rows[key].small == GONE);
        if (step->partial && strcmp(next[0], "0") != 0) {
            assert_string_equal(next[0], "001");
            assert_int_not_equal(before.rows[number(next[1])].small, GONE);
            row.large = before.rows[number(next[1])].large;
        }
        if (operation != ROW_DELETE) {
            target->rows[key] = row;
            g_array_append_val(versions, ((Version){key, time, row}));
        }
        if (operation != ROW_UPSERT)
            retire(target, step->shape->keep, versions, key, time);
    }
}

static void assert_same(const State *target, const State *source, Keep keep, const char *name)
{
    for (int key = 0; key < KEYS; key++) {
        const Row *ours = &target->rows[key], *theirs = &source->rows[key];
        bool hidden = theirs->deleted_at != 0 && keep != KEEP_DELETED;
        CHECK(ours->small == (hidden ? GONE : theirs->small), name);
        CHECK(ours->small == GONE || ours->large == theirs->large, name);
        CHECK(ours->small == GONE || ours->deleted_at == theirs->deleted_at, name);
    }
}

static bool is_live(const Row *row)
{
    return row->small != GONE && row->deleted_at == 0;
}

static int random_value(GRand *random)
{
    return g_rand_int_range(random, 0, 1 << g_rand_int_range(random, 1, 30));
}

/* The source keeps its deleted rows, marked, for `keep = "deleted"` to be compared with. */
static void change_at_random(Rig *rig, GRand *random, State *source, Change change)
{
    int key = g_rand_int_range(random, 0, KEYS), other = g_rand_int_range(random, 0, KEYS);
    Row was = source->rows[key], row = {random_value(random), random_value(random), 0};
    Tuple old, new;
    change.operation = !is_live(&was)                        ? OPERATION_INSERT
                       : g_rand_int_range(random, 0, 4) == 0 ? OPERATION_DELETE
                                                             : OPERATION_UPDATE;
    bool updates = change.operation == OPERATION_UPDATE;
    int to = updates && !is_live(&source->rows[other]) ? other : key;
    bool omits_large = updates && was.large != 0 && g_rand_int_range(random, 0, 4) > 0;
    bool omits_key = updates && to == key && g_rand_int_range(random, 0, 5) == 0;
    change.old_is_whole = is_live(&was) && g_rand_int_range(random, 0, 5) == 0;
    if (change.old_is_whole || omits_key || to != key || change.operation == OPERATION_DELETE)
        change.old = tuple_of(&old, key, change.old_is_whole ? was : (Row){0});
    if (is_live(&was))
        source->rows[key].deleted_at = change.time;
    if (change.operation != OPERATION_DELETE) {
        row.large = omits_large ? was.large : row.large;
        source->rows[to] = row;
        change.row = tuple_of(&new, to, row);
        new.cells[1].state = omits_key ? CELL_UNCHANGED : CELL_VALUE;
        new.cells[2].state = omits_large ? CELL_UNCHANGED : new.cells[2].state;
    }
    assert_true(lane_add(rig->lane, &change, &rig->err));
}

static void play_keyed(guint32 seed, Keep keep, size_t cap)
{
    g_autofree char *name = g_strdup_printf("seed %u, keep %d, cap %zu", seed, keep, cap);
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    Rig rig;
    rig_start(&rig, keep, true, seed % 2 == 0);
    compactor_set_cap(rig.compactor, cap);
    State empty, source, states[TRANSACTIONS];
    for (int key = 0; key < KEYS; key++)
        empty.rows[key] = (Row){.small = GONE};
    source = empty;

    int64_t times[TRANSACTIONS], committed = HOURS;
    for (size_t i = 0; i < TRANSACTIONS; i++) {
        int drift = g_rand_int_range(random, -1, 3);
        committed += drift;
        times[i] = i == 0 ? committed : MAX(committed, times[i - 1] + 1);
        for (int left = g_rand_int_range(random, 1, 9); left > 0; left--) {
            /* A truncate is told to its transaction by time alone. */
            if (drift == 0 || left == 1 || g_rand_int_range(random, 0, 40) > 0) {
                change_at_random(&rig, random, &source,
                                 (Change){.transaction = i, .time = committed});
                continue;
            }
            assert_true(lane_truncate(rig.lane, committed, &rig.err));
            EACH (row, source.rows)
                row->deleted_at = is_live(row) ? committed : row->deleted_at;
        }
        states[i] = source;
        if (g_rand_int_range(random, 0, 6) == 0)
            rig_flush(&rig);
    }
    rig_flush(&rig);

    State target = empty;
    g_autoptr(GArray) versions = g_array_new(false, false, sizeof(Version));
    for (guint i = 0; i < rig.steps->len; i++) {
        const Step *step = rig.steps->pdata[i];
        if (step->action == ACTION_MERGE)
            apply_merge(&rig, step, &target, versions);
        for (int key = 0; step->action == ACTION_REPLACE && key < KEYS; key++)
            retire(&target, keep, versions, key, step->at);
    }
    assert_same(&target, &source, keep, name);
    for (size_t i = 0; keep == KEEP_HISTORY && i < TRANSACTIONS; i++) {
        State then = empty;
        for (guint v = 0; v < versions->len; v++) {
            const Version *version = &g_array_index(versions, Version, v);
            if (version->time <= times[i])
                then.rows[version->key] = version->row;
        }
        assert_same(&then, &states[i], keep, name);
    }
    rig_end(&rig);
}

/* From a step for each change, through a few changes, to no cap at all. */
static const size_t caps[] = {1, 1500, 1700, 2500, SIZE_MAX, SIZE_MAX, SIZE_MAX};

TEST(random_changes_leave_the_target_like_the_source)
{
    static const Keep keeps[] = {KEEP_CURRENT, KEEP_DELETED, KEEP_HISTORY};
    for (guint32 seed = 0; seed < SEEDS; seed++)
        EACH (keep, keeps)
            play_keyed(seed, *keep, caps[seed % G_N_ELEMENTS(caps)]);
}

static void play_keyless(guint32 seed, size_t cap)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    Rig rig;
    rig_start(&rig, KEEP_CURRENT, false, true);
    compactor_set_cap(rig.compactor, cap);
    int source[KEYS] = {0}, target[KEYS] = {0};
    for (int i = 0; i < 100; i++) {
        int from = g_rand_int_range(random, 0, KEYS), to = g_rand_int_range(random, 0, KEYS);
        bool removes = source[from] > 0 && g_rand_boolean(random);
        bool adds = !removes || g_rand_boolean(random);
        Tuple old, new;
        Change change = {.operation = !removes ? OPERATION_INSERT
                                      : adds   ? OPERATION_UPDATE
                                               : OPERATION_DELETE,
                         .old = removes ? tuple_of(&old, from, (Row){.large = 7}) : NULL,
                         .old_is_whole = removes,
                         .row = adds ? tuple_of(&new, to, (Row){.large = 7}) : NULL};
        if (adds && removes)
            new.cells[2].state = CELL_UNCHANGED;
        source[from] -= removes;
        source[to] += adds;
        assert_true(lane_add(rig.lane, &change, &rig.err));
        if (g_rand_int_range(random, 0, 15) == 0)
            rig_flush(&rig);
    }
    rig_flush(&rig);
    for (guint i = 0; i < rig.steps->len; i++) {
        const Step *step = rig.steps->pdata[i];
        bool counted = step->layout == LAYOUT_COUNTED, seen[KEYS] = {0};
        g_autofree char *text = text_of(&rig, step);
        g_auto(GStrv) lines = g_strsplit(g_strchomp(text), "\n", -1);
        for (char **line = lines; *line != NULL; line++) {
            g_auto(GStrv) fields = g_strsplit(*line, ",", -1);
            int key = number(fields[1]);
            assert_string_equal(fields[2], "7");
            assert_false(counted && seen[key]);
            seen[key] = true;
            target[key] += counted ? number(fields[WIDTH]) : 1;
            assert_true(target[key] >= 0);
        }
    }
    assert_memory_equal(source, target, sizeof source);
    rig_end(&rig);
}

TEST(rows_with_no_key_are_counted)
{
    for (guint32 seed = 0; seed < SEEDS; seed++)
        play_keyless(seed, caps[seed % G_N_ELEMENTS(caps)]);
}

static void add(Rig *rig, Operation operation, int key, int value)
{
    Tuple tuple;
    Change change = {.operation = operation};
    *(operation == OPERATION_DELETE ? &change.old : &change.row) =
        tuple_of(&tuple, key, (Row){.small = value});
    assert_true(lane_add(rig->lane, &change, &rig->err));
}

TEST(only_an_exact_lane_trusts_that_an_inserted_key_is_new)
{
    for (int exact = 0; exact < 2; exact++) {
        Rig rig;
        rig_start(&rig, KEEP_CURRENT, true, exact);
        add(&rig, OPERATION_INSERT, 1, 10);
        add(&rig, OPERATION_INSERT, 2, 20);
        add(&rig, OPERATION_UPDATE, 1, 11);
        add(&rig, OPERATION_DELETE, 2, 0);
        rig_flush(&rig);
        const Step *step = rig.steps->pdata[0];
        assert_int_equal(step->fresh, exact);
        assert_text(text_of(&rig, step), exact ? "11,1,0\n" : "11,1,0,U\n0,2,0,D\n");
        rig_end(&rig);
    }
}

TEST(a_busy_row_takes_the_room_of_one)
{
    Rig rig;
    rig_start(&rig, KEEP_CURRENT, true, true);
    compactor_set_cap(rig.compactor, 4096);
    for (int i = 1; i <= 100000; i++)
        add(&rig, OPERATION_UPDATE, 1, i);
    assert_true(compactor_bytes(rig.compactor) < 100);
    rig_flush(&rig);
    assert_int_equal(rig.steps->len, 1);
    assert_text(text_of(&rig, rig.steps->pdata[0]), "100000,1,0\n");
    rig_end(&rig);
}

TEST(a_change_that_lacks_its_key_is_refused)
{
    Rig rig;
    rig_start(&rig, KEEP_CURRENT, true, true);
    const Cell row[WIDTH] = {NULL_CELL, {.state = CELL_UNCHANGED}, NULL_CELL};
    assert_false(
        lane_add(rig.lane, &(Change){.operation = OPERATION_UPDATE, .row = row}, &rig.err));
    assert_says(&rig.err, "column \"id\"", "an unchanged key");
    rig_end(&rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_changes_leave_the_target_like_the_source),
        cmocka_unit_test(rows_with_no_key_are_counted),
        cmocka_unit_test(only_an_exact_lane_trusts_that_an_inserted_key_is_new),
        cmocka_unit_test(a_busy_row_takes_the_room_of_one),
        cmocka_unit_test(a_change_that_lacks_its_key_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
