/* What the C++ tests share. It works without exceptions. */
#ifndef ZARR_TESTS_EXPECT_HPP
#define ZARR_TESTS_EXPECT_HPP
#include "check.h"
#include "zarr.hpp"

#include <algorithm>
#include <vector>

inline zarr_status noted(const zarr::status &outcome) {
    last_error = outcome.error();
    return outcome.code();
}

#define EXPECT_OK(call) CHECK_OK(#call, noted(call))
#define EXPECT_FAILS(call, want, words) CHECK_FAILS(#call, noted(call), want, words)

template <class T> T taken(zarr::result<T> outcome) {
    REQUIRE(noted(outcome));
    return outcome.value_or(T());
}

template <class T> bool holds(const zarr::buffer<T> &got, std::initializer_list<typename std::decay<T>::type> want) {
    return got.size() == want.size() && std::equal(want.begin(), want.end(), got.begin());
}

void run_throwing_tests();

#endif
