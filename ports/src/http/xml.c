/* Reads a server's XML. */
#include "listing.h"

typedef struct zarri_http_xml {
    zarri_http_text path, text;
    zarri_http_element_visitor visit;
    void *context;
} zarri_http_xml;

static void XMLCALL zarri_http_on_xml_start(void *context, const XML_Char *name, const XML_Char **attributes) {
    zarri_http_xml *xml = (zarri_http_xml *)context;
    (void)attributes;
    zarri_http_add(&xml->path, "/");
    zarri_http_add(&xml->path, name);
    xml->text.size = 0;
}

static void XMLCALL zarri_http_on_xml_text(void *context, const XML_Char *text, int size) {
    zarri_http_add_bytes(&((zarri_http_xml *)context)->text, text, (size_t)size);
}

static void XMLCALL zarri_http_on_xml_end(void *context, const XML_Char *name) {
    zarri_http_xml *xml = (zarri_http_xml *)context;
    if (xml->path.failed || xml->text.failed) return;
    xml->visit(xml->context, xml->path.data, zarri_http_string(&xml->text));
    xml->path.size -= strlen(name) + 1;
    xml->path.data[xml->path.size] = '\0';
    xml->text.size = 0;
}

ZARRI_HTTP_PRIVATE bool zarri_http_parse_xml(zarri_http_request *request, zarri_http_element_visitor visit,
                                             void *context) {
    const zarri_http_text *body = &request->body;
    zarri_http_xml xml = {zarri_http_new_text(body->allocator), zarri_http_new_text(body->allocator), visit, context};
    const size_t space = strspn(zarri_http_string(body), " \r\n"); /* What keeps a slow answer's connection alive. */
    XML_Parser parser = XML_ParserCreate(NULL);
    if (parser == NULL) request->answer.result = CURLE_OUT_OF_MEMORY;
    if (parser == NULL) return false;
    XML_SetUserData(parser, &xml);
    XML_SetElementHandler(parser, zarri_http_on_xml_start, zarri_http_on_xml_end);
    XML_SetCharacterDataHandler(parser, zarri_http_on_xml_text);
    const bool whole =
        XML_Parse(parser, zarri_http_string(body) + space, (int)(body->size - space), 1) == XML_STATUS_OK;
    if (xml.path.failed || xml.text.failed) request->answer.result = CURLE_OUT_OF_MEMORY;
    XML_ParserFree(parser);
    zarri_http_free_text(&xml.path);
    zarri_http_free_text(&xml.text);
    return whole && request->answer.result == CURLE_OK;
}
