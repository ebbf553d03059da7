/* Runs a fuzz target on the files in a folder, so that ordinary builds test them too. */
#include "tests/fuzz/fuzz.h"

int main(int argc, char **argv)
{
    g_autoptr(GDir) folder = argc == 2 ? g_dir_open(argv[1], 0, NULL) : NULL;
    g_assert(folder != NULL);
    for (const char *name = g_dir_read_name(folder); name != NULL; name = g_dir_read_name(folder)) {
        g_autofree char *path = g_build_filename(argv[1], name, NULL);
        g_autofree char *data = NULL;
        size_t size = 0;
        g_print("%s\n", path);
        if (!g_file_get_contents(path, &data, &size, NULL))
            return 1;
        LLVMFuzzerTestOneInput(data, size);
    }
    return 0;
}
