/* Opens, describes and resizes arrays. */
#include "native.h"

static PyObject *create_array(PyObject *module, PyObject *arguments) {
    handle *store;
    const char *path;
    PyObject *description;
    zarr_array_desc desc = {.options = &keeping_foreign_files};
    call self;
    (void)module;
    if (!PyArg_ParseTuple(arguments, "O&sOI", as_store, &store, &path, &description, &desc.if_exists)) return NULL;
    PyObject *keeper = PyList_New(0);
    handle *array = parse_description(keeper, description, &desc) ? new_handle(ARRAY, store) : NULL;
    const bool created =
        array != NULL &&
        RUN(&self, store, zarr_array_create((zarr_array **)&array->pointer, store->pointer, path, &desc, &self.error));
    Py_XDECREF(keeper);
    return handle_if(created, array);
}

static PyObject *open_array(PyObject *module, PyObject *arguments) {
    handle *store;
    const char *path;
    call self;
    (void)module;
    if (!PyArg_ParseTuple(arguments, "O&s", as_store, &store, &path)) return NULL;
    handle *array = new_handle(ARRAY, store);
    const bool opened =
        array != NULL &&
        RUN(&self, store, zarr_array_open((zarr_array **)&array->pointer, store->pointer, path, NULL, &self.error));
    return handle_if(opened, array);
}

static PyObject *array_info(PyObject *module, PyObject *object) {
    handle *array;
    (void)module;
    return as_array(object, &array) ? describe_array(array->pointer) : NULL;
}

static PyObject *array_shape(PyObject *module, PyObject *object) {
    handle *array;
    zarr_array_info info;
    (void)module;
    if (!as_array(object, &array)) return NULL;
    zarr_array_get_info(array->pointer, &info);
    return tuple_of_lengths(info.shape, info.rank);
}

static PyObject *refresh_array(PyObject *module, PyObject *object) {
    handle *array;
    call self;
    (void)module;
    return none_if(as_array(object, &array) && RUN(&self, array, zarr_refresh(array->pointer, NULL, &self.error)));
}

static PyObject *store_fill(PyObject *module, PyObject *object) {
    handle *array;
    (void)module;
    if (!as_array(object, &array)) return NULL;
    array->stores_fill = true;
    return none_if(true);
}

static PyObject *resize(PyObject *module, PyObject *arguments) {
    handle *array;
    lengths shape;
    call self;
    (void)module;
    if (!PyArg_ParseTuple(arguments, "O&O&", as_array, &array, as_lengths, &shape)) return NULL;
    return none_if(RUN(&self, array, zarr_resize(array->pointer, shape.values, shape.rank, NULL, &self.error)));
}

static bool count_chunk(void *count, const char *key, const zarr_region *region) {
    (void)key, (void)region;
    ++*(unsigned long long *)count;
    return true;
}

static PyObject *count_chunks(PyObject *module, PyObject *object) {
    handle *array;
    unsigned long long count = 0;
    call self;
    (void)module;
    if (!as_array(object, &array) ||
        !RUN(&self, array, zarr_list_chunks(array->pointer, NULL, 0, count_chunk, &count, NULL, &self.error)))
        return NULL;
    return PyLong_FromUnsignedLongLong(count);
}

PyMethodDef array_functions[] = {{"create_array", create_array, METH_VARARGS, NULL},
                                 {"open_array", open_array, METH_VARARGS, NULL},
                                 {"array_info", array_info, METH_O, NULL},
                                 {"array_shape", array_shape, METH_O, NULL},
                                 {"refresh_array", refresh_array, METH_O, NULL},
                                 {"resize", resize, METH_VARARGS, NULL},
                                 {"count_chunks", count_chunks, METH_O, NULL},
                                 {"store_fill", store_fill, METH_O, NULL},
                                 {0}};
