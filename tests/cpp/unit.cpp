/* ports/zarr.hpp, with or without exceptions. It writes into the current folder what test_cpp.py then reads. */
#define CHECK_IMPLEMENTATION
#include "expect.hpp"
#include "zarr_zip.h"

#include <limits>
#include <list>

struct half {
    uint16_t bits;
};
struct tag {
    char letters[4];
};
struct reading {
    int64_t time;
    float wind[2][3];
    char site[4];
    bool is_calm;
};
struct note {
    uint32_t time;
    const char *words;
};

namespace zarr {
template <> struct dtype_of<half> : std::integral_constant<uint32_t, ZARR_FLOAT16> {};
template <> struct dtype_of<tag> : std::integral_constant<uint32_t, ZARR_FIXED_BYTES> {};
} // namespace zarr

static const zarr::options converting = zarr::options().convert();

static zarr::array new_array(const zarr::array_desc &desc) {
    return taken(taken(zarr::open_memory()).create_array("a", desc));
}

static void test_containers_are_written_and_read() {
    zarr::array grid = new_array(zarr::array_desc(ZARR_INT32, {0, 2}).chunks({3, 2}).fill(-1));
    const int32_t plain[2][2] = {{0, 1}, {2, 3}}, more[] = {9, 10, 11, 9};
    const std::array<int32_t, 2> fixed = {{4, 5}};
    CHECK_EQUAL("C array", taken(grid.append(plain)), 0);
    CHECK_EQUAL("std::array", taken(grid.append(fixed)), 2);
    CHECK_EQUAL("vector", taken(grid.append(std::vector<int32_t>{6, 7})), 3);
    CHECK_EQUAL("nested", taken(grid.append(std::vector<std::array<int32_t, 2>>{{{8, 9}}})), 4);
    CHECK_EQUAL("span", taken(grid.append(zarr::span<const int32_t>(more + 1, 2))), 5);
    CHECK("whole", holds(taken(grid.read<int32_t>()), {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}));
    CHECK("rows", holds(taken(grid.read<int32_t>(zarr::rows(1, 2))), {2, 3, 4, 5}));
    CHECK("to the end", holds(taken(grid.read<int32_t>(zarr::rows(5, ZARR_TO_END))), {10, 11}));
    CHECK("column", holds(taken(grid.read<int32_t>(zarr::rows(1, 1), zarr::options().axis(1))), {1, 3, 5, 7, 9, 11}));
    CHECK("steps", holds(taken(grid.read<int32_t>(zarr::box({1, 0}, {3, 1}, {2, 1}))), {2, 6, 10}));
    CHECK("nothing", taken(grid.read<int32_t>(zarr::rows(6, 0))).empty());

    EXPECT_OK(grid.write(70, zarr::box({3, 1}, {1, 1})));
    EXPECT_OK(grid.resize(std::vector<uint64_t>{4, 3}));
    int32_t row[3] = {};
    std::vector<int32_t> all(12);
    EXPECT_OK(grid.read_into(row, zarr::rows(3, 1)));
    EXPECT_OK(grid.read_into(all));
    CHECK("into", row[0] == 6 && row[1] == 70 && row[2] == -1 && all[10] == 70);
    CHECK("shape", grid.rank() == 2 && grid.length() == 4 && grid.length(1) == 3 && grid.info().chunks[0] == 3);
    EXPECT_FAILS(grid.append(row, zarr::options().if_length(3)), ZARR_ERR_CONDITION, "");
    EXPECT_OK(grid.append(row, zarr::options().if_length(4)));

    zarr::array scalar = new_array({ZARR_FLOAT64, {}});
    EXPECT_OK(scalar.write(2.5));
    CHECK("rank 0", holds(taken(scalar.read<double>()), {2.5}));
    EXPECT_FAILS(scalar.read<double>(zarr::rows(0, 1)), ZARR_ERR_ARGUMENT, "lacks the axis");
}

static void test_wrong_sizes_are_refused() {
    zarr::array grid = new_array({ZARR_INT32, {2, 2}});
    int32_t three[3] = {};
    const std::vector<uint64_t> too_many(ZARR_MAX_RANK + 1, 1);
    EXPECT_FAILS(grid.read_into(three), ZARR_ERR_BUFFER, "");
    EXPECT_FAILS(grid.write(three), ZARR_ERR_BUFFER, "");
    EXPECT_FAILS(grid.append(three), ZARR_ERR_BUFFER, "");
    EXPECT_FAILS(grid.read<int32_t>(zarr::rows(1, 2)), ZARR_ERR_RANGE, "");
    EXPECT_FAILS(grid.read<int32_t>(zarr::box({0}, {1})), ZARR_ERR_ARGUMENT, "a: each list of a box");
    EXPECT_FAILS(grid.read<int32_t>(zarr::box({0, 0}, {1})), ZARR_ERR_ARGUMENT, "a: each list of a box");
    EXPECT_FAILS(grid.read<int32_t>(zarr::box({0, 0}, {1, 1}, {1})), ZARR_ERR_ARGUMENT, "a: each list of a box");
    EXPECT_FAILS(grid.read<int32_t>(zarr::box(too_many, too_many)), ZARR_ERR_ARGUMENT, "a: each list of a box");
    EXPECT_FAILS(grid.resize({4}), ZARR_ERR_ARGUMENT, "");
    EXPECT_FAILS(grid.open_appender<int32_t>(0, zarr::options().axis(1)), ZARR_ERR_ARGUMENT, "no axis");
    const uint64_t vast = UINT64_C(1) << 40;
    CHECK("vast", !new_array(zarr::array_desc(ZARR_INT32, {vast, vast}).chunks({8, 8})).read<int32_t>());

    zarr::store store = taken(zarr::open_memory());
    EXPECT_FAILS(store.create_array("b", {ZARR_INT8, too_many}), ZARR_ERR_ARGUMENT, "b: the shape has more");
    EXPECT_FAILS(store.create_array("b", zarr::array_desc(ZARR_INT8, {4}).chunks({2, 2})), ZARR_ERR_ARGUMENT, "chunks");
    EXPECT_FAILS(store.create_array("b", zarr::array_desc(ZARR_INT8, {4}).dims({})), ZARR_ERR_ARGUMENT, "dims");
    EXPECT_FAILS(store.open_array("b"), ZARR_ERR_NOT_FOUND, "");
}

static void test_another_type_needs_a_conversion() {
    zarr::array wind = new_array({ZARR_FLOAT32, {0, 2}});
    const double row[] = {1.5, 1e300};
    int32_t same_size[2] = {};
    EXPECT_FAILS(wind.append(row), ZARR_ERR_TYPE, "a: the array holds float32, not float64; to convert");
    EXPECT_FAILS(wind.append(row, converting), ZARR_ERR_OVERFLOW, "");
    CHECK_EQUAL("rows", wind.length(), 0);
    EXPECT_OK(wind.append(row, zarr::options().convert(ZARR_OVERFLOW_CLAMP)));
    EXPECT_FAILS(wind.write(same_size), ZARR_ERR_TYPE, "not int32");
    EXPECT_FAILS(wind.read_into(same_size), ZARR_ERR_TYPE, "not int32");
    EXPECT_FAILS(wind.open_appender<double>(), ZARR_ERR_TYPE, "not float64");
    CHECK("read", holds(taken(wind.read<double>({}, converting)), {1.5, std::numeric_limits<float>::max()}));
    CHECK_EQUAL("a type of our own", taken(wind.read<half>(zarr::box({0, 0}, {1, 1}), converting))[0].bits, 0x3e00);

    zarr::options forged;
    forged.raw.as_dtype = ZARR_INT32;
    CHECK("as_dtype is not the caller's", taken(wind.read<float>({}, forged))[0] == 1.5F);
    zarr::array_desc tags(ZARR_FIXED_BYTES, {2});
    tags.raw.value_size = 2;
    EXPECT_FAILS(new_array(tags).write(tag{"abc"}), ZARR_ERR_TYPE, "another size");
    EXPECT_FAILS(taken(zarr::open_memory()).create_array("b", zarr::array_desc(ZARR_FLOAT32, {1}).fill(1)),
                 ZARR_ERR_TYPE, "b: the array holds float32, not int32 as its fill value does");
}

static void test_strings_are_written_and_read() {
    zarr::array words = new_array({ZARR_STRING, {0}});
    const std::string with_nul("a\0b", 3);
    const char *const plain[] = {"three"};
    EXPECT_OK(words.append_strings({"one", ""}));
    CHECK_EQUAL("position", taken(words.append_strings(plain)), 2);
    EXPECT_OK(words.append_strings(std::list<std::string>{"four", with_nul}));
    EXPECT_OK(words.write_strings(std::vector<std::string>{"two"}, zarr::rows(1, 1)));
    const zarr::buffer<zarr::text> all = taken(words.read_strings());
    CHECK("all", holds(all, {"one", "two", "three", "four", with_nul}));
    CHECK_TEXT("ended", all[0].c_str(), "one");
    CHECK("as std::string", std::string(all[4]) == with_nul);
    CHECK("none", taken(words.read_strings(zarr::rows(0, 0))).empty());
    EXPECT_FAILS(words.write_strings({"one"}), ZARR_ERR_BUFFER, "");
    EXPECT_FAILS(words.read<uint8_t>(), ZARR_ERR_TYPE, "methods for strings");
    EXPECT_FAILS(new_array({ZARR_UINT8, {1}}).read_strings(), ZARR_ERR_TYPE, "");
    zarr::array blobs = new_array({ZARR_BYTES, {0}});
    EXPECT_OK(blobs.append_strings(std::vector<std::vector<uint8_t>>{{255, 1}, {}}));
    CHECK("bytes", holds(taken(blobs.read_strings()), {"\xff\x01", ""}));
}

static void test_attributes_keep_their_types() {
    zarr::store store = taken(zarr::open_memory());
    zarr::array array = taken(store.create_array("a", zarr::array_desc(ZARR_INT8, {1}).attributes("{\"old\": 1}")));
    const double range[] = {0.5, 2};
    EXPECT_OK(array.set_attribute("literal", "K"));
    EXPECT_OK(array.set_attribute("string", std::string("m/s")));
    EXPECT_OK(array.set_attribute("flag", true));
    EXPECT_OK(array.set_attribute("int", -300));
    EXPECT_OK(array.set_attribute("huge", UINT64_MAX));
    EXPECT_OK(array.set_attribute("real", 0.25F));
    EXPECT_OK(array.set_attribute("range", range));
    EXPECT_OK(store.set_attribute("a", "empty", std::vector<double>()));
    EXPECT_OK(store.set_attributes("a", "{\"blank\": \"\"}"));
    EXPECT_OK(store.remove_attribute("a", "old"));
    const zarr::node node = taken(store.open_node("a"));
    CHECK("text",
          taken(node.attribute<std::string>("literal")) == "K" && taken(node.attribute<std::string>("blank")).empty());
    CHECK_TEXT("chars", taken(array.attribute<zarr::buffer<char>>("string")).data(), "m/s");
    CHECK("numbers", taken(node.attribute<bool>("flag")) && taken(node.attribute<short>("int")) == -300 &&
                         taken(node.attribute<uint64_t>("huge")) == UINT64_MAX &&
                         taken(node.attribute<double>("real")) == 0.25);
    CHECK("lists", holds(taken(node.attribute<zarr::buffer<double>>("range")), {0.5, 2.0}) &&
                       taken(node.attribute<zarr::buffer<double>>("empty")).empty());
    EXPECT_FAILS(node.attribute<int8_t>("int"), ZARR_ERR_TYPE, "int: the attribute does not fit");
    EXPECT_FAILS(node.attribute<unsigned>("int"), ZARR_ERR_TYPE, "");
    EXPECT_FAILS(node.attribute<std::string>("int"), ZARR_ERR_TYPE, "");
    EXPECT_FAILS(array.attribute<int>("old"), ZARR_ERR_NOT_FOUND, "");
    int kept = 7;
    CHECK("fallback",
          !node.attribute<int>("old").into(kept) && kept == 7 && node.attribute<int>("old").value_or(8) == 8);
}

static std::string spelled(const zarr::buffer<zarr::entry> &entries) {
    std::string all;
    for (const zarr::entry &each : entries)
        all += std::string(each.path) + (each.kind == ZARR_NODE_ARRAY ? ":a" : ":g") + std::to_string(each.depth) + " ";
    return all;
}

static void test_groups_are_listed_and_walked() {
    zarr::store store = taken(zarr::open_memory());
    EXPECT_OK(store.create_group("g/empty"));
    EXPECT_FAILS(store.create_group("g"), ZARR_ERR_EXISTS, "");
    EXPECT_OK(store.create_group("g", ZARR_OPEN_EXISTING));
    EXPECT_OK(store.create_array("g/a", {ZARR_INT8, {1}}));
    CHECK_TEXT("list", spelled(taken(store.list("g"))).c_str(), "a:a1 empty:g1 ");
    CHECK_TEXT("walk", spelled(taken(store.walk())).c_str(), ":g0 g:g1 g/a:a2 g/empty:g2 ");
    CHECK("no children", taken(store.list("g/empty")).empty());
    EXPECT_FAILS(store.walk("absent"), ZARR_ERR_NOT_FOUND, "");
    EXPECT_FAILS(store.remove(std::string("g\0/a", 4)), ZARR_ERR_ARGUMENT, "NUL");
    EXPECT_OK(zarr::call(zarr_delete, store, std::string("g/empty"), nullptr));
    EXPECT_OK(store.remove("g/a"));
    CHECK_TEXT("after", spelled(taken(store.walk("g"))).c_str(), "g:g0 ");
}

static zarr::result<zarr::dataset<reading>> create_station(zarr::store &store) {
    const zarr::variable<reading> variables[] = {
        ZARR_VARIABLE(reading, time).time_unit("s"),
        ZARR_VARIABLE(reading, wind).dims({"level", "axis"}).units("m/s"),
        ZARR_VARIABLE(reading, site),
        ZARR_VARIABLE(reading, is_calm),
    };
    return store.create_dataset("station", variables, zarr::dataset_desc().increasing().chunk_rows(2));
}

static reading reading_at(int64_t time) {
    return {time, {{1, 2, 3}, {4, 5, static_cast<float>(time)}}, "hut", time % 2 == 0};
}

static void test_a_dataset_takes_structs() {
    zarr::store store = taken(zarr::open_memory());
    zarr::dataset<reading> station = taken(create_station(store));
    EXPECT_OK(station.append(reading_at(1)));
    CHECK_EQUAL("position", taken(station.append(std::vector<reading>{reading_at(2), reading_at(3)})), 1);
    EXPECT_FAILS(station.append(reading_at(3)), ZARR_ERR_ARGUMENT, "");
    zarr::appender<reading> later = taken(station.open_appender());
    EXPECT_OK(later.write(reading_at(4)));
    EXPECT_OK(later.close());
    const zarr::buffer<reading> last = taken(station.read(2, 2));
    CHECK("read", last.size() == 2 && last[0].time == 3 && last[1].wind[1][2] == 4 && last[1].is_calm);
    reading first{};
    EXPECT_OK(station.read_into(first, 0, 1));
    CHECK_TEXT("site", first.site, "hut");
    EXPECT_FAILS(station.read(3, 2), ZARR_ERR_RANGE, "");
    CHECK("variable", holds(taken(taken(station.variable("time")).read<int64_t>()), {1, 2, 3, 4}));
    EXPECT_FAILS(station.variable("rain"), ZARR_ERR_NOT_FOUND, "rain: ");

    struct wider {
        double wind[2][3];
        int other;
    };
    const zarr::variable<wider> wind[] = {ZARR_VARIABLE(wider, wind)};
    EXPECT_FAILS(store.open_dataset("station", wind, zarr::dataset_desc().dim("time")), ZARR_ERR_TYPE,
                 "station/wind: the array holds float32, not float64");
    const zarr::buffer<wider> wide =
        taken(taken(store.open_dataset("station", wind, zarr::dataset_desc().dim("time").convert())).read(3, 1));
    CHECK("converted", wide[0].wind[1][2] == 4 && wide[0].other == 0);
    const zarr::variable<wider> no_time[] = {ZARR_VARIABLE(wider, other).time_unit("s")};
    const zarr::variable<wider> few_dims[] = {ZARR_VARIABLE(wider, wind).dims({"level"})};
    EXPECT_FAILS(store.create_dataset("b", no_time), ZARR_ERR_ARGUMENT, "other: time_unit needs");
    EXPECT_FAILS(store.create_dataset("b", few_dims), ZARR_ERR_ARGUMENT, "wind: dims needs");
}

static void test_handles_end_in_any_order() {
    std::array<int, 5> order = {{0, 1, 2, 3, 4}};
    do {
        zarr::store store = taken(zarr::open_memory());
        const zarr::variable<note> variables[] = {ZARR_VARIABLE(note, time)};
        zarr::dataset<note> notes = taken(store.create_dataset("", variables));
        zarr::array time = taken(notes.variable("time"));
        zarr::appender<note> later = taken(notes.open_appender());
        zarr::node root = taken(store.open_node(""));
        for (const int next : order) {
            if (next == 0) store = {};
            if (next == 1) notes = {};
            if (next == 2) time = {};
            if (next == 3) later = {};
            if (next == 4) root = {};
            if (later) EXPECT_OK(later.write(note{1, ""}));
            if (time) EXPECT_OK(time.read<uint32_t>());
            if (root) CHECK_EQUAL("node", root.kind(), ZARR_NODE_GROUP);
        }
    } while (std::next_permutation(order.begin(), order.end()));
}

static void test_an_empty_handle_fails() {
    zarr::store store = taken(zarr::open_memory());
    zarr::array array = taken(store.create_array("a", {ZARR_INT32, {1}}));
    const zarr::buffer<int32_t> outlives = taken(array.read<int32_t>());
    EXPECT_FAILS(store.close(), ZARR_ERR_ARGUMENT, "still exist");
    EXPECT_OK(store.open_array("a"));
    zarr::array moved = std::move(array);
    moved = {};
    EXPECT_OK(store.close());
    EXPECT_OK(store.close());
    zarr::node node;
    zarr::dataset<note> notes;
    zarr::appender<int> later;
    const zarr::variable<note> variables[] = {ZARR_VARIABLE(note, time)};
    /* NOLINTBEGIN(bugprone-use-after-move,clang-analyzer-cplusplus.Move) */
    const zarr::status outcomes[] = {store.open_array("a"),
                                     store.create_array("a", {ZARR_INT8, {1}}),
                                     store.open_node(""),
                                     store.open_dataset("", variables),
                                     store.list(),
                                     store.walk(),
                                     store.remove("a"),
                                     store.set_attribute("", "x", 1),
                                     array.refresh(),
                                     array.read<int32_t>(),
                                     array.write(1),
                                     array.append(1),
                                     array.read_strings(),
                                     array.write_strings({"x"}),
                                     array.resize({1}),
                                     array.append_strings({"x"}),
                                     array.attribute<int>("x"),
                                     array.set_attribute("x", 1),
                                     node.attribute<int>("x"),
                                     array.open_appender<int32_t>(),
                                     notes.read(0, 0),
                                     notes.append(note{}),
                                     notes.variable("time"),
                                     notes.open_appender(),
                                     later.write(1),
                                     later.flush(),
                                     zarr::store::adopt(nullptr),
                                     zarr::result<int>(zarr::status())};
    for (const zarr::status &outcome : outcomes) EXPECT_FAILS(outcome, ZARR_ERR_ARGUMENT, "");
    CHECK("zeros", array.rank() + array.dtype() + array.length() + array.info().format + node.kind() == 0);
    /* NOLINTEND(bugprone-use-after-move,clang-analyzer-cplusplus.Move) */
    CHECK("more zeros", notes.length() + later.state().pending + node.attributes().size() == 0 && outlives[0] == 0);
}

static void test_an_appender_reports_rows_that_it_could_not_store() {
    std::string warning;
    zarr_store_options options{};
    options.warn = [](void *context, const char *message) { *static_cast<std::string *>(context) = message; };
    options.warn_context = &warning;
    zarr::store store = taken(zarr::open_memory(options));
    zarr::array counts = taken(store.create_array("counts", zarr::array_desc(ZARR_UINT8, {0}).chunks({4})));
    {
        zarr::appender<int> later = taken(counts.open_appender<int>(0, converting));
        EXPECT_OK(later.write(std::vector<int>{1, 2, 3, 4, 5}));
        CHECK("pending", later.state().pending == 1 && counts.length() == 4);
    }
    CHECK("the destructor stores", holds(taken(counts.read<uint8_t>()), {1, 2, 3, 4, 5}) && warning.empty());
    zarr::appender<uint8_t> closed = taken(counts.open_appender<uint8_t>()),
                            left = taken(counts.open_appender<uint8_t>());
    EXPECT_OK(closed.write(uint8_t{6}));
    EXPECT_OK(left.write(uint8_t{7}));
    EXPECT_OK(store.remove("counts"));
    EXPECT_FAILS(closed.close(), ZARR_ERR_STALE, "counts");
    CHECK("closed", !closed && warning.empty());
    left = {};
    CHECK("a warning", warning.find("counts") == 0);
}

/* The leak checker judges what each failure leaves. */
static void test_every_allocation_may_fail() {
    static int left;
    zarr_allocator failing = *heap_allocator();
    failing.allocate = [](void *, size_t size) { return left-- == 0 ? nullptr : malloc(size); };
    zarr_store_options options{};
    options.allocator = &failing;
    int failures = 0;
    for (int allowed = 0; allowed == 0 || left < 0; allowed++) {
        left = allowed;
        zarr::store store;
        zarr::array words;
        zarr::dataset<note> notes;
        zarr::buffer<zarr::entry> entries;
        const zarr::variable<note> variables[] = {ZARR_VARIABLE(note, time), ZARR_VARIABLE(note, words).units("x")};
        zarr::status done = zarr::open_memory(options).into(store);
        if (done) done = store.create_dataset("", variables).into(notes);
        if (done) done = notes.variable("words").into(words);
        if (done) done = notes.append({1, "one"});
        if (done) done = words.write_strings({"two"});
        if (done) done = words.read_strings();
        if (done) done = words.attribute<std::string>("units");
        if (done) done = notes.open_appender();
        if (done) done = store.walk().into(entries);
        if (done) CHECK_EQUAL("a whole walk", entries.size(), 3);
        else if (done.code() != ZARR_ERR_OUTCOME_UNKNOWN) EXPECT_FAILS(done, ZARR_ERR_MEMORY, "");
        failures += !done;
    }
    CHECK("failures", failures > 20);
}

template <class T> static void write_pair(zarr::store &store, const char *name, T first, T second) {
    const T values[] = {first, second};
    EXPECT_OK(taken(store.create_array(name, {zarr::dtype_of<T>::value, {2}})).write(values));
}

template <class T> static void write_limits(zarr::store &store, const char *name) {
    write_pair(store, name, std::numeric_limits<T>::lowest(), std::numeric_limits<T>::max());
}

static void test_stores_are_written_for_python() {
    zarr::store store = taken(zarr::open_dir(std::string("written.zarr")));
    write_limits<bool>(store, "types/bool");
    write_limits<signed char>(store, "types/int8");
    write_limits<short>(store, "types/int16");
    write_limits<int>(store, "types/int32");
    write_limits<long long>(store, "types/int64");
    write_limits<uint8_t>(store, "types/uint8");
    write_limits<uint16_t>(store, "types/uint16");
    write_limits<uint32_t>(store, "types/uint32");
    write_limits<uint64_t>(store, "types/uint64");
    write_limits<float>(store, "types/float32");
    write_limits<double>(store, "types/float64");
    write_pair<half>(store, "types/float16", {0xfbff}, {0x7bff});
    write_pair<std::complex<float>>(store, "types/complex64", {1, 2}, {3, 4});
    write_pair<std::complex<double>>(store, "types/complex128", {1, 2}, {3, 4});

    zarr::array_desc desc(ZARR_FLOAT32, {4, 4});
    desc.chunks({1, 2}).shards({2, 4}).dims({"y", "x"}).codec(ZARR_CODEC_ZSTD, 7).fill(-1.0F);
    zarr::array image = taken(store.create_array("image", desc));
    EXPECT_OK(image.write(std::vector<int>{1, 2, 3, 4}, zarr::box({1, 0}, {2, 2}, {1, 3}), converting));
    EXPECT_OK(image.set_attribute("range", std::array<double, 2>{{0, 4.5}}));
    EXPECT_OK(image.set_attribute("units", "K"));
    zarr::dataset<reading> station = taken(create_station(store));
    for (int64_t time = 60; time < 63; time++) EXPECT_OK(station.append(reading_at(time)));

    zarr_zip_options zip{};
    zip.mode = ZARR_ZIP_REPLACE;
    zarr::store archive = taken(zarr::open(zarr_store_open_zip, "written.zip", &zip, nullptr));
    EXPECT_OK(
        taken(archive.create_array("words", zarr::array_desc(ZARR_STRING, {0}).format(2))).append_strings({"é", ""}));
    EXPECT_OK(archive.close());
    EXPECT_FAILS(zarr::open(zarr_store_open_zip, "absent.zip", nullptr, nullptr), ZARR_ERR_NOT_FOUND, "");
}

int main() {
    RUN(test_containers_are_written_and_read);
    RUN(test_wrong_sizes_are_refused);
    RUN(test_another_type_needs_a_conversion);
    RUN(test_strings_are_written_and_read);
    RUN(test_attributes_keep_their_types);
    RUN(test_groups_are_listed_and_walked);
    RUN(test_a_dataset_takes_structs);
    RUN(test_handles_end_in_any_order);
    RUN(test_an_empty_handle_fails);
    RUN(test_an_appender_reports_rows_that_it_could_not_store);
    RUN(test_every_allocation_may_fail);
    RUN(test_stores_are_written_for_python);
    run_throwing_tests();
    return finish_tests();
}
