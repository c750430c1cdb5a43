/* A program of release 1.1, on datasets and on the calls that need no region. */
#define CHECK_IMPLEMENTATION
#include "check.h"

typedef struct reading {
    int64_t time;
    float temp;
} reading;

static void test_a_dataset(void) {
    const zarr_variable variables[] = {{ZARR_NUMBER(reading, time), .units = "days since 2026-01-01"},
                                       {ZARR_MEMBER(reading, temp), .dtype = ZARR_FLOAT32, .missing = "-99"}};
    const zarr_dataset_desc desc = {.variables = variables,
                                    .variable_count = 2,
                                    .row_size = sizeof(reading),
                                    .chunk_rows = 2,
                                    .if_exists = ZARR_ADD_VARIABLES,
                                    .increasing = true};
    reading rows[4] = {{1, 1.5F}, {2, 2.5F}};
    const zarr_column columns[] = {{.name = "temp", .data = &(double){3.5}, .size = 8, .as_dtype = ZARR_FLOAT64},
                                   {.name = "time", .data = &(int64_t){3}, .size = 8}};
    const zarr_commit commit = {.columns = columns, .column_count = 2, .attributes = "{\"site\": 7}"};
    const uint64_t two = 2;
    const zarr_options at_two = {.if_length = &two};
    zarr_store *store;
    zarr_dataset *dataset, *reader;
    zarr_appender *appender;
    zarr_dataset_info info;
    zarr_node *node;
    uint64_t position;
    const char *name;
    REQUIRE(zarr_store_open_memory(&store, NULL, &last_error));
    REQUIRE(zarr_dataset_create(&dataset, store, "log", &desc, &last_error));
    REQUIRE(zarr_dataset_open(&reader, store, "log", NULL, &last_error));
    CHECK("memory", zarr_dataset_memory(dataset, NULL) < 1 << 20);
    CHECK_OK("append", zarr_dataset_append(dataset, rows, 2 * sizeof *rows, NULL, NULL, &last_error));
    CHECK_OK("commit", zarr_dataset_commit(dataset, &commit, NULL, &at_two, &last_error));
    CHECK_FAILS("again", zarr_dataset_commit(dataset, &commit, &position, &at_two, &last_error), ZARR_ERR_CONDITION,
                "");
    CHECK_EQUAL("the length found", position, 3);
    REQUIRE(zarr_appender_open_dataset(&appender, dataset, NULL, &last_error));
    CHECK_OK("write", zarr_appender_write(appender, &(reading){4, 4.5F}, sizeof(reading), &last_error));
    CHECK_OK("close", zarr_appender_close(appender, &last_error));
    CHECK_OK("trim", zarr_dataset_trim(dataset, 2, NULL, &last_error));
    CHECK_OK("read", zarr_dataset_read(dataset, 0, 4, rows, sizeof rows, NULL, &last_error));
    CHECK("rows", rows[1].time == 2 && rows[1].temp == -99 && rows[2].temp == 3.5F && rows[3].time == 4);

    CHECK_OK("refresh", zarr_dataset_refresh(reader, NULL, &last_error));
    zarr_dataset_get_info(reader, &info);
    CHECK("info", zarr_dataset_length(reader) == 4 && info.increasing && strcmp(info.dim, "time") == 0);
    CHECK("variable", zarr_dataset_variable(reader, 1, &name, NULL) != NULL && strcmp(name, "temp") == 0);
    REQUIRE(zarr_dataset_snapshot(reader, &node, NULL, &last_error));
    CHECK("attributes", strstr(zarr_node_attributes(node), "site") != NULL && !zarr_node_in_dataset(node, NULL));
    CHECK_OK("repair", zarr_dataset_repair(store, "log", NULL, NULL, &position, NULL, &last_error));
    CHECK_EQUAL("nothing to mend", position, 4);
    zarr_node_close(node);
    zarr_dataset_close(reader);
    zarr_dataset_close(dataset);
    REQUIRE(zarr_store_close(store, &last_error));
}

static void test_lists_and_rows(void) {
    const zarr_array_desc desc = {.dtype = ZARR_INT8, .rank = 2, .shape = {3, 2}};
    const uint64_t start[] = {0, 1}, count[] = {2, 1}, step[] = {2, 1};
    int8_t got[6];
    zarr_store *store;
    zarr_array *array;
    REQUIRE(zarr_store_open_memory(&store, NULL, &last_error));
    REQUIRE(zarr_array_create(&array, store, "", &desc, &last_error));
    CHECK_OK("rows", zarr_write_rows(array, 1, 2, "abcd", 4, NULL, &last_error));
    CHECK_OK("box", zarr_write_box(array, 2, start, count, step, "xy", 2, NULL, &last_error));
    CHECK_OK("all rows", zarr_read_rows(array, 0, ZARR_TO_END, got, sizeof got, NULL, &last_error));
    CHECK("values", memcmp(got, "\0xabcy", 6) == 0);
    CHECK_OK("a box", zarr_read_box(array, 2, start, count, NULL, got, sizeof got, NULL, &last_error));
    CHECK("its values", memcmp(got, "xb", 2) == 0);
    const zarr_request request = {.array = array, .start = start, .count = count, .out = got, .out_size = 2};
    const zarr_positions axes[] = {{.list = (const uint64_t[]){2, 1}, .count = 2}, {.start = 0, .count = 1, .step = 1}};
    CHECK_OK("many", zarr_read_many(&request, 1, NULL, &last_error));
    CHECK_OK("lists", zarr_read_indexed(array, 2, axes, got + 2, 2, NULL, &last_error));
    CHECK_OK("points", zarr_read_points(array, 2, step, 1, got + 4, 1, NULL, &last_error));
    CHECK("their values", memcmp(got, "xbcay", 5) == 0);
    CHECK_OK("to lists", zarr_write_indexed(array, 2, axes, "pq", 2, NULL, &last_error));
    CHECK_OK("to points", zarr_write_points(array, 2, step, 1, "r", 1, NULL, &last_error));
    CHECK_OK("all again", zarr_read(array, NULL, got, sizeof got, NULL, &last_error));
    CHECK("the written values", memcmp(got, "\0xqbpr", 6) == 0);
    CHECK_OK("attributes", zarr_attr_set_many(store, "", "{\"a\": 1, \"b\": 2}", NULL, &last_error));
    zarr_array_close(array);
    REQUIRE(zarr_store_close(store, &last_error));
}

static void square(void *squares, uint64_t index, uint32_t worker) {
    (void)worker;
    ((uint8_t *)squares)[index] = (uint8_t)(index * index);
}

static void test_stages(void) {
    const zarr_variable level = {.name = "level", .dtype = ZARR_UINT8};
    const zarr_dataset_desc desc = {.variables = &level, .variable_count = 1, .dim = "t", .chunk_rows = 2};
    const zarr_array_desc single = {.dtype = ZARR_UINT8, .rank = 1, .chunks = {2}};
    const uint64_t start = 0, count = 4;
    uint8_t squares[4], got[4];
    zarr_store *store;
    zarr_dataset *dataset;
    zarr_array *array;
    zarr_stage *stage;
    REQUIRE(zarr_store_open_memory(&store, NULL, &last_error));
    zarr_store_run(store, 2, 4, square, squares);
    REQUIRE(zarr_array_create(&array, store, "one", &single, &last_error));
    REQUIRE(zarr_stage_open(&stage, array, NULL, &last_error));
    CHECK_OK("stage", zarr_stage_write(stage, array, &start, &count, NULL, squares, 4, &last_error));
    CHECK_OK("publish", zarr_stage_publish(stage, 3, NULL, &last_error));
    CHECK_EQUAL("length", zarr_stage_length(stage), 3);
    zarr_stage_close(stage);
    CHECK_OK("read", zarr_read_rows(array, 0, ZARR_TO_END, got, sizeof got, NULL, &last_error));
    CHECK("values", memcmp(got, "\0\1\4", 3) == 0);
    zarr_array_close(array);

    REQUIRE(zarr_dataset_create(&dataset, store, "many", &desc, &last_error));
    REQUIRE(zarr_stage_open_dataset(&stage, dataset, NULL, &last_error));
    array = zarr_dataset_variable(dataset, 0, NULL, NULL);
    CHECK_OK("stage", zarr_stage_write(stage, array, &start, &count, NULL, squares, 4, &last_error));
    CHECK_OK("commit", zarr_stage_publish(stage, 4, "{\"done\": true}", &last_error));
    zarr_stage_close(stage);
    CHECK_EQUAL("committed", zarr_dataset_length(dataset), 4);
    zarr_dataset_close(dataset);
    REQUIRE(zarr_store_close(store, &last_error));
}

int main(void) {
    RUN(test_stages);
    RUN(test_a_dataset);
    RUN(test_lists_and_rows);
    return finish_tests();
}
