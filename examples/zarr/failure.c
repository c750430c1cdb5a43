/* Failures and warnings: one line each, on standard error. */
#include "command.h"

#include <errno.h>
#include <pthread.h>
#include <search.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

void print_path(FILE *out, const char *subject) {
    const char *host = strstr(subject, "://");
    char shown[1024];
    if (host == NULL || strncasecmp(subject, "s3://", 5) == 0) {
        print_on_one_line(out, subject);
        return;
    }
    host += strlen("://");
    const char *rest = host;
    for (const char *at = host; strchr("/?", *at) == NULL; at++)
        if (*at == '@') rest = at + 1;
    snprintf(shown, sizeof shown, "%.*s%.*s", (int)(host - subject), subject, (int)strcspn(rest, "?"), rest);
    print_on_one_line(out, shown);
}

/* A cause may quote an argument, such as one too many, that is a signed URL. */
static void drop_queries(char *cause) {
    for (char *query = strstr(cause, "://"); query != NULL && (query = strchr(query, '?')) != NULL;) {
        const char *rest = query + strcspn(query, " '\"");
        memmove(query, rest, strlen(rest) + 1);
    }
}

__attribute__((format(printf, 2, 0))) static void report(const char *subject, const char *format, va_list arguments) {
    char cause[4096];
    vsnprintf(cause, sizeof cause, format, arguments);
    drop_queries(cause);
    end_progress(false);
    fputs("zarr: ", stderr);
    if (subject != NULL) {
        print_path(stderr, subject);
        fputs(": ", stderr);
    }
    print_on_one_line(stderr, cause);
}

void fail(const invocation *run, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    report(run->path, format, arguments);
    va_end(arguments);
    fprintf(stderr, "%s\n", run->hint != NULL ? run->hint : "");
    abandon_archive();
    exit(EXIT_REFUSED);
}

void print_warning(const invocation *run, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    report(run->path, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
}

void warn_once(void *run, const char *message) {
    static void *printed; /* As a search tree. */
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&mutex);
    if (tfind(message, &printed, compare_texts) == NULL) {
        tsearch(format_text(run, "%s", message), &printed, compare_texts);
        print_warning(run, "warning: %s", message);
    }
    pthread_mutex_unlock(&mutex);
}

void fail_usage(const invocation *run, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    report(run->command, format, arguments);
    va_end(arguments);
    fprintf(stderr, " (see zarr %s%s--help)\n", run->command != NULL ? run->command : "",
            run->command != NULL ? " " : "");
    abandon_archive();
    exit(EXIT_USAGE);
}

void check(const invocation *run, zarr_status status) {
    const char *message = run->error.message, *root_key = "/: ";
    if (status == ZARR_OK) return;
    if (strncmp(message, root_key, strlen(root_key)) == 0) message += strlen(root_key);
    const size_t size = strlen(run->path);
    if (strncmp(message, run->path, size) == 0 && strncmp(message + size, ": ", 2) == 0) message += size + 2;
    const char *hint = status == ZARR_ERR_OUTCOME_UNKNOWN ? "; the change may have been made" : "";
    if (status == ZARR_ERR_UNSUPPORTED && strstr(message, "single_writer") != NULL) hint = " (--single-writer)";
    if (status == ZARR_ERR_PERMISSION && strstr(message, "forbidden_is_absent") != NULL)
        hint = " (--forbidden-is-absent)";
    if (status == ZARR_ERR_UNEQUAL) hint = " (zarr check --repair)";
    fail(run, "%s%s", *message != '\0' ? message : zarr_status_name(status), hint);
}

void finish_output(const invocation *run) {
    if (fflush(stdout) == 0 && !ferror(stdout)) return;
    fail(run, "cannot write to %s: %s", run->output != NULL ? run->output : "standard output", strerror(errno));
}
