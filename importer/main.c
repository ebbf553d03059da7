#include "importer/commands/commands.h"

#include <malloc.h>

int main(int argc, char **argv)
{
    /* Otherwise freed file buffers stay in each thread's heap, and memory use only grows. */
    mallopt(M_MMAP_THRESHOLD, 1 << 20);
    static const Command *const commands[] = {
        &init_command, &check_command,   &run_command,  &status_command,
        &plan_command, &recover_command, &load_command, NULL};
    return cli_main(SIDE_IMPORT, commands, argc, argv);
}
