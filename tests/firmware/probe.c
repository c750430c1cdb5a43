/* Wraps an example's main on the micro:bit. It measures the stack by painting, and saves the log's flash to the host
 * as flash.bin. */
#include <semihost.h>
#include <stdint.h>
#include <stdio.h>

enum { PAINT = 0x5a17c0de, FLASH_START = 0x20000, FLASH_SIZE = 0x20000 };

extern uint32_t __heap_start[]; /* The end of static RAM. */
int __real_main(void);
int __wrap_main(void);

int __wrap_main(void) {
    volatile uint32_t *word, *top;
    __asm__ volatile("mov %0, sp" : "=r"(top));
    for (word = __heap_start; word < top; word++) *word = PAINT;
    const int status = __real_main();
    for (word = __heap_start; *word == PAINT;) word++;
    printf("stack %d of %d bytes\n", 4 * (int)(top - word), 4 * (int)(top - __heap_start));
    const int file = sys_semihost_open("flash.bin", SH_OPEN_W_B);
    return status || word == __heap_start || sys_semihost_write(file, (const void *)FLASH_START, FLASH_SIZE) != 0;
}
