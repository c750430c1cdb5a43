/* The progress bar. */
#include "command.h"

#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

enum { QUIET_MS = 500, REDRAW_MS = 100, WIDEST_BAR = 40, BESIDE_BAR = 40 };

static struct {
    const char *label; /* NULL while there is to be no bar. */
    int64_t started, due;
    bool shown;
} bar;

static int64_t now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void start_progress(const invocation *run, bool at_once) {
    if (run->options[OPTION_QUIET] != NULL || !isatty(STDERR_FILENO)) return;
    bar.label = run->command;
    bar.started = now_ms();
    bar.due = bar.started + (at_once ? 0 : QUIET_MS);
}

bool report_progress(void *unused, uint64_t done, uint64_t total) {
    static const char full[] = "########################################";
    struct winsize window = {0};
    (void)unused;
    if (bar.label == NULL) return true;
    const int64_t now = now_ms();
    if (now < bar.due && !(bar.shown && done >= total)) return true;
    const double part = done < total ? (double)done / (double)total : 1, spent = (double)(now - bar.started) / 1000;
    const int room =
        ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0 ? window.ws_col - BESIDE_BAR : WIDEST_BAR;
    const int width = room < 0 ? 0 : room < WIDEST_BAR ? room : WIDEST_BAR;
    fprintf(stderr, "\r%s [%-*.*s] %3d%% ", bar.label, width, (int)(part * width), full, (int)(part * 100));
    if (done >= total) fprintf(stderr, "in %.1f s", spent);
    else if (part > 0 && spent >= 1) fprintf(stderr, "%.0f s left", spent / part - spent);
    fputs("\033[K", stderr);
    bar.shown = true;
    bar.due = now + REDRAW_MS;
    return true;
}

void end_progress(bool keep) {
    if (bar.shown) fputs(keep ? "\n" : "\r\033[K", stderr);
    bar.shown = false;
}
