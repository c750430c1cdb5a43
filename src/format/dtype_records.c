/* Reads the fields of a record, and lays them out. */
#include "dtype.h"
#if ZARRI_RECORDS

#ifdef ZARR_NO_V2
#define zarri_read_field_shape(reader, json, field) ZARRI_BAD_TYPE(reader, json, "only v2 gives a field a shape")
#else
static zarr_status zarri_read_field_shape(const zarri_type_reader *reader, const char *json, zarr_field *field) {
    const bool listed = *json == '[';
    const size_t rank = listed ? zarri_json_count(json) : 1;
    if (rank > ZARR_MAX_RANK) return ZARRI_FAIL(reader->call, ZARR_ERR_LIMIT, "more than %d %s", ZARR_MAX_RANK, "axes");
    uint64_t count = rank > 0,
             *shape = (uint64_t *)zarri_meta_allocate(reader->call, reader->meta, rank * sizeof *shape);
    if ((field->shape = shape) == NULL) return ZARR_ERR_MEMORY;
    for (const char *axis = listed ? zarri_json_first(json) : json; field->rank < rank; axis = zarri_json_next(axis)) {
        uint64_t *length = &shape[field->rank++];
        if (!zarri_json_unsigned(axis, INT32_MAX, length) || *length == 0)
            return ZARRI_BAD_TYPE(reader, json, "expected a field's shape, with no length of 0");
        count = zarri_multiply(count, *length);
    }
    field->count = (size_t)ZARRI_MIN(count, UINT32_MAX);
    return ZARR_OK;
}
#endif

/* A field is an object, or a list of its name, its type and in v2 perhaps a shape. NumPy may give a title with a name.
 */
static zarr_status zarri_read_field(const zarri_type_reader *reader, const char *json, zarr_field *field) {
    const bool listed = zarri_json_opens(json, '[');
    const char *name = listed ? zarri_json_first(json) : zarri_json_get(json, "name");
    const char *type = listed && name != NULL ? zarri_json_next(name) : zarri_json_get(json, "data_type");
    const char *shape = listed && type != NULL ? zarri_json_next(type) : NULL;
    zarri_bytes copy;
    if (zarri_json_opens(name, '[') && zarri_json_count(name) == 2) name = zarri_json_next(zarri_json_first(name));
    if (!zarri_json_opens(name, '"')) return ZARRI_BAD_TYPE(reader, json, "expected a field's name and type");
    ZARRI_TRY(zarri_meta_copy_string(reader->call, reader->meta, name, &copy));
    field->name = (const char *)copy.data;
    ZARRI_TRY(zarri_read_type(reader, type, field));
    if (field->value_size == 0) return ZARRI_BAD_TYPE(reader, json, "a field must have a fixed size");
    return shape != NULL ? zarri_read_field_shape(reader, shape, field) : ZARR_OK;
}

/* By a hash table, since a record may have many fields. Padding has no name. */
static zarr_status zarri_check_field_names(const zarri_type_reader *reader, const zarr_field *fields, size_t count) {
    const char **seen = (const char **)zarri_allocate_zeroed(reader->call, 2 * (uint64_t)count * sizeof *seen, false);
    const char *repeated = NULL;
    if (seen == NULL) return ZARR_ERR_MEMORY;
    for (size_t i = 0; i < count && repeated == NULL; i++) {
        const char *name = fields[i].name;
        size_t slot = (size_t)(zarri_hash(0, name, strlen(name)) >> 32) % (2 * count);
        while (seen[slot] != NULL && strcmp(seen[slot], name) != 0) slot = (slot + 1) % (2 * count);
        if (*name != '\0') repeated = seen[slot];
        seen[slot] = name;
    }
    zarri_release(reader->call->allocator, (const void *)seen);
    return repeated == NULL ? ZARR_OK
                            : ZARRI_FAIL(reader->call, ZARR_ERR_METADATA, "two fields are named \"%s\"", repeated);
}

ZARRI_PRIVATE zarr_status zarri_read_record(const zarri_type_reader *outer, const char *list, zarr_field *type) {
    zarri_type_reader reader = *outer;
    const size_t count = zarri_json_opens(list, '[') ? zarri_json_count(list) : 0;
    if (count == 0) return ZARRI_BAD_TYPE(&reader, list, "expected a list of fields");
    if (++reader.depth > ZARRI_MAX_RECORD_NESTING)
        return ZARRI_FAIL(reader.call, ZARR_ERR_LIMIT, "more than %d %s", ZARRI_MAX_RECORD_NESTING, "nested records");
    zarr_field *fields = (zarr_field *)zarri_meta_allocate(reader.call, reader.meta, (uint64_t)count * sizeof *fields);
    if (fields == NULL) return ZARR_ERR_MEMORY;
    type->dtype = ZARR_RECORD;
    type->fields = fields;
    for (const char *json = zarri_json_first(list); json != NULL; json = zarri_json_next(json)) {
        zarr_field *field = &fields[type->field_count++];
        ZARRI_TRY(zarri_read_field(&reader, json, field));
        field->offset = type->value_size;
        if (field->offset + (uint64_t)field->value_size * ZARRI_MAX(field->count, 1) > INT32_MAX)
            return ZARRI_FAIL(reader.call, ZARR_ERR_LIMIT, "a record exceeds 2 GiB");
        type->value_size += zarri_field_size(field);
    }
    return zarri_check_field_names(&reader, fields, count);
}

#endif
