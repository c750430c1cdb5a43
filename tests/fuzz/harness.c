/* libFuzzer's entry points, the seeds, and a store that is strict about memory. Usage: TARGET [OPTION...] FOLDER */
#define _POSIX_C_SOURCE 200809L
#include "harness.h"

#include <sys/stat.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

zarr_error last_error;
static const char *seed_folder;

/* With a file in place of the folder, libFuzzer repeats that input, and no seeds are needed. */
int LLVMFuzzerInitialize(int *argc, char ***argv) {
    struct stat facts;
    seed_folder = (*argv)[*argc - 1];
    if (stat(seed_folder, &facts) == 0 && S_ISDIR(facts.st_mode)) make_seeds();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz(data, size);
    return 0;
}

void found(const char *file, int line, const char *condition) {
    fprintf(stderr, "%s:%d: expected %s; the last error was '%s'\n", file, line, condition, last_error.message);
    abort();
}

bool succeeded(zarr_status status) {
    if (status == ZARR_OK) return true;
    EXPECT(last_error.status == status && last_error.message[0] != '\0' && strchr(last_error.message, '\n') == NULL);
    return false;
}

void add_seed(const void *head, size_t head_size, const void *body, size_t body_size) {
    static unsigned count;
    char path[4096];
    snprintf(path, sizeof path, "%s/seed-%u", seed_folder, count++);
    FILE *file = fopen(path, "wb");
    EXPECT(file != NULL);
    EXPECT(fwrite(head, 1, head_size, file) == head_size && fwrite(body, 1, body_size, file) == body_size);
    EXPECT(fclose(file) == 0);
}

void add_stored_seed(const void *head, size_t head_size, zarr_store *store, const char *key) {
    size_t size;
    uint8_t *body = get(store, key, &size);
    EXPECT(body != NULL);
    add_seed(head, head_size, body, size);
    free(body);
}

const uint8_t *sample_bytes(void) {
    static uint8_t bytes[MAX_BYTES];
    for (size_t i = 0; i < sizeof bytes; i++) bytes[i] = (uint8_t)(i % 4 == 0 ? 1 + i / 4 % 23 : i / 300 * (i % 4));
    return bytes;
}

uint8_t *allocate(size_t size) {
    uint8_t *memory = malloc(size); /* NOLINT(clang-analyzer-optin.portability.UnixAPI): ASan's takes 0. */
    EXPECT(memory != NULL);
    return memory;
}

char *text_of(const void *data, size_t size) {
    char *text = memcpy(allocate(size + 1), data, size);
    text[size] = '\0';
    return text;
}

uint32_t load32(const uint8_t *from) {
    return (uint32_t)from[0] | (uint32_t)from[1] << 8 | (uint32_t)from[2] << 16 | (uint32_t)from[3] << 24;
}

/* One store is open at a time. */
static zarr_store *inner;
static unsigned inner_flags;

static zarr_status open_copy(void *context, const char *key, const zarr_read_hint *hint, zarr_value *value,
                             zarr_error *error) {
    const zarr_driver *driver = zarr_store_driver(inner);
    zarr_value lent = {0};
    const zarr_status status = driver->open(context, key, hint, &lent, error);
    if (status != ZARR_OK) return status;
    value->size = lent.size;
    value->handle = memcpy(allocate((size_t)lent.size), lent.bytes, (size_t)lent.size);
    value->bytes = (inner_flags & READ_BY_RANGES) == 0 ? value->handle : NULL;
    EXPECT(lent.version_size <= sizeof value->room);
    value->version = memcpy(value->room, lent.version, lent.version_size);
    value->version_size = lent.version_size;
    driver->close(context, &lent);
    return ZARR_OK;
}

static zarr_status read_copy(void *context, const zarr_value *value, const zarr_range *ranges, size_t count,
                             zarr_error *error) {
    (void)context;
    (void)error;
    for (const zarr_range *range = ranges; range < ranges + count; range++) {
        EXPECT(range->offset <= value->size && range->size <= value->size - range->offset);
        memcpy(range->into, (const uint8_t *)value->handle + range->offset, range->size);
    }
    return ZARR_OK;
}

static void close_copy(void *context, zarr_value *value) {
    (void)context;
    free(value->handle);
}

static zarr_status close_inner(void *context, zarr_error *error) {
    (void)context;
    return zarr_store_close(inner, error);
}

zarr_store *open_store(unsigned flags, zarr_store_options options) {
    zarr_store *store;
    EXPECT_OK(zarr_store_open_memory(&inner, NULL, &last_error));
    inner_flags = flags;
    zarr_driver driver = *zarr_store_driver(inner);
    driver.open = open_copy;
    driver.read = read_copy;
    driver.close = close_copy;
    driver.destroy = close_inner;
    if ((flags & READ_BY_RANGES) != 0) driver.request_bytes = driver.gap_bytes = 0;
    if ((flags & CANNOT_LIST) != 0) driver.list = NULL;
    options.max_chunk_bytes = MAX_BYTES;
    options.single_writer = true;
    EXPECT_OK(zarr_store_open(&store, &driver, &options, &last_error));
    return store;
}

void put(zarr_store *store, const char *key, const void *data, size_t size) {
    const zarr_driver *driver = zarr_store_driver(store);
    zarr_batch batch = {0};
    void *writer;
    EXPECT_OK(driver->begin(driver->context, &batch, key, &writer, &last_error));
    EXPECT_OK(driver->write(driver->context, writer, data, size, &last_error));
    EXPECT_OK(driver->commit(driver->context, writer, NULL, &last_error));
}

uint8_t *get(zarr_store *store, const char *key, size_t *size) {
    zarr_value value = {0};
    if (open_copy(zarr_store_driver(store)->context, key, &(zarr_read_hint){0}, &value, NULL) != ZARR_OK) return NULL;
    *size = (size_t)value.size;
    uint8_t *copy = (uint8_t *)text_of(value.handle, *size);
    close_copy(NULL, &value);
    return copy;
}

zarr_array *create_line(zarr_store *store, uint32_t dtype, uint64_t length, const char *codecs_json) {
    const zarr_array_desc desc = {
        .dtype = dtype, .rank = 1, .shape = {length}, .chunks = {length}, .codecs_json = codecs_json};
    zarr_array *array;
    EXPECT_OK(zarr_array_create(&array, store, "", &desc, &last_error));
    return array;
}

void check_part(zarr_array *array, const uint8_t *choice, const uint8_t *whole) {
    zarr_array_info info;
    zarr_array_get_info(array, &info);
    const size_t length = (size_t)info.shape[0], size = info.value_size;
    const size_t start = choice[0] * length / 256, step = 1 + choice[1] % 4 * (size_t)(choice[1] / 16);
    const size_t count = 1 + choice[2] * ((length - start - 1) / step + 1) / 256;
    uint8_t *part = allocate(count * size);
    const zarr_region region = {.start = {start}, .count = {count}, .step = {step}};
    const bool read = succeeded(zarr_read(array, &region, part, count * size, NULL, &last_error));
    EXPECT(read || whole == NULL);
    for (size_t i = 0; whole != NULL && i < count; i++)
        EXPECT(memcmp(part + i * size, whole + (start + i * step) * size, size) == 0);
    free(part);
}
