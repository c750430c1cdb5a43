/* Datasets, and the CF encoding of their values. */
#include "native.h"
#include "zarr_cf.h"

/* The description's first axis is the growing one. */
static bool parse_variable(PyObject *keeper, PyObject *tuple, zarr_variable *variable) {
    PyObject *description;
    zarr_array_desc *layout = allocate_kept(keeper, sizeof *layout);
    if (layout == NULL ||
        !PyArg_ParseTuple(tuple, "szzzO", &variable->name, &variable->units, &variable->missing, &variable->attributes,
                          &description) ||
        !parse_description(keeper, description, layout))
        return false;
    variable->dtype = layout->dtype;
    variable->value_size = layout->value_size;
    variable->time_unit = layout->time_unit;
    variable->rank = layout->rank > 0 ? layout->rank - 1 : 0;
    variable->shape = layout->shape + 1;
    variable->dims = layout->dims + 1;
    variable->layout = layout;
    return true;
}

static PyObject *create_dataset(PyObject *module, PyObject *arguments) {
    handle *store;
    const char *path;
    PyObject *given;
    zarr_dataset_desc desc = {.options = &keeping_foreign_files};
    int increasing;
    call self;
    (void)module;
    if (!PyArg_ParseTuple(arguments, "O&sO!zzO&IIp", as_store, &store, &path, &PyTuple_Type, &given, &desc.dim,
                          &desc.attributes, as_uint64, &desc.chunk_rows, &desc.format, &desc.if_exists, &increasing))
        return NULL;
    desc.increasing = increasing;
    desc.variable_count = (size_t)PyTuple_Size(given);
    PyObject *keeper = PyList_New(0);
    zarr_variable *variables = allocate_kept(keeper, desc.variable_count * sizeof *variables);
    for (size_t i = 0; variables != NULL && i < desc.variable_count; i++)
        if (!parse_variable(keeper, PyTuple_GetItem(given, (Py_ssize_t)i), &variables[i])) variables = NULL;
    desc.variables = variables;
    handle *dataset = variables != NULL ? new_handle(DATASET, store) : NULL;
    const bool created = dataset != NULL && RUN(&self, store,
                                                zarr_dataset_create((zarr_dataset **)&dataset->pointer, store->pointer,
                                                                    path, &desc, &self.error));
    Py_XDECREF(keeper);
    return handle_if(created, dataset);
}

static PyObject *open_dataset(PyObject *module, PyObject *arguments) {
    handle *store;
    const char *path;
    zarr_dataset_desc desc = {0};
    call self;
    (void)module;
    if (!PyArg_ParseTuple(arguments, "O&sz", as_store, &store, &path, &desc.dim)) return NULL;
    handle *dataset = new_handle(DATASET, store);
    const bool opened = dataset != NULL && RUN(&self, store,
                                               zarr_dataset_open((zarr_dataset **)&dataset->pointer, store->pointer,
                                                                 path, &desc, &self.error));
    return handle_if(opened, dataset);
}

static PyObject *describe_variable(handle *dataset, size_t index) {
    const char *name;
    uint32_t axis;
    handle *variable = new_handle(VARIABLE, dataset);
    if (variable == NULL) return NULL;
    variable->pointer = zarr_dataset_variable(dataset->pointer, index, &name, &axis);
    return Py_BuildValue("sIN", name, axis, variable);
}

static PyObject *dataset_info(PyObject *module, PyObject *object) {
    handle *dataset;
    zarr_dataset_info info;
    (void)module;
    if (!as_dataset(object, &dataset)) return NULL;
    zarr_dataset_get_info(dataset->pointer, &info);
    PyObject *variables = PyTuple_New((Py_ssize_t)info.variable_count);
    for (size_t i = 0; variables != NULL && i < info.variable_count; i++) {
        PyObject *variable = describe_variable(dataset, i);
        if (variable == NULL || PyTuple_SetItem(variables, (Py_ssize_t)i, variable) != 0) Py_CLEAR(variables);
    }
    return Py_BuildValue("sN", info.dim, variables);
}

static PyObject *dataset_length(PyObject *module, PyObject *object) {
    handle *dataset;
    (void)module;
    return as_dataset(object, &dataset) ? PyLong_FromUnsignedLongLong(zarr_dataset_length(dataset->pointer)) : NULL;
}

static PyObject *refresh_dataset(PyObject *module, PyObject *object) {
    handle *dataset;
    call self;
    (void)module;
    return none_if(as_dataset(object, &dataset) &&
                   RUN(&self, dataset, zarr_dataset_refresh(dataset->pointer, NULL, &self.error)));
}

static bool parse_column(PyObject *keeper, PyObject *tuple, zarr_column *column) {
    handle *variable;
    PyObject *values;
    if (!PyArg_ParseTuple(tuple, "sO&O", &column->name, as_array, &variable, &values)) return false;
    if (PyList_Check(values)) {
        zarr_items *items = allocate_kept(keeper, sizeof *items);
        column->items = items;
        return items != NULL && pack_items(keeper, values, variable->pointer, items);
    }
    const Py_buffer *view = borrow_buffer(keeper, values, PyBUF_C_CONTIGUOUS);
    if (view == NULL) return false;
    column->data = view->buf;
    column->size = (size_t)view->len;
    return true;
}

static PyObject *commit(PyObject *module, PyObject *arguments) {
    handle *dataset;
    PyObject *given, *condition;
    zarr_commit rows = {0};
    uint64_t length, position = 0;
    call self;
    (void)module;
    if (!PyArg_ParseTuple(arguments, "O&O!zO", as_dataset, &dataset, &PyTuple_Type, &given, &rows.attributes,
                          &condition) ||
        (condition != Py_None && !as_uint64(condition, &length)))
        return NULL;
    const zarr_options options = {.if_length = condition != Py_None ? &length : NULL};
    rows.column_count = (size_t)PyTuple_Size(given);
    PyObject *keeper = PyList_New(0);
    zarr_column *columns = allocate_kept(keeper, rows.column_count * sizeof *columns);
    for (size_t i = 0; columns != NULL && i < rows.column_count; i++)
        if (!parse_column(keeper, PyTuple_GetItem(given, (Py_ssize_t)i), &columns[i])) columns = NULL;
    rows.columns = columns;
    const bool committed =
        columns != NULL &&
        RUN(&self, dataset, zarr_dataset_commit(dataset->pointer, &rows, &position, &options, &self.error));
    Py_XDECREF(keeper);
    return committed ? PyLong_FromUnsignedLongLong(position) : NULL;
}

static PyObject *trim(PyObject *module, PyObject *arguments) {
    handle *dataset;
    uint64_t keep_rows;
    call self;
    (void)module;
    if (!PyArg_ParseTuple(arguments, "O&O&", as_dataset, &dataset, as_uint64, &keep_rows)) return NULL;
    return none_if(RUN(&self, dataset, zarr_dataset_trim(dataset->pointer, keep_rows, NULL, &self.error)));
}

static zarr_status encode_as_cf(const handle *array, uint32_t dtype, const Py_buffer *values, const Py_buffer *stored,
                                zarr_error *error) {
    const zarr_cf_options options = {.no_times = dtype == ZARR_FLOAT64};
    zarr_cf *cf;
    zarr_status status = zarr_cf_open(&cf, array->store->pointer, array->pointer, &options, error);
    if (status == ZARR_OK)
        status = zarr_cf_encode(cf, stored->buf, (size_t)stored->len, dtype, values->buf, (size_t)values->len, error);
    zarr_cf_close(cf);
    return status;
}

static PyObject *encode(PyObject *module, PyObject *arguments) {
    handle *array;
    const char *type;
    PyObject *given, *out;
    call self;
    (void)module;
    if (!PyArg_ParseTuple(arguments, "O&sOO", as_array, &array, &type, &given, &out)) return NULL;
    PyObject *keeper = PyList_New(0);
    const Py_buffer *values = borrow_buffer(keeper, given, PyBUF_C_CONTIGUOUS);
    const Py_buffer *stored = values != NULL ? borrow_buffer(keeper, out, PyBUF_C_CONTIGUOUS | PyBUF_WRITABLE) : NULL;
    const bool encoded =
        stored != NULL &&
        RUN(&self, array, encode_as_cf(array, zarr_dtype_from_name(type), values, stored, &self.error));
    Py_XDECREF(keeper);
    return none_if(encoded);
}

PyMethodDef dataset_functions[] = {{"create_dataset", create_dataset, METH_VARARGS, NULL},
                                   {"open_dataset", open_dataset, METH_VARARGS, NULL},
                                   {"dataset_info", dataset_info, METH_O, NULL},
                                   {"dataset_length", dataset_length, METH_O, NULL},
                                   {"refresh_dataset", refresh_dataset, METH_O, NULL},
                                   {"commit", commit, METH_VARARGS, NULL},
                                   {"trim", trim, METH_VARARGS, NULL},
                                   {"encode", encode, METH_VARARGS, NULL},
                                   {0}};
