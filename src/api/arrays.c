/* Opens arrays and says what they are. */
#include "api.h"

ZARRI_PRIVATE zarr_status zarri_array_open_document(zarri_call *call, const char *path, zarri_document *document,
                                                    zarr_array **array) {
    zarr_status status = zarri_array_from(call, path, document, array);
    const bool is_described = zarri_is_described(document); /* Then its attributes are in the same copy. */
    if (!is_described) zarri_document_free(call, document);
#ifndef ZARR_NO_V2
    if (status == ZARR_OK && (*array)->meta.format == 2) status = zarri_complete_v2(call, &(*array)->meta, path);
#endif
    if (is_described) zarri_document_free(call, document);
    if (status == ZARR_OK) return ZARR_OK;
    zarr_array_close(*array);
    *array = NULL;
    return status;
}

ZARR_API zarr_status zarr_array_open(zarr_array **array, zarr_store *store, const char *path,
                                     const zarr_options *options, zarr_error *error) {
    zarri_call call;
    zarri_document document = ZARR_ZERO_INIT;
    char *clean;
    zarri_call_begin(&call, store, options, error);
    if (array == NULL) return ZARRI_FAIL(&call, ZARR_ERR_ARGUMENT, "%s is NULL", "the array");
    *array = NULL;
    zarr_status status = zarri_clean_path(&call, path, false, &clean);
    if (status == ZARR_OK) status = zarri_catalog_consult(&call, clean);
    if (status == ZARR_OK) status = zarri_document_open(&call, &document, clean, ZARR_NODE_ARRAY);
    if (status == ZARR_OK) status = zarri_array_open_document(&call, clean, &document, array);
    zarri_document_free(&call, &document);
    zarri_release(call.allocator, clean);
    return status;
}

ZARR_API void zarr_array_close(zarr_array *array) {
    if (array == NULL) return;
    zarri_meta_free(&array->store->allocator, &array->meta);
    zarri_release(&array->store->allocator, array);
}

ZARR_API zarr_status zarr_refresh(zarr_array *array, const zarr_options *options, zarr_error *error) {
    zarri_call call;
    zarri_job job;
    zarr_status status = zarri_job_begin(&job, &call, array, options, error);
    for (bool adopted = false; status == ZARR_OK && !adopted;) { /* Another thread may have brought a newer shape. */
        zarri_document document;
        zarri_enter(array->store);
        const uint64_t changes = array->changes;
        zarri_leave(array->store);
        status = zarri_job_reload_to_read(&job, &document);
        adopted = status == ZARR_OK && zarri_job_adopt_shape(&job, &changes);
        zarri_document_free(&call, &document);
    }
    zarri_job_end(&job);
    return status;
}

ZARR_API void zarr_array_get_info(const zarr_array *array, zarr_array_info *info) {
    const zarri_meta *meta = &array->meta;
    memset(info, 0, sizeof *info);
    info->path = array->path;
    info->format = meta->format;
    info->dtype = meta->dtype;
    info->rank = meta->rank;
    info->value_size = ZARRI_IS_VARIABLE(meta) ? 0 : meta->value_size;
    info->fill = meta->fill.data;
    info->fill_size = meta->fill.size;
    info->has_fill = meta->has_fill;
    info->rectilinear = ZARRI_GRID(&meta->top) != NULL;
    info->time_unit = meta->type.time_unit;
    info->fields = meta->type.fields;
    info->field_count = meta->type.field_count;
    zarri_enter(array->store);
    for (uint32_t axis = 0; axis < meta->rank; axis++) {
        info->shape[axis] = meta->shape[axis];
        zarri_cell_origin(zarri_chunk_level(meta), axis, 0, &info->chunks[axis]);
        if (meta->top.inner != NULL) zarri_cell_origin(&meta->top, axis, 0, &info->shards[axis]);
        info->dims[axis] = meta->dims[axis];
    }
    zarri_leave(array->store);
}

ZARR_API uint64_t zarr_array_length(const zarr_array *array, uint32_t axis) {
    zarri_enter(array->store);
    const uint64_t length = axis < array->meta.rank ? array->meta.shape[axis] : 0;
    zarri_leave(array->store);
    return length;
}

/* Names a chunk's filters and the codec that makes its bytes. Returns how many of its chain's codecs that covers. */
static size_t zarri_name_values(zarri_text *text, const zarri_meta *meta, const zarri_level *level) {
    bool transposed = false, big_endian = level->big_endian;
    size_t named = 0;
    for (uint32_t axis = 0; axis < meta->rank; axis++) transposed |= level->order[axis] != axis;
    if (transposed) zarri_text_print(text, "transpose, ");
    for (; zarri_first_filter(meta) != NULL && !meta->variable && named < level->chain.count &&
           level->chain.codecs[named].filter != NULL;
         named++) {
        const zarri_codec *codec = &level->chain.codecs[named];
        big_endian = codec->filter->stored.big_endian;
        if (codec->filter->id != ZARRI_TRANSLATE) zarri_text_print(text, "%s, ", codec->kind->name);
    }
    if (named < level->chain.count && zarri_codec_can(&level->chain.codecs[named], ZARRI_ENCODES_ARRAYS)) {
        zarri_add_codec_name(text, &level->chain.codecs[named]);
        return named + 1;
    }
    if (ZARRI_IS_VARIABLE(meta)) zarri_text_put(text, meta->dtype == ZARR_STRING ? "vlen-utf8" : "vlen-bytes");
    else zarri_text_print(text, "bytes%s", big_endian ? "(big)" : "");
    return named;
}

static void zarri_name_codecs(zarri_text *text, const zarri_meta *meta, const zarri_level *level) {
    if (zarri_is_shard(level)) {
        zarri_text_print(text, "sharding_indexed(");
        zarri_name_codecs(text, meta, level->inner);
        zarri_text_print(text, ")");
    }
    for (size_t i = zarri_is_shard(level) ? 0 : zarri_name_values(text, meta, level); i < level->chain.count; i++) {
        zarri_text_print(text, ", ");
        zarri_add_codec_name(text, &level->chain.codecs[i]);
    }
}

ZARR_API size_t zarr_array_describe_codecs(const zarr_array *array, char *out, size_t capacity) {
    zarri_text text = zarri_text_over(out, capacity);
    zarri_name_codecs(&text, &array->meta, &array->meta.top);
    return text.size;
}
