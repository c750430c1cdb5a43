/* Reads the server's XML, and the reason for a failure in it. */
#include "s3.h"

typedef struct zarri_s3_xml {
    zarri_http_text path, text;
    zarri_s3_element_visitor visit;
    void *context;
} zarri_s3_xml;

static void XMLCALL zarri_s3_on_start(void *context, const XML_Char *name, const XML_Char **attributes) {
    zarri_s3_xml *xml = (zarri_s3_xml *)context;
    (void)attributes;
    zarri_http_add(&xml->path, "/");
    zarri_http_add(&xml->path, name);
    xml->text.size = 0;
}

static void XMLCALL zarri_s3_on_text(void *context, const XML_Char *text, int size) {
    zarri_http_add_bytes(&((zarri_s3_xml *)context)->text, text, (size_t)size);
}

static void XMLCALL zarri_s3_on_end(void *context, const XML_Char *name) {
    zarri_s3_xml *xml = (zarri_s3_xml *)context;
    if (xml->path.failed || xml->text.failed) return;
    xml->visit(xml->context, xml->path.data, zarri_http_string(&xml->text));
    xml->path.size -= strlen(name) + 1;
    xml->path.data[xml->path.size] = '\0';
    xml->text.size = 0;
}

ZARRI_S3_PRIVATE bool zarri_s3_parse(zarri_http_request *request, zarri_s3_element_visitor visit, void *context) {
    const zarri_http_text *body = &request->body;
    zarri_s3_xml xml = {zarri_http_new_text(body->allocator), zarri_http_new_text(body->allocator), visit, context};
    const size_t space = strspn(zarri_http_string(body), " \r\n"); /* What keeps a slow answer's connection alive. */
    XML_Parser parser = XML_ParserCreate(NULL);
    if (parser == NULL) request->answer.result = CURLE_OUT_OF_MEMORY;
    if (parser == NULL) return false;
    XML_SetUserData(parser, &xml);
    XML_SetElementHandler(parser, zarri_s3_on_start, zarri_s3_on_end);
    XML_SetCharacterDataHandler(parser, zarri_s3_on_text);
    const bool whole =
        XML_Parse(parser, zarri_http_string(body) + space, (int)(body->size - space), 1) == XML_STATUS_OK;
    if (xml.path.failed || xml.text.failed) request->answer.result = CURLE_OUT_OF_MEMORY;
    XML_ParserFree(parser);
    zarri_http_free_text(&xml.path);
    zarri_http_free_text(&xml.text);
    return whole && request->answer.result == CURLE_OK;
}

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
    const bool whole = zarri_s3_parse(request, zarri_s3_note_reason, answer);
    if (answer->result != CURLE_OK) return;
    if (fine && !whole) answer->result = CURLE_PARTIAL_FILE;
    if (fine && strcmp(answer->reason, "PreconditionFailed") == 0) answer->code = 412;
    else if (fine) answer->transient = !whole || *answer->reason != '\0';
    else if (strcmp(answer->reason, "RequestTimeout") == 0) answer->transient = true;
    else zarri_s3_note_rejected_keys(request);
}
