/* Reads, writes and appends. Values come as NumPy arrays of the array's own type, and strings as lists. */
#include "native.h"

enum { TO_READ = PyBUF_C_CONTIGUOUS | PyBUF_WRITABLE };

/* A converter for a tuple of three: start, count and step. */
static int as_region(PyObject *tuple, zarr_region *region) {
    lengths start = {0}, count = {0}, step = {0};
    if (!PyArg_ParseTuple(tuple, "O&O&O&", as_lengths, &start, as_lengths, &count, as_lengths, &step)) return 0;
    memcpy(region->start, start.values, sizeof region->start);
    memcpy(region->count, count.values, sizeof region->count);
    memcpy(region->step, step.values, sizeof region->step);
    return 1;
}

static PyObject *read_box(PyObject *module, PyObject *arguments) {
    handle *array;
    zarr_region region;
    PyObject *out;
    Py_buffer view;
    call self;
    (void)module;
    if (!PyArg_ParseTuple(arguments, "O&O&O", as_array, &array, as_region, &region, &out) ||
        PyObject_GetBuffer(out, &view, TO_READ) != 0)
        return NULL;
    const bool read =
        RUN(&self, array, zarr_read(array->pointer, &region, view.buf, (size_t)view.len, NULL, &self.error));
    PyBuffer_Release(&view);
    return none_if(read);
}

static PyObject *read_items(PyObject *module, PyObject *arguments) {
    handle *array;
    zarr_region region;
    zarr_items items = {0};
    call self;
    (void)module;
    if (!PyArg_ParseTuple(arguments, "O&O&", as_array, &array, as_region, &region)) return NULL;
    array->store->calls++; /* The items belong to the array, so it must stay open while Python code may run. */
    const bool read = RUN(&self, array, zarr_read_items(array->pointer, &region, &items, NULL, &self.error));
    PyObject *list = read ? unpack_items(&items, holds_text(array->pointer)) : NULL;
    zarr_items_free(array->pointer, &items);
    array->store->calls--;
    return list;
}

/* What is to be written: items, or values that need not be contiguous. */
typedef struct source {
    bool has_items;
    zarr_items items;
    const void *data;
    size_t size;
    uint64_t strides[ZARR_MAX_RANK];
    zarr_options options;
} source;

static bool take_source(PyObject *keeper, PyObject *values, const handle *array, source *into) {
    into->options.store_fill = array->stores_fill;
    into->has_items = PyList_Check(values);
    if (into->has_items) return pack_items(keeper, values, array->pointer, &into->items);
    const Py_buffer *view = borrow_buffer(keeper, values, PyBUF_STRIDES);
    if (view == NULL) return false;
    into->data = view->buf;
    into->size = (size_t)view->len;
    if (view->len == 0 || PyBuffer_IsContiguous(view, 'C')) return true;
    into->size = (size_t)view->itemsize;
    for (int i = 0; i < view->ndim && i < ZARR_MAX_RANK; i++) {
        if (view->shape[i] == 1) continue;
        if (view->strides[i] < 0) return PyErr_Format(PyExc_ValueError, "a stride is negative") != NULL;
        into->strides[i] = (uint64_t)view->strides[i];
        into->size += (size_t)((view->shape[i] - 1) * view->strides[i]);
    }
    into->options.strides = into->strides;
    return true;
}

static PyObject *write_box(PyObject *module, PyObject *arguments) {
    handle *array;
    zarr_region region;
    PyObject *values;
    source from = {0};
    call self;
    (void)module;
    if (!PyArg_ParseTuple(arguments, "O&O&O", as_array, &array, as_region, &region, &values)) return NULL;
    PyObject *keeper = PyList_New(0);
    const bool written =
        take_source(keeper, values, array, &from) &&
        RUN(&self, array,
            from.has_items ? zarr_write_items(array->pointer, &region, &from.items, &from.options, &self.error)
                           : zarr_write(array->pointer, &region, from.data, from.size, &from.options, &self.error));
    Py_XDECREF(keeper);
    return none_if(written);
}

static PyObject *append(PyObject *module, PyObject *arguments) {
    handle *array;
    PyObject *values, *condition;
    source from = {0};
    uint64_t length, position = 0;
    call self;
    (void)module;
    if (!PyArg_ParseTuple(arguments, "O&OIO&O", as_array, &array, &values, &from.options.axis, as_uint64,
                          &from.options.rows, &condition) ||
        (condition != Py_None && !as_uint64(condition, &length)))
        return NULL;
    from.options.if_length = condition != Py_None ? &length : NULL;
    PyObject *keeper = PyList_New(0);
    const bool appended =
        take_source(keeper, values, array, &from) &&
        RUN(&self, array,
            from.has_items ? zarr_append_items(array->pointer, &from.items, &position, &from.options, &self.error)
                           : zarr_append(array->pointer, from.data, from.size, &position, &from.options, &self.error));
    Py_XDECREF(keeper);
    return appended ? PyLong_FromUnsignedLongLong(position) : NULL;
}

/* An axis is an array of uint64, or a tuple of start, count and step. */
static bool parse_positions(PyObject *keeper, PyObject *axis, zarr_positions *into) {
    if (PyTuple_Check(axis))
        return PyArg_ParseTuple(axis, "O&O&O&", as_uint64, &into->start, as_uint64, &into->count, as_uint64,
                                &into->step);
    const Py_buffer *list = borrow_buffer(keeper, axis, PyBUF_C_CONTIGUOUS);
    if (list != NULL) *into = (zarr_positions){.list = list->buf, .count = (size_t)list->len / sizeof(uint64_t)};
    return list != NULL;
}

static PyObject *move_indexed(PyObject *module, PyObject *arguments) {
    handle *array;
    PyObject *given, *values;
    zarr_positions axes[ZARR_MAX_RANK] = {0};
    int writes;
    uint32_t rank = 0;
    call self;
    (void)module;
    if (!PyArg_ParseTuple(arguments, "O&O!Op", as_array, &array, &PyTuple_Type, &given, &values, &writes)) return NULL;
    const zarr_options options = {.store_fill = array->stores_fill};
    PyObject *keeper = PyList_New(0);
    const Py_buffer *view = borrow_buffer(keeper, values, writes ? PyBUF_C_CONTIGUOUS : TO_READ);
    for (; view != NULL && rank < PyTuple_Size(given) && rank < ZARR_MAX_RANK; rank++)
        if (!parse_positions(keeper, PyTuple_GetItem(given, rank), &axes[rank])) view = NULL;
    const bool moved =
        view != NULL &&
        RUN(&self, array,
            writes ? zarr_write_indexed(array->pointer, rank, axes, view->buf, (size_t)view->len, &options, &self.error)
                   : zarr_read_indexed(array->pointer, rank, axes, view->buf, (size_t)view->len, NULL, &self.error));
    Py_XDECREF(keeper);
    return none_if(moved);
}

/* The points are an array of uint64, with a row for each. */
static PyObject *move_points(PyObject *module, PyObject *arguments) {
    handle *array;
    PyObject *given, *values;
    uint32_t rank;
    int writes;
    call self;
    (void)module;
    if (!PyArg_ParseTuple(arguments, "O&IOOp", as_array, &array, &rank, &given, &values, &writes)) return NULL;
    const zarr_options options = {.store_fill = array->stores_fill};
    PyObject *keeper = PyList_New(0);
    const Py_buffer *points = borrow_buffer(keeper, given, PyBUF_C_CONTIGUOUS);
    const Py_buffer *view =
        points != NULL ? borrow_buffer(keeper, values, writes ? PyBUF_C_CONTIGUOUS : TO_READ) : NULL;
    const size_t count = view != NULL && rank > 0 ? (size_t)points->len / sizeof(uint64_t) / rank : 0;
    const bool moved =
        view != NULL && RUN(&self, array,
                            writes ? zarr_write_points(array->pointer, rank, points->buf, count, view->buf,
                                                       (size_t)view->len, &options, &self.error)
                                   : zarr_read_points(array->pointer, rank, points->buf, count, view->buf,
                                                      (size_t)view->len, NULL, &self.error));
    Py_XDECREF(keeper);
    return none_if(moved);
}

PyMethodDef value_functions[] = {{"read_box", read_box, METH_VARARGS, NULL},
                                 {"read_items", read_items, METH_VARARGS, NULL},
                                 {"write_box", write_box, METH_VARARGS, NULL},
                                 {"append", append, METH_VARARGS, NULL},
                                 {"move_indexed", move_indexed, METH_VARARGS, NULL},
                                 {"move_points", move_points, METH_VARARGS, NULL},
                                 {0}};
