/* zarr create --ring, and zarr append to a ring. */
#include "ring.h"
#include "table.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

void create_ring(invocation *run) {
    static const option_id not_for_rings[] = {OPTION_SHAPE,  OPTION_DTYPE,     OPTION_DIMS,  OPTION_SHARDS,
                                              OPTION_CHUNKS, OPTION_CODEC,     OPTION_LEVEL, OPTION_SHUFFLE,
                                              OPTION_FORMAT, OPTION_INCREASING};
    static zarr_dataset_desc desc;
    for (size_t i = 0; i < sizeof not_for_rings / sizeof not_for_rings[0]; i++)
        refuse_together(run, OPTION_RING, not_for_rings[i]);
    refuse_together(run, OPTION_OVERWRITE, OPTION_IF_MISSING);
    zarr_ring_file_options options = ring_file_options(run, false);
    const uint64_t size = parse_size(run, OPTION_RING, 1, UINT32_MAX, 0);
    options.sector_size = (uint32_t)parse_size(run, OPTION_SECTOR, ZARR_RING_MIN_SECTOR, ZARR_RING_MAX_SECTOR, 0);
    desc = parse_columns(run);
    if (run->options[OPTION_OVERWRITE] != NULL) desc.if_exists = ZARR_OVERWRITE;
    if (desc.row_size == 0) fail(run, "a ring's columns have a fixed size; for text use a type such as S16");
    if (strstr(run->path, "://") != NULL || find_zip_name(run->path) > 0)
        fail(run, "a ring is a local file, and not named like an archive");
    check(run, zarr_ring_create_file(&run->ring, run->path, size, &desc, &options, &run->error));
}

/* CSV is read for a dataset like the ring's, which is made in memory. The rows are yours to free. */
static uint8_t *read_rows(invocation *run, const zarr_dataset_desc *desc, size_t *count) {
    zarr_dataset *dataset;
    check(run, zarr_store_open_memory(&run->store, NULL, &run->error));
    check(run, zarr_dataset_create(&dataset, run->store, run->node = "", desc, &run->error));
    const table target = table_of_dataset(run, dataset);
    const csv_rows csv = read_csv(run, &target);
    uint8_t *rows = resize_or_fail(run, NULL, csv.count + 1, desc->row_size);
    for (const zarr_column *column = csv.columns; column < csv.columns + csv.column_count; column++) {
        const zarr_variable *one = desc->variables;
        while (strcmp(one->name, column->name) != 0) one++;
        for (size_t row = 0; row < csv.count; row++)
            memcpy(rows + row * desc->row_size + one->offset, (const uint8_t *)column->data + row * one->size,
                   one->size);
    }
    close_table(&target);
    *count = csv.count;
    return rows;
}

/* The lock is taken only when the input has been read. */
void append_to_ring(invocation *run) {
    const zarr_ring_file_options options = ring_file_options(run, false);
    const zarr_dataset_desc *desc = ring_info(run).desc;
    const char *dim = run->options[OPTION_DIM];
    zarr_ring_info before, after;
    zarr_ring *writer;
    size_t count;
    if (run->options[OPTION_CSV] == NULL || run->options[OPTION_AXIS] != NULL)
        fail(run, "a ring takes its rows as CSV, with --csv and no --axis");
    if (dim != NULL && strcmp(dim, desc->dim) != 0) fail(run, "the ring's dimension is %s", desc->dim);
    uint8_t *rows = read_rows(run, desc, &count);
    check(run, zarr_ring_open_file(&writer, run->path, desc, &options, &run->error));
    zarr_ring_get_info(writer, &before);
    const uint64_t at = (uint64_t)parse_number(run, OPTION_AT, 0, INT64_MAX, (int64_t)before.next_row);
    const zarr_status status =
        at == before.next_row ? zarr_ring_append(writer, rows, count * desc->row_size, &run->error) : ZARR_OK;
    zarr_ring_get_info(writer, &after);
    zarr_ring_close(writer);
    free(rows);
    if (at != before.next_row) fail(run, "the ring's next row is %" PRIu64 ", not %" PRIu64, before.next_row, at);
    if (status != ZARR_OK)
        run->hint = format_text(run, "; its next row was %" PRIu64 ", and zarr info tells how far it came", at);
    check(run, status);
    if (after.first_row > at)
        print_warning(run, "warning: the ring is too small for the input, whose first %" PRIu64 " rows are overwritten",
                      after.first_row - at);
}
