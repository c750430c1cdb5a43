/* The Python object that owns a store, an array or a dataset. The GIL guards its fields. */
#include "native.h"

static PyTypeObject *handle_type;

static void close_member(handle *member) {
    if (member->kind == ARRAY) zarr_array_close(member->pointer);
    if (member->kind == DATASET) zarr_dataset_close(member->pointer);
    member->pointer = NULL;
}

zarr_store *detach_store(handle *store) {
    zarr_store *pointer = store->pointer;
    for (handle *member = store->next; member != store; member = member->next) close_member(member);
    store->pointer = NULL;
    store->is_closed = true;
    return pointer;
}

static void free_handle(PyObject *object) {
    handle *self = (handle *)object;
    if (self->kind == STORE) zarr_store_close(detach_store(self), NULL);
    else close_member(self);
    self->previous->next = self->next;
    self->next->previous = self->previous;
    Py_XDECREF(self->owner);
    Py_XDECREF(self->label);
    Py_XDECREF(self->get_credentials);
    Py_XDECREF(self->credentials);
    PyObject_Free(object);
    Py_DECREF((PyObject *)handle_type);
}

handle *new_handle(handle_kind kind, handle *owner) {
    handle *self = (handle *)PyType_GenericAlloc(handle_type, 0);
    if (self == NULL) return NULL;
    self->kind = kind;
    self->store = self->previous = self->next = self;
    if (owner == NULL) return self;
    self->owner = Py_NewRef((PyObject *)owner);
    self->store = self->previous = owner->store;
    self->next = owner->store->next;
    self->previous->next = self->next->previous = self;
    return self;
}

static int as_handle(PyObject *object, handle_kind kind, handle **into) {
    *into = (handle *)object;
    if (Py_TYPE(object) == handle_type && ((*into)->kind == VARIABLE ? ARRAY : (*into)->kind) == kind) return 1;
    PyErr_SetString(PyExc_TypeError, "this is not the kind of handle that the call needs");
    return 0;
}

static int as_open_handle(PyObject *object, handle_kind kind, handle **into) {
    if (!as_handle(object, kind, into)) return 0;
    if ((*into)->pointer == NULL) raise_status((*into)->store, ZARR_ERR_ARGUMENT, "the store is closed");
    return (*into)->pointer != NULL;
}

int as_store(PyObject *object, handle **into) {
    return as_handle(object, STORE, into);
}

int as_array(PyObject *object, handle **into) {
    return as_open_handle(object, ARRAY, into);
}

int as_dataset(PyObject *object, handle **into) {
    return as_open_handle(object, DATASET, into);
}

int add_handle_type(PyObject *module) {
    /* Python keeps functions in slots for data pointers. */
    const union {
        destructor function;
        void *data;
    } on_free = {free_handle};
    PyType_Slot slots[] = {{Py_tp_dealloc, on_free.data}, {0, NULL}};
    PyType_Spec spec = {"zarrh._native.Handle", sizeof(handle), 0,
                        Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    handle_type = (PyTypeObject *)PyType_FromSpec(&spec);
    return handle_type != NULL ? PyModule_AddType(module, handle_type) : -1;
}
