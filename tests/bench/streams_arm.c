/* streams_arm KERNELS DTYPE METHOD REPEATS: halves the rows on standard input so many times, and prints the result. */
#define ZARR_STREAM_IMPLEMENTATION
#include "zarr_stream.h"

#include <stdlib.h>

enum { ROWS = 64, ROW_SIZE = 4096 };

int main(int count, char **arguments) {
    static uint8_t in[ROWS][ROW_SIZE], out[ROWS / 2][ROW_SIZE / 2];
    uint32_t numbers[4];
    if (count != 5 || fread(in, sizeof in, 1, stdin) != 1) return EXIT_FAILURE;
    for (size_t i = 0; i < 4; i++) numbers[i] = (uint32_t)strtoul(arguments[i + 1], NULL, 10);
    for (size_t i = 0; i < (size_t)numbers[3] * ROWS; i += 2) {
        const size_t row = i % ROWS, width = ROW_SIZE / zarr_dtype_size(numbers[1]);
        zarri_reduce_rows(&(zarri_row_pair){in[row], in[row + 1], out[row / 2], width, numbers[1], numbers[2]},
                          numbers[0]);
    }
    return fwrite(out, sizeof out, 1, stdout) == 1 ? EXIT_SUCCESS : EXIT_FAILURE;
}
