/* Makes an array's handle, and compares it with what is stored now. */
#include "../format/consolidated.h"
#include "engine.h"

static zarr_status zarri_array_fill_in(zarri_call *call, const char *path, const zarri_document *document,
                                       zarr_array *array) {
    const size_t path_size = strlen(path) + 1, key_size = strlen(document->key) + 1;
    array->store = call->store;
    array->meta.lasting = true;
    if (ZARRI_DESCRIBED_NODES) array->from_copy = call->catalog != NULL;
    array->text_size = document->size;
    array->text_hash = zarri_hash(0, document->text, document->size);
    char *names = (char *)zarri_meta_allocate(call, &array->meta, path_size + key_size);
    if (names == NULL) return ZARR_ERR_MEMORY;
    array->path = (const char *)memcpy(names, path, path_size);
    array->key = (const char *)memcpy(names + path_size, document->key, key_size);
    ZARRI_TRY(zarri_meta_parse(call, &array->meta, document->format, document->root));
    const size_t shape_size = array->meta.rank * sizeof *array->text_shape;
    array->text_shape = (uint64_t *)zarri_meta_allocate(call, &array->meta, shape_size);
    if (array->text_shape == NULL) return ZARR_ERR_MEMORY;
    memcpy(array->text_shape, array->meta.shape, shape_size);
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_array_from(zarri_call *call, const char *path, const zarri_document *document,
                                           zarr_array **array) {
    *array = (zarr_array *)zarri_allocate_zeroed(call, sizeof **array, true);
    if (*array == NULL) return ZARR_ERR_MEMORY;
    return zarri_array_fill_in(call, path, document, *array);
}

ZARRI_OWN_FRAME static zarr_status zarri_take_shape(zarri_job *job, zarri_document *document) {
    zarri_call *call = job->call;
    zarri_meta stored;
    ZARRI_TRY(zarri_document_check(call, document));
    memset(&stored, 0, sizeof stored);
    zarr_status status = document->kind == ZARR_NODE_ARRAY
                             ? zarri_meta_parse(call, &stored, document->format, document->root)
                             : ZARR_ERR_STALE;
    if (status == ZARR_ERR_STALE || status == ZARR_ERR_UNSUPPORTED ||
        (status == ZARR_OK && stored.layout != job->meta->layout))
        status = ZARRI_FAIL(call, ZARR_ERR_STALE, "the array was %s since it was opened", "replaced");
    if (status == ZARR_OK) {
        memcpy(job->shape, stored.shape, job->rank * sizeof *job->shape);
        zarri_job_note_text(job, document->text, document->size);
    }
    zarri_meta_free(call->allocator, &stored);
    return status;
}

ZARRI_PRIVATE zarr_status zarri_job_reload(zarri_job *job, zarri_document *document) {
    const zarr_array *array = job->array;
    memset(document, 0, sizeof *document);
    document->format = array->meta.format;
    document->kind = ZARR_NODE_ARRAY;
    ZARRI_TRY(zarri_load_text(job->call, array->key, &document->text, &document->size));
    if (ZARRI_DESCRIBED_NODES && document->text == NULL && array->from_copy)
        return ZARRI_FAIL(job->call, ZARR_ERR_STALE,
                          "the array was deleted, or only consolidated metadata describes it");
    if (document->text == NULL)
        return ZARRI_FAIL(job->call, ZARR_ERR_STALE, "the array was %s since it was opened", "deleted");
    const uint64_t hash = zarri_hash(0, document->text, document->size);
    zarri_enter(array->store);
    const bool unchanged = hash == array->text_hash;
    if (unchanged) memcpy(job->shape, array->text_shape, job->rank * sizeof *job->shape);
    zarri_leave(array->store);
    document->root = zarri_json_root(document->text);
    return unchanged ? ZARR_OK : zarri_take_shape(job, document);
}

ZARRI_PRIVATE zarr_status zarri_job_reload_to_read(zarri_job *job, zarri_document *document) {
    const zarr_status status = zarri_job_reload(job, document);
    const bool is_missing = status == ZARR_ERR_STALE && document->text == NULL;
    if (!ZARRI_DESCRIBED_NODES || !is_missing || !job->array->from_copy) return status;
    zarri_forgive(job->call);
    ZARRI_TRY(zarri_document_describe(job->call, document, job->array->path));
    job->call->blamed = job->array->key;
    if (document->text != NULL) return zarri_take_shape(job, document);
    return ZARRI_FAIL(job->call, ZARR_ERR_STALE, "the array was %s since it was opened", "deleted");
}

ZARRI_PRIVATE void zarri_job_note_text(const zarri_job *job, const char *text, size_t size) {
    zarr_array *array = job->array;
    const uint64_t hash = zarri_hash(0, text, size);
    zarri_enter(array->store);
    memcpy(array->text_shape, job->shape, job->rank * sizeof *job->shape);
    array->text_hash = hash;
    array->text_size = size;
    zarri_leave(array->store);
}

ZARRI_PRIVATE bool zarri_job_adopt_shape(const zarri_job *job, const uint64_t *changes) {
    zarr_array *array = job->array;
    const size_t size = job->rank * sizeof *job->shape;
    zarri_enter(array->store);
    const bool same = memcmp(array->meta.shape, job->shape, size) == 0;
    const bool adopts = changes == NULL || *changes == array->changes || same;
    if (adopts) memcpy(array->meta.shape, job->shape, size);
    array->changes += changes == NULL || (adopts && !same);
    zarri_leave(array->store);
    return adopts;
}
