#include "exporter/follow/follower.h"

Follower *follower_claim(const Config *config G_GNUC_UNUSED, bool once G_GNUC_UNUSED, Error *err)
{
    error_set(err, ERROR_USAGE, "this build cannot follow mode \"cdc\"");
    return NULL;
}

void follower_free(Follower *follower G_GNUC_UNUSED)
{
}
bool follower_prepare(Follower *follower G_GNUC_UNUSED, Export *export G_GNUC_UNUSED,
                      Error *err G_GNUC_UNUSED)
{
    return false;
}
bool follower_run(Follower *follower G_GNUC_UNUSED, Error *err G_GNUC_UNUSED)
{
    return false;
}
bool follower_await_tables(Export *export G_GNUC_UNUSED, Error *err G_GNUC_UNUSED)
{
    return true;
}
#if !__has_include("exporter/modes/scheduler.c")
bool scheduler_run(Export *export G_GNUC_UNUSED, Source *source G_GNUC_UNUSED, Error *err G_GNUC_UNUSED) { return true; }
#endif
