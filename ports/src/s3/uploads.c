/* Writes a value, in one request or in parts. */
#include "s3.h"

ZARRI_S3_PRIVATE zarr_status zarri_s3_begin(void *context, zarr_batch *batch, const char *key, void **handle,
                                            zarr_error *error) {
    zarri_http *http = (zarri_http *)context;
    if (zarri_http_has_dots(key)) return zarri_http_refuse_dots(error);
    zarri_s3_writer *writer = (zarri_s3_writer *)zarri_http_allocate(http, sizeof *writer);
    if (writer == NULL) return zarri_http_no_memory(error);
    writer->batch = batch;
    writer->key = key;
    writer->url = zarri_http_url(http, key);
    writer->buffers[0] = writer->upload = writer->manifest = zarri_http_new_text(&http->allocator);
    writer->buffer_count = 1;
    *handle = writer;
    if (!writer->url.failed) return ZARR_OK;
    zarri_http_free_text(&writer->url);
    zarri_http_release(http, writer);
    return zarri_http_no_memory(error);
}

/* Signing needs a query's names in order, each with its '='. */
static zarri_http_text zarri_s3_upload_url(const zarri_s3_writer *writer, const char *query) {
    zarri_http_text url = zarri_http_new_text(writer->url.allocator);
    zarri_http_add(&url, writer->url.data);
    zarri_http_add(&url, query);
    zarri_http_add(&url, zarri_http_string(&writer->upload));
    return url;
}

static void zarri_s3_return_spare_parts(zarri_s3 *s3, size_t count) {
    pthread_mutex_lock(&s3->http.mutex);
    s3->spare_parts += count;
    pthread_mutex_unlock(&s3->http.mutex);
}

/* A writer that outlives its call gets no spare part, since a stream may have very many of those open. */
static bool zarri_s3_add_buffer(zarri_s3 *s3, zarri_s3_writer *writer) {
    if (writer->batch->staging || writer->buffer_count == ZARRI_HTTP_PARALLEL) return false;
    pthread_mutex_lock(&s3->http.mutex);
    const bool granted = s3->spare_parts > 0;
    if (granted) s3->spare_parts--;
    pthread_mutex_unlock(&s3->http.mutex);
    if (!granted) return false;
    zarri_http_text buffer = zarri_http_new_text(&s3->http.allocator);
    if (zarri_http_reserve(&buffer, s3->part_bytes)) writer->buffers[writer->buffer_count++] = buffer;
    else zarri_s3_return_spare_parts(s3, 1);
    return !buffer.failed;
}

ZARRI_S3_PRIVATE void zarri_s3_abort(void *context, void *handle) {
    zarri_s3_writer *writer = (zarri_s3_writer *)handle;
    if (writer->upload.size > 0) {
        zarri_http_text url = zarri_s3_upload_url(writer, "?uploadId=");
        zarri_http_request request = zarri_http_new_request((zarri_http *)context, "DELETE", url.data);
        if (!url.failed) zarri_s3_send(&request);
        zarri_http_free_text(&url);
    }
    zarri_http_free_text(&writer->url);
    for (size_t i = 0; i < writer->buffer_count; i++) zarri_http_free_text(&writer->buffers[i]);
    if (writer->buffer_count > 1) zarri_s3_return_spare_parts((zarri_s3 *)context, writer->buffer_count - 1);
    zarri_http_free_text(&writer->upload);
    zarri_http_free_text(&writer->manifest);
    zarri_http_release((zarri_http *)context, writer);
}

static void zarri_s3_note_upload(void *context, const char *path, const char *text) {
    if (strcmp(path, "/InitiateMultipartUploadResult/UploadId") == 0)
        zarri_http_add_escaped((zarri_http_text *)context, text, "");
}

static zarr_status zarri_s3_start_upload(zarri_s3 *s3, zarri_s3_writer *writer, zarr_error *error) {
    zarri_http_text url = zarri_s3_upload_url(writer, "?uploads=");
    zarri_http_request request = zarri_http_new_request(&s3->http, "POST", url.data);
    if (!url.failed) zarri_http_perform(&request, 1);
    const bool started = zarri_http_succeeded(&request) &&
                         zarri_http_parse_xml(&request, zarri_s3_note_upload, &writer->upload) &&
                         writer->upload.size > 0;
    const zarr_status status = url.failed || writer->upload.failed ? zarri_http_no_memory(error)
                               : started                           ? +ZARR_OK
                                                                   : zarri_http_fail(&request, error);
    zarri_http_add(&writer->manifest, "<CompleteMultipartUpload xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\">");
    zarri_http_free_text(&request.body);
    zarri_http_free_text(&url);
    return status;
}

/* Enters the next part in the manifest, if its request succeeded. */
static zarr_status zarri_s3_record_part(zarri_s3_writer *writer, const zarri_http_request *request, zarr_error *error) {
    char line[ZARRI_HTTP_TAG + 80];
    if (!zarri_http_succeeded(request)) return zarri_http_fail(request, error);
    if (!request->answer.is_etag || strpbrk(request->answer.tag, "<&") != NULL)
        return zarr_error_set(error, ZARR_ERR_IO, NULL, "the server gave a part no valid ETag");
    snprintf(line, sizeof line, "<Part><PartNumber>%u</PartNumber><ETag>%s</ETag></Part>", ++writer->parts,
             request->answer.tag);
    zarri_http_add(&writer->manifest, line);
    return ZARR_OK;
}

/* Sends what the buffers hold, side by side, and empties them. */
static zarr_status zarri_s3_send_parts(zarri_s3 *s3, zarri_s3_writer *writer, zarr_error *error) {
    const size_t count = writer->filling + 1;
    zarri_http_request requests[ZARRI_HTTP_PARALLEL];
    zarri_http_text urls[ZARRI_HTTP_PARALLEL];
    if (writer->parts + count > ZARRI_S3_MAX_PARTS)
        return zarr_error_set(error, ZARR_ERR_LIMIT, NULL, "the value needs over 10000 parts; raise part_bytes");
    zarr_status status = writer->upload.size == 0 ? zarri_s3_start_upload(s3, writer, error) : +ZARR_OK;
    if (status != ZARR_OK) return status;
    for (size_t i = 0; i < count; i++) {
        char query[48];
        snprintf(query, sizeof query, "?partNumber=%u&uploadId=", writer->parts + (unsigned)i + 1);
        urls[i] = zarri_s3_upload_url(writer, query);
        requests[i] = zarri_s3_new_put(s3, urls[i].data, writer->buffers[i].data, writer->buffers[i].size);
        if (urls[i].failed) status = zarri_http_no_memory(error);
    }
    if (status == ZARR_OK) zarri_s3_send_all(requests, count);
    for (size_t i = 0; i < count; i++) {
        if (status == ZARR_OK) status = zarri_s3_record_part(writer, &requests[i], error);
        zarri_http_free_text(&urls[i]);
        writer->buffers[i].size = 0;
    }
    writer->filling = 0;
    return status;
}

/* Goes on to an empty buffer. If there is none to be had, the full ones are sent. */
static zarr_status zarri_s3_next_buffer(zarri_s3 *s3, zarri_s3_writer *writer, zarr_error *error) {
    if (writer->filling + 1 == writer->buffer_count && !zarri_s3_add_buffer(s3, writer))
        return zarri_s3_send_parts(s3, writer, error);
    writer->filling++;
    return ZARR_OK;
}

ZARRI_S3_PRIVATE zarr_status zarri_s3_write(void *context, void *handle, const void *data, size_t size,
                                            zarr_error *error) {
    zarri_s3 *s3 = (zarri_s3 *)context;
    zarri_s3_writer *writer = (zarri_s3_writer *)handle;
    for (size_t done = 0, piece; done < size; done += piece) {
        const bool is_full = writer->buffers[writer->filling].size == s3->part_bytes;
        const zarr_status status = is_full ? zarri_s3_next_buffer(s3, writer, error) : +ZARR_OK;
        if (status != ZARR_OK) return status;
        zarri_http_text *buffer = &writer->buffers[writer->filling];
        piece = s3->part_bytes - buffer->size < size - done ? s3->part_bytes - buffer->size : size - done;
        if (!zarri_http_reserve_within(buffer, piece, s3->part_bytes)) return zarri_http_no_memory(error);
        zarri_http_add_bytes(buffer, (const char *)data + done, piece);
    }
    return ZARR_OK;
}

ZARRI_S3_PRIVATE zarr_status zarri_s3_complete(zarri_s3 *s3, zarri_s3_writer *writer, const zarr_condition *condition,
                                               zarr_error *error) {
    zarr_status status = zarri_s3_send_parts(s3, writer, error);
    if (status != ZARR_OK) return status;
    zarri_http_add(&writer->manifest, "</CompleteMultipartUpload>");
    zarri_http_text url = zarri_s3_upload_url(writer, "?uploadId=");
    zarri_http_request request = zarri_s3_new_put(s3, url.data, writer->manifest.data, writer->manifest.size);
    request.subject = request.method = "POST";
    zarri_s3_require_version(&request, condition);
    status = url.failed || writer->manifest.failed ? zarri_http_no_memory(error)
                                                   : zarri_s3_change(s3, &request, writer->batch->lease, error);
    if (status == ZARR_OK) writer->upload.size = 0;
    zarri_http_free_text(&url);
    return status;
}

ZARRI_S3_PRIVATE zarr_status zarri_s3_commit(void *context, void *handle, const zarr_condition *condition,
                                             zarr_error *error) {
    zarri_s3 *s3 = (zarri_s3 *)context;
    zarri_s3_writer *writer = (zarri_s3_writer *)handle;
    const bool in_parts = writer->parts > 0 || writer->filling > 0;
    zarri_http_request request = zarri_s3_new_put(s3, writer->url.data, writer->buffers->data, writer->buffers->size);
    const int capability = in_parts ? ZARRI_S3_CONDITIONAL_PARTS : ZARRI_S3_CONDITIONAL_PUT;
    zarr_status status = condition != NULL ? zarri_s3_need_beside(s3, capability, writer->key, error) : +ZARR_OK;
    zarri_s3_require_version(&request, condition);
    if (status == ZARR_OK)
        status = in_parts ? zarri_s3_complete(s3, writer, condition, error)
                          : zarri_s3_change(s3, &request, writer->batch->lease, error);
    zarri_s3_abort(s3, writer);
    return status;
}
