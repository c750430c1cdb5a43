/* Compares attributes by what they mean, whatever their order, spelling and format. */
#include "inspect.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct member {
    char *name;
    size_t length;
    const char *value;
} member;

typedef struct members {
    member *sorted;
    size_t count;
} members;

static member decode_name(const invocation *run, const char *string) {
    member decoded = {.name = resize_or_fail(run, NULL, zarr_json_size(string), 1)};
    zarr_json_get_string(string, decoded.name, zarr_json_size(string), &decoded.length);
    return decoded;
}

static int compare_names(const member *one, const member *other) {
    const int order = memcmp(one->name, other->name, one->length < other->length ? one->length : other->length);
    return order != 0 ? order : (one->length > other->length) - (one->length < other->length);
}

static int compare_members(const void *one, const void *other) {
    const member *a = one, *b = other;
    const int order = compare_names(a, b);
    return order != 0 ? order : (a->value > b->value) - (a->value < b->value);
}

/* Of two with one name, the last counts. */
static members sort_members(const invocation *run, const char *object) {
    members all = {0};
    size_t count = 0;
    for (const char *name = zarr_json_first(object); name != NULL; name = zarr_json_next(name)) {
        all.sorted = grow_list(run, all.sorted, count, sizeof *all.sorted);
        all.sorted[count] = decode_name(run, name);
        all.sorted[count++].value = zarr_json_value_of(name);
    }
    if (count > 1) qsort(all.sorted, count, sizeof *all.sorted, compare_members);
    for (size_t i = 0; i < count; i++) {
        if (i + 1 < count && compare_names(&all.sorted[i], &all.sorted[i + 1]) == 0) free(all.sorted[i].name);
        else all.sorted[all.count++] = all.sorted[i];
    }
    return all;
}

static void free_members(const members *all) {
    for (size_t i = 0; i < all->count; i++) free(all->sorted[i].name);
    free(all->sorted);
}

static bool is_same_double(double one, double other) {
    return one == other || (isnan(one) && isnan(other));
}

/* A double cannot tell large integers apart. */
static bool is_same_number(const char *one, const char *other) {
    int64_t integers[2];
    uint64_t naturals[2];
    double doubles[2];
    if (zarr_json_get_int(one, &integers[0]) && zarr_json_get_int(other, &integers[1]))
        return integers[0] == integers[1];
    if (zarr_json_get_uint(one, &naturals[0]) && zarr_json_get_uint(other, &naturals[1]))
        return naturals[0] == naturals[1];
    if (strspn(one, "-0123456789") == zarr_json_size(one) && strspn(other, "-0123456789") == zarr_json_size(other))
        return zarr_json_size(one) == zarr_json_size(other) && memcmp(one, other, zarr_json_size(one)) == 0;
    return zarr_json_get_double(one, &doubles[0]) && zarr_json_get_double(other, &doubles[1]) &&
           is_same_double(doubles[0], doubles[1]);
}

static const char *find_other_member(const invocation *run, const char *one, const char *other,
                                     const char *const *ignored);

static bool is_same_json(const invocation *run, const char *one, const char *other) {
    const uint32_t type = zarr_json_type(one);
    if (type != zarr_json_type(other)) return false;
    if (type == ZARR_JSON_NUMBER) return is_same_number(one, other);
    if (type == ZARR_JSON_OBJECT) return find_other_member(run, one, other, (const char *const[]){NULL}) == NULL;
    if (type == ZARR_JSON_STRING) {
        const member a = decode_name(run, one), b = decode_name(run, other);
        const bool is_same = compare_names(&a, &b) == 0;
        free(a.name);
        free(b.name);
        return is_same;
    }
    if (type != ZARR_JSON_LIST) return true;
    one = zarr_json_first(one);
    for (other = zarr_json_first(other); one != NULL && is_same_json(run, one, other); other = zarr_json_next(other))
        one = zarr_json_next(one);
    return one == NULL && other == NULL;
}

static bool is_among(const char *name, const char *const *names) {
    while (*names != NULL && strcmp(name, *names) != 0) names++;
    return *names != NULL;
}

/* Returns the name of the first member that differs, or NULL. */
static const char *find_other_member(const invocation *run, const char *one, const char *other,
                                     const char *const *ignored) {
    const members a = sort_members(run, one), b = sort_members(run, other);
    const char *found = NULL;
    for (size_t i = 0, k = 0; found == NULL && (i < a.count || k < b.count);) {
        const int order = i == a.count ? 1 : k == b.count ? -1 : compare_names(&a.sorted[i], &b.sorted[k]);
        const char *name = order <= 0 ? a.sorted[i].name : b.sorted[k].name;
        if (!is_among(name, ignored) && (order != 0 || !is_same_json(run, a.sorted[i].value, b.sorted[k].value)))
            found = format_text(run, "%s", name);
        i += order <= 0;
        k += order >= 0;
    }
    free_members(&a);
    free_members(&b);
    return found;
}

/* The value that xarray takes for missing, which in v2 is the fill value. NaN if there is none. */
static double find_mark(const invocation *run, const zarr_node *node) {
    const zarr_array_info *info = &run->info;
    const bool is_for_xarray = zarr_json_member(zarr_node_attributes(node), "_ARRAY_DIMENSIONS") != NULL;
    double mark = NAN;
    const zarr_status status =
        info->format == 2 && info->has_fill && is_for_xarray
            ? zarr_convert(ZARR_FLOAT64, &mark, sizeof mark, info->dtype, info->fill, info->fill_size, 0, NULL)
            : zarr_attr_get_double(node, "_FillValue", &mark, NULL);
    return status == ZARR_OK ? mark : (double)NAN;
}

const char *compare_attributes(const invocation *const runs[2], zarr_node *const nodes[2]) {
    const bool is_array = zarr_node_kind(nodes[0]) == ZARR_NODE_ARRAY;
    const bool moves_mark = is_array && is_number(runs[0]->info.dtype) && runs[0]->info.format != runs[1]->info.format;
    const char *const ignored[] = {is_array ? "_ARRAY_DIMENSIONS" : NULL, moves_mark ? "_FillValue" : NULL, NULL};
    const char *name =
        find_other_member(runs[0], zarr_node_attributes(nodes[0]), zarr_node_attributes(nodes[1]), ignored);
    const char *shown[2];
    if (name == NULL && moves_mark) {
        const double marks[2] = {find_mark(runs[0], nodes[0]), find_mark(runs[1], nodes[1])};
        if (!is_same_double(marks[0], marks[1]))
            return format_text(runs[0], "the value for missing is %.17g in A and %.17g in B", marks[0], marks[1]);
    }
    if (name == NULL) return NULL;
    for (int side = 0; side < 2; side++) {
        const char *value = zarr_json_member(zarr_node_attributes(nodes[side]), name);
        const bool is_brief =
            zarr_json_size(value) <= 100 && (value == NULL || memchr(value, '\n', zarr_json_size(value)) == NULL);
        if (!is_brief) return format_text(runs[0], "the attribute \"%s\" differs", name);
        shown[side] = value != NULL ? format_text(runs[0], "%.*s", (int)zarr_json_size(value), value) : "absent";
    }
    return format_text(runs[0], "the attribute \"%s\" is %s in A and %s in B", name, shown[0], shown[1]);
}
