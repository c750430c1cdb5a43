/* The descriptions of arrays and their types, to and from the tuples of zarrh._dtypes and zarrh._layout. */
#include "native.h"

const zarr_options keeping_foreign_files = {.keep_foreign = true};

/* The tuple is that of zarrh._dtypes.Field. */
static bool parse_field(PyObject *keeper, PyObject *tuple, zarr_field *field) {
    const char *type;
    uint64_t value_size;
    PyObject *members;
    lengths *shape = allocate_kept(keeper, sizeof *shape);
    if (shape == NULL || !PyArg_ParseTuple(tuple, "ssO&zO&O!", &field->name, &type, as_uint64, &value_size,
                                           &field->time_unit, as_lengths, shape, &PyTuple_Type, &members))
        return false;
    field->dtype = zarr_dtype_from_name(type);
    if (field->dtype == 0) return PyErr_Format(PyExc_TypeError, "Zarr has no data type %s", type) != NULL;
    field->value_size = (size_t)value_size;
    field->rank = shape->rank;
    field->shape = shape->rank > 0 ? shape->values : NULL;
    field->count = shape->rank > 0;
    for (uint32_t i = 0; i < shape->rank; i++) field->count *= (size_t)shape->values[i];
    field->field_count = (size_t)PyTuple_Size(members);
    if (field->field_count == 0) return true;
    zarr_field *fields = allocate_kept(keeper, field->field_count * sizeof *fields);
    field->fields = fields;
    if (fields == NULL || Py_EnterRecursiveCall(" in a record type") != 0) return false;
    size_t parsed = 0;
    while (parsed < field->field_count &&
           parse_field(keeper, PyTuple_GetItem(members, (Py_ssize_t)parsed), &fields[parsed]))
        parsed++;
    Py_LeaveRecursiveCall();
    return parsed == field->field_count;
}

static bool parse_names(PyObject *names, const char **into) {
    for (Py_ssize_t i = 0; i < PyTuple_Size(names) && i < ZARR_MAX_RANK; i++)
        if (!PyArg_Parse(PyTuple_GetItem(names, i), "z", &into[i])) return false;
    return true;
}

/* The tuple is that of zarrh._layout.Description. */
bool parse_description(PyObject *keeper, PyObject *tuple, zarr_array_desc *desc) {
    PyObject *type, *names;
    lengths shape = {0}, chunks = {0}, shards = {0};
    zarr_field field = {0};
    Py_ssize_t fill_size;
    int separator, v2_keys, big_endian, order_f;
    if (!PyArg_ParseTuple(tuple, "OO&O&O&O!z#zICpppzzz", &type, as_lengths, &shape, as_lengths, &chunks, as_lengths,
                          &shards, &PyTuple_Type, &names, &desc->fill, &fill_size, &desc->attributes, &desc->format,
                          &separator, &v2_keys, &big_endian, &order_f, &desc->codecs_json, &desc->filters_json,
                          &desc->grid_json) ||
        !parse_field(keeper, type, &field) || !parse_names(names, desc->dims))
        return false;
    desc->dtype = field.dtype;
    desc->value_size = field.value_size;
    desc->time_unit = field.time_unit;
    desc->fields = field.fields;
    desc->field_count = field.field_count;
    desc->rank = shape.rank;
    memcpy(desc->shape, shape.values, sizeof desc->shape);
    memcpy(desc->chunks, chunks.values, sizeof desc->chunks);
    memcpy(desc->shards, shards.values, sizeof desc->shards);
    desc->fill_size = (size_t)fill_size;
    desc->separator = (char)separator;
    desc->v2_keys = v2_keys;
    desc->big_endian = big_endian;
    desc->order_f = order_f;
    /* Format 2 has one compressor, and "null" for none, which the library takes as a codec of its own. */
    if (desc->codecs_json != NULL && strcmp(desc->codecs_json, "null") == 0) {
        desc->codecs_json = NULL;
        desc->codec = ZARR_CODEC_NONE;
    }
    return true;
}

static PyObject *describe_field(const zarr_field *field) {
    const uint64_t count = field->count;
    PyObject *members = PyTuple_New((Py_ssize_t)field->field_count);
    for (size_t i = 0; members != NULL && i < field->field_count; i++) {
        PyObject *member = describe_field(&field->fields[i]);
        if (member == NULL || PyTuple_SetItem(members, (Py_ssize_t)i, member) != 0) Py_CLEAR(members);
    }
    PyObject *shape =
        field->rank > 0 ? tuple_of_lengths(field->shape, field->rank) : tuple_of_lengths(&count, count > 0);
    return Py_BuildValue("ssnzNN", field->name, zarr_dtype_name(field->dtype), (Py_ssize_t)field->value_size,
                         field->time_unit, shape, members);
}

PyObject *describe_array(const zarr_array *array) {
    zarr_array_info info;
    zarr_array_get_info(array, &info);
    const zarr_field type = {.name = "",
                             .dtype = info.dtype,
                             .value_size = info.value_size,
                             .time_unit = info.time_unit,
                             .fields = info.fields,
                             .field_count = info.field_count};
    PyObject *names = PyTuple_New(info.rank);
    for (uint32_t i = 0; names != NULL && i < info.rank; i++) {
        PyObject *name = Py_BuildValue("z", info.dims[i]);
        if (name == NULL || PyTuple_SetItem(names, i, name) != 0) Py_CLEAR(names);
    }
    const char *fill = !info.has_fill ? NULL : info.fill_size > 0 ? info.fill : "";
    return Py_BuildValue("NINNNy#N", describe_field(&type), info.format, tuple_of_lengths(info.chunks, info.rank),
                         tuple_of_lengths(info.shards, info.shards[0] != 0 ? info.rank : 0), names, fill,
                         (Py_ssize_t)info.fill_size, PyBool_FromLong(info.rectilinear));
}
