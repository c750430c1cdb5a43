/* Ends the command with one line on standard error. */
#include "command.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

static void print_on_one_line(const char *text) {
    for (; *text != '\0'; text++) fputc((unsigned char)*text < ' ' ? ' ' : *text, stderr);
}

__attribute__((format(printf, 2, 0))) static void report(const char *subject, const char *format, va_list arguments) {
    char cause[1024];
    vsnprintf(cause, sizeof cause, format, arguments);
    fputs("zarr: ", stderr);
    if (subject != NULL) {
        print_on_one_line(subject);
        fputs(": ", stderr);
    }
    print_on_one_line(cause);
}

void fail(const invocation *run, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    report(run->path, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    exit(EXIT_REFUSED);
}

void fail_usage(const invocation *run, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    report(run->command, format, arguments);
    va_end(arguments);
    fprintf(stderr, " (see zarr %s%s--help)\n", run->command != NULL ? run->command : "",
            run->command != NULL ? " " : "");
    exit(EXIT_USAGE);
}

void check(const invocation *run, zarr_status status) {
    const char *message = run->error.message, *root_key = "/: ";
    if (status == ZARR_OK) return;
    if (strncmp(message, root_key, strlen(root_key)) == 0) message += strlen(root_key);
    fail(run, "%s%s", message, status == ZARR_ERR_OUTCOME_UNKNOWN ? "; the change may have been made" : "");
}

void *resize_or_fail(const invocation *run, void *memory, size_t count, size_t size) {
    void *resized = reallocarray(memory, count > 0 ? count : 1, size);
    if (resized == NULL) fail(run, "out of memory");
    return resized;
}

void finish_output(const invocation *run) {
    if (fflush(stdout) != 0 || ferror(stdout)) fail(run, "cannot write to standard output: %s", strerror(errno));
}
