/* A C++11 tool: prints the range of each array in a group, whatever its numeric type. */
#define ZARR_IMPLEMENTATION
#include "ports/zarr.hpp"

#include <cmath>
#include <cstdio>

static void summarise(const zarr::store &store, zarr::text name) {
    const zarr::array array = store.open_array(name).or_throw();
    const zarr::buffer<double> values = array.read<double>({}, zarr::options().convert()).or_throw();
    double least = NAN, most = NAN;
    for (const double value : values) {
        least = std::fmin(least, value);
        most = std::fmax(most, value);
    }
    std::printf("%s: %zu values from %g to %g\n", name.c_str(), values.size(), least, most);
}

int main(int argc, char **argv) try {
    zarr_store_options options{};
    options.read_only = true;
    const zarr::store store = zarr::open_dir(argc > 1 ? argv[1] : "hello.zarr", options).or_throw();
    for (const zarr::entry &child : store.list().or_throw())
        if (child.kind == ZARR_NODE_ARRAY) summarise(store, child.path);
} catch (const zarr::exception &failure) {
    std::fprintf(stderr, "%s\n", failure.what());
    return 1;
}
