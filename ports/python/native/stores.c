/* Opens and closes stores. */
#include "native.h"
#include "zarr_codecs.h"
#include "zarr_s3.h"
#include "zarr_zip.h"

/* Parses the tuple of zarrh.storage.Settings, and makes the handle that the store will have. */
static handle *prepare_store(PyObject *settings, zarr_store_options *options) {
    PyObject *label;
    int read_only, sync, single_writer, unchanging;
    uint64_t cache_bytes;
    *options = (zarr_store_options){.parallel_for = run_in_parallel, .should_stop = should_stop, .warn = warn};
    if (!PyArg_ParseTuple(settings, "UpIpIO&pp", &label, &read_only, &options->threads, &sync,
                          &options->lock_timeout_ms, as_uint64, &cache_bytes, &single_writer, &unchanging))
        return NULL;
    handle *store = new_handle(STORE, NULL);
    if (store != NULL) store->label = Py_NewRef(label);
    options->warn_context = store;
    options->codecs = zarr_codecs_get(&options->codec_count);
    options->read_only = read_only;
    options->no_sync = !sync;
    options->cache_bytes = (size_t)cache_bytes;
    options->single_writer = single_writer;
    options->unchanging = unchanging;
    return store;
}

static zarr_store **place_of(handle *store) {
    return (zarr_store **)&store->pointer;
}

static PyObject *open_directory(PyObject *module, PyObject *arguments) {
    PyObject *settings;
    zarr_store_options options;
    const char *path;
    call self;
    (void)module;
    if (!PyArg_ParseTuple(arguments, "Oy", &settings, &path)) return NULL;
    handle *store = prepare_store(settings, &options);
    return handle_if(
        store != NULL && RUN(&self, store, zarr_store_open_dir(place_of(store), path, &options, &self.error)), store);
}

static PyObject *open_memory(PyObject *module, PyObject *arguments) {
    PyObject *settings;
    zarr_store_options options;
    const char *image;
    Py_ssize_t size;
    call self;
    (void)module;
    if (!PyArg_ParseTuple(arguments, "Oz#", &settings, &image, &size)) return NULL;
    handle *store = prepare_store(settings, &options);
    if (store == NULL || !begin_call(&self, store)) return handle_if(false, store);
    const zarr_status status = image != NULL
                                   ? zarr_store_from_bytes(place_of(store), image, (size_t)size, &options, &self.error)
                                   : zarr_store_open_memory(place_of(store), &options, &self.error);
    return handle_if(end_call(&self, status), store);
}

/* The store may grow between measuring and packing. */
static PyObject *memory_image(PyObject *module, PyObject *arguments) {
    handle *store;
    call self;
    PyObject *image = NULL;
    zarr_status status = ZARR_ERR_BUFFER;
    size_t size = 0;
    (void)module;
    if (!PyArg_ParseTuple(arguments, "O&", as_store, &store)) return NULL;
    while (status == ZARR_ERR_BUFFER) {
        Py_XDECREF(image);
        image = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)size);
        char *bytes = image != NULL ? PyBytes_AsString(image) : NULL;
        const size_t capacity = size;
        if (bytes == NULL || !begin_call(&self, store)) break;
        status = zarr_store_to_bytes(store->pointer, bytes, capacity, &size, &self.error);
        if (status == ZARR_OK && size != capacity) status = ZARR_ERR_BUFFER;
        if (!end_call(&self, status == ZARR_ERR_BUFFER ? ZARR_OK : status)) break;
    }
    if (PyErr_Occurred()) Py_CLEAR(image);
    return image;
}

#ifdef ZARR_USE_ZLIB
static PyObject *open_zip(PyObject *module, PyObject *arguments) {
    PyObject *settings;
    zarr_store_options options;
    zarr_zip_options zip = {0};
    const char *path;
    call self;
    (void)module;
    if (!PyArg_ParseTuple(arguments, "OyI", &settings, &path, &zip.mode)) return NULL;
    handle *store = prepare_store(settings, &options);
    return handle_if(store != NULL &&
                         RUN(&self, store, zarr_store_open_zip(place_of(store), path, &zip, &options, &self.error)),
                     store);
}

static PyObject *open_zip_in(PyObject *module, PyObject *arguments) {
    PyObject *settings;
    zarr_store_options options;
    handle *outer;
    const char *key;
    call self;
    (void)module;
    if (!PyArg_ParseTuple(arguments, "OO&s", &settings, as_store, &outer, &key)) return NULL;
    handle *store = prepare_store(settings, &options);
    if (store == NULL) return NULL;
    store->owner = Py_NewRef((PyObject *)outer);
    return handle_if(
        RUN(&self, outer, zarr_store_open_zip_in(place_of(store), outer->pointer, key, NULL, &options, &self.error)),
        store);
}
#endif

#ifdef WITH_CURL
/* The callable returns its keys, or else a message. */
static zarr_status get_credentials(void *context, zarr_s3_credentials *keys, zarr_error *error) {
    handle *store = context;
    long long expires = 0;
    zarr_status status = ZARR_OK;
    const PyGILState_STATE state = PyGILState_Ensure();
    Py_CLEAR(store->credentials);
    PyObject *result = store->credentials = PyObject_CallNoArgs(store->get_credentials);
    if (result == NULL || !PyTuple_Check(result) ||
        !PyArg_ParseTuple(result, "sszL", &keys->access_key, &keys->secret_key, &keys->session_token, &expires)) {
        const char *cause = result != NULL && PyUnicode_Check(result) ? PyUnicode_AsUTF8AndSize(result, NULL) : NULL;
        if (PyErr_ExceptionMatches(PyExc_KeyboardInterrupt) && current_call != NULL) current_call->interrupted = true;
        status = zarr_error_set(error, ZARR_ERR_PERMISSION, NULL, cause != NULL ? cause : "no valid credentials");
        PyErr_Clear();
    }
    keys->expires = expires;
    PyGILState_Release(state);
    return status;
}

static const char **list_headers(PyObject *keeper, PyObject *lines) {
    const Py_ssize_t count = PyTuple_Size(lines);
    const char **headers = allocate_kept(keeper, ((size_t)count + 1) * sizeof *headers);
    for (Py_ssize_t i = 0; headers != NULL && i < count; i++)
        if (!PyArg_Parse(PyTuple_GetItem(lines, i), "s", &headers[i])) return NULL;
    return headers;
}

/* The tuple is that of zarrh._remote.Options. */
static PyObject *open_remote(PyObject *module, PyObject *arguments) {
    PyObject *settings, *lines, *callable;
    zarr_store_options options;
    zarr_s3_options s3 = {0};
    const char *url;
    int anonymous, forbidden_is_absent;
    call self;
    (void)module;
    if (!PyArg_ParseTuple(arguments, "Os(zzzzzpzO!IIpO)", &settings, &url, &s3.endpoint, &s3.region, &s3.access_key,
                          &s3.secret_key, &s3.session_token, &anonymous, &s3.http.ca_file, &PyTuple_Type, &lines,
                          &s3.http.timeout_ms, &s3.http.attempts, &forbidden_is_absent, &callable))
        return NULL;
    const bool is_s3 = strncmp(url, "s3://", 5) == 0;
    s3.anonymous = s3.http.cloud_anonymous = anonymous;
    s3.http.cloud_endpoint = is_s3 ? NULL : s3.endpoint;
    s3.http.forbidden_is_absent = forbidden_is_absent;
    handle *store = prepare_store(settings, &options);
    if (store == NULL) return NULL;
    if (callable != Py_None) {
        store->get_credentials = Py_NewRef(callable);
        s3.get_credentials = get_credentials;
        s3.credentials_context = store;
    }
    PyObject *keeper = PyList_New(0);
    const bool opened = (s3.http.headers = list_headers(keeper, lines)) != NULL &&
                        RUN(&self, store,
                            is_s3 ? zarr_store_open_s3(place_of(store), url, &s3, &options, &self.error)
                                  : zarr_store_open_http(place_of(store), url, &s3.http, &options, &self.error));
    Py_XDECREF(keeper);
    return handle_if(opened, store);
}
#endif

static PyObject *close_store(PyObject *module, PyObject *arguments) {
    handle *store;
    int discards;
    call self;
    (void)module;
    if (!PyArg_ParseTuple(arguments, "O&p", as_store, &store, &discards)) return NULL;
    if (store->is_closed) return none_if(true);
    if (!begin_call(&self, store)) return NULL;
    /* Counted as a call first, so that a fork waits for all of it. */
    PyEval_RestoreThread(self.python);
    const bool is_idle = store->calls == 1;
    zarr_store *pointer = is_idle ? detach_store(store) : NULL;
    self.python = PyEval_SaveThread();
#ifdef ZARR_USE_ZLIB
    if (discards) zarr_zip_discard(pointer);
#endif
    return none_if(end_call(&self, is_idle ? zarr_store_close(pointer, &self.error)
                                           : zarr_error_set(&self.error, ZARR_ERR_ARGUMENT, NULL,
                                                            "cannot close the store while another thread uses it")));
}

static PyObject *is_closed(PyObject *module, PyObject *object) {
    handle *store;
    (void)module;
    return as_store(object, &store) ? PyBool_FromLong(store->is_closed) : NULL;
}

PyMethodDef store_functions[] = {{"open_directory", open_directory, METH_VARARGS, NULL},
                                 {"open_memory", open_memory, METH_VARARGS, NULL},
                                 {"memory_image", memory_image, METH_VARARGS, NULL},
#ifdef ZARR_USE_ZLIB
                                 {"open_zip", open_zip, METH_VARARGS, NULL},
                                 {"open_zip_in", open_zip_in, METH_VARARGS, NULL},
#endif
#ifdef WITH_CURL
                                 {"open_remote", open_remote, METH_VARARGS, NULL},
#endif
                                 {"close_store", close_store, METH_VARARGS, NULL},
                                 {"is_closed", is_closed, METH_O, NULL},
                                 {0}};
