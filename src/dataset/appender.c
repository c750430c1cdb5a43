/* An appender whose rows are a dataset's structs. */
#include "../api/appender.h"
#include "dataset.h"
#ifndef ZARR_NO_WRITE

typedef struct zarri_dataset_appender {
    zarr_appender appender;
    zarr_dataset *dataset;
    zarri_last_value stored;          /* The coordinate's last value when this was opened. */
    uint8_t taken[ZARRI_MEMBER_ROOM]; /* Its member in the last row that was taken since. */
    bool has_taken;
} zarri_dataset_appender;

static zarri_dataset_appender *zarri_whole_appender(zarr_appender *appender) {
    return (zarri_dataset_appender *)(void *)appender;
}

static void zarri_note_last_row(zarri_dataset_appender *self, const uint8_t *rows, size_t size) {
    const zarri_variable *coordinate = self->dataset->coordinate;
    if (!self->dataset->increasing) return;
    memcpy(self->taken, rows + size - self->appender.row_size + coordinate->offset, coordinate->member_size);
    self->has_taken = true;
}

static zarr_status zarri_check_order(const zarri_dataset_appender *self, zarri_dataset_call *on) {
    const zarr_dataset *dataset = self->dataset;
    zarri_last_value last = self->stored;
    if (!dataset->increasing) return ZARR_OK;
    zarri_job *job = &on->parts[dataset->coordinate - dataset->variables].job;
    if (self->has_taken) ZARRI_TRY(zarri_take_last_value(job, self->taken, &last));
    return zarri_check_increasing(job, &last);
}

static zarr_status zarri_check_structs(zarr_appender *appender, const uint8_t *rows, size_t size, zarr_error *error) {
    const zarri_dataset_appender *self = zarri_whole_appender(appender);
    zarri_dataset_call on;
    zarr_status status = zarri_dataset_begin(&on, self->dataset, &appender->options, error);
    if (status == ZARR_OK) status = zarri_bind_structs(&on, rows, size);
    return zarri_dataset_end(&on, status == ZARR_OK ? zarri_check_order(self, &on) : status);
}

static zarr_status zarri_store_structs(zarr_appender *appender, const uint8_t *rows, size_t size, uint64_t *position,
                                       zarr_error *error) {
    zarri_dataset_appender *self = zarri_whole_appender(appender);
    const zarr_status status = zarr_dataset_append(self->dataset, rows, size, position, &appender->options, error);
    if (status == ZARR_OK || status == ZARR_ERR_OUTCOME_UNKNOWN) zarri_note_last_row(self, rows, size);
    return status;
}

/* Replaces the pointer at `place`. */
typedef zarr_status (*zarri_string_step)(zarri_call *call, uint8_t *place);

static zarr_status zarri_copy_string(zarri_call *call, uint8_t *place) {
    const char *string, *copy;
    memcpy((void *)&string, place, sizeof string);
    copy = string != NULL ? zarri_join(call, "", string) : NULL;
    memcpy(place, (const void *)&copy, sizeof copy);
    return string == NULL || copy != NULL ? ZARR_OK : ZARR_ERR_MEMORY;
}

static zarr_status zarri_free_string(zarri_call *call, uint8_t *place) {
    const char *string;
    memcpy((void *)&string, place, sizeof string);
    zarri_release(call->allocator, string);
    return ZARR_OK;
}

/* It goes on after a failure, so that every pointer is then the appender's own. */
static zarr_status zarri_each_string(const zarr_dataset *dataset, uint8_t *rows, size_t size, zarri_string_step step,
                                     zarr_error *error) {
    zarr_status status = ZARR_OK;
    zarri_call call;
    zarri_call_begin(&call, dataset->store, NULL, error);
    for (const zarri_variable *variable = dataset->variables; variable < dataset->variables + dataset->count;
         variable++) {
        if (!ZARRI_IS_VARIABLE(&variable->array->meta)) continue;
        for (size_t row = 0; row < size; row += dataset->row_size)
            for (size_t at = 0; at < variable->member_size; at += sizeof(const char *))
                if (step(&call, rows + row + variable->offset + at) != ZARR_OK) status = ZARR_ERR_MEMORY;
    }
    return status;
}

static void zarri_let_go_of_structs(zarr_appender *appender, uint8_t *rows, size_t size) {
    zarri_each_string(zarri_whole_appender(appender)->dataset, rows, size, zarri_free_string, NULL);
}

static zarr_status zarri_hold_structs(zarr_appender *appender, uint8_t *rows, size_t size, zarr_error *error) {
    zarri_dataset_appender *self = zarri_whole_appender(appender);
    const zarr_status status = zarri_each_string(self->dataset, rows, size, zarri_copy_string, error);
    if (status == ZARR_OK) zarri_note_last_row(self, rows, size);
    else zarri_let_go_of_structs(appender, rows, size);
    return status;
}

static const zarri_variable *zarri_shortest_chunks(const zarr_dataset *dataset) {
    const zarri_variable *best = dataset->variables;
    for (const zarri_variable *other = best; other < dataset->variables + dataset->count; other++)
        if (other->array->meta.top.shape[other->axis] < best->array->meta.top.shape[best->axis]) best = other;
    return best;
}

static zarr_status zarri_make_dataset_appender(zarri_dataset_call *on, const zarr_appender_options *options,
                                               zarr_appender **appender) {
    static const zarri_appender_target target = {zarri_check_structs, zarri_store_structs, zarri_hold_structs,
                                                 zarri_let_go_of_structs};
    zarr_dataset *dataset = on->dataset;
    const zarri_variable *pacing = zarri_shortest_chunks(dataset);
    zarri_last_value stored = {0, false};
    ZARRI_TRY(zarri_expect_structs(on));
    if (dataset->increasing)
        ZARRI_TRY(zarri_read_last_value(&on->call, dataset->coordinate->array, zarr_dataset_length(dataset), &stored));
    const zarri_appender_plan plan = {&target, sizeof(zarri_dataset_appender), pacing->array, pacing->axis,
                                      dataset->row_size};
    ZARRI_TRY(zarri_appender_make(&on->call, &plan, options, appender));
    zarri_whole_appender(*appender)->dataset = dataset;
    zarri_whole_appender(*appender)->stored = stored;
    return ZARR_OK;
}

ZARR_API zarr_status zarr_appender_open_dataset(zarr_appender **appender, zarr_dataset *dataset,
                                                const zarr_appender_options *options, zarr_error *error) {
    const zarr_options each_call = zarri_options_of_appender(options);
    zarri_dataset_call on;
    if (appender == NULL) return zarri_refuse_null_appender(error);
    *appender = NULL;
    ZARRI_TRY(zarri_resume_dataset(dataset, &each_call, error));
    const zarr_status status = zarri_dataset_begin(&on, dataset, &each_call, error);
    return zarri_dataset_end(&on, status == ZARR_OK ? zarri_make_dataset_appender(&on, options, appender) : status);
}

#endif
