/* What a `check` prints. */
#include "common/aws/queue.h"
#include "common/base/log.h"
#include "common/cli/cli.h"
#include "common/store/store_check.h"

#include <stdio.h>

static void print_line(const char *label, const char *text)
{
    g_autofree char *clean = log_printable(text);
    if (*clean != '\0')
        printf("%s%s\n", label, clean);
}

/* What a person must decide outranks what they must configure, and that outranks a failure. */
static bool outranks(const Error *problem, ErrorKind worst)
{
    return error_exit_status(problem) > error_exit_status(&(Error){.kind = worst});
}

void findings_add(Findings *findings, const Error *problem)
{
    if (findings->problems++ == 0 || outranks(problem, findings->worst))
        findings->worst = problem->kind;
    print_line("problem: ", problem->message);
    print_line("  detail: ", problem->detail);
    print_line("  fix: ", problem->hint);
}

void findings_note(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    print_line("note: ", text);
}

static void add_problem(void *findings, const Error *problem)
{
    findings_add(findings, problem);
}

static void check_queue(Findings *findings, const char *url, const AwsAccess *access, Side side)
{
    if (url == NULL)
        return;
    Error err = {0};
    g_autoptr(Queue) queue = queue_open(url, access, &err);
    if (queue == NULL)
        findings_add(findings, &err);
    else
        queue_check(queue, side, add_problem, findings);
}

void findings_check_transport(Findings *findings, const Invocation *call)
{
    const Config *config = call->config;
    store_check(call->store, add_problem, findings);
    check_queue(findings, config->queue.url, &config->queue.access, call->side);
    for (guint i = 0; i < config->consumers->len; i++) {
        const ConsumerConfig *consumer = config->consumers->pdata[i];
        if (call->side == SIDE_EXPORT || g_strcmp0(consumer->name, config->target.name) == 0)
            check_queue(findings, consumer->queue, &config->queue.access, call->side);
    }
    /* Either program only sends to this one, as the exporter does to its own. */
    if ((config->notify.from & call->side) != 0)
        check_queue(findings, config->notify.queue, &config->notify.access, SIDE_EXPORT);
}

bool findings_conclude(const Findings *findings, Error *err)
{
    if (findings->problems == 0) {
        puts("No problems found.");
        return true;
    }
    return error_set(err, findings->worst, "check found %u problem%s", findings->problems,
                     findings->problems == 1 ? "" : "s");
}
