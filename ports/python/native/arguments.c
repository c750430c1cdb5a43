/* Turns Python's numbers, buffers and lists into the library's, and back. */
#include "native.h"

int as_uint64(PyObject *number, uint64_t *into) {
    *into = PyLong_AsUnsignedLongLong(number);
    return *into != UINT64_MAX || !PyErr_Occurred();
}

int as_lengths(PyObject *tuple, lengths *into) {
    const Py_ssize_t rank = PyTuple_Size(tuple);
    if (rank > ZARR_MAX_RANK) PyErr_Format(PyExc_ValueError, "%zd axes are more than %d", rank, ZARR_MAX_RANK);
    if (rank < 0 || rank > ZARR_MAX_RANK) return 0;
    into->rank = (uint32_t)rank;
    for (Py_ssize_t i = 0; i < rank; i++)
        if (!as_uint64(PyTuple_GetItem(tuple, i), &into->values[i])) return 0;
    return 1;
}

PyObject *tuple_of_lengths(const uint64_t *values, uint32_t rank) {
    PyObject *tuple = PyTuple_New(rank);
    for (uint32_t i = 0; tuple != NULL && i < rank; i++) {
        PyObject *length = PyLong_FromUnsignedLongLong(values[i]);
        if (length == NULL || PyTuple_SetItem(tuple, i, length) != 0) Py_CLEAR(tuple);
    }
    return tuple;
}

static void free_kept(PyObject *capsule) {
    Py_buffer *view = PyCapsule_GetContext(capsule);
    if (view != NULL) PyBuffer_Release(view);
    PyMem_Free(PyCapsule_GetPointer(capsule, NULL));
}

void *allocate_kept(PyObject *keeper, size_t size) {
    void *memory = keeper != NULL ? PyMem_Calloc(size, 1) : NULL;
    if (memory == NULL) return PyErr_NoMemory();
    PyObject *capsule = PyCapsule_New(memory, NULL, free_kept);
    if (capsule == NULL) PyMem_Free(memory);
    if (capsule == NULL || PyList_Append(keeper, capsule) != 0) memory = NULL;
    Py_XDECREF(capsule);
    return memory;
}

/* It asks for no format, which NumPy could not give for times. */
const Py_buffer *borrow_buffer(PyObject *keeper, PyObject *array, int flags) {
    Py_buffer *view = allocate_kept(keeper, sizeof *view);
    if (view == NULL || PyObject_GetBuffer(array, view, flags) != 0) return NULL;
    PyCapsule_SetContext(PyList_GetItem(keeper, PyList_Size(keeper) - 1), view);
    return view;
}

static const char *bytes_of_item(PyObject *item, bool is_text, Py_ssize_t *size) {
    char *bytes = NULL;
    if (item == NULL) return NULL;
    if (is_text) return PyUnicode_AsUTF8AndSize(item, size);
    return PyBytes_AsStringAndSize(item, &bytes, size) == 0 ? bytes : NULL;
}

bool pack_items(PyObject *keeper, PyObject *list, const zarr_array *array, zarr_items *items) {
    const bool is_text = holds_text(array);
    const Py_ssize_t count = PyList_Size(list);
    uint64_t *offsets = count >= 0 ? allocate_kept(keeper, ((size_t)count + 1) * sizeof *offsets) : NULL;
    Py_ssize_t size;
    if (offsets == NULL) return false;
    for (Py_ssize_t i = 0; i < count; i++) {
        if (bytes_of_item(PyList_GetItem(list, i), is_text, &size) == NULL) return false;
        offsets[i + 1] = offsets[i] + (uint64_t)size;
    }
    char *data = allocate_kept(keeper, (size_t)offsets[count]);
    for (Py_ssize_t i = 0; data != NULL && i < count; i++) {
        const char *bytes = bytes_of_item(PyList_GetItem(list, i), is_text, &size);
        if (bytes == NULL) return false;
        memcpy(data + offsets[i], bytes, (size_t)(offsets[i + 1] - offsets[i]));
    }
    *items = (zarr_items){data, (size_t)offsets[count], offsets, (size_t)count};
    return data != NULL;
}

PyObject *unpack_items(const zarr_items *items, bool is_text) {
    PyObject *list = PyList_New((Py_ssize_t)items->count);
    for (size_t i = 0; list != NULL && i < items->count; i++) {
        const Py_ssize_t size = (Py_ssize_t)(items->offsets[i + 1] - items->offsets[i]);
        const char *bytes = size > 0 ? (const char *)items->data + items->offsets[i] : "";
        PyObject *item = is_text ? PyUnicode_DecodeUTF8(bytes, size, NULL) : PyBytes_FromStringAndSize(bytes, size);
        if (item == NULL || PyList_SetItem(list, (Py_ssize_t)i, item) != 0) Py_CLEAR(list);
    }
    return list;
}

bool holds_text(const zarr_array *array) {
    zarr_array_info info;
    zarr_array_get_info(array, &info);
    return info.dtype == ZARR_STRING;
}

PyObject *none_if(bool succeeded) {
    return succeeded ? Py_NewRef(Py_None) : NULL;
}

PyObject *handle_if(bool succeeded, handle *made) {
    if (!succeeded) Py_XDECREF((PyObject *)made);
    return succeeded ? (PyObject *)made : NULL;
}
