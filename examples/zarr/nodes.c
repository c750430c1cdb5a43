/* zarr group and zarr rm. */
#include "command.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

void run_group(invocation *run) {
    zarr_group_desc desc = {.format = (uint32_t)parse_number(run, OPTION_FORMAT, 2, 3, 0),
                            .options = &(zarr_options){.keep_foreign = true}};
    refuse_together(run, OPTION_OVERWRITE, OPTION_IF_MISSING);
    if (run->options[OPTION_OVERWRITE] != NULL) desc.if_exists = ZARR_OVERWRITE;
    if (run->options[OPTION_IF_MISSING] != NULL) desc.if_exists = ZARR_OPEN_EXISTING;
    run->changes = run->creates = true;
    open_store(run);
    check(run, zarr_group_create(run->store, run->node, &desc, &run->error));
}

typedef struct spared {
    const invocation *run;
    const char *first;
    uint64_t count;
} spared;

static bool note_spared(void *context, const char *key) {
    spared *files = context;
    if (files->count++ == 0) files->first = format_text(files->run, "%s", name_below(files->run, key));
    return true;
}

/* Deleting through a link would empty what it leads to, where the shell's rm takes the link alone. */
static void refuse_link(const invocation *run) {
    struct stat status;
    const char *typed = format_text(run, "%s%s", *run->path == '/' ? "/" : "./", tidy_path(run, run->path));
    if (!run->is_remote && lstat(typed, &status) == 0 && S_ISLNK(status.st_mode))
        fail(run, "this is a link to %s; name that to delete it, or remove the link with the shell's rm", run->place);
}

void run_rm(invocation *run) {
    spared files = {.run = run};
    run->changes = true;
    open_store(run);
    if (run->ring != NULL) fail(run, "a ring is one file, which the shell's rm deletes");
    refuse_link(run);
    check(run, zarr_delete(run->store, run->node, &(zarr_options){.keep_foreign = true}, &run->error));
    each_key(run, run->store, run->node, ZARR_LIST_TO_DELETE, note_spared, &files);
    if (files.count > 0)
        print_warning(run, "kept %" PRIu64 " of its files, which are no part of the node, such as %s", files.count,
                      files.first);
    else if (!run->is_remote && run->file == NULL && *run->node == '\0') rmdir(run->path); /* Only if it is empty. */
}
