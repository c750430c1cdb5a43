/* Logs and reads in a fixed buffer, as firmware does. It exits with the number of the step that failed. */
#include "zarr.hpp"

struct reading {
    uint32_t time;
    int16_t accel[3];
};

#ifndef ZARR_NO_WRITE
static bool log_rows(zarr::store &store) {
    const zarr::variable<reading> variables[] = {ZARR_VARIABLE(reading, time),
                                                 ZARR_VARIABLE(reading, accel).dims({"axis"})};
    zarr::dataset<reading> log;
    zarr::appender<reading> rows;
    return store.create_dataset("", variables, zarr::dataset_desc().chunk_rows(16)).into(log) &&
           log.append({1, {2, 3, 4}}) && log.open_appender().into(rows) && rows.write(reading{5, {6, 7, 8}}) &&
           rows.close() && store.set_attribute("accel", "range", 16);
}
#endif

int main() {
    static uint64_t memory[1 << 14];
    const zarr_allocator pool = zarr_pool(memory, sizeof memory);
    const size_t unused = zarr_pool_get_usage(&pool).used;
    zarr_store_options options{};
    options.allocator = &pool;
    options.single_writer = true;
    zarr::store store;
    if (!zarr::open_memory(options).into(store)) return 1;
#ifndef ZARR_NO_WRITE
    if (!log_rows(store)) return 2;
#endif
    {
        zarr::array accel;
        int16_t row[3];
        if (!store.open_array("accel").into(accel) || !accel.read_into(row, zarr::rows(1, 1)) || row[2] != 8) return 3;
        if (accel.read<int16_t>().value_or({}).size() != 6 || store.list().value_or({}).size() != 2) return 4;
        if (accel.attribute<int>("range").value_or(0) != 16) return 5;
        if (accel.read<float>().code() != ZARR_ERR_TYPE) return 6;
        if (accel.read<float>({}, zarr::options().convert()).code() != ZARR_ERR_UNSUPPORTED) return 7;
    }
    return store.close() && zarr_pool_get_usage(&pool).used == unused ? 0 : 8;
}
