/* Lays a copy out in its draft. */
#include "copy.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>

bool has_consolidated(invocation *run, const char *path, const zarr_node *node) {
    const char *copy = json_member(zarr_node_metadata(node), "consolidated_metadata");
    bool found = copy != NULL && *copy == '{';
    if (zarr_node_format(node) == 2)
        check(run, has_key(run->store, join_path(run, path, ".zmetadata"), &found, &run->error));
    return found;
}

static void put_document(const copier *copy, const planned_node *node, const char *name, const char *text) {
    put_text(copy->to, copy->draft, join_path(copy->to, node->to, name), text);
}

/* The library takes only strict JSON, and attributes may hold a bare NaN. So they are put into the text afterwards, in
 * place of a stand-in. */
static const char stand_in[] = "{\"\\u0001\": 0}";

static void put_attributes(const copier *copy, const planned_node *node, const char *attributes) {
    invocation *to = copy->to;
    zarr_node *drafted;
    if (node->format == 2) {
        put_document(copy, node, ".zattrs", strcmp(attributes, "{}") != 0 ? attributes : NULL);
        return;
    }
    check(to, zarr_node_open(&drafted, copy->draft, node->to, NULL, &to->error));
    const char *text = zarr_node_metadata(drafted), *start = json_member(text, "attributes");
    const char *spliced = format_text(to, "%.*s%s%s", (int)(start - text), text, attributes, strchr(start, '}') + 1);
    zarr_node_close(drafted);
    put_document(copy, node, "zarr.json", spliced);
}

static const char *document_name(const zarr_node *node) {
    return zarr_node_format(node) == 3 ? "zarr.json" : zarr_node_kind(node) == ZARR_NODE_ARRAY ? ".zarray" : ".zgroup";
}

static void draft_unchanged(const copier *copy, const planned_node *node, const zarr_node *source) {
    put_document(copy, node, document_name(source), zarr_node_metadata(source));
    if (node->format == 2) put_attributes(copy, node, zarr_node_attributes(source));
}

static void draft_group(const copier *copy, planned_node *node, const zarr_node *source) {
    node->is_consolidated = has_consolidated(copy->from, node->from, source);
    if (node->format == zarr_node_format(source)) {
        draft_unchanged(copy, node, source);
        return;
    }
    const zarr_group_desc desc = {.format = node->format, .attributes = stand_in};
    check(copy->to, zarr_group_create(copy->draft, node->to, &desc, &copy->to->error));
    put_attributes(copy, node, zarr_node_attributes(source));
}

static bool same_layout(const zarr_array_desc *a, const zarr_array_desc *b) {
    return a->format == b->format && a->codec == b->codec && a->level == b->level && a->shuffle == b->shuffle &&
           memcmp(a->chunks, b->chunks, sizeof a->chunks) == 0 && memcmp(a->shards, b->shards, sizeof a->shards) == 0;
}

/* What was kept from the source gives way to what was asked for. */
static void reconcile(const invocation *run, zarr_array_desc *desc) {
    bool shards_fit = desc->format == 3;
    for (uint32_t axis = 0; axis < desc->rank; axis++)
        shards_fit = shards_fit && desc->chunks[axis] != 0 && desc->shards[axis] % desc->chunks[axis] == 0;
    if (!shards_fit && run->options[OPTION_SHARDS] == NULL) memset(desc->shards, 0, sizeof desc->shards);
    desc->checksum = desc->checksum && desc->format == 3;
    if (desc->format == 2 || run->options[OPTION_CODEC] != NULL) return;
    if (desc->codec == ZARR_CODEC_ZLIB) desc->codec = ZARR_CODEC_GZIP;
    if (desc->codec == ZARR_CODEC_LZ4) desc->codec = ZARR_CODEC_BLOSC_LZ4;
}

/* v3 has no byte order for each field. */
static const zarr_field *little_endian(const invocation *run, const zarr_field *fields, size_t count) {
    zarr_field *changed = count > 0 ? keep_copy(run, fields, count * sizeof *fields) : NULL;
    for (size_t i = 0; i < count; i++) {
        changed[i].big_endian = false;
        changed[i].fields = little_endian(run, fields[i].fields, fields[i].field_count);
    }
    return changed;
}

static void draft_array(const copier *copy, planned_node *node, const zarr_node *source) {
    invocation *from = copy->from;
    const zarr_array_info *info = &from->info;
    const zarr_field type = type_of(info);
    zarr_array_desc before = {.rank = info->rank, .format = info->format};
    set_type(&before, &type);
    memcpy(before.shape, info->shape, sizeof before.shape);
    memcpy(before.dims, info->dims, sizeof before.dims);
    if (!info->rectilinear) memcpy(before.chunks, info->chunks, sizeof before.chunks);
    if (!info->rectilinear) memcpy(before.shards, info->shards, sizeof before.shards);
    /* v3 always has a fill value: where v2 has none, it is what an absent chunk reads as. */
    if (info->has_fill || node->format == 3)
        before.fill = info->fill_size > 0 ? info->fill : "", before.fill_size = info->fill_size;
    const bool knows_codec = read_codecs(source, &before);
    zarr_array_desc desc = before;
    invocation named = *from; /* So that a refusal names the array within a tree. */
    if (node != copy->nodes) named.path = node->from;
    parse_codec(&named, &desc);
    parse_axes(&named, &desc);
    desc.format = node->format;
    node->moves_chunks = same_layout(&desc, &before) && from->options[OPTION_DIMS] == NULL &&
                         (knows_codec || from->options[OPTION_CODEC] == NULL);
    if (node->moves_chunks) {
        draft_unchanged(copy, node, source);
        return;
    }
    reconcile(from, &desc);
    const bool fill_is_missing = translate_fill(from, source, &desc);
    /* Without a fill value, what other readers make of an absent chunk is their own affair. */
    node->skips_absent = desc.fill == before.fill && (desc.fill != NULL || desc.format == 3 || before.format == 2);
    desc.attributes = stand_in;
    desc.fields = little_endian(from, desc.fields, desc.field_count);
    check(copy->to, zarr_array_create(NULL, copy->draft, node->to, &desc, &copy->to->error));
    put_attributes(copy, node, zarr_node_attributes(source));
    translate_attributes(copy, node->to, source, &desc, fill_is_missing);
}

static void draft_npy(copier *copy, planned_node *node) {
    zarr_array_desc desc = {.rank = copy->header.rank};
    set_type(&desc, &copy->header.type);
    memcpy(desc.shape, copy->header.shape, sizeof desc.shape);
    parse_codec(copy->from, &desc);
    parse_axes(copy->from, &desc);
    desc.format = node->format;
    node->bytes = (double)product_of(desc.shape, desc.rank);
    check(copy->to, zarr_array_create(NULL, copy->draft, node->to, &desc, &copy->to->error));
}

/* --overwrite would delete what a link in the source leads to. */
static void guard_key(const copier *copy, const char *key) {
    const invocation *from = copy->from;
    char file[PATH_MAX];
    if (from->options[OPTION_OVERWRITE] == NULL || from->is_remote || from->file != NULL) return;
    snprintf(file, sizeof file, "%s/%s", from->place, key + strlen(from->node));
    refuse_within_target(copy, file, key);
}

typedef struct surveyor {
    copier *copy;
    planned_node *node;
} surveyor;

/* A local object's version is cheap to learn. A server's would cost a request each. */
static bool survey_object(void *context, const char *key, const zarr_region *region) {
    const surveyor *survey = context;
    invocation *from = survey->copy->from;
    uint64_t hash = hash_bytes(1, key, strlen(key));
    if (!from->is_remote && from->file == NULL) {
        const zarr_status status = touch_key(from->store, key, 0, &hash, &from->error);
        if (status != ZARR_ERR_NOT_FOUND) check(from, status);
    }
    guard_key(survey->copy, key);
    survey->copy->fingerprint += hash_bytes(1, &hash, sizeof hash);
    survey->node->objects++;
    survey->node->bytes +=
        (double)zarr_region_values(from->array, region) * (double)planned_size(from->info.value_size);
    return true;
}

static void add_text(copier *copy, const char *text) {
    copy->fingerprint = hash_bytes(copy->fingerprint, text, strlen(text) + 1);
}

static void add_metadata(copier *copy, const zarr_node *node) {
    add_text(copy, zarr_node_metadata(node));
    add_text(copy, zarr_node_attributes(node));
}

/* The node is opened before the array, so that the array is at least as long as the metadata that is copied. */
static void plan_node(copier *copy, planned_node *node) {
    invocation *from = copy->from;
    zarr_node *source;
    check(from, zarr_node_open(&source, from->store, node->from, NULL, &from->error));
    add_metadata(copy, source);
    node->kind = zarr_node_kind(source);
    guard_key(copy, join_path(from, node->from, document_name(source)));
    if (node->format == 0) node->format = zarr_node_format(source);
    if (node->kind == ZARR_NODE_ARRAY) check(from, take_array(from, node->from));
    (node->kind == ZARR_NODE_ARRAY ? draft_array : draft_group)(copy, node, source);
    zarr_node_close(source);
    if (node->kind != ZARR_NODE_ARRAY) return;
    check(from, list_objects(from, survey_object, &(surveyor){copy, node}));
    zarr_region whole = {0};
    memcpy(whole.count, from->info.shape, sizeof whole.count);
    if (!node->moves_chunks) node->value_size = sampled_size(from, &whole);
    /* It sets the boxes, which a checkpoint counts. */
    copy->fingerprint = hash_bytes(copy->fingerprint, &node->value_size, sizeof node->value_size);
}

void plan_copy(copier *copy, uint32_t enclosing_format) {
    invocation *from = copy->from, *to = copy->to;
    const zarr_store_options options = {.threads = count_threads(to, 1), .defer_consolidated = true};
    const uint32_t format = (uint32_t)parse_number(to, OPTION_FORMAT, 2, 3, enclosing_format);
    const bool is_npy = copy->npy != NULL;
    const tree all = is_npy ? (tree){NULL, 1} : collect_with_strays(from);
    struct stat archive;
    check(to, zarr_store_open_memory(&copy->draft, &options, &to->error));
    /* This tries the target's name. */
    check(to, zarr_group_create(copy->draft, to->node, NULL, &to->error));
    check(to, zarr_delete(copy->draft, to->node, NULL, &to->error));
    copy->nodes = allocate_zeroed(to, copy->count = all.count, sizeof *copy->nodes);
    if (!is_npy) add_text(copy, from->place);
    if (from->file != NULL && stat(from->file, &archive) == 0)
        copy->fingerprint = hash_bytes(copy->fingerprint, &archive.st_mtim, sizeof archive.st_mtim);
    for (size_t i = 0; i < all.count; i++) {
        planned_node *node = &copy->nodes[i];
        *node = (planned_node){.to = to->node, .kind = ZARR_NODE_ARRAY, .format = format};
        if (is_npy) {
            node->format = format != 0 ? format : 3;
            draft_npy(copy, node);
        } else {
            const char *below = (node->from = all.nodes[i].path) + strlen(all.nodes->path);
            node->to = join_path(to, to->node, below + (*below == '/'));
            plan_node(copy, node);
        }
        copy->bytes += node->bytes;
    }
    for (size_t i = all.count; i-- > 0;) {
        zarr_node *drafted;
        if (copy->nodes[i].is_consolidated)
            check(to, zarr_consolidate(copy->draft, copy->nodes[i].to, NULL, &to->error));
        check(to, zarr_node_open(&drafted, copy->draft, copy->nodes[i].to, NULL, &to->error));
        add_text(copy, copy->nodes[i].to + strlen(to->node));
        add_metadata(copy, drafted);
        zarr_node_close(drafted);
    }
}
