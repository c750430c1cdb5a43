/* Ties the variables' jobs to the caller's rows: structs, or a column for each. */
#include "dataset.h"

/* The box's rows lie `pitch` bytes apart from `first` on. Within one, the other axes are dense and in C order. */
static void zarri_bind_rows(zarri_job *job, uint32_t along, const void *first, size_t pitch) {
    size_t dense = job->user_size;
    job->box.user = zarri_unconst(first);
    for (uint32_t i = job->rank; i-- > 0;) {
        job->box.axes[i].stride = i == along ? pitch : dense;
        if (i != along) dense *= (size_t)job->box.axes[i].count;
    }
}

static zarr_status zarri_select_member(zarri_job *job, const zarri_variable *variable, uint64_t first, uint64_t count) {
    job->call->blamed = variable->array->path;
    ZARRI_TRY(zarri_job_convert(job, variable->row_dtype));
    ZARRI_TRY(zarri_select_rows(job, variable->axis, first, 1));
    if (zarri_multiply(zarri_job_values(job), zarri_member_value_size(variable)) != variable->member_size)
        return ZARRI_FAIL(job->call, ZARR_ERR_STALE, "the array was %s since it was opened", "resized across its rows");
    job->box.axes[variable->axis].count = count;
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_expect_structs(zarri_dataset_call *on) {
    if (on->dataset->row_size != 0) return ZARR_OK;
    return ZARRI_FAIL(&on->call, ZARR_ERR_ARGUMENT, "structs need a description with variables and row_size");
}

static zarr_status zarri_read_structs(zarri_dataset_call *on, uint64_t first, uint64_t count, uint8_t *rows,
                                      size_t size) {
    const zarr_dataset *dataset = on->dataset;
    const uint64_t needed = zarri_multiply(count, dataset->row_size);
    ZARRI_TRY(zarri_expect_structs(on));
    if (needed > (rows != NULL ? size : 0)) {
        (void)ZARRI_FAIL(&on->call, ZARR_ERR_BUFFER, "the buffer has %zu bytes; the rows need %llu", size,
                         ZARRI_ULL(needed));
        zarri_note_needed(&on->call, needed);
        return ZARR_ERR_BUFFER;
    }
    for (size_t i = 0; i < dataset->count; i++) {
        const zarri_variable *variable = &dataset->variables[i];
        zarri_job *job = &on->parts[i].job;
        if (variable->row_dtype == 0) continue;
        ZARRI_TRY(zarri_select_member(job, variable, first, count));
        if (ZARRI_IS_VARIABLE(job->meta)) return ZARRI_FAIL(job->call, ZARR_ERR_TYPE, "strings need zarr_read_items");
        ZARRI_TRY(zarri_job_check_bounds(job, ZARR_ERR_RANGE));
        if (count == 0) continue;
        zarri_bind_rows(job, variable->axis, rows + variable->offset, dataset->row_size);
        ZARRI_TRY(zarri_check_current(job, zarri_read(job)));
    }
    return ZARR_OK;
}

ZARR_API zarr_status zarr_dataset_read(zarr_dataset *dataset, uint64_t first, uint64_t count, void *rows, size_t size,
                                       const zarr_options *options, zarr_error *error) {
    zarri_dataset_call on;
    zarr_status status = zarri_dataset_begin(&on, dataset, options, error);
    if (status == ZARR_OK) status = zarri_read_structs(&on, first, count, (uint8_t *)rows, size);
    return zarri_dataset_end(&on, status);
}

#ifndef ZARR_NO_WRITE
/* The engine takes strings as a list of where each is. NULL is the fill value. */
static zarr_status zarri_bind_strings(zarri_part *part, const zarri_variable *variable, const uint8_t *member,
                                      size_t row_size) {
    zarri_job *job = &part->job;
    const size_t each_row = variable->member_size / sizeof(const char *);
    const uint64_t count = zarri_job_values(job);
    part->items = (zarri_bytes *)zarri_allocate(job->call, zarri_multiply(count, sizeof *part->items));
    if (part->items == NULL) return ZARR_ERR_MEMORY;
    for (size_t i = 0; i < count; i++) {
        const char *string;
        memcpy((void *)&string, member + i / each_row * row_size + i % each_row * sizeof string, sizeof string);
        part->items[i] = string != NULL ? zarri_bytes_of(string, strlen(string)) : job->meta->fill;
        if (!zarri_is_utf8(part->items[i].data, part->items[i].size))
            return ZARRI_FAIL(job->call, ZARR_ERR_ARGUMENT, "the string in row %zu is not UTF-8", i / each_row);
    }
    zarri_bind_rows(job, variable->axis, part->items, each_row * sizeof *part->items);
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_bind_structs(zarri_dataset_call *on, const void *rows, size_t size) {
    const zarr_dataset *dataset = on->dataset;
    ZARRI_TRY(zarri_expect_structs(on));
    if (size % dataset->row_size != 0 || rows == NULL)
        return ZARRI_FAIL(&on->call, ZARR_ERR_BUFFER, "%zu bytes are no whole number of rows of %zu", size,
                          dataset->row_size);
    for (size_t i = 0; i < dataset->count; i++) {
        const zarri_variable *variable = &dataset->variables[i];
        const uint8_t *member = (const uint8_t *)rows + variable->offset;
        zarri_job *job = &on->parts[i].job;
        on->call.blamed = variable->array->path;
        if (variable->row_dtype == 0)
            return ZARRI_FAIL(&on->call, ZARR_ERR_ARGUMENT, "the description gives this variable no place in the row");
        ZARRI_TRY(zarri_select_member(job, variable, 0, size / dataset->row_size));
        if (ZARRI_IS_VARIABLE(job->meta)) {
            ZARRI_TRY(zarri_bind_strings(&on->parts[i], variable, member, dataset->row_size));
            continue;
        }
        zarri_bind_rows(job, variable->axis, member, dataset->row_size);
        ZARRI_TRY(zarri_check_values(job));
    }
    return ZARR_OK;
}

static zarr_status zarri_bind_column(zarri_part *part, uint32_t axis, const zarr_column *column) {
    zarri_job *job = &part->job;
    if (ZARRI_IS_VARIABLE(job->meta) || column->items != NULL) {
        ZARRI_TRY(zarri_expect_items(job, column->items));
        ZARRI_TRY(zarri_select_new_rows(job, axis, column->items->count, 1));
        return zarri_unpack_items(job, column->items, &part->items);
    }
    ZARRI_TRY(zarri_job_convert(job, column->as_dtype));
    ZARRI_TRY(zarri_select_new_rows(job, axis, column->size, job->user_size));
    ZARRI_TRY(zarri_job_bind(job, column->data, column->size, NULL, false));
    return zarri_check_values(job);
}

/* A job's box has a step of 0 until it is selected. */
static bool zarri_is_bound(const zarri_part *part) {
    return part->job.box.axes->step != 0;
}

ZARRI_PRIVATE zarr_status zarri_bind_columns(zarri_dataset_call *on, const zarr_column *columns, size_t count) {
    const zarr_dataset *dataset = on->dataset;
    zarri_call *call = &on->call;
    uint64_t first_rows = 0;
    for (const zarr_column *column = columns; column < columns + count; column++) {
        const zarri_variable *variable = column->name != NULL ? zarri_find_variable(dataset, column->name) : NULL;
        call->blamed = dataset->path;
        if (variable == NULL)
            return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "the column \"%s\" is no variable along \"%s\"",
                              column->name != NULL ? column->name : "", dataset->dim);
        zarri_part *part = &on->parts[variable - dataset->variables];
        call->blamed = variable->array->path;
        if (zarri_is_bound(part)) return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "its column is given twice");
        ZARRI_TRY(zarri_bind_column(part, variable->axis, column));
        const uint64_t rows = part->job.box.axes[variable->axis].count;
        if (column == columns) first_rows = rows;
        if (rows != first_rows)
            return ZARRI_FAIL(call, ZARR_ERR_BUFFER, "its column has %llu rows, but \"%s\" has %llu", ZARRI_ULL(rows),
                              columns->name, ZARRI_ULL(first_rows));
    }
    for (size_t i = 0; i < dataset->count; i++) {
        call->blamed = dataset->variables[i].array->path;
        if (!zarri_is_bound(&on->parts[i])) return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "its column is missing");
    }
    return ZARR_OK;
}
#endif
