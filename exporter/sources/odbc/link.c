#include "exporter/sources/odbc/link.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/stop.h"
#include "common/base/thread.h"
#include "exporter/sources/odbc/fault.h"
#include "exporter/sources/odbc/statement.h"

#include <stdatomic.h>
#include <string.h>

#define LOGIN_SECONDS 30
#define BLOCK_BYTES ((size_t)256 << 10)
#define QUEUED_BYTES ((size_t)4 << 20)
#define STOP_CHECK (100 * MILLISECONDS)
#define CANCEL_PATIENCE (2 * SECONDS)

/* A Link and a Call are reference-counted, because a thread that was left behind still has them. */
struct Link {
    SQLHENV environment;
    SQLHDBC connection;
    bool connected;
    bool spent;
    LinkFacts facts;
};

typedef bool Work(Call *call, Error *err);

struct Call {
    Link *link;
    Work *work;
    Question question; /* owns its strings and fetches */
    atomic_bool unwanted;
    pthread_t thread;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    SQLHSTMT statement;
    bool cancelling;
    GQueue blocks;
    size_t queued_bytes;
    bool done, failed;
    Error failure;
};

static Work run_statement;

static void link_clear(void *data)
{
    Link *link = data;
    if (link->connected && !SQL_SUCCEEDED(SQLDisconnect(link->connection))) {
        SQLEndTran(SQL_HANDLE_DBC, link->connection, SQL_ROLLBACK);
        SQLDisconnect(link->connection);
    }
    SQLFreeHandle(SQL_HANDLE_DBC, link->connection);
    SQLFreeHandle(SQL_HANDLE_ENV, link->environment);
}

static void call_clear(void *data)
{
    Call *call = data;
    g_queue_clear_full(&call->blocks, (GDestroyNotify)block_free);
    g_free((void *)call->question.sql);
    g_free((void *)call->question.schema);
    g_free((void *)call->question.table);
    g_free((void *)call->question.fetches);
    if (call->link != NULL)
        g_atomic_rc_box_release_full(call->link, link_clear);
}

static void *run_call(void *data)
{
    Call *call = data;
    Error failure = {0};
    bool failed = !call->work(call, &failure);
    {
        LOCKED(&call->lock);
        call->done = true;
        call->failed = failed;
        call->failure = failure;
        pthread_cond_broadcast(&call->changed);
    }
    g_atomic_rc_box_release_full(call, call_clear);
    return NULL;
}

/* Takes a reference to the link. */
static Call *call_start(Link *link, Work *work, const Question *question)
{
    Call *call = g_atomic_rc_box_new0(Call);
    call->link = link;
    call->work = work;
    call->question = *question;
    call->question.sql = g_strdup(question->sql);
    call->question.schema = g_strdup(question->schema);
    call->question.table = g_strdup(question->table);
    call->question.fetches = g_memdup2(question->fetches, question->fetch_count * sizeof(Fetch));
    pthread_mutex_init(&call->lock, NULL);
    pthread_cond_init(&call->changed, NULL);
    call->thread = thread_start("odbc", run_call, g_atomic_rc_box_acquire(call));
    return call;
}

/* Some drivers cancel over a new connection, which can hang as well. */
static void *run_cancel(void *data)
{
    Call *call = data;
    SQLCancel(call->statement);
    {
        LOCKED(&call->lock);
        call->cancelling = false;
        pthread_cond_broadcast(&call->changed);
    }
    g_atomic_rc_box_release_full(call, call_clear);
    return NULL;
}

/* Tells whether the call has ended. */
static bool call_dismiss(Call *call)
{
    LOCKED(&call->lock);
    call->unwanted = true;
    pthread_cond_broadcast(&call->changed);
    call->cancelling = call->statement != NULL;
    if (call->cancelling)
        pthread_detach(thread_start("odbc-cancel", run_cancel, g_atomic_rc_box_acquire(call)));
    int64_t deadline = g_get_monotonic_time() + CANCEL_PATIENCE;
    while (!call->done && g_get_monotonic_time() < deadline)
        cond_wait_for(&call->changed, &call->lock, STOP_CHECK);
    return call->done;
}

void call_free(Call *call)
{
    if (call == NULL)
        return;
    if (call_dismiss(call)) {
        pthread_join(call->thread, NULL);
    } else {
        pthread_detach(call->thread);
        if (call->work == run_statement)
            call->link->spent = true;
    }
    g_atomic_rc_box_release_full(call, call_clear);
}

static size_t bytes_of(const Block *block)
{
    return block->bytes->len + block->cells->len * sizeof(Cell);
}

bool call_next(Call *call, Block **block, Error *err)
{
    LOCKED(&call->lock);
    while (!stop_requested() && !call->done && (call->question.whole || call->blocks.length == 0))
        cond_wait_for(&call->changed, &call->lock, STOP_CHECK);
    if (stop_requested())
        return error_stopped(err);
    if (call->failed) {
        *err = call->failure;
        return false;
    }
    *block = g_queue_pop_head(&call->blocks);
    if (*block != NULL)
        call->queued_bytes -= bytes_of(*block);
    pthread_cond_broadcast(&call->changed);
    return true;
}

static void deliver(Call *call, Block *block)
{
    block_seal(block);
    LOCKED(&call->lock);
    g_queue_push_tail(&call->blocks, block);
    call->queued_bytes += bytes_of(block);
    pthread_cond_broadcast(&call->changed);
    while (!call->question.whole && !call->unwanted && call->queued_bytes >= QUEUED_BYTES)
        pthread_cond_wait(&call->changed, &call->lock);
}

static bool fetch_result(Call *call, size_t count, Block **block, Error *err)
{
    const Question *question = &call->question;
    if (*block == NULL)
        *block = block_new(count);
    if (count != (question->fetches != NULL ? question->fetch_count : (*block)->columns))
        return error_set(err, ERROR_FAILED, "a result has an unexpected number of columns");
    g_autofree Fetch *texts = g_new0(Fetch, count);
    for (size_t i = 0; i < count; i++)
        texts[i].kind = call->link->facts.wide ? FETCH_UTF16 : FETCH_BYTES;
    g_autoptr(Fetcher) fetcher =
        fetcher_new(call->statement, question->fetches != NULL ? question->fetches : texts, count);
    for (bool ended = false; !ended;) {
        if (call->unwanted)
            return error_stopped(err);
        if (!fetcher_next(fetcher, *block, &ended, err))
            return false;
        if (!question->whole && bytes_of(*block) >= BLOCK_BYTES) {
            deliver(call, *block);
            *block = block_new(count);
        }
    }
    return true;
}

static bool fetch_results(Call *call, Error *err)
{
    SQLHSTMT statement = call->statement;
    bool wide = call->link->facts.wide;
    g_autoptr(Block) block = NULL;
    SQLRETURN result = statement_start(statement, &call->question, wide);
    if (SQL_SUCCEEDED(result) && call->question.ask == ASK_RESULT_COLUMNS) {
        if ((block = statement_columns(statement, wide, err)) == NULL)
            return false;
        result = SQL_NO_DATA;
    }
    for (; result != SQL_NO_DATA; result = SQLMoreResults(statement)) {
        SQLSMALLINT count = 0;
        if (!SQL_SUCCEEDED(result) ||
            (result == SQL_SUCCESS_WITH_INFO && odbc_has_error(statement)) ||
            !SQL_SUCCEEDED(SQLNumResultCols(statement, &count)))
            return odbc_fault(SQL_HANDLE_STMT, statement, err);
        if (count > 0 && call->question.ask != ASK_EFFECT &&
            !fetch_result(call, (size_t)count, &block, err))
            return false;
    }
    deliver(call, block != NULL ? g_steal_pointer(&block) : block_new(0));
    return true;
}

static void set_statement(Call *call, SQLHSTMT statement)
{
    LOCKED(&call->lock);
    while (call->cancelling)
        pthread_cond_wait(&call->changed, &call->lock);
    call->statement = statement;
}

static bool run_statement(Call *call, Error *err)
{
    SQLHSTMT statement = NULL;
    if (!SQL_SUCCEEDED(SQLAllocHandle(SQL_HANDLE_STMT, call->link->connection, &statement)))
        return odbc_fault(SQL_HANDLE_DBC, call->link->connection, err);
    set_statement(call, statement);
    bool fetched = call->unwanted ? error_stopped(err) : fetch_results(call, err);
    set_statement(call, NULL);
    SQLFreeHandle(SQL_HANDLE_STMT, statement);
    return fetched;
}

static bool refuse_spent(G_GNUC_UNUSED Call *call, Error *err)
{
    return error_set(err, ERROR_TRANSIENT, "the source does not answer");
}

Call *link_call(Link *link, const Question *question)
{
    if (question->sql != NULL)
        log_debug("odbc: %.2000s", question->sql);
    return call_start(g_atomic_rc_box_acquire(link), link->spent ? refuse_spent : run_statement,
                      question);
}

Block *link_ask(Link *link, Question question, Error *err)
{
    question.whole = true;
    g_autoptr(Call) call = link_call(link, &question);
    Block *block = NULL;
    return call_next(call, &block, err) ? block : NULL;
}

Block *link_query(Link *link, const char *sql, Error *err)
{
    return link_ask(link, (Question){.sql = sql}, err);
}

bool link_execute(Link *link, const char *sql, Error *err)
{
    g_autoptr(Block) block = link_ask(link, (Question){.ask = ASK_EFFECT, .sql = sql}, err);
    return block != NULL;
}

static bool run_connect(Call *call, Error *err)
{
    Link *link = call->link;
    if (!SQL_SUCCEEDED(SQLAllocHandle(SQL_HANDLE_ENV, NULL, &link->environment)))
        return error_set(err, ERROR_FAILED, "cannot start unixODBC");
    SQLSetEnvAttr(link->environment, SQL_ATTR_ODBC_VERSION, (SQLPOINTER)SQL_OV_ODBC3, 0);
    if (!SQL_SUCCEEDED(SQLAllocHandle(SQL_HANDLE_DBC, link->environment, &link->connection)))
        return odbc_fault(SQL_HANDLE_ENV, link->environment, err);
    SQLHDBC connection = link->connection;
    SQLSetConnectAttr(connection, SQL_ATTR_LOGIN_TIMEOUT, (SQLPOINTER)LOGIN_SECONDS, 0);
    link->connected =
        SQL_SUCCEEDED(SQLDriverConnect(connection, NULL, (SQLCHAR *)call->question.sql, SQL_NTS,
                                       NULL, 0, NULL, SQL_DRIVER_NOPROMPT));
    if (!link->connected)
        return odbc_connection_fault(connection, err);
    LinkFacts *facts = &link->facts;
    SQLGetInfo(connection, SQL_DBMS_NAME, facts->product, sizeof facts->product, NULL);
    SQLGetInfo(connection, SQL_IDENTIFIER_QUOTE_CHAR, facts->quote, sizeof facts->quote, NULL);
    return true;
}

Link *link_open(const char *connection_string, Error *err)
{
    Link *link = g_atomic_rc_box_new0(Link);
    g_autoptr(Call) call = call_start(link, run_connect, &(Question){.sql = connection_string});
    Block *none = NULL;
    return call_next(call, &none, err) ? g_atomic_rc_box_acquire(link) : NULL;
}

static bool run_close(Call *call, G_GNUC_UNUSED Error *err)
{
    g_atomic_rc_box_release_full(g_steal_pointer(&call->link), link_clear);
    return true;
}

void link_close(Link *link)
{
    if (link != NULL)
        call_free(call_start(link, run_close, &(Question){0}));
}

LinkFacts *link_facts(Link *link)
{
    return &link->facts;
}
