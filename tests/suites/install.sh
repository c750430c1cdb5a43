#!/bin/bash
# Every way in, outside the checkout and from the release's archive, with the README's program and commands.
. tests/suite.sh
. tests/docs/blocks.sh
need cc c++ cmake git pkg-config python3 nm readelf
need_codecs cc
need_library cc curl/curl.h -lcurl -lexpat
start_outside_the_checkout
version=${release##*/zarr-} prefix=$SCRATCH/home/.local
soname=libzarr.so.${version%.*}
find_package=$'find_package(zarr 1.0 REQUIRED)\ntarget_link_libraries(app PRIVATE zarr::zarr)'

# These also leave the install that the others use. The corpus is not beside this copy, so its suite must be skipped.
the_readme_commands_work() {
    cp app.c "$release"
    (cd "$release" && as_a_user SUITES="corpus header" bash -e -c "$(blocks sh README.md docs/installing.md)") >readme.log &&
        [ "$(grep -c 'wind.1. = 4 5 6' readme.log)" = 2 ] && grep -q 101202 readme.log &&
        grep -q '^SKIPPED SUITES: corpus ' readme.log
}

# The README's program has designated initialisers, which came with C++20.
the_header_alone_builds_as_cxx() {
    mkdir alone && cp app.c alone/app.cpp && cp "$release/zarr.h" alone &&
        c++ -std=c++20 -Wall -Wextra -Wpedantic -Wno-missing-field-initializers -Werror alone/app.cpp -o cxx &&
        shows_the_row ./cxx
}

# links_by PKG_CONFIG_FOLDER COMPILER ARGUMENT...
links_by() {
    local flags
    flags=$(PKG_CONFIG_PATH=$1 pkg-config --cflags --libs zarr) && eval '"${@:2}" -o linked' "$flags"
}

pkg_config_links_the_shared_library() {
    links_by "$prefix/lib/pkgconfig" c++ -x c++ linked.c && shows_the_row ./linked &&
        [[ $(readelf -d linked) = *"[$soname]"* ]]
}

the_cpp_header_is_installed() {
    sed '/ZARR_IMPLEMENTATION/d; s|"ports/zarr.hpp"|<zarr.hpp>|' "$release/examples/summary.cpp" >summary.cpp &&
        links_by "$prefix/lib/pkgconfig" c++ summary.cpp && [[ $(./linked "$release/build/hello.zarr") = image:* ]]
}

pkg_config_links_the_static_library() {
    links_by "$prefix/lib/pkgconfig" cc -static linked.c && shows_the_row ./linked
}

the_versions_agree() {
    printf '%s\n' '#include <stdio.h>' '#include <zarr.h>' 'int main(void) { printf("%s %d.%d.%d %d", zarr_version(),' \
        'ZARR_VERSION_MAJOR, ZARR_VERSION_MINOR, ZARR_VERSION_PATCH, ZARR_VERSION_NUMBER); }' >version.c
    links_by "$prefix/lib/pkgconfig" cc version.c &&
        [ "$(./linked)" = "$version $version $(awk -F . '{ print $1 * 10000 + $2 * 100 + $3 }' <<<"$version")" ] &&
        PKG_CONFIG_PATH=$prefix/lib/pkgconfig pkg-config --exact-version "$version" zarr
}

# exports_the_header LIBRARY: its functions and those of the ports that it holds, no more and no fewer.
exports_the_header() {
    [[ $(readelf -d "$1") = *"soname: [$soname]"* ]] &&
        diff <(nm -D --defined-only "$1" | awk '{ print $3 }' | sort) \
            <(sed -n 's/^ZARR_API [^(]*\(zarr_[a-z0-9_]*\)(.*/\1/p' "$release"/{zarr,ports/zarr_{s3,http,zip,copy,cf,stream}}.h | sort -u)
}

# ports.c OWN: a program that opens stores of three ports, and compiles them itself if OWN is 1. None makes a request.
write_a_program_on_the_ports() {
    cat >ports.c <<EOF
#if $1
#define ZARR_S3_IMPLEMENTATION
#define ZARR_ZIP_IMPLEMENTATION
#endif
#include <zarr_s3.h>
#include <zarr_zip.h>
int main(void) {
    zarr_store *store;
    const zarr_s3_options s3 = {.endpoint = "http://127.0.0.1", .anonymous = true};
    return zarr_store_open_s3(&store, "s3://bucket", &s3, NULL, NULL) || zarr_store_close(store, NULL) ||
           zarr_store_open_http(&store, s3.endpoint, NULL, NULL, NULL) || zarr_store_close(store, NULL) ||
           zarr_store_open_zip(&store, "ports.zip", &(zarr_zip_options){.mode = ZARR_ZIP_UPDATE}, NULL, NULL) ||
           zarr_group_create(store, "", NULL, NULL) || zarr_store_close(store, NULL);
}
EOF
}

# makes_the_archive PROGRAM
makes_the_archive() {
    rm -f ports.zip && "$1" && grep -q zarr.json ports.zip
}

the_libraries_hold_the_ports() {
    write_a_program_on_the_ports 0 && links_by "$prefix/lib/pkgconfig" cc ports.c && makes_the_archive ./linked &&
        [[ $(PKG_CONFIG_PATH=$prefix/lib/pkgconfig pkg-config --static --libs zarr) = *-lcurl* ]] &&
        cmake_builds with-ports ports.c "$find_package" -DCMAKE_PREFIX_PATH="$prefix" && makes_the_archive with-ports/build/app
}

a_program_may_still_compile_the_ports_itself() {
    write_a_program_on_the_ports 1 && links_by "$prefix/lib/pkgconfig" cc ports.c -Wl,--no-as-needed -lcurl -lexpat &&
        makes_the_archive ./linked &&
        cmake_builds own-ports ports.c "$find_package" -DCMAKE_PREFIX_PATH="$prefix" && makes_the_archive own-ports/build/app
}

ctypes_writes_and_reads() {
    [ "$(python3 "$release/examples/from_ctypes.py" "$prefix/lib/$soname" ctypes.zarr)" = \
        "zarr.h $version: grid[1] = [4.0, 5.0, 6.0]" ]
}

a_staged_install_is_whole_and_uninstalls() {
    local stage="$SCRATCH/a stage" port
    local settings=(-s -C "$release" DESTDIR="$stage" PREFIX="/opt/r&d tools")
    as_a_user make "${settings[@]}" install || return
    for port in "$release"/ports/*.h{,pp}; do cmp "$port" "$stage/opt/r&d tools/include/${port##*/}" || return; done
    grep -qx 'prefix=/opt/r&d\\ tools' "$stage/opt/r&d tools/lib/pkgconfig/zarr.pc" && ! grep -rqF "$stage" "$stage" &&
        cmake_builds staged linked.c "$find_package" -DCMAKE_PREFIX_PATH="$stage/opt/r&d tools" &&
        shows_the_row staged/build/app && as_a_user make "${settings[@]}" uninstall &&
        [ -z "$(find "$stage" ! -type d -o -name zarr)" ]
}

pkg_config_moves_the_prefix() {
    [[ $(PKG_CONFIG_PATH=$prefix/lib/pkgconfig pkg-config --define-variable=prefix=/moved --cflags --libs zarr) = \
        -I/moved/include*-L/moved/lib* ]]
}

# shellcheck disable=SC2088 # As zsh passes it on.
make_refuses_a_relative_prefix() {
    ! as_a_user make -C "$release" install PREFIX='~/.local' 2>refusal && grep -q absolute refusal && [ ! -e "$release/~" ]
}

cmake_spares_the_makefile() {
    mkdir in-place && cp -r "$release"/{CMakeLists.txt,Makefile,zarr.h,packaging} in-place &&
        ! as_a_user cmake -S in-place -B in-place 2>refusal && cmp "$release/Makefile" in-place/Makefile
}

cmake_refuses_another_major_version() {
    ! cmake_builds staged linked.c 'find_package(zarr 2 REQUIRED)' -Uzarr_DIR -DCMAKE_PREFIX_PATH="$prefix" 2>refusal &&
        grep -q "version: $version" refusal
}

cmake_fetches_from_a_git_url() {
    git -C "$release" init -q -b main && git -C "$release" add -- . ':!build' &&
        as_a_user git -C "$release" -c user.name=test -c user.email=test@localhost commit -q -m release &&
        cmake_builds fetched app.c "$(blocks cmake docs/installing.md | sed "s|<this repository>|file://$release|")" &&
        shows_the_row fetched/build/app && [[ $(readelf -d fetched/build/app) = *libzstd* ]]
}

cmake_optimises_unless_told_how() {
    local flags=fetched/build/_deps/zarr-build/CMakeFiles/zarr.dir/flags.make
    ! grep -q -e -O2 "$flags" && as_a_user cmake -DCMAKE_C_FLAGS= fetched/build && grep -q -e -O2 "$flags"
}

cmake_installs_a_shared_library() {
    local by_cmake="$SCRATCH/by cmake"
    as_a_user cmake -S "$release" -B own -DCMAKE_BUILD_TYPE=Debug -DBUILD_SHARED_LIBS=ON -DZARR_USE_ZLIB=ON \
        -DCMAKE_INSTALL_LIBDIR=lib && as_a_user cmake --build own && as_a_user cmake --install own --prefix "$by_cmake" &&
        exports_the_header "$by_cmake/lib/libzarr.so" &&
        diff -r "$prefix/include" "$by_cmake/include" &&
        cmake_builds found linked.c "$find_package" -DCMAKE_PREFIX_PATH="$by_cmake" && shows_the_row found/build/app &&
        links_by "$by_cmake/lib/pkgconfig" cc linked.c && LD_LIBRARY_PATH=$by_cmake/lib shows_the_row ./linked
}

for test in the_readme_commands_work the_header_alone_builds_as_cxx pkg_config_links_the_{shared,static}_library \
    the_libraries_hold_the_ports a_program_may_still_compile_the_ports_itself \
    the_cpp_header_is_installed the_versions_agree ctypes_writes_and_reads a_staged_install_is_whole_and_uninstalls \
    pkg_config_moves_the_prefix make_refuses_a_relative_prefix cmake_spares_the_makefile \
    cmake_{refuses_another_major_version,fetches_from_a_git_url,optimises_unless_told_how,installs_a_shared_library}; do
    check "$test" "$test"
done
check "the shared library exports the header" exports_the_header "$prefix/lib/libzarr.so"
