/* FatFs on a card in RAM: FAT32 if it is large enough, and else FAT12 or FAT16. If FatFs has exFAT, always that. */
#include "medium.h"
#define ZARR_FATFS_IMPLEMENTATION
#include "zarr_fatfs.h"

#include "diskio.h"

#include <stdio.h>
#include <stdlib.h>

#define IS_EXFAT ZARRI_FAT_OPTION(FS_EXFAT)
enum { SECTOR = 512, MAX_BYTES = IS_EXFAT ? 2 << 20 : 34 << 20, USED_BEFORE = 768 << 10 };

const size_t medium_usual_size = MAX_BYTES;
medium_counts medium_wear;
void (*medium_on_cut)(const char *kind);
unsigned medium_failing_write;
bool medium_failure_lands;

static uint8_t card[MAX_BYTES];
static size_t card_size, touched;
static bool written_since_call;
static FATFS fat;
static zarr_fatfs volume;

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
DSTATUS disk_initialize(BYTE drive) {
    (void)drive;
    return 0;
}

/* Every call of FatFs starts by asking for this. */
DSTATUS disk_status(BYTE drive) {
    (void)drive;
    if (medium_on_cut != NULL && written_since_call) medium_on_cut("call");
    written_since_call = false;
    return 0;
}

DRESULT disk_read(BYTE drive, BYTE *into, LBA_t sector, UINT count) {
    (void)drive;
    if (((size_t)sector + count) * SECTOR > card_size) return RES_PARERR;
    memcpy(into, card + (size_t)sector * SECTOR, (size_t)count * SECTOR);
    return RES_OK;
}

DRESULT disk_write(BYTE drive, const BYTE *data, LBA_t sector, UINT count) {
    const size_t start = (size_t)sector * SECTOR, size = (size_t)count * SECTOR;
    (void)drive;
    if (start + size > card_size) return RES_PARERR;
    const bool fails = medium_failing_write > 0 && --medium_failing_write == 0;
    if (fails && !medium_failure_lands) return RES_ERROR;
    if (start + size > touched) touched = start + size;
    for (size_t at = 0; at < size; at += SECTOR) {
        if (medium_on_cut != NULL && written_since_call) medium_on_cut("sector");
        memcpy(card + start + at, data + at, SECTOR);
        written_since_call = true;
    }
    medium_wear.written += size;
    return fails ? RES_ERROR : RES_OK;
}

DRESULT disk_ioctl(BYTE drive, BYTE command, void *answer) {
    (void)drive;
    if (command == GET_SECTOR_COUNT) *(LBA_t *)answer = (LBA_t)(card_size / SECTOR);
    if (command == GET_BLOCK_SIZE) *(DWORD *)answer = 1;
    return RES_OK;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

/* No exFAT volume is smaller than MAX_BYTES, so a file that listings skip takes up what is too much. */
static void leave_free(size_t bytes) {
    static FIL ballast;
    if (f_mount(&fat, "", 1) != FR_OK || f_open(&ballast, "/ballast.__new", FA_WRITE | FA_CREATE_NEW) != FR_OK ||
        f_lseek(&ballast, (FSIZE_t)(MAX_BYTES - bytes)) != FR_OK || f_close(&ballast) != FR_OK)
        abort();
}

void medium_format(size_t bytes) {
    const int kind = IS_EXFAT ? FM_EXFAT : bytes >= MAX_BYTES ? FM_FAT32 : FM_FAT;
    const MKFS_PARM format = {(BYTE)(FM_SFD | kind), 2, 1, 0, SECTOR};
    BYTE work[SECTOR];
    card_size = bytes < MAX_BYTES && !IS_EXFAT ? bytes : MAX_BYTES;
    touched = card_size < USED_BEFORE ? card_size : USED_BEFORE;
    /* A used card's free clusters are not zero, which matters to a folder that grows. */
    for (size_t i = 0; i < touched; i++) card[i] = (uint8_t)(i * i * 167 >> 5);
    if (f_mkfs("", &format, work, sizeof work) != FR_OK) abort();
    if (bytes < card_size) leave_free(bytes);
}

void medium_mount(const char *root, const zarr_locks *locks) {
    volume = (zarr_fatfs){.root = root, .locks = locks};
    if (f_mount(&fat, "", 1) != FR_OK) abort();
}

zarr_status medium_open(zarr_store **store, const zarr_store_options *options, zarr_error *error) {
    return zarr_store_open_fatfs(store, &volume, options, error);
}

/* The file is sparse. */
void medium_save(const char *path) {
    FILE *file = fopen(path, "wb");
    if (file == NULL || fwrite(card, 1, touched, file) != touched || fseek(file, (long)card_size - 1, SEEK_SET) != 0 ||
        fputc(card[card_size - 1], file) == EOF || fclose(file) != 0)
        abort();
}
