/* zarr diff. */
#include "inspect.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* As numbers, so that all NaNs are equal, and so are both zeros. */
static bool is_same_value(const zarr_field *type, const uint8_t *one, const uint8_t *other, size_t size) {
    double numbers[2][2];
    if (memcmp(one, other, size) == 0) return true;
    for (size_t i = 0; i < type->field_count; i++) {
        const size_t part = size_of_type(&type->fields[i]);
        for (size_t k = 0; k < count_of_type(&type->fields[i]); k++, one += part, other += part)
            if (!is_same_value(&type->fields[i], one, other, part)) return false;
    }
    if (type->dtype == ZARR_RECORD) return true;
    if (!is_float(type->dtype) && type->dtype != ZARR_COMPLEX64 && type->dtype != ZARR_COMPLEX128) return false;
    for (int side = 0; side < 2; side++)
        if (zarr_convert(ZARR_COMPLEX128, numbers[side], sizeof numbers[side], type->dtype, side == 0 ? one : other,
                         size, 0, NULL) != ZARR_OK)
            return false;
    for (int part = 0; part < 2; part++)
        if (numbers[0][part] != numbers[1][part] && !(isnan(numbers[0][part]) && isnan(numbers[1][part]))) return false;
    return true;
}

static const uint8_t *value_at(const slab *got, size_t fixed, size_t index, size_t *size) {
    *size = fixed > 0 ? fixed : (size_t)(got->items.offsets[index + 1] - got->items.offsets[index]);
    if (*size == 0) return (const uint8_t *)"";
    return fixed > 0 ? got->values + index * fixed : (const uint8_t *)got->items.data + got->items.offsets[index];
}

/* Returns the count if there is none. */
static size_t find_other_value(const zarr_field *type, const slab got[2]) {
    const size_t fixed = type->value_size, count = got->count;
    if (fixed > 0 && memcmp(got[0].values, got[1].values, count * fixed) == 0) return count;
    for (size_t i = 0; i < count; i++) {
        size_t sizes[2];
        const uint8_t *one = value_at(&got[0], fixed, i, &sizes[0]), *other = value_at(&got[1], fixed, i, &sizes[1]);
        if (sizes[0] != sizes[1] || !is_same_value(type, one, other, sizes[0])) return i;
    }
    return count;
}

static const char *describe_values(const invocation *run, const uint64_t *position, const slab got[2], size_t index) {
    const zarr_field type = type_of(&run->info);
    text_builder builder;
    FILE *out = start_text(run, &builder);
    print_lengths(out, "the value at ", position, run->info.rank);
    for (int side = 0; side < 2; side++) {
        size_t size;
        const uint8_t *value = value_at(&got[side], type.value_size, index, &size);
        fputs(side == 0 ? " is " : " in A and ", out);
        print_value(out, &type, value, size);
    }
    fputs(" in B", out);
    return finish_text(run, &builder);
}

/* A later box can hold an earlier position, so all are read that start before the best one. */
static const char *compare_values(invocation *const runs[2]) {
    const box_list list = find_stored_boxes(runs[0], runs[1]);
    const zarr_field type = type_of(&runs[0]->info);
    const char *difference = NULL;
    uint64_t first[ZARR_MAX_RANK] = {0};
    for (size_t i = 0; i < list.count && (difference == NULL || compare_positions(list.boxes[i]->start, first) < 0);
         i++) {
        const zarr_region *box = list.boxes[i];
        slab got[2] = {read_box_values(runs[0], box), read_box_values(runs[1], box)};
        const size_t index = find_other_value(&type, got);
        uint64_t position[ZARR_MAX_RANK] = {0}, rest = index;
        for (uint32_t axis = runs[0]->info.rank; axis-- > 0; rest /= box->count[axis])
            position[axis] = box->start[axis] + rest % box->count[axis];
        if (index < got->count && (difference == NULL || compare_positions(position, first) < 0)) {
            memcpy(first, position, sizeof first);
            difference = describe_values(runs[0], position, got, index);
        }
        for (int side = 0; side < 2; side++) free_box_values(runs[side], &got[side]);
        report_progress(NULL, i + 1, list.count);
    }
    free_boxes(&list);
    return difference;
}

static const char *describe_array(const invocation *run) {
    const zarr_field type = type_of(&run->info);
    text_builder builder;
    FILE *out = start_text(run, &builder);
    fputs(name_type(run, &type), out);
    print_lengths(out, " ", run->info.shape, run->info.rank);
    for (uint32_t axis = 0; axis < run->info.rank; axis++) {
        if (run->info.dims[axis] == NULL) continue;
        print_dims(out, " ", run->info.dims, run->info.rank);
        break;
    }
    return finish_text(run, &builder);
}

static const char *compare_nodes(invocation *const runs[2], const char *const paths[2]) {
    zarr_node *nodes[2];
    const char *kinds[2];
    for (int side = 0; side < 2; side++) {
        invocation *run = runs[side];
        check(run, zarr_node_open(&nodes[side], run->store, paths[side], NULL, &run->error));
        const bool is_array = zarr_node_kind(nodes[side]) == ZARR_NODE_ARRAY;
        if (is_array) check(run, take_array(run, paths[side]));
        kinds[side] = is_array ? describe_array(run) : "a group";
    }
    const char *difference = strcmp(kinds[0], kinds[1]) != 0
                                 ? format_text(runs[0], "it is %s in A and %s in B", kinds[0], kinds[1])
                                 : compare_attributes((const invocation *const[]){runs[0], runs[1]}, nodes);
    const bool has_values = zarr_node_kind(nodes[0]) == ZARR_NODE_ARRAY;
    for (int side = 0; side < 2; side++) zarr_node_close(nodes[side]);
    return difference == NULL && has_values ? compare_values(runs) : difference;
}

static int compare_entries(const void *one, const void *other) {
    return strcmp(((const zarr_walk_entry *)one)->path, ((const zarr_walk_entry *)other)->path);
}

__attribute__((noreturn)) static void report_difference(const invocation *run, const char *name, const char *how) {
    end_progress(false);
    print_on_one_line(stdout, format_text(run, "%s%s%s", name, *name != '\0' ? ": " : "", how));
    putchar('\n');
    finish_output(run);
    exit(EXIT_REFUSED);
}

void run_diff(invocation *run) {
    static invocation second;
    static tree trees[2];
    second = *run;
    second.path = run->second_path;
    invocation *const runs[2] = {run, &second};
    for (int side = 0; side < 2; side++) {
        open_tree(runs[side]);
        trees[side] = collect_with_strays(runs[side]);
        qsort(trees[side].nodes, trees[side].count, sizeof *trees[side].nodes, compare_entries);
    }
    start_progress(run, false);
    for (size_t i = 0; i < trees[0].count || i < trees[1].count; i++) {
        if (i >= trees[0].count) report_difference(run, name_below(&second, trees[1].nodes[i].path), "it is only in B");
        const char *name = name_below(run, trees[0].nodes[i].path);
        const char *other = i < trees[1].count ? name_below(&second, trees[1].nodes[i].path) : NULL;
        if (other == NULL || strcmp(name, other) < 0) report_difference(run, name, "it is only in A");
        if (strcmp(name, other) > 0) report_difference(run, other, "it is only in B");
        const char *difference =
            compare_nodes(runs, (const char *const[]){trees[0].nodes[i].path, trees[1].nodes[i].path});
        if (difference != NULL) report_difference(run, name, difference);
    }
    close_all(&second);
}
