/* What the sources of the module zarrh._native share. It only carries arguments and results between Python and the
 * library; zarrh/_native.pyi lists its functions. */
#ifndef ZARRH_NATIVE_H
#define ZARRH_NATIVE_H
#define Py_LIMITED_API 0x030B0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "zarr.h"
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

/* handles.c */
typedef enum handle_kind { STORE, ARRAY, DATASET, VARIABLE } handle_kind;

/* Owns one of the library's handles. A VARIABLE is an array that its dataset owns. */
typedef struct handle {
    PyObject ob_base;
    handle_kind kind;
    void *pointer;        /* NULL once it is closed. */
    struct handle *store; /* The one that it belongs to, or itself. */
    PyObject *owner;      /* The store or dataset that it keeps alive. */
    /* A store's other handles form a ring with it, so that closing it can close them first. */
    struct handle *previous, *next;
    bool stores_fill; /* An array's writes keep the chunks that hold only the fill value. */
    /* The rest is a store's. */
    bool is_closed;
    size_t calls;              /* In progress. */
    PyObject *label;           /* Starts each message. */
    PyObject *get_credentials; /* Or NULL. */
    PyObject *credentials;     /* What that returned last. */
} handle;

int add_handle_type(PyObject *module);
/* Starts without a pointer. `owner` is NULL for a store. */
handle *new_handle(handle_kind kind, handle *owner);
/* Closes what belongs to a store, and takes the store from the handle. */
zarr_store *detach_store(handle *store);
/* Converters for the "O&" format. */
int as_store(PyObject *object, handle **into);
int as_array(PyObject *object, handle **into);
int as_dataset(PyObject *object, handle **into);

/* calls.c. Between begin_call and end_call the GIL is released, and the handle's pointer stays valid. */
typedef struct call {
    zarr_error error;
    handle *store;
    PyThreadState *python;
    pthread_t thread;
    uint64_t next_check_ms;
    atomic_bool interrupted;
    struct call *outer; /* Python code that a callback runs may make calls of its own. */
} call;

extern _Thread_local call *current_call;
int prepare_calls(void);
/* These two return false with an exception set. */
bool begin_call(call *self, handle *subject);
bool end_call(call *self, zarr_status status);
/* Evaluates `expression`, a status, without the GIL. */
#define RUN(self, subject, expression) (begin_call(self, subject) && end_call(self, expression))
void raise_status(const handle *store, zarr_status status, const char *message);
bool should_stop(void *context);
void warn(void *store, const char *message);

/* threads.c */
int prepare_threads(void);
void run_in_parallel(void *context, uint32_t workers, uint64_t count, zarr_task task, void *argument);

/* arguments.c */
typedef struct lengths {
    uint32_t rank;
    uint64_t values[ZARR_MAX_RANK];
} lengths;

/* Converters for the "O&" format. */
int as_lengths(PyObject *tuple, lengths *into);
int as_uint64(PyObject *number, uint64_t *into);
PyObject *tuple_of_lengths(const uint64_t *values, uint32_t rank);
/* Zeroed memory that lasts as long as the list `keeper`, which is NULL if making it failed. */
void *allocate_kept(PyObject *keeper, size_t size);
/* The memory of a NumPy array, likewise. `flags` are PyBUF_ values. */
const Py_buffer *borrow_buffer(PyObject *keeper, PyObject *array, int flags);
bool holds_text(const zarr_array *array);
/* Copies a list of str or of bytes, whichever the array holds. */
bool pack_items(PyObject *keeper, PyObject *list, const zarr_array *array, zarr_items *items);
PyObject *unpack_items(const zarr_items *items, bool is_text);
PyObject *none_if(bool succeeded);
/* Returns the handle, or drops it. */
PyObject *handle_if(bool succeeded, handle *made);

/* descriptions.c */
/* A deletion or an overwrite removes only what is Zarr's. */
extern const zarr_options keeping_foreign_files;
bool parse_description(PyObject *keeper, PyObject *tuple, zarr_array_desc *desc);
PyObject *describe_array(const zarr_array *array);

extern PyMethodDef call_functions[], store_functions[], node_functions[], array_functions[], value_functions[],
    dataset_functions[];

#endif
