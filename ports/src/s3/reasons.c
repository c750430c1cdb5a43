/* Finds the reason for a failure in the server's XML. */
#include "s3.h"

static void zarri_s3_note_reason(void *context, const char *path, const char *text) {
    zarri_http_answer *answer = (zarri_http_answer *)context;
    if (strcmp(path, "/Error/Code") == 0 && zarri_http_is_word(text))
        zarri_http_copy(answer->reason, sizeof answer->reason, text);
    if (strcmp(path, "/Error/Region") == 0) zarri_http_copy(answer->region, sizeof answer->region, text);
}

ZARRI_S3_PRIVATE void zarri_s3_find_reason(zarri_http_request *request) {
    zarri_http_answer *answer = &request->answer;
    const bool posts = strcmp(request->method, "POST") == 0, fine = answer->code / 100 == 2;
    if (fine && !posts) return;
    const bool whole = zarri_http_parse_xml(request, zarri_s3_note_reason, answer);
    if (answer->result != CURLE_OK) return;
    if (fine && !whole) answer->result = CURLE_PARTIAL_FILE;
    if (fine && strcmp(answer->reason, "PreconditionFailed") == 0) answer->code = 412;
    else if (fine) answer->transient = !whole || *answer->reason != '\0';
    else if (strcmp(answer->reason, "RequestTimeout") == 0) answer->transient = true;
    else zarri_s3_note_rejected_keys(request);
}
