/* The module's entry point. */
#include "native.h"

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "zarrh._native", .m_size = -1};

PyMODINIT_FUNC PyInit__native(void) { /* NOLINT(bugprone-reserved-identifier): Python gives the name. */
    PyMethodDef *const tables[] = {call_functions,  store_functions, node_functions,
                                   array_functions, value_functions, dataset_functions};
    PyObject *module = PyModule_Create(&definition);
    bool failed = module == NULL || add_handle_type(module) != 0 || prepare_calls() != 0 || prepare_threads() != 0 ||
                  PyModule_AddStringConstant(module, "VERSION", ZARR_VERSION) != 0 ||
                  PyModule_AddStringConstant(module, "LIBRARIES", ZARRH_LIBRARIES) != 0;
    for (size_t i = 0; !failed && i < sizeof tables / sizeof tables[0]; i++)
        failed = PyModule_AddFunctions(module, tables[i]) != 0;
    if (failed) Py_CLEAR(module);
    return module;
}
