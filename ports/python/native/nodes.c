/* Groups, metadata and attributes. */
#include "native.h"

static PyObject *read_node(PyObject *module, PyObject *arguments) {
    handle *store;
    const char *path;
    zarr_node *node = NULL;
    PyObject *result = NULL;
    call self;
    (void)module;
    if (!PyArg_ParseTuple(arguments, "O&s", as_store, &store, &path)) return NULL;
    const bool opened = RUN(&self, store, zarr_node_open(&node, store->pointer, path, NULL, &self.error));
    if (opened)
        result = Py_BuildValue("NIyy", PyBool_FromLong(zarr_node_kind(node) == ZARR_NODE_GROUP), zarr_node_format(node),
                               zarr_node_metadata(node), zarr_node_attributes(node));
    zarr_node_close(node);
    return result;
}

static bool add_child(void *children, const char *name, uint32_t kind) {
    const PyGILState_STATE state = PyGILState_Ensure();
    PyObject *child = PyErr_Occurred() ? NULL : Py_BuildValue("sN", name, PyBool_FromLong(kind == ZARR_NODE_GROUP));
    const bool added = child != NULL && PyList_Append(children, child) == 0;
    Py_XDECREF(child);
    PyGILState_Release(state);
    return added;
}

static PyObject *list_children(PyObject *module, PyObject *arguments) {
    handle *store;
    const char *path;
    call self;
    (void)module;
    if (!PyArg_ParseTuple(arguments, "O&s", as_store, &store, &path)) return NULL;
    PyObject *children = PyList_New(0);
    if (children != NULL && !RUN(&self, store, zarr_list(store->pointer, path, add_child, children, NULL, &self.error)))
        Py_CLEAR(children);
    return children;
}

static PyObject *create_group(PyObject *module, PyObject *arguments) {
    handle *store;
    const char *path;
    zarr_group_desc desc = {.options = &keeping_foreign_files};
    call self;
    (void)module;
    if (!PyArg_ParseTuple(arguments, "O&szII", as_store, &store, &path, &desc.attributes, &desc.if_exists,
                          &desc.format))
        return NULL;
    return none_if(RUN(&self, store, zarr_group_create(store->pointer, path, &desc, &self.error)));
}

static PyObject *delete_node(PyObject *module, PyObject *arguments) {
    handle *store;
    const char *path;
    call self;
    (void)module;
    if (!PyArg_ParseTuple(arguments, "O&s", as_store, &store, &path)) return NULL;
    return none_if(RUN(&self, store, zarr_delete(store->pointer, path, &keeping_foreign_files, &self.error)));
}

static PyObject *consolidate(PyObject *module, PyObject *arguments) {
    handle *store;
    const char *path;
    call self;
    (void)module;
    if (!PyArg_ParseTuple(arguments, "O&s", as_store, &store, &path)) return NULL;
    return none_if(RUN(&self, store, zarr_consolidate(store->pointer, path, NULL, &self.error)));
}

typedef zarr_status (*attribute_change)(zarr_store *store, const char *path, const char *text,
                                        const zarr_options *options, zarr_error *error);

static PyObject *change_attributes(PyObject *arguments, attribute_change change) {
    handle *store;
    const char *path, *text;
    call self;
    if (!PyArg_ParseTuple(arguments, "O&ss", as_store, &store, &path, &text)) return NULL;
    return none_if(RUN(&self, store, change(store->pointer, path, text, NULL, &self.error)));
}

static PyObject *set_attributes(PyObject *module, PyObject *arguments) {
    (void)module;
    return change_attributes(arguments, zarr_attr_set_many);
}

static PyObject *replace_attributes(PyObject *module, PyObject *arguments) {
    (void)module;
    return change_attributes(arguments, zarr_attr_replace_all);
}

static PyObject *delete_attribute(PyObject *module, PyObject *arguments) {
    (void)module;
    return change_attributes(arguments, zarr_attr_delete);
}

PyMethodDef node_functions[] = {{"read_node", read_node, METH_VARARGS, NULL},
                                {"list_children", list_children, METH_VARARGS, NULL},
                                {"create_group", create_group, METH_VARARGS, NULL},
                                {"delete_node", delete_node, METH_VARARGS, NULL},
                                {"consolidate", consolidate, METH_VARARGS, NULL},
                                {"set_attributes", set_attributes, METH_VARARGS, NULL},
                                {"replace_attributes", replace_attributes, METH_VARARGS, NULL},
                                {"delete_attribute", delete_attribute, METH_VARARGS, NULL},
                                {0}};
