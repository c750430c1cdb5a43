/* Turns the options of zarr copy into each array's layout. */
#include "copy.h"

#include <inttypes.h>
#include <string.h>

static const option_id options_by_axis[] = {OPTION_CHUNKS, OPTION_SHARDS, OPTION_REGION};
enum { BY_AXIS_COUNT = sizeof options_by_axis / sizeof options_by_axis[0] };

bool asks_for_layout(const invocation *run) {
    static const option_id options[] = {OPTION_CHUNKS, OPTION_SHARDS, OPTION_CODEC, OPTION_LEVEL,   OPTION_SHUFFLE,
                                        OPTION_DIMS,   OPTION_REGION, OPTION_DTYPE, OPTION_CHECKSUM};
    for (size_t i = 0; i < sizeof options / sizeof options[0]; i++)
        if (run->options[options[i]] != NULL) return true;
    return false;
}

static bool is_by_name(const invocation *run, option_id option) {
    return run->options[option] != NULL && strchr(run->options[option], '=') != NULL;
}

/* Moves past NAME=VALUE and its comma. Returns false at the end. */
static bool take_pair(const invocation *run, option_id option, const char **at, const char **name, const char **value) {
    if (**at == '\0') return false;
    *name = take_word(run, at, "=,");
    if (**at != '=' || **name == '\0')
        fail_usage(run, "--%s is \"%s\"; expected NAME=VALUE with commas between", option_name(option),
                   run->options[option]);
    ++*at;
    *value = take_word(run, at, ",");
    *at += **at == ',';
    return true;
}

/* NULL if the option does not name the axis. */
static const char *find_value(const invocation *run, option_id option, const char *dim) {
    const char *at = run->options[option], *name, *value, *found = NULL;
    while (dim != NULL && take_pair(run, option, &at, &name, &value)) {
        if (strcmp(name, dim) != 0) continue;
        if (found != NULL) fail_usage(run, "--%s names \"%s\" twice", option_name(option), name);
        found = value;
    }
    return found;
}

static bool has_dimension(invocation *from, const tree *all, const char *name) {
    for (const char *at = from->options[OPTION_DIMS]; at != NULL && *at != '\0'; at += *at == ',')
        if (strcmp(take_word(from, &at, ","), name) == 0) return true;
    for (size_t i = 0; from->options[OPTION_DIMS] == NULL && i < all->count; i++) {
        if (all->nodes[i].kind == ZARR_NODE_GROUP) continue;
        check(from, take_array(from, all->nodes[i].path));
        for (uint32_t axis = 0; axis < from->info.rank; axis++)
            if (from->info.dims[axis] != NULL && strcmp(from->info.dims[axis], name) == 0) return true;
    }
    return false;
}

void check_dimension_names(invocation *from) {
    static tree all[BY_AXIS_COUNT];
    for (size_t i = 0; i < BY_AXIS_COUNT; i++) {
        const option_id option = options_by_axis[i];
        const char *at = from->options[option], *name, *value;
        if (!is_by_name(from, option)) continue;
        all[i] = collect_with_strays(from);
        while (take_pair(from, option, &at, &name, &value))
            if (!has_dimension(from, &all[i], name))
                fail(from, "--%s: no array has a dimension \"%s\"", option_name(option), name);
    }
}

static void choose_region(const invocation *run, const zarr_array_info *array, zarr_copy_layout *layout) {
    invocation one = *run;
    if (run->options[OPTION_REGION] == NULL) return;
    if (is_by_name(run, OPTION_REGION)) one.options[OPTION_REGION] = "";
    for (uint32_t axis = 0; is_by_name(run, OPTION_REGION) && axis < array->rank; axis++) {
        const char *value = find_value(run, OPTION_REGION, layout->dims[axis]);
        one.options[OPTION_REGION] =
            format_text(run, "%s%s%s", one.options[OPTION_REGION], axis > 0 ? "," : "", value != NULL ? value : ":");
    }
    parse_region_of(&one, array, &layout->region);
}

/* -1 is the whole axis, as in xarray: for a shard, in whole `units`. Returns whether the option names any axis. */
static bool choose_named_lengths(const invocation *run, option_id option, const zarr_copy_layout *layout, uint32_t rank,
                                 uint64_t *lengths) {
    bool is_named = false;
    for (uint32_t axis = 0; is_by_name(run, option) && axis < rank; axis++) {
        invocation one = *run;
        one.options[option] = find_value(run, option, layout->dims[axis]);
        if (one.options[option] == NULL) continue;
        const int64_t length = parse_number(&one, option, -1, INT64_MAX, 0);
        const uint64_t unit = option == OPTION_SHARDS && layout->chunks[axis] > 0 ? layout->chunks[axis] : 1;
        const uint64_t whole = layout->region.count[axis] > 0 ? layout->region.count[axis] : 1;
        if (length == 0) fail(run, "--%s has a length of 0", option_name(option));
        lengths[axis] = length > 0 ? (uint64_t)length : ((whole - 1) / unit + 1) * unit;
        is_named = true;
    }
    return is_named;
}

static void choose_named_grids(const invocation *run, const zarr_array_info *array, zarr_copy_layout *layout) {
    uint64_t chunks[ZARR_MAX_RANK] = {0}, shards[ZARR_MAX_RANK] = {0};
    if (choose_named_lengths(run, OPTION_CHUNKS, layout, array->rank, chunks))
        for (uint32_t axis = 0; axis < array->rank; axis++)
            layout->chunks[axis] = chunks[axis] != 0 ? chunks[axis] : array->chunks[axis];
    if (!choose_named_lengths(run, OPTION_SHARDS, layout, array->rank, shards)) return;
    layout->exact_shards = true;
    for (uint32_t axis = 0; axis < array->rank; axis++) {
        const uint64_t chunk = layout->chunks[axis], old = layout->shards[axis];
        layout->shards[axis] = shards[axis] != 0 ? shards[axis] : chunk != 0 && old > chunk ? old - old % chunk : chunk;
    }
}

/* Within a tree, what locates the data keeps its type, as with xarray's astype. */
static bool is_coordinate(const invocation *run, const zarr_array_info *array) {
    const char *slash = strrchr(array->path, '/'), *name = slash != NULL ? slash + 1 : array->path;
    return strcmp(array->path, run->node) != 0 && array->rank == 1 && array->dims[0] != NULL &&
           strcmp(array->dims[0], name) == 0;
}

/* So do CF's times, which a smaller float would move without an error. */
static bool counts_time(invocation *run, const zarr_array_info *array) {
    zarr_node *node;
    check(run, zarr_node_open(&node, run->store, array->path, NULL, &run->error));
    const char *units = zarr_json_member(zarr_node_attributes(node), "units");
    const bool counts = units != NULL && memmem(units, zarr_json_size(units), " since ", strlen(" since ")) != NULL;
    zarr_node_close(node);
    return counts;
}

static uint32_t choose_type(invocation *run, const zarr_array_info *array) {
    if (run->options[OPTION_DTYPE] == NULL) return 0;
    const uint32_t dtype = parse_dtype(run).dtype;
    if (!is_number(dtype)) fail_usage(run, "--dtype must be a type of numbers");
    if (strcmp(array->path, run->node) == 0) return dtype;
    if (!is_number(array->dtype) || array->dtype == ZARR_BOOL) return 0;
    return is_coordinate(run, array) || counts_time(run, array) ? 0 : dtype;
}

void parse_layout(const invocation *from, const zarr_array_info *array, zarr_copy_layout *layout) {
    invocation named = *from; /* So that a refusal names the array within a tree. */
    zarr_array_desc desc = {
        .rank = array->rank, .codec = layout->codec, .level = layout->level, .shuffle = layout->shuffle};
    if (strcmp(array->path, named.node) != 0) named.path = array->path;
    invocation by_position = named;
    for (size_t i = 0; i < BY_AXIS_COUNT; i++)
        if (is_by_name(from, options_by_axis[i])) by_position.options[options_by_axis[i]] = NULL;
    memcpy(desc.chunks, layout->chunks, sizeof desc.chunks);
    memcpy(desc.shards, layout->shards, sizeof desc.shards);
    memcpy(desc.dims, layout->dims, sizeof desc.dims);
    parse_codec(&named, &desc);
    parse_axes(&by_position, &desc);
    memcpy(layout->chunks, desc.chunks, sizeof desc.chunks);
    memcpy(layout->shards, desc.shards, sizeof desc.shards);
    memcpy(layout->dims, desc.dims, sizeof desc.dims);
    layout->codec = desc.codec;
    layout->level = desc.level;
    layout->shuffle = desc.shuffle;
    layout->checksum = layout->checksum || named.options[OPTION_CHECKSUM] != NULL;
    layout->exact_shards = by_position.options[OPTION_SHARDS] != NULL;
    layout->exact_codec = named.options[OPTION_CODEC] != NULL;
    layout->dtype = choose_type(&named, array);
    choose_region(&named, array, layout);
    choose_named_grids(&named, array, layout);
}
