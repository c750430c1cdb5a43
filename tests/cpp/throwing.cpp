/* What needs exceptions or C++20. It is also linked with files that have neither. */
#include "expect.hpp"

#include <span>
#include <string_view>

static void test_a_failure_is_thrown_on_request() {
    zarr::store store = zarr::open_memory().or_throw();
    zarr_status code = ZARR_OK;
    std::string message;
    try {
        store.open_array("absent").or_throw();
    } catch (const zarr::exception &failure) {
        code = failure.code();
    }
    try {
        store.remove("absent").or_throw();
    } catch (const std::exception &failure) {
        message = failure.what();
    }
    CHECK_EQUAL("a result", code, ZARR_ERR_NOT_FOUND);
    CHECK("a status", message.starts_with("absent"));
}

static void test_an_exception_leaves_a_walk_and_closes_handles() {
    zarr::store store = zarr::open_memory().or_throw();
    store.create_array("a/b", {ZARR_INT32, {2}}).or_throw();
    std::string reached;
    try {
        for (const zarr::entry &each : store.walk().or_throw()) {
            reached = each.path;
            if (each.kind == ZARR_NODE_ARRAY) store.open_array(each.path).or_throw().read<float>().or_throw();
        }
    } catch (const zarr::exception &failure) {
        reached += zarr_status_name(failure.code());
    }
    CHECK_TEXT("walk", reached.c_str(), "a/bZARR_ERR_TYPE");
    EXPECT_OK(store.close());
}

static void test_the_standard_views_are_taken() {
    zarr::store store = zarr::open_memory().or_throw();
    zarr::array numbers = store.create_array("numbers", {ZARR_INT16, {0}}).or_throw();
    std::vector<int16_t> values = {1, 2, 3, 4};
    numbers.append(std::span<const int16_t>(values).subspan(2)).or_throw();
    numbers.read_into(std::span(values).first<2>()).or_throw();
    CHECK("span", values == (std::vector<int16_t>{3, 4, 3, 4}));
    zarr::array words = store.create_array("words", {ZARR_STRING, {0}}).or_throw();
    words.append_strings(std::array{std::string_view("sunny").substr(0, 3)}).or_throw();
    CHECK("string_view", holds(words.read_strings().or_throw(), {"sun"}));
}

void run_throwing_tests() {
    RUN(test_a_failure_is_thrown_on_request);
    RUN(test_an_exception_leaves_a_walk_and_closes_handles);
    RUN(test_the_standard_views_are_taken);
}
