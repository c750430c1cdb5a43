/* What the user supplies: codecs, a parallel-for, progress and an allocator. */
#include "unit.h"

enum { LENGTH = 1 << 17, CHUNK = 1 << 13 };
static uint32_t values[LENGTH], out[LENGTH];

static zarr_array *filled_array(zarr_store *store, zarr_array_desc desc) {
    zarr_array *array;
    desc.dtype = ZARR_UINT32;
    desc.rank = 1;
    desc.shape[0] = LENGTH;
    desc.chunks[0] = CHUNK;
    for (uint32_t i = 0; i < LENGTH; i++) values[i] = i / 3 + 1;
    REQUIRE(zarr_array_create(&array, store, "", &desc, &last_error));
    REQUIRE(zarr_write(array, NULL, values, sizeof values, NULL, &last_error));
    return array;
}

static void check_values(zarr_array *array) {
    memset(out, 0, sizeof out);
    CHECK_OK("read", zarr_read(array, NULL, out, sizeof out, NULL, &last_error));
    CHECK("values", memcmp(out, values, sizeof out) == 0);
}

/* A codec that stores three copies, and so outgrows the room it is first given. */
static zarr_status triple(void *context, zarr_codec_call *call, zarr_error *error) {
    (void)error;
    snprintf(context, 64, "%s", call->settings);
    if (call->output_capacity < 3 * call->input_size) return ZARR_ERR_BUFFER;
    for (size_t i = 0; i < 3; i++) memcpy((char *)call->output + i * call->input_size, call->input, call->input_size);
    call->output_size = 3 * call->input_size;
    return ZARR_OK;
}

static zarr_status untriple(void *context, zarr_codec_call *call, zarr_error *error) {
    (void)context;
    if (call->input_size % 3 != 0) return zarr_error_set(error, ZARR_ERR_CORRUPT, NULL, "not three copies");
    call->output_size = call->input_size / 3;
    if (call->output_size > call->output_capacity) return ZARR_ERR_BUFFER;
    memcpy(call->output, call->input, call->output_size);
    return ZARR_OK;
}

static void test_an_extra_codec_serves_both_formats(void) {
    static const char *const settings[] = {"{'id': 'triple', 'x': 1}", "{'x': 1}"};
    for (uint32_t format = 2; format <= 3; format++) {
        char seen[64] = "", nothing;
        const zarr_codec codec = {.name = "triple", .context = seen, .decode = untriple, .encode = triple};
        zarr_store *store = open_memory((zarr_store_options){.codecs = &codec, .codec_count = 1});
        const char *codecs = json(format == 2 ? "%s" : "['bytes', {'name': 'numcodecs.triple', 'configuration': %s}]",
                                  settings[format - 2]);
        zarr_array *array =
            filled_array(store, (zarr_array_desc){.format = format, .v2_keys = true, .codecs_json = codecs});
        CHECK_TEXT("settings", seen, json(settings[format - 2]));
        CHECK_EQUAL("stored size", get_key(store, "0", &nothing, 0), 3 * 4 * CHUNK);
        check_values(array);
        put_text(store, "2", "four");
        CHECK_FAILS("its error", zarr_read(array, NULL, out, sizeof out, NULL, &last_error), ZARR_ERR_CORRUPT,
                    "2: triple: not three copies");
        zarr_array_close(array);
        close_store(store);
    }
}

static void run_backwards(void *context, uint32_t workers, uint64_t count, zarr_task task, void *argument) {
    *(uint64_t *)context += count;
    while (count-- > 0) task(argument, count, (uint32_t)(count % workers));
}

static void do_nothing(void *context) {
    (void)context;
}

static void test_stored_bytes_do_not_depend_on_the_workers(void) {
    static uint8_t alone[sizeof values], together[sizeof values];
    for (uint64_t shard = 0; shard <= LENGTH; shard += LENGTH) {
        uint64_t tasks = 0;
        const zarr_locks locks = {.enter = do_nothing, .leave = do_nothing};
        zarr_store *one = open_memory((zarr_store_options){0});
        zarr_store *many = open_memory((zarr_store_options){
            .threads = 3, .parallel_for = run_backwards, .parallel_context = &tasks, .locks = &locks});
        zarr_array_close(filled_array(one, (zarr_array_desc){.shards = {shard}}));
        zarr_array *array = filled_array(many, (zarr_array_desc){.shards = {shard}});
        CHECK_EQUAL("a task for each chunk, within one shard too", tasks, LENGTH / CHUNK);
        const long size = get_key(one, "c/0", alone, sizeof alone);
        CHECK("same bytes", size > 0 && get_key(many, "c/0", together, sizeof together) == size &&
                                memcmp(alone, together, (size_t)size) == 0);
        check_values(array);
        put_text(many, shard == 0 ? "c/13" : "c/0", "torn");
        CHECK_FAILS("a worker's error", zarr_read(array, NULL, out, sizeof out, NULL, &last_error), ZARR_ERR_CORRUPT,
                    shard == 0 ? "c/13: " : "c/0: ");
        zarr_array_close(array);
        close_store(many);
        close_store(one);
    }
}

static bool note_progress(void *context, uint64_t done, uint64_t total) {
    uint64_t *seen = context;
    CHECK("in order", done == seen[0] + 1 && total == LENGTH / CHUNK);
    seen[0] = done;
    return done != seen[1];
}

static void test_progress_counts_and_cancels(void) {
    zarr_store *store = open_memory((zarr_store_options){0});
    zarr_array *array = filled_array(store, (zarr_array_desc){0});
    uint64_t seen[2] = {0, 0};
    const zarr_options options = {.progress = note_progress, .progress_context = seen};
    CHECK_OK("read", zarr_read(array, NULL, out, sizeof out, &options, &last_error));
    CHECK_EQUAL("to the end", seen[0], LENGTH / CHUNK);
    seen[0] = 0;
    seen[1] = 3;
    CHECK_FAILS("cancel", zarr_append(array, values, sizeof values, NULL, &options, &last_error), ZARR_ERR_CANCELLED,
                "cancelled");
    CHECK_EQUAL("stopped", seen[0], 3);
    CHECK_OK("refresh", zarr_refresh(array, NULL, &last_error));
    CHECK_EQUAL("the append is absent", zarr_array_length(array, 0), LENGTH);
    REQUIRE(zarr_resize(array, (uint64_t[]){LENGTH + 1}, 1, NULL, &last_error));
    CHECK_OK("read", zarr_read(array, &(zarr_region){.start = {LENGTH}, .count = {1}}, out, 4, NULL, &last_error));
    CHECK_EQUAL("and a later grow shows fill", out[0], 0);
    zarr_array_close(array);
    close_store(store);
}

static bool count_down(void *left) {
    return --*(int *)left < 0;
}

static void test_should_stop_ends_a_call_and_a_wait_for_a_lock(void) {
    int left = INT_MAX;
    zarr_store *store = open_scratch((zarr_store_options){.should_stop = count_down, .stop_context = &left});
    zarr_array *array = filled_array(store, (zarr_array_desc){0});
    left = 3;
    CHECK_FAILS("read", zarr_read(array, NULL, out, sizeof out, NULL, &last_error), ZARR_ERR_CANCELLED, "cancelled");
    CHECK_EQUAL("asked for each chunk, until it agreed", left, -1);
    left = 3;
    CHECK_FAILS("append", zarr_append(array, values, sizeof values, NULL, NULL, &last_error), ZARR_ERR_CANCELLED, "");
    const zarr_driver *driver = zarr_store_driver(store);
    if ((driver->promises & ZARR_STORE_BEGIN_LOCKS) != 0) {
        void *held;
        REQUIRE(driver->locks.acquire(driver->locks.context, "", ZARR_LOCK_NODE_EXCLUSIVE, 0, &held, &last_error));
        left = 3;
        CHECK_FAILS("wait", zarr_append(array, values, 4, NULL, NULL, &last_error), ZARR_ERR_CANCELLED, "the lock");
        driver->locks.release(driver->locks.context, held);
    }
    left = INT_MAX;
    CHECK_OK("refresh", zarr_refresh(array, NULL, &last_error));
    CHECK_EQUAL("no append landed", zarr_array_length(array, 0), LENGTH);
    check_values(array);
    zarr_array_close(array);
    close_store(store);
}

static void test_all_memory_comes_from_the_allocator_and_goes_back(void) {
    static uint8_t memory[1 << 21];
    const zarr_allocator pool = zarr_pool(memory + 1, sizeof memory - 1);
    const zarr_pool_usage fresh = zarr_pool_get_usage(&pool);
    zarr_store *store = open_memory((zarr_store_options){.allocator = &pool});
    zarr_array *array = filled_array(store, (zarr_array_desc){.codec = ZARR_CODEC_NONE});
    CHECK("the values are in the pool", zarr_pool_get_usage(&pool).used > sizeof values);
    check_values(array);
    zarr_array_close(array);
    close_store(store);
    CHECK_EQUAL("all is back", zarr_pool_get_usage(&pool).largest_free, fresh.largest_free);
}

static const zarr_driver *wrapped;
static zarr_key_visitor wrapped_visit;
static int keys_listed;

static zarr_status count_visit(void *context, const char *name, bool is_prefix) {
    keys_listed++;
    return wrapped_visit(context, name, is_prefix);
}

static zarr_status counting_list(void *context, const char *prefix, uint32_t flags, zarr_key_visitor visit,
                                 void *visit_context, zarr_error *error) {
    wrapped_visit = visit;
    return wrapped->list(context, prefix, flags, count_visit, visit_context, error);
}

static void test_growing_a_large_array_does_not_list_all_of_it(void) {
    enum { ROWS = 8, COLUMNS = 1100 };
    zarr_store *inner = open_memory((zarr_store_options){0}), *store;
    zarr_driver driver = *(wrapped = zarr_store_driver(inner));
    zarr_array *array;
    driver.list = counting_list;
    driver.destroy = NULL;
    REQUIRE(zarr_store_open(&store, &driver,
                            &(zarr_store_options){.allocator = heap_allocator(), .single_writer = true}, &last_error));
    const zarr_array_desc desc = {
        .dtype = ZARR_UINT8, .rank = 2, .shape = {ROWS, COLUMNS}, .chunks = {1, 1}, .codec = ZARR_CODEC_NONE};
    REQUIRE(zarr_array_create(&array, store, "", &desc, &last_error));
    REQUIRE(zarr_write(array, NULL, "x", 1, &(zarr_options){.strides = (uint64_t[]){0, 0}}, &last_error));
    put_text(inner, "c/8/7", "x");
    CHECK_OK("grow", zarr_resize(array, (uint64_t[]){ROWS + 1, COLUMNS}, 2, NULL, &last_error));
    CHECK("it costs what the new row does", keys_listed > 0 && keys_listed < 2 * COLUMNS);
    CHECK("the leftover is cleared all the same", !has_key(inner, "c/8/7"));
    zarr_array_close(array);
    close_store(store);
    close_store(inner);
}

void run_callback_tests(void) {
    RUN(test_growing_a_large_array_does_not_list_all_of_it);
    RUN_UNLESS_TINY(test_an_extra_codec_serves_both_formats);
    RUN_UNLESS_TINY(test_stored_bytes_do_not_depend_on_the_workers);
    RUN_UNLESS_TINY(test_progress_counts_and_cancels);
    RUN_UNLESS_TINY(test_should_stop_ends_a_call_and_a_wait_for_a_lock);
    RUN(test_all_memory_comes_from_the_allocator_and_goes_back);
}
