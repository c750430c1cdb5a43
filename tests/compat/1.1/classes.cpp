/* What 1.1 promised of zarr.hpp: this program uses each of its public names. */
#define CHECK_IMPLEMENTATION
#include "check.h"
#include "zarr.hpp"

#include <vector>

struct half {
    uint16_t bits;
};
struct reading {
    int64_t time;
    float wind[2];
};

namespace zarr {
template <> struct dtype_of<half> : std::integral_constant<uint32_t, ZARR_FLOAT16> {};
} // namespace zarr

static void test_failures(void) {
    const zarr::status failure(ZARR_ERR_IO, "key", "cause");
    int value = 1;
    CHECK("status", zarr::status() && !failure && failure.code() == zarr::status(failure.error()).code());
    CHECK_TEXT("message", failure.message(), "key: cause");
    CHECK("result", zarr::result<int>(2).into(value) && value == 2 && zarr::result<int>(failure).value_or(3) == 3);
    try {
        failure.or_throw();
        CHECK("thrown", false);
    } catch (const zarr::exception &thrown) {
        CHECK("exception", thrown.code() == ZARR_ERR_IO && thrown.error().names_key && *thrown.what() == 'k');
    }
}

static void test_stores_and_groups(void) {
    zarr_store *raw = nullptr;
    zarr::call(zarr_store_open_memory, &raw, nullptr).or_throw();
    zarr::store store = zarr::store::adopt(raw).or_throw();
    CHECK("handle", store && store.get() == raw);
    CHECK("others",
          zarr::open_dir("never written", zarr_store_options{}) && zarr::open(zarr_store_open_memory, nullptr));
    store.create_group("g", ZARR_OPEN_EXISTING, 2).or_throw();
    store.set_attribute("g", "n", 1).or_throw();
    store.set_attributes("g", "{\"gone\": 2}").or_throw();
    store.remove_attribute("g", "gone").or_throw();
    store.consolidate().or_throw();
    const zarr::buffer<zarr::entry> children = store.list().or_throw(), tree = store.walk("").or_throw();
    CHECK("entries", children[0].path == "g" && tree[1].kind == ZARR_NODE_GROUP && tree[1].depth == 1);
    zarr::node group = store.open_node("g").or_throw();
    CHECK("node", group.kind() == ZARR_NODE_GROUP && group.metadata() != group.attributes());
    CHECK_EQUAL("attribute", group.attribute<int>("n").or_throw(), 1);
    group = {};
    store.remove("g").or_throw();
    store.close().or_throw();
}

static void test_arrays(void) {
    zarr::store store = zarr::open_memory().or_throw();
    zarr::array_desc desc(ZARR_TIMEDELTA64, {1, 2});
    desc.chunks({1, 2}).shards({2, 2}).dims({"y", "x"}).codec(ZARR_CODEC_BLOSC_LZ4, 1).format(3).time_unit("s");
    desc.if_exists(ZARR_OVERWRITE).attributes("{}").fill(int64_t{9}).raw.checksum = true;
    store.create_array("a", desc).or_throw();
    zarr::array array = store.open_array("a").or_throw();
    zarr::options how = zarr::options().convert(ZARR_OVERFLOW_CLAMP).axis(0).threads(1).if_length(1);
    how.raw.no_sync = true;
    CHECK("options", how.converts() && *how.get().if_length == 1);
    int64_t row[2] = {3, 4};
    const zarr::span<int64_t> view(row, 2);
    CHECK("span", view.data() == view.begin() && view.end() == row + view.size() && !view.empty() && view[1] == 4);
    CHECK_EQUAL("append", array.append(view, how).or_throw(), 1);
    array.write(std::vector<int>{1}, zarr::box({0, 0}, {1, 1}, {1, 1}), how).or_throw();
    zarr::appender<int64_t> later = array.open_appender<int64_t>(2, zarr::options()).or_throw();
    later.write(row).or_throw();
    later.flush().or_throw();
    CHECK_EQUAL("appender", later.state().committed, 1);
    later.close().or_throw();
    array.resize(zarr::indices(std::vector<uint64_t>{2, 2}), how).or_throw();
    array.refresh().or_throw();
    array.read_into(row, zarr::rows(0, 1), how).or_throw();
    CHECK("row", row[0] == 1 && row[1] == 9);
    const zarr::buffer<half> all = array.read<half>(zarr::region(), how).or_throw();
    CHECK("buffer", all.size() == 4 && !all.empty() && all.data() == all.begin() && all.end()[-1].bits == 0x4400);
    CHECK("info", array.rank() == 2 && array.length(1) == 2 && array.dtype() == array.info().dtype);
    array.set_attribute("range", std::vector<double>{0, 9}).or_throw();
    CHECK("attribute", array.attribute<zarr::buffer<double>>("range").or_throw()[1] == 9);
    CHECK_EQUAL("allocate", zarr::buffer<int>::allocate(*heap_allocator(), 2, 1).or_throw().size(), 2);

    zarr::array words = store.create_array("words", {ZARR_STRING, {1}}).or_throw();
    words.write_strings({"one"}, zarr::rows(0, 1), zarr::options()).or_throw();
    words.append_strings(std::vector<std::string>{"two"}, zarr::options()).or_throw();
    const zarr::buffer<zarr::text> read = words.read_strings().or_throw();
    CHECK("text", std::string(read[0]) == "one" && read[1].size() == 3 && read[1].data() == read[1].c_str());
}

static void test_datasets(void) {
    zarr::store store = zarr::open_memory().or_throw();
    const zarr::variable<reading> variables[] = {
        zarr::variable<reading>::of<int64_t>("time", offsetof(reading, time)).time_unit("s", ZARR_DATETIME64),
        ZARR_VARIABLE(reading, wind).dims({"axis"}).units("m/s").missing("-1").attributes("{}")};
    zarr::dataset_desc desc;
    desc.dim("time").attributes("{}").chunk_rows(8).format(3).if_exists(ZARR_OPEN_EXISTING).increasing().convert();
    CHECK("raw", desc.raw.increasing && variables[1].raw.rank == 1);
    zarr::dataset<reading> writer = store.create_dataset("", variables, desc).or_throw();
    zarr::dataset<reading> reader = store.open_dataset("", variables, desc).or_throw();
    writer.append({1, {2, 3}}, zarr::options()).or_throw();
    writer.open_appender(4).or_throw().write(reading{4, {5, 6}}).or_throw();
    reader.refresh().or_throw();
    reading first{};
    reader.read_into(first, 0, 1).or_throw();
    CHECK("rows", reader.length() == 2 && first.wind[1] == 3 && reader.read(1, 1).or_throw()[0].time == 4);
    CHECK_EQUAL("variable", reader.variable("wind").or_throw().rank(), 2);
}

int main() {
    RUN(test_failures);
    RUN(test_stores_and_groups);
    RUN(test_arrays);
    RUN(test_datasets);
    return finish_tests();
}
