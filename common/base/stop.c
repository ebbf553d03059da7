#include "common/base/stop.h"

#include "common/base/clock.h"

#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

static atomic_bool requested, interrupted;
static int event = -1;

static void on_signal(int number)
{
    if (atomic_exchange(&requested, true))
        _exit(128 + number);
    eventfd_write(event, 1);
}

void stop_install_handlers(void)
{
    event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGPIPE, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
}

bool stop_requested(void)
{
    return atomic_load(&requested) || atomic_load(&interrupted);
}

void stop_interrupt(void)
{
    atomic_store(&interrupted, true);
    eventfd_write(event, 1);
}

void stop_resume(void)
{
    eventfd_t count;
    eventfd_read(event, &count);
    atomic_store(&interrupted, false);
    if (atomic_load(&requested))
        eventfd_write(event, 1);
}

int stop_fd(void)
{
    return event;
}

bool stop_sleep(int64_t microseconds, Error *err)
{
    int64_t end = g_get_monotonic_time() + microseconds;
    for (int64_t left = microseconds; left > 0 && !stop_requested();
         left = end - g_get_monotonic_time()) {
        struct timespec wait = {.tv_sec = left / SECONDS, .tv_nsec = left % SECONDS * 1000};
        ppoll(&(struct pollfd){.fd = event, .events = POLLIN}, 1, &wait, NULL);
    }
    return !stop_requested() || error_stopped(err);
}
