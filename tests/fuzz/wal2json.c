#include "tests/fuzz/decoding.h"

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    decode_lines(wal2json_decoder_new(), data, size);
    return 0;
}
