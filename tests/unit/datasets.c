/* Datasets: declaring, appending, reading, trimming and repairing. Races and crashes are in tests/safety. */
#include "unit.h"

#include <math.h>

typedef struct reading {
    int64_t time;
    float temp;
    int16_t rain;
    uint8_t wind[2];
} reading;

static const uint64_t wind_shape[] = {2};
static const char *const wind_dims[] = {"way"};
static const zarr_variable weather[] = {
    {ZARR_MEMBER(reading, time), .dtype = ZARR_INT64, .units = "seconds since 1970-01-01"},
    {ZARR_MEMBER(reading, temp), .dtype = ZARR_FLOAT32, .units = "\"K\"", .attributes = "{\"height\": 2}"},
    {ZARR_MEMBER(reading, rain), .dtype = ZARR_INT16, .missing = "-32768"},
    {ZARR_MEMBER(reading, wind), .dtype = ZARR_UINT8, .missing = "255", .rank = 1, .shape = wind_shape,
     .dims = wind_dims}};
static const zarr_store_options defaults;
static char text[8192];

static zarr_dataset_desc weather_desc(uint32_t format) {
    return (zarr_dataset_desc){.variables = weather,
                               .variable_count = COUNT(weather),
                               .row_size = sizeof(reading),
                               .chunk_rows = 4,
                               .format = format,
                               .if_exists = ZARR_OPEN_EXISTING};
}

static reading reading_at(int row) {
    return (reading){10 * row, 0.5F + (float)row, (int16_t)-row, {(uint8_t)row, (uint8_t)(2 * row)}};
}

static zarr_status append_readings(zarr_dataset *dataset, int first, int count, const zarr_options *options) {
    reading rows[32];
    for (int i = 0; i < count; i++) rows[i] = reading_at(first + i);
    return zarr_dataset_append(dataset, rows, (size_t)count * sizeof *rows, NULL, options, &last_error);
}

static zarr_dataset *make_weather(zarr_store *store, const char *path, uint32_t format, int rows) {
    const zarr_dataset_desc desc = weather_desc(format);
    zarr_dataset *dataset;
    REQUIRE(zarr_dataset_create(&dataset, store, path, &desc, &last_error));
    REQUIRE(append_readings(dataset, 0, rows, NULL));
    return dataset;
}

static bool holds_readings(zarr_dataset *dataset, int first, int count) {
    reading rows[32];
    if (zarr_dataset_read(dataset, (uint64_t)first, (uint64_t)count, rows, sizeof rows, NULL, &last_error))
        return false;
    for (int i = 0; i < count; i++) {
        const reading want = reading_at(first + i);
        if (rows[i].time != want.time || rows[i].temp != want.temp || rows[i].rain != want.rain) return false;
        if (memcmp(rows[i].wind, want.wind, sizeof want.wind) != 0) return false;
    }
    return true;
}

/* The length that the copy at the root gives an array. */
static long long length_in_copy(zarr_store *store, uint32_t format, const char *path) {
    char name[64];
    const char *root;
    int64_t length = -1;
    get_key(store, format == 2 ? ".zmetadata" : "zarr.json", text, sizeof text);
    REQUIRE(zarr_json_check(text, strlen(text), 0, &root, &last_error));
    snprintf(name, sizeof name, "%s%s", path, format == 2 ? "/.zarray" : "");
    const char *entries =
        zarr_json_member(format == 2 ? root : zarr_json_member(root, "consolidated_metadata"), "metadata");
    zarr_json_get_int(zarr_json_first(zarr_json_member(zarr_json_member(entries, name), "shape")), &length);
    return length;
}

static void resize_alone(zarr_store *store, const char *path, uint64_t length) {
    zarr_array *array;
    REQUIRE(zarr_array_open(&array, store, path, NULL, &last_error));
    REQUIRE(zarr_resize(array, &length, 1, NULL, &last_error));
    zarr_array_close(array);
}

static void test_structs_come_back_and_the_copy_follows(void) {
    for (uint32_t format = 2; format <= 3; format++) {
        zarr_store *store = open_scratch(defaults);
        zarr_dataset *dataset = make_weather(store, "", format, 7), *other;
        zarr_dataset_info info;
        const char *name;
        CHECK_OK("more", append_readings(dataset, 7, 5, NULL));
        CHECK("rows", holds_readings(dataset, 0, 12));
        for (size_t i = 0; i < COUNT(weather); i++)
            CHECK_EQUAL(weather[i].name, length_in_copy(store, format, weather[i].name), 12);
        REQUIRE(zarr_dataset_open(&other, store, "", NULL, &last_error));
        zarr_dataset_get_info(other, &info);
        CHECK("info", strcmp(info.dim, "time") == 0 && info.variable_count == 4 && info.has_coordinate);
        const char *const order[] = {"time", "rain", "temp", "wind"};
        for (size_t i = 0; i < COUNT(order); i++)
            if (CHECK("variable", zarr_dataset_variable(other, i, &name, NULL) != NULL))
                CHECK_TEXT("order", name, order[i]);
        CHECK("no more", zarr_dataset_variable(other, 4, NULL, NULL) == NULL);
        CHECK_OK("more", append_readings(dataset, 12, 1, NULL));
        CHECK_EQUAL("before a refresh", zarr_dataset_length(other), 12);
        CHECK_OK("refresh", zarr_dataset_refresh(other, NULL, &last_error));
        CHECK_EQUAL("after", zarr_dataset_length(other), 13);
        zarr_dataset_close(other);
        zarr_dataset_close(dataset);
        close_store(store);
    }
}

static void test_a_declaration_writes_what_xarray_needs(void) {
    static const zarr_variable variables[] = {{.name = "t", .dtype = ZARR_INT32},
                                              {.name = "a", .dtype = ZARR_FLOAT32, .missing = "1e20"},
                                              {.name = "b", .dtype = ZARR_FLOAT32, .missing = "1e-40"},
                                              {.name = "c", .dtype = ZARR_FLOAT16, .missing = "-9"}};
    /* base64(struct.pack("<d", numpy.float32(1e20))), and so on. */
    static const char *const coded[] = {"\"AAAAgB2vFUQ=\"", "\"AAAAACBsoTc=\"", "\"AAAAAAAAIsA=\""};
    const zarr_dataset_desc desc = {.variables = variables, .variable_count = COUNT(variables), .increasing = true};
    zarr_store *store = open_memory(defaults);
    zarr_node *node;
    REQUIRE(zarr_dataset_create(NULL, store, "", &desc, &last_error));
    for (size_t i = 0; i < COUNT(coded); i++) {
        get_key(store, json("%s/zarr.json", variables[i + 1].name), text, sizeof text);
        CHECK(variables[i + 1].name, strstr(text, coded[i]) != NULL);
    }
    zarr_dataset_close(make_weather(store, "w", 3, 0));
    REQUIRE(zarr_node_open(&node, store, "w/temp", NULL, &last_error));
    CHECK_OK("units", zarr_attr_get_string(node, "units", text, sizeof text, NULL, &last_error));
    CHECK_TEXT("units stay text", text, "\"K\"");
    CHECK("own attributes", strstr(zarr_node_attributes(node), "\"height\": 2") != NULL);
    CHECK("NaN", strstr(zarr_node_metadata(node), "\"NaN\"") != NULL);
    zarr_node_close(node);
    close_store(store);
}

static void test_a_bad_declaration_changes_nothing(void) {
    static const uint64_t three[] = {3};
    static const char *const growing[] = {"time"};
    static const struct {
        zarr_variable last;
        const char *words;
    } cases[] = {
        {{.dtype = ZARR_INT8}, "needs a name"},
        {{.name = "a/b", .dtype = ZARR_INT8}, "without a slash"},
        {{.name = "temp", .dtype = ZARR_INT8}, "\"temp\" is given twice"},
        {{.name = "x", .size = 2, .dtype = ZARR_INT32}, "x: its member has 2 bytes"},
        {{.name = "x", .offset = sizeof(reading), .dtype = ZARR_INT8}, "within row_size"},
        {{.name = "x", .dtype = ZARR_INT8, .missing = "oops"}, "x: missing must be JSON"},
        {{.name = "x", .dtype = ZARR_INT8, .attributes = "a: 1"}, "x: attributes must be JSON"},
        {{.name = "x", .dtype = ZARR_INT8, .units = "ms since boot"}, "no date after \"since\""},
        {{.name = "x", .dtype = ZARR_INT8, .attributes = "[]"}, "x: "},
        {{.name = "x", .dtype = ZARR_INT8, .rank = 1, .shape = three}, "lacks an axis's name"},
        {{.name = "x", .dtype = ZARR_INT8, .rank = 1, .shape = three, .dims = growing}, "growing dimension twice"},
        {{.name = "x", .dtype = ZARR_INT8, .rank = 1, .shape = three, .dims = wind_dims}, "a second length"},
    };
    zarr_store *store = open_memory(defaults);
    const uint64_t empty = digest(store);
    zarr_variable variables[COUNT(weather) + 1];
    zarr_dataset_desc desc = weather_desc(3);
    memcpy(variables, weather, sizeof weather);
    desc.variables = variables;
    desc.variable_count = COUNT(variables);
    for (size_t i = 0; i < COUNT(cases); i++) {
        if (library_is_tiny && cases[i].last.units != NULL) continue; /* It does not read units. */
        variables[COUNT(weather)] = cases[i].last;
        CHECK_FAILS(cases[i].words, zarr_dataset_create(NULL, store, "", &desc, &last_error), ZARR_ERR_ARGUMENT,
                    cases[i].words);
        CHECK(cases[i].words, digest(store) == empty);
    }
    close_store(store);
}

static void test_a_number_has_the_type_of_its_member(void) {
    typedef struct numbers {
        bool bool_;
        int8_t int8;
        int16_t int16;
        int32_t int32;
        int64_t int64;
        uint8_t uint8;
        uint16_t uint16;
        uint32_t uint32;
        uint64_t uint64;
        float float32;
        double float64;
    } numbers;
    static const zarr_variable variables[] = {
        {ZARR_NUMBER(numbers, bool_)},   {ZARR_NUMBER(numbers, int8)},   {ZARR_NUMBER(numbers, int16)},
        {ZARR_NUMBER(numbers, int32)},   {ZARR_NUMBER(numbers, int64)},  {ZARR_NUMBER(numbers, uint8)},
        {ZARR_NUMBER(numbers, uint16)},  {ZARR_NUMBER(numbers, uint32)}, {ZARR_NUMBER(numbers, uint64)},
        {ZARR_NUMBER(numbers, float32)}, {ZARR_NUMBER(numbers, float64)}};
    CHECK_EQUAL("bool", variables[0].dtype, ZARR_BOOL);
    for (size_t i = 1; i < COUNT(variables); i++)
        CHECK_TEXT("the type", zarr_dtype_name(variables[i].dtype), variables[i].name);
}

static void test_a_declaration_must_match_what_is_there(void) {
    zarr_store *store = open_memory(defaults);
    zarr_dataset *old = make_weather(store, "", 3, 3), *added;
    const uint64_t before = digest(store);
    zarr_variable variables[COUNT(weather) + 1] = {[4] = {.name = "sun", .dtype = ZARR_INT8}};
    zarr_dataset_desc desc = weather_desc(0);
    memcpy(variables, weather, sizeof weather);
    desc.variables = variables;
    desc.variable_count = 3;
    CHECK_FAILS("fewer", zarr_dataset_create(NULL, store, "", &desc, &last_error), ZARR_ERR_EXISTS, "\"wind\"");
    desc.variable_count = 5;
    CHECK_FAILS("more", zarr_dataset_create(NULL, store, "", &desc, &last_error), ZARR_ERR_EXISTS, "\"sun\"");
    desc.if_exists = ZARR_ADD_VARIABLES;
    CHECK_FAILS("no missing value", zarr_dataset_create(NULL, store, "", &desc, &last_error), ZARR_ERR_EXISTS,
                "missing");
    variables[4].missing = "-1";
    variables[1].units = "degC";
    CHECK_FAILS("units", zarr_dataset_create(NULL, store, "", &desc, &last_error), ZARR_ERR_EXISTS, "units");
    variables[1] = weather[1];
    variables[2].missing = "-9";
    CHECK_FAILS("missing", zarr_dataset_create(NULL, store, "", &desc, &last_error), ZARR_ERR_EXISTS, "is not -9");
    variables[2] = weather[2];
    CHECK("nothing changed", digest(store) == before);
    REQUIRE(zarr_dataset_create(&added, store, "", &desc, &last_error));
    CHECK_EQUAL("added", length_in_copy(store, 3, "sun"), 3);
    CHECK_FAILS("an old handle", append_readings(old, 3, 1, NULL), ZARR_ERR_STALE, "\"sun\" was added");
    CHECK_OK("the new one", append_readings(added, 3, 1, NULL));
    zarr_dataset_close(added);
    zarr_dataset_close(old);
    close_store(store);
}

static void test_bad_columns_are_named_and_change_nothing(void) {
    const int64_t times[] = {30, 40};
    const double temps[] = {3.5, 4.5}, huge[] = {1, 1e9};
    const int16_t rain[] = {-3, -4};
    const uint8_t wind[] = {3, 6, 4, 8};
    const zarr_column good[] = {{"wind", wind, sizeof wind, NULL, 0},
                                {"time", times, sizeof times, NULL, 0},
                                {"temp", temps, sizeof temps, NULL, ZARR_FLOAT64},
                                {"rain", rain, sizeof rain, NULL, 0}};
    const struct {
        zarr_column last;
        zarr_status status;
        const char *words;
    } cases[] = {{{"snow", rain, sizeof rain, NULL, 0}, ZARR_ERR_ARGUMENT, "\"snow\" is no variable"},
                 {{"time", times, sizeof times, NULL, 0}, ZARR_ERR_ARGUMENT, "time: its column is given twice"},
                 {{"rain", rain, 2, NULL, 0}, ZARR_ERR_BUFFER, "rain: its column has 1 rows"},
                 {{"rain", rain, 3, NULL, 0}, ZARR_ERR_BUFFER, "rain: "},
                 {{"rain", huge, sizeof huge, NULL, ZARR_FLOAT64}, ZARR_ERR_OVERFLOW, "rain: "}};
    zarr_store *store = open_memory(defaults);
    zarr_dataset *dataset = make_weather(store, "", 3, 3);
    const uint64_t before = digest(store);
    zarr_column columns[COUNT(good)];
    zarr_commit commit = {.columns = columns, .column_count = COUNT(columns)};
    memcpy(columns, good, sizeof good);
    for (size_t i = 0; i < COUNT(cases); i++) {
        columns[3] = cases[i].last;
        CHECK_FAILS(cases[i].words, zarr_dataset_commit(dataset, &commit, NULL, NULL, &last_error), cases[i].status,
                    cases[i].words);
    }
    commit.column_count = 3;
    CHECK_FAILS("missing", zarr_dataset_commit(dataset, &commit, NULL, NULL, &last_error), ZARR_ERR_ARGUMENT,
                "rain: its column is missing");
    commit = (zarr_commit){.columns = good, .column_count = COUNT(good), .attributes = "{"};
    CHECK_FAILS("attributes", zarr_dataset_commit(dataset, &commit, NULL, NULL, &last_error), ZARR_ERR_ARGUMENT, "");
    CHECK("nothing changed", digest(store) == before);
    commit.attributes = NULL;
    CHECK_OK("good", zarr_dataset_commit(dataset, &commit, NULL, NULL, &last_error));
    CHECK("rows", holds_readings(dataset, 0, 5));
    zarr_dataset_close(dataset);
    close_store(store);
}

static void test_attributes_come_with_rows_and_reach_the_root(void) {
    for (uint32_t format = 2; format <= 3; format++) {
        zarr_store *store = open_memory(defaults),
                   *view = open_view(store, false, (zarr_store_options){.use_consolidated = true});
        zarr_dataset *dataset = make_weather(store, "site/mast", format, 9);
        const reading row = reading_at(9);
        zarr_commit commit = {.attributes = "{\"kept\": 1, \"next\": 0}"};
        zarr_node *nodes[3];
        uint64_t length = 8;
        CHECK_OK("alone", zarr_dataset_commit(dataset, &commit, NULL, NULL, &last_error));
        commit = (zarr_commit){.rows = &row, .size = sizeof row, .attributes = "{\"next\": 10}"};
        const zarr_options options = {.if_length = &length};
        CHECK_FAILS("condition", zarr_dataset_commit(dataset, &commit, &length, &options, &last_error),
                    ZARR_ERR_CONDITION, "is 9, not 8");
        CHECK_OK("at the length found", zarr_dataset_commit(dataset, &commit, NULL, &options, &last_error));
        CHECK_EQUAL("through the root", length_in_copy(store, format, "site/mast/wind"), 10);
        CHECK("no intent at rest", !has_key(store, "site/mast/.zcommit"));
        REQUIRE(zarr_dataset_snapshot(dataset, &nodes[0], NULL, &last_error));
        REQUIRE(zarr_node_open(&nodes[1], store, "site/mast", NULL, &last_error));
        REQUIRE(zarr_node_open(&nodes[2], view, "site/mast", NULL, &last_error));
        for (size_t i = 0; i < COUNT(nodes); i++) {
            CHECK_TEXT("attributes", zarr_node_attributes(nodes[i]), "{\"kept\": 1, \"next\": 10}");
            zarr_node_close(nodes[i]);
        }
        zarr_dataset_close(dataset);
        close_store(view);
        close_store(store);
    }
}

static void test_a_coordinate_can_be_made_to_increase(void) {
    static const struct {
        double values[3];
        bool rises;
    } cases[] = {
        {{-2, -1, 0}, true}, {{-0.0, 1, 2}, false}, {{1, 2, 2}, false}, {{1, NAN, 3}, false}, {{1, 2, 300}, true}};
    static const uint32_t dtypes[] = {ZARR_FLOAT16, ZARR_FLOAT32, ZARR_FLOAT64, ZARR_INT16, ZARR_INT64};
    for (size_t type = 0; type < COUNT(dtypes); type++) {
        const zarr_variable time = {.name = "t", .dtype = dtypes[type]};
        const zarr_dataset_desc desc = {.variables = &time, .variable_count = 1, .increasing = true};
        zarr_store *store = open_memory(defaults);
        zarr_dataset *dataset;
        REQUIRE(zarr_dataset_create(NULL, store, "", &desc, &last_error));
        REQUIRE(zarr_dataset_open(&dataset, store, "", NULL, &last_error)); /* The store tells it. */
        for (size_t i = 0; i < COUNT(cases); i++) {
            const zarr_column column = {"t", cases[i].values, sizeof cases[i].values, NULL, ZARR_FLOAT64};
            const zarr_commit commit = {.columns = &column, .column_count = 1};
            CHECK_EQUAL(zarr_dtype_name(dtypes[type]),
                        zarr_dataset_commit(dataset, &commit, NULL, NULL, NULL) == ZARR_OK, cases[i].rises);
        }
        CHECK_EQUAL("length", zarr_dataset_length(dataset), 6);
        zarr_dataset_close(dataset);
        close_store(store);
    }
}

typedef struct event {
    const char *note;
    int32_t step;
} event;

static void test_an_appender_copies_strings_and_refuses_at_once(void) {
    static const zarr_variable variables[] = {{ZARR_MEMBER(event, step), .dtype = ZARR_INT32},
                                              {ZARR_MEMBER(event, note), .dtype = ZARR_STRING}};
    const zarr_dataset_desc desc = {
        .variables = variables, .variable_count = 2, .row_size = sizeof(event), .chunk_rows = 4, .increasing = true};
    zarr_store *store = open_memory((zarr_store_options){.allocator = scarce_allocator()});
    zarr_dataset *dataset;
    zarr_appender *appender;
    zarr_items items;
    char note[2] = "a";
    REQUIRE(zarr_dataset_create(&dataset, store, "", &desc, &last_error));
    REQUIRE(zarr_dataset_append(dataset, &(event){NULL, 5}, sizeof(event), NULL, NULL, &last_error));
    REQUIRE(zarr_appender_open_dataset(&appender, dataset, NULL, &last_error));
    CHECK_FAILS("stored", zarr_appender_write(appender, &(event){"", 5}, sizeof(event), &last_error), ZARR_ERR_ARGUMENT,
                "must increase");
    for (int32_t step = 6; step < 11; step++, note[0]++)
        CHECK_OK("write", zarr_appender_write(appender, &(event){note, step}, sizeof(event), &last_error));
    CHECK_FAILS("pending", zarr_appender_write(appender, &(event){"", 10}, sizeof(event), &last_error),
                ZARR_ERR_ARGUMENT, "must increase");
    CHECK_FAILS("text", zarr_appender_write(appender, &(event){"\xff", 11}, sizeof(event), &last_error),
                ZARR_ERR_ARGUMENT, "note: ");
    CHECK_EQUAL("a whole chunk is stored", zarr_dataset_length(dataset), 4);
    CHECK_OK("close", zarr_appender_close(appender, &last_error));
    zarr_array *notes = zarr_dataset_variable(dataset, 1, NULL, NULL);
    REQUIRE(zarr_read_items(notes, NULL, &items, NULL, &last_error));
    CHECK("notes", items.count == 6 && items.data_size == 5 && memcmp(items.data, "abcde", 5) == 0);
    zarr_items_free(notes, &items);
    zarr_dataset_close(dataset);
    close_store(store);
    CHECK_EQUAL("all is freed", allocations_held, 0);
}

static void test_the_dimension_may_be_any_axis(void) {
    const zarr_array_desc grid = {.dtype = ZARR_INT16, .rank = 3, .shape = {2, 0, 2}, .dims = {"y", "step", "x"}};
    const zarr_array_desc depth = {.dtype = ZARR_INT16, .rank = 1, .shape = {2}, .dims = {"z"}};
    const zarr_variable placed = {.name = "grid", .dtype = ZARR_INT32};
    const zarr_dataset_desc desc = {.variables = &placed, .variable_count = 1, .row_size = 16, .dim = "step"};
    const int32_t rows[2][4] = {{1, 2, 3, 4}, {5, 6, 7, 8}};
    const int16_t want[] = {1, 2, 5, 6, 3, 4, 7, 8};
    int16_t got[8];
    zarr_store *store = open_memory(defaults);
    zarr_dataset *dataset;
    REQUIRE(zarr_array_create(NULL, store, "grid", &grid, &last_error));
    REQUIRE(zarr_array_create(NULL, store, "depth", &depth, &last_error));
    CHECK_FAILS("two could grow", zarr_dataset_open(&dataset, store, "", NULL, &last_error), ZARR_ERR_ARGUMENT,
                "name one");
    CHECK_FAILS("none has it", zarr_dataset_open(&dataset, store, "", &(zarr_dataset_desc){.dim = "t"}, &last_error),
                ZARR_ERR_NOT_FOUND, "\"t\"");
    REQUIRE(zarr_dataset_open(&dataset, store, "", &desc, &last_error));
    CHECK_OK("append", zarr_dataset_append(dataset, rows, sizeof rows, NULL, NULL, &last_error));
    CHECK_OK("read",
             zarr_read(zarr_dataset_variable(dataset, 0, NULL, NULL), NULL, got, sizeof got, NULL, &last_error));
    CHECK("values", memcmp(got, want, sizeof want) == 0);
    CHECK_EQUAL("the first commit made a copy", length_in_copy(store, 3, "depth"), 2);
    zarr_dataset_close(dataset);
    CHECK_OK("the one that has grown", zarr_dataset_open(&dataset, store, "", NULL, &last_error));
    zarr_dataset_close(dataset);
    close_store(store);
}

static void test_trimming_frees_whole_chunks_of_the_variables(void) {
    for (uint32_t format = 2; format <= 3; format++) {
        zarr_store *store = open_memory(defaults);
        zarr_dataset *dataset = make_weather(store, "", format, 14);
        zarr_node *group;
        reading rows[8];
        int64_t first = 0;
        CHECK_OK("trim", zarr_dataset_trim(dataset, 5, NULL, &last_error));
        CHECK_OK("keeping more later", zarr_dataset_trim(dataset, 12, NULL, &last_error));
        CHECK("kept", holds_readings(dataset, 8, 6));
        REQUIRE(zarr_dataset_read(dataset, 0, 8, rows, sizeof rows, NULL, &last_error));
        for (int i = 0; i < 8; i++)
            CHECK("freed",
                  rows[i].time == 10 * i && isnan(rows[i].temp) && rows[i].rain == INT16_MIN && rows[i].wind[1] == 255);
        REQUIRE(zarr_dataset_snapshot(dataset, &group, NULL, &last_error));
        zarr_attr_get_int(group, "first_kept_row", &first, NULL);
        CHECK_EQUAL("recorded", first, 9);
        zarr_node_close(group);
        zarr_dataset_close(dataset);
        close_store(store);
    }
}

static void test_trimming_refuses_a_fill_value_that_is_data(void) {
    zarr_store *store = open_memory(defaults);
    zarr_dataset *dataset = make_weather(store, "", 3, 14);
    REQUIRE(zarr_attr_set_int(store, "rain", "_FillValue", -9999, NULL, &last_error));
    const uint64_t before = digest(store);
    CHECK_FAILS("another mark", zarr_dataset_trim(dataset, 1, NULL, &last_error), ZARR_ERR_TYPE, "rain: ");
    CHECK("nothing changed", digest(store) == before);
    REQUIRE(zarr_attr_set_json(store, "rain", "missing_value", "[1, -32768]", NULL, &last_error));
    CHECK_OK("missing_value", zarr_dataset_trim(dataset, 1, NULL, &last_error));
    zarr_dataset_close(dataset);
    close_store(store);
}

static void test_unequal_arrays_are_refused_and_repaired_on_request(void) {
    zarr_store *store = open_memory(defaults);
    zarr_dataset *dataset = make_weather(store, "", 3, 5), *other;
    uint64_t length = 0, wanted = 2;
    REQUIRE(append_readings(dataset, 5, 2, NULL));
    resize_alone(store, "temp", 5); /* To where the last commit began, which must not pass for an unfinished one. */
    const uint64_t before = digest(store);
    CHECK_FAILS("open", zarr_dataset_open(&other, store, "", NULL, &last_error), ZARR_ERR_UNEQUAL,
                "temp: its length along \"time\" is 5");
    CHECK_FAILS("append", append_readings(dataset, 7, 1, NULL), ZARR_ERR_UNEQUAL, "temp: ");
    CHECK("nothing changed", digest(store) == before);
    resize_alone(store, "rain", 9);
    CHECK_OK("repair", zarr_dataset_repair(store, "", NULL, NULL, &length, NULL, &last_error));
    CHECK("the coordinate's length",
          length == 7 && length_in_copy(store, 3, "temp") == 7 && length_in_copy(store, 3, "rain") == 7);
    REQUIRE(zarr_attr_delete(store, "rain", "_FillValue", NULL, &last_error));
    resize_alone(store, "rain", 3);
    CHECK_FAILS("no guess", zarr_dataset_repair(store, "", NULL, NULL, NULL, NULL, &last_error), ZARR_ERR_TYPE,
                "rain: it has 3 of 7");
    CHECK_OK("a given length", zarr_dataset_repair(store, "", "time", &wanted, NULL, NULL, &last_error));
    CHECK_OK("append again", append_readings(dataset, 2, 2, NULL));
    CHECK("rows", zarr_dataset_length(dataset) == 4 && holds_readings(dataset, 0, 4));
    zarr_dataset_close(dataset);
    close_store(store);
}

typedef struct rival {
    zarr_store *store;
    zarr_dataset *dataset;
    int group_locks;
} rival;

/* Before the group is locked for the second time, a rival repairs it to 2 rows and commits 3 more. */
static zarr_status lock_after_rival(void *context, const char *name, uint32_t mode, uint32_t timeout_ms, void **held,
                                    zarr_error *error) {
    rival *other = context;
    (void)mode, (void)timeout_ms, (void)held, (void)error;
    if (*name != '\0' || ++other->group_locks != 2) return ZARR_OK;
    REQUIRE(zarr_dataset_repair(other->store, "", NULL, &(uint64_t){2}, NULL, NULL, &last_error));
    return append_readings(other->dataset, 2, 3, NULL);
}

static void release_nothing(void *context, void *held) {
    (void)context, (void)held;
}

static void test_a_repair_that_comes_second_cuts_no_rows(void) {
    rival other = {open_memory(defaults), NULL, 0};
    zarr_driver driver = *zarr_store_driver(other.store);
    zarr_store *store;
    uint64_t length = 0;
    driver.destroy = NULL;
    driver.locks = (zarr_locks){.context = &other, .acquire = lock_after_rival, .release = release_nothing};
    REQUIRE(zarr_store_open(&store, &driver, &(zarr_store_options){.allocator = heap_allocator()}, &last_error));
    other.dataset = make_weather(other.store, "", 3, 3);
    resize_alone(other.store, "temp", 2);
    CHECK_OK("repair", zarr_dataset_repair(store, "", NULL, &(uint64_t){2}, &length, NULL, &last_error));
    CHECK("the rival's rows", length == 5 && holds_readings(other.dataset, 0, 5));
    zarr_dataset_close(other.dataset);
    close_store(store);
    close_store(other.store);
}

static void test_a_text_coordinate_may_call_itself_monotonic(void) {
    static const uint32_t labels[2][64] = {{'a'}, {'b'}};
    const zarr_variable label = {.name = "label",
                                 .dtype = ZARR_FIXED_UTF32,
                                 .value_size = sizeof labels[0],
                                 .attributes = "{\"monotonic\": \"increasing\"}"};
    const zarr_dataset_desc desc = {.variables = &label, .variable_count = 1, .row_size = sizeof labels[0]};
    zarr_store *store = open_memory(defaults);
    zarr_dataset *dataset;
    REQUIRE(zarr_dataset_create(&dataset, store, "", &desc, &last_error));
    for (size_t i = 0; i < COUNT(labels); i++)
        CHECK_OK("append", zarr_dataset_append(dataset, labels[i], sizeof labels[i], NULL, NULL, &last_error));
    zarr_dataset_close(dataset);
    REQUIRE(zarr_dataset_open(&dataset, store, "", NULL, &last_error));
    CHECK("rows", zarr_dataset_length(dataset) == 2);
    zarr_dataset_close(dataset);
    close_store(store);
}

static void test_arrays_of_a_dataset_still_grow_one_by_one(void) {
    zarr_store *store = open_memory(defaults);
    zarr_dataset *dataset = make_weather(store, "", 3, 3);
    const zarr_options deferring = {.defer_consolidated = true};
    const reading row = reading_at(3);
    for (size_t i = 0; i < COUNT(weather); i++) {
        zarr_array *array;
        REQUIRE(zarr_array_open(&array, store, weather[i].name, NULL, &last_error));
        REQUIRE(
            zarr_append(array, (const char *)&row + weather[i].offset, weather[i].size, NULL, &deferring, &last_error));
        zarr_array_close(array);
    }
    CHECK_OK("consolidate", zarr_consolidate(store, "", NULL, &last_error));
    CHECK_EQUAL("in the copy", length_in_copy(store, 3, "wind"), 4);
    CHECK_OK("a commit", append_readings(dataset, 4, 1, NULL));
    CHECK("rows", holds_readings(dataset, 0, 5));
    zarr_dataset_close(dataset);
    close_store(store);
}

static void test_the_memory_query_bounds_a_commit(void) {
    static uint8_t memory[1 << 17];
    const zarr_allocator pool = zarr_pool(memory, sizeof memory);
    zarr_store *values = open_memory(defaults), *store;
    zarr_driver driver = *zarr_store_driver(values);
    driver.destroy = NULL;
    REQUIRE(zarr_store_open(&store, &driver, &(zarr_store_options){.allocator = &pool, .single_writer = true},
                            &last_error));
    zarr_dataset *dataset = make_weather(store, "", 3, 1);
    const size_t spare = zarr_pool_get_usage(&pool).largest_free - (size_t)zarr_dataset_memory(dataset, NULL);
    CHECK("the rest is taken", pool.allocate_lasting(pool.context, spare - 16) != NULL);
    for (int row = 1; row < 120; row += 7) CHECK_OK("commit", append_readings(dataset, row, 7, NULL));
    zarr_dataset_close(dataset);
    REQUIRE(zarr_store_close(store, &last_error));
    close_store(values);
}

void run_dataset_tests(void) {
    RUN(test_structs_come_back_and_the_copy_follows);
    RUN(test_a_declaration_writes_what_xarray_needs);
    RUN(test_a_bad_declaration_changes_nothing);
    RUN(test_a_number_has_the_type_of_its_member);
    RUN(test_a_declaration_must_match_what_is_there);
    RUN_UNLESS_TINY(test_bad_columns_are_named_and_change_nothing);
    RUN_UNLESS_TINY(test_attributes_come_with_rows_and_reach_the_root);
    RUN_UNLESS_TINY(test_a_coordinate_can_be_made_to_increase);
    RUN_UNLESS_TINY(test_an_appender_copies_strings_and_refuses_at_once);
    RUN_UNLESS_TINY(test_the_dimension_may_be_any_axis);
    RUN(test_trimming_frees_whole_chunks_of_the_variables);
    RUN(test_trimming_refuses_a_fill_value_that_is_data);
    RUN(test_unequal_arrays_are_refused_and_repaired_on_request);
    RUN(test_a_repair_that_comes_second_cuts_no_rows);
    RUN_UNLESS_TINY(test_a_text_coordinate_may_call_itself_monotonic);
    RUN(test_arrays_of_a_dataset_still_grow_one_by_one);
    RUN(test_the_memory_query_bounds_a_commit);
}
