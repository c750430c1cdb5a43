/* Firmware of release 1.0, on the ports that need a board. It is only compiled. */
#include "zarr_fatfs.h"
#include "zarr_freertos.h"
#include "zarr_littlefs.h"

zarr_status open_both(lfs_t *lfs, zarr_store **flash, zarr_store **card, zarr_error *error) {
    static uint8_t memory[8192];
    static zarr_freertos mutexes;
    static zarr_locks locks;
    static zarr_littlefs on_flash = {.root = "log.zarr", .locks = &locks};
    static zarr_fatfs on_card = {.root = "0:/log.zarr", .request_bytes = 512};
    const zarr_allocator pool = zarr_pool(memory, sizeof memory);
    const zarr_store_options options = {.allocator = &pool, .max_block_bytes = 1024};
    locks = zarr_freertos_locks(&mutexes);
    on_flash.lfs = lfs;
    const zarr_status status = zarr_store_open_littlefs(flash, &on_flash, &options, error);
    return status != ZARR_OK ? status : zarr_store_open_fatfs(card, &on_card, &options, error);
}
