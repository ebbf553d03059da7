#include "common/report/systemd.h"

#include <glib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

void systemd_notify(const char *message)
{
    const char *path = g_getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (path == NULL ||
        g_strlcpy(address.sun_path, path, sizeof address.sun_path) >= sizeof address.sun_path)
        return;
    if (*path == '@')
        address.sun_path[0] = '\0';
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return;
    (void)sendto(fd, message, strlen(message), 0, (struct sockaddr *)&address,
                 (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(path)));
    close(fd);
}

int64_t systemd_watchdog_interval(void)
{
    const char *limit = g_getenv("WATCHDOG_USEC");
    const char *owner = g_getenv("WATCHDOG_PID");
    if (limit == NULL || (owner != NULL && g_ascii_strtoll(owner, NULL, 10) != getpid()))
        return 0;
    return g_ascii_strtoll(limit, NULL, 10) / 3;
}
