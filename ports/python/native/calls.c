/* What surrounds each call of the library: the GIL, exceptions, Ctrl-C and fork. */
#include "native.h"

#include <signal.h>
#include <time.h>

/* Looking for Ctrl-C takes the GIL, which another thread may hold for 5 ms. */
enum { CHECK_EVERY_MS = 50 };

_Thread_local call *current_call;
static PyObject *get_handler, *default_handler;
static size_t calls_in_progress, forks_waiting; /* Under the GIL. */
static unsigned long main_thread;

int prepare_calls(void) {
    /* The functions of the module "signal" are written in Python, and running one would run signal handlers too. */
    PyObject *signals = PyImport_ImportModule("_signal");
    if (signals == NULL) return -1;
    get_handler = PyObject_GetAttrString(signals, "getsignal");
    default_handler = get_handler != NULL ? PyObject_GetAttrString(signals, "default_int_handler") : NULL;
    Py_DECREF(signals);
    return default_handler != NULL ? 0 : -1;
}

static PyObject *set_main_thread(PyObject *module, PyObject *arguments) {
    (void)module;
    return none_if(PyArg_ParseTuple(arguments, "k", &main_thread));
}

static void let_others_run(void) {
    const struct timespec pause = {0, 200000};
    PyThreadState *python = PyEval_SaveThread();
    nanosleep(&pause, NULL);
    PyEval_RestoreThread(python);
}

static PyObject *decode_message(const char *message) {
    return PyUnicode_DecodeUTF8(message, (Py_ssize_t)strlen(message), "replace");
}

void raise_status(const handle *store, zarr_status status, const char *message) {
    PyObject *errors = PyImport_ImportModule("zarrh.errors");
    if (errors == NULL) return;
    PyObject *error = PyObject_CallMethod(errors, "_from_status", "sON", zarr_status_name(status), store->label,
                                          decode_message(message));
    if (error != NULL) PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
    Py_DECREF(errors);
}

bool begin_call(call *self, handle *subject) {
    while (forks_waiting > 0 && current_call == NULL) let_others_run();
    if (subject->store->is_closed) {
        raise_status(subject->store, ZARR_ERR_ARGUMENT, "the store is closed");
        return false;
    }
    self->store = subject->store;
    self->store->calls++;
    calls_in_progress++;
    self->thread = pthread_self();
    self->next_check_ms = 0;
    atomic_init(&self->interrupted, false);
    self->outer = current_call;
    current_call = self;
    self->python = PyEval_SaveThread();
    return true;
}

bool end_call(call *self, zarr_status status) {
    PyEval_RestoreThread(self->python);
    current_call = self->outer;
    self->store->calls--;
    calls_in_progress--;
    if (self->interrupted) PyErr_SetNone(PyExc_KeyboardInterrupt);
    else if (status != ZARR_OK && !PyErr_Occurred()) raise_status(self->store, status, self->error.message);
    return !PyErr_Occurred();
}

/* A handler of the user's waits for the call to end. It may use the array, whose lock the call holds. */
static bool take_interrupt(void) {
    if (PyErr_Occurred()) return false;
    PyObject *handler = PyObject_CallFunction(get_handler, "i", SIGINT);
    const bool is_default = handler == default_handler;
    Py_XDECREF(handler);
    PyErr_Clear();
    return is_default && PyOS_InterruptOccurred();
}

bool should_stop(void *context) {
    call *self = current_call;
    struct timespec now;
    (void)context;
    if (self == NULL) return false;
    if (self->interrupted || !pthread_equal(self->thread, pthread_self())) return self->interrupted;
    /* Only the main thread gets Ctrl-C. At exit, Python ends any other that takes the GIL, even while workers use its
     * stack. */
    if (PyThread_get_thread_ident() != main_thread) return false;
    clock_gettime(CLOCK_MONOTONIC, &now);
    const uint64_t now_ms = (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
    if (self->next_check_ms == 0) self->next_check_ms = now_ms + CHECK_EVERY_MS;
    if (now_ms < self->next_check_ms) return false;
    self->next_check_ms = now_ms + CHECK_EVERY_MS;
    PyEval_RestoreThread(self->python);
    if (take_interrupt()) self->interrupted = true;
    self->python = PyEval_SaveThread();
    return self->interrupted;
}

/* If warnings are errors, the exception waits for end_call. */
void warn(void *store, const char *message) {
    const PyGILState_STATE state = PyGILState_Ensure();
    if (!PyErr_Occurred()) PyErr_WarnFormat(PyExc_RuntimeWarning, 1, "%U: %s", ((handle *)store)->label, message);
    PyGILState_Release(state);
}

/* A child must inherit no lock or connection that another thread is using. */
static PyObject *before_fork(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    forks_waiting++;
    while (calls_in_progress > 0 && current_call == NULL) let_others_run();
    return none_if(true);
}

static PyObject *after_fork_in_parent(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    forks_waiting -= forks_waiting > 0;
    return none_if(true);
}

static PyObject *after_fork_in_child(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    forks_waiting = 0;
    main_thread = PyThread_get_thread_ident();
    return none_if(true);
}

PyMethodDef call_functions[] = {{"set_main_thread", set_main_thread, METH_VARARGS, NULL},
                                {"before_fork", before_fork, METH_NOARGS, NULL},
                                {"after_fork_in_parent", after_fork_in_parent, METH_NOARGS, NULL},
                                {"after_fork_in_child", after_fork_in_child, METH_NOARGS, NULL},
                                {0}};
