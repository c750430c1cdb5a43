/* Reads an array's zarr.json. */
#include "format.h"

#if ZARRI_GRIDS
#define ZARRI_GRID_NAMES "regular\0rectilinear\0"
#else
#define ZARRI_GRID_NAMES "regular\0"
#endif

ZARRI_PRIVATE const char *zarri_extension(const char *extension, const char **settings) {
    *settings = zarri_json_get(extension, "configuration");
    return zarri_json_opens(extension, '{') ? zarri_json_get(extension, "name") : extension;
}

ZARRI_PRIVATE zarr_status zarri_check_v3_members(zarri_call *call, const char *root, const char *known) {
    for (const char *name = zarri_json_first(root); name != NULL; name = zarri_json_next(zarri_json_next(name))) {
        const char *value = zarri_json_next(name);
        if (zarri_json_choice(name, known) >= 0 ||
            zarri_json_choice(name, "zarr_format\0node_type\0attributes\0consolidated_metadata\0") >= 0 ||
            zarri_json_opens(zarri_json_get(value, "must_understand"), 'f'))
            continue;
        return ZARRI_JSON_FAIL(call, ZARR_ERR_UNSUPPORTED, "a member", name, "that is not supported");
    }
    return ZARR_OK;
}

/* Finds which of `choices` the extension in the member `what` is. */
static zarr_status zarri_choose_extension(zarri_call *call, const char *root, const char *what, const char *choices,
                                          int *choice, const char **settings) {
    const char *name = zarri_extension(zarri_json_get(root, what), settings);
    *choice = zarri_json_choice(name, choices);
    if (*choice >= 0) return ZARR_OK;
    if (!zarri_json_opens(name, '"')) return ZARRI_JSON_FAIL(call, ZARR_ERR_METADATA, what, name, "expected a name");
    return ZARRI_JSON_FAIL(call, ZARR_ERR_UNSUPPORTED, what, name, "that is not supported");
}

ZARRI_PRIVATE zarr_status zarri_parse_v3(zarri_call *call, zarri_meta *meta, const char *root) {
    const char *settings, *transformers = zarri_json_get(root, "storage_transformers");
    int choice;
    ZARRI_TRY(zarri_check_v3_members(call, root,
                                     "shape\0data_type\0chunk_grid\0chunk_key_encoding\0fill_value\0codecs\0dimension_"
                                     "names\0storage_transformers\0"));
    if (zarri_json_first(transformers) != NULL)
        return ZARRI_JSON_FAIL(call, ZARR_ERR_UNSUPPORTED, "storage_transformers", transformers,
                               "that is not supported");
    ZARRI_TRY(zarri_parse_dtype(call, meta, zarri_json_get(root, "data_type")));
    ZARRI_TRY(zarri_choose_extension(call, root, "chunk_grid", ZARRI_GRID_NAMES, &choice, &settings));
    if (choice == 1) ZARRI_TRY(zarri_parse_grid(call, meta, settings));
    if (ZARRI_GRID(&meta->top) == NULL)
        ZARRI_TRY(zarri_parse_chunk_shape(call, meta, "chunk_shape", zarri_json_get(settings, "chunk_shape")));
    ZARRI_TRY(zarri_choose_extension(call, root, "chunk_key_encoding", "default\0v2\0", &choice, &settings));
    meta->prefixed_keys = choice == 0;
    ZARRI_TRY(zarri_parse_separator(call, meta, zarri_json_get(settings, "separator")));
    ZARRI_TRY(zarri_parse_dims(call, meta, zarri_json_get(root, "dimension_names")));
    return zarri_parse_v3_codecs(call, meta, zarri_json_get(root, "codecs"));
}
