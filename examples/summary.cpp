/* A C++11 tool: prints the range of each array in a group, whatever its numeric type. Handles close themselves. */
#define ZARR_IMPLEMENTATION
#include "zarr.h"

#include <cmath>
#include <cstdio>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

struct Closer {
    void operator()(zarr_store *store) const {
        zarr_store_close(store, nullptr);
    }
    void operator()(zarr_array *array) const {
        zarr_array_close(array);
    }
};
template <class Handle> using Owned = std::unique_ptr<Handle, Closer>;

/* Adds the last argument of a call, and turns a failure into an exception. */
template <class Function, class... Arguments> static void call(Function function, Arguments... arguments) {
    zarr_error error;
    if (function(arguments..., &error) != ZARR_OK) throw std::runtime_error(error.message);
}

/* An exception must not pass through the library, which would keep its locks and memory. */
static bool collect(void *names, const char *name, uint32_t kind) noexcept {
    if (kind == ZARR_NODE_ARRAY) static_cast<std::vector<std::string> *>(names)->push_back(name);
    return true;
}

static void summarise(zarr_store *store, const std::string &name) {
    zarr_array *opened = nullptr;
    call(zarr_array_open, &opened, store, name.c_str(), nullptr);
    const Owned<zarr_array> array(opened);
    zarr_options options{};
    options.as_dtype = ZARR_FLOAT64;
    std::vector<double> values(zarr_region_values(array.get(), nullptr));
    call(zarr_read, array.get(), nullptr, values.data(), values.size() * sizeof(double), &options);
    double least = NAN, most = NAN;
    for (const double value : values) {
        least = std::fmin(least, value);
        most = std::fmax(most, value);
    }
    std::printf("%s: %zu values from %g to %g\n", name.c_str(), values.size(), least, most);
}

int main(int argc, char **argv) try {
    zarr_store *opened = nullptr;
    zarr_store_options options{};
    options.read_only = true;
    call(zarr_store_open_dir, &opened, argc > 1 ? argv[1] : "hello.zarr", &options);
    const Owned<zarr_store> store(opened);
    std::vector<std::string> names;
    call(zarr_list, store.get(), "", collect, &names, nullptr);
    for (const std::string &name : names) summarise(store.get(), name);
} catch (const std::exception &failure) {
    std::fprintf(stderr, "%s\n", failure.what());
    return 1;
}
