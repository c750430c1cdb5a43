/* What the caller hears during a copy. */
#include "copier.h"

enum { ZARRI_COPIER_STEPS = 1 << 20 };

/* The last step is for the metadata. Without a node, that is done too. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_report_progress(zarri_copier *copier, const zarri_copier_node *node,
                                                              uint64_t done, uint64_t total) {
    const zarr_copy_options *options = &copier->options;
    if (options->progress == NULL) return ZARR_OK;
    if (node == NULL) {
        options->progress(options->context, ZARRI_COPIER_STEPS, ZARRI_COPIER_STEPS);
        return ZARR_OK;
    }
    const double bytes = copier->bytes_done + node->survey.bytes * (done < total ? (double)done / (double)total : 1);
    const double share = ZARRI_COPIER_MIN(bytes / (copier->bytes + 1), 1);
    if (options->progress(options->context, (uint64_t)(share * (ZARRI_COPIER_STEPS - 1)), ZARRI_COPIER_STEPS))
        return ZARR_OK;
    return zarri_copier_fail(copier, ZARR_ERR_CANCELLED, copier->root, "the copy was cancelled");
}

/* Reports those that have not been reported yet. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_report_omissions(zarri_copier *copier) {
    const zarr_copy_options *options = &copier->options;
    zarri_copier_list *list = &copier->source.omissions;
    ZARRI_COPIER_TRY(zarri_copier_check_memory(copier));
    zarri_copier_sort(list->items, list->count, sizeof(zarri_copier_omission));
    for (size_t i = 0; i < list->count; i++) {
        const zarri_copier_omission *omission = (const zarri_copier_omission *)list->items + i;
        const char *key = zarri_copier_join(copier, copier->source.root, omission->name), *reason = omission->reason;
        /* A store's own message starts with the key, or with one below it. */
        if (*key != '\0' && strncmp(reason, key, strlen(key)) == 0 && strchr(":/", reason[strlen(key)]) != NULL)
            reason = strstr(reason + strlen(key), ": ") != NULL ? strstr(reason + strlen(key), ": ") + 2 : reason;
        if (options->left_out != NULL && options->left_out(options->context, key, reason)) continue;
        const zarr_status status = options->left_out != NULL ? ZARR_ERR_CANCELLED : ZARR_ERR_UNSUPPORTED;
        return zarri_copier_from_source(copier,
                                        zarri_copier_fail(copier, status, key, "would be left out: %s", reason));
    }
    list->count = 0;
    return ZARR_OK;
}
