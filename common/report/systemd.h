/* systemd's notification protocol. Without NOTIFY_SOCKET these do nothing. */
#pragma once

#include <stdint.h>

/* Never waits; a lost message is ignored. */
void systemd_notify(const char *message);
/* How often this process should send "WATCHDOG=1", in microseconds, or 0. */
int64_t systemd_watchdog_interval(void);
