/* Signs a request with AWS Signature Version 4. libcurl's own signing is not used: 8.14 to 8.18 sign a '+' in a query
 * as a space, and those before 8.10 sort headers wrongly when one's name starts with another's. */
#include "s3.h"

typedef struct zarri_s3_hex {
    char text[2 * sizeof(zarri_s3_digest) + 1];
} zarri_s3_hex;

static zarri_s3_hex zarri_s3_to_hex(zarri_s3_digest digest) {
    zarri_s3_hex hex = ZARR_ZERO_INIT;
    for (size_t i = 0; i < 2 * sizeof digest.bytes; i++)
        hex.text[i] = "0123456789abcdef"[digest.bytes[i / 2] >> (i % 2 == 0 ? 4 : 0) & 15];
    return hex;
}

/* A character of a header's name, in lower case in any locale. NUL at the name's end. */
static char zarri_s3_name_character(char character) {
    if (character == ':') return '\0';
    return (char)(character >= 'A' && character <= 'Z' ? character - 'A' + 'a' : character);
}

ZARRI_S3_PRIVATE int zarri_s3_compare_names(const char *left, const char *right) {
    for (;; left++, right++) {
        const char a = zarri_s3_name_character(*left), b = zarri_s3_name_character(*right);
        if (a != b || a == '\0') return (uint8_t)a - (uint8_t)b;
    }
}

/* libcurl does not send a header whose value is "". */
static const char *zarri_s3_header_value(const char *line) {
    const char *value = line + strcspn(line, ":") + 1;
    return value + strspn(value, " \t");
}

/* A header with the first name that sorts after that of `previous`, or NULL. */
static const char *zarri_s3_next_header(const struct curl_slist *headers, const char *previous) {
    const char *next = NULL;
    for (; headers != NULL; headers = headers->next) {
        const char *line = headers->data;
        if (*zarri_s3_header_value(line) == '\0' || zarri_s3_compare_names(line, previous) <= 0) continue;
        if (next == NULL || zarri_s3_compare_names(line, next) < 0) next = line;
    }
    return next;
}

static void zarri_s3_add_name(zarri_http_text *text, const char *line) {
    for (char character; (character = zarri_s3_name_character(*line)) != '\0'; line++)
        zarri_http_add_bytes(text, &character, 1);
}

/* Adds the values of all headers of one name, with commas between them and single spaces in them. */
static void zarri_s3_add_values(zarri_http_text *text, const struct curl_slist *headers, const char *name) {
    for (const char *separator = ""; headers != NULL; headers = headers->next) {
        const char *word = zarri_s3_header_value(headers->data);
        if (*word == '\0' || zarri_s3_compare_names(headers->data, name) != 0) continue;
        for (; *word != '\0'; separator = " ") {
            const size_t size = strcspn(word, " \t");
            zarri_http_add(text, separator);
            zarri_http_add_bytes(text, word, size);
            word += size + strspn(word + size, " \t");
        }
        separator = ",";
    }
}

/* The port's URLs are canonical already: escaped once, with a query's names in order and each with its '='. */
static void zarri_s3_add_canonical_request(zarri_http_text *text, zarri_http_text *names,
                                           const zarri_http_request *request) {
    const char *server = request->url + strcspn(request->url, "/") + 2, *path = server + strcspn(server, "/");
    const size_t path_size = strcspn(path, "?");
    zarri_http_add(text, request->method);
    zarri_http_add(text, "\n");
    zarri_http_add_bytes(text, path, path_size);
    zarri_http_add(text, "\n");
    zarri_http_add(text, path + path_size + (path[path_size] == '?'));
    zarri_http_add(text, "\n");
    for (const char *line = ""; (line = zarri_s3_next_header(request->headers, line)) != NULL;) {
        zarri_http_add(names, names->size > 0 ? ";" : "");
        zarri_s3_add_name(names, line);
        zarri_s3_add_name(text, line);
        zarri_http_add(text, ":");
        zarri_s3_add_values(text, request->headers, line);
        zarri_http_add(text, "\n");
    }
    zarri_http_add(text, "\n");
    zarri_http_add(text, zarri_http_string(names));
    zarri_http_add(text, "\n" ZARRI_S3_UNSIGNED);
}

/* What one request needs of the keys, which another thread may replace at any time. */
typedef struct zarri_s3_signer {
    char moment[17], day[9];
    zarri_http_text access_key;
    zarri_s3_digest day_key;
} zarri_s3_signer;

/* Adds the session token too. It reads the clock after any renewal, which may have waited for a person. */
static bool zarri_s3_take_signer(zarri_http_request *request, zarri_s3_signer *signer) {
    const zarri_s3_keys *keys = &((const zarri_s3 *)request->http)->keys;
    signer->access_key = zarri_http_new_text(&request->http->allocator);
    if (!zarri_s3_lock_keys(request)) return false;
    const time_t now = time(NULL);
    struct tm utc;
    bool ready =
        gmtime_r(&now, &utc) != NULL && strftime(signer->moment, sizeof signer->moment, "%Y%m%dT%H%M%SZ", &utc) > 0;
    memcpy(signer->day, signer->moment, sizeof signer->day - 1);
    signer->day_key = zarri_s3_hmac(keys->secret.data, keys->secret.size, signer->day);
    if (keys->token.size > 0)
        ready = ready && zarri_s3_add_default_header(request, "x-amz-security-token", keys->token.data);
    if (ready) zarri_http_add(&signer->access_key, keys->access_key.data);
    pthread_mutex_unlock(&request->http->mutex);
    return signer->access_key.size > 0;
}

/* The signing key is the secret, hashed in turn with each part of the scope. */
static zarri_s3_hex zarri_s3_signature(const zarri_s3 *s3, zarri_s3_digest digest, const char *signed_text) {
    const char *const steps[] = {s3->region, "s3", "aws4_request", signed_text};
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++)
        digest = zarri_s3_hmac(digest.bytes, sizeof digest.bytes, steps[i]);
    return zarri_s3_to_hex(digest);
}

ZARRI_S3_PRIVATE bool zarri_s3_sign(zarri_http_request *request) {
    const zarri_s3 *s3 = (const zarri_s3 *)request->http;
    char scope[sizeof s3->region + 32], signed_text[ZARRI_S3_MAX_SIGNED];
    zarri_s3_signer signer = ZARR_ZERO_INIT;
    if (!zarri_s3_take_signer(request, &signer) ||
        !zarri_s3_add_default_header(request, "Host", s3->http.authority.data) ||
        !zarri_s3_add_default_header(request, "x-amz-content-sha256", ZARRI_S3_UNSIGNED) ||
        !zarri_s3_add_default_header(request, "x-amz-date", signer.moment)) {
        zarri_http_free_text(&signer.access_key);
        return false;
    }
    zarri_http_text text = zarri_http_new_text(&s3->http.allocator), names = text;
    zarri_s3_add_canonical_request(&text, &names, request);
    const zarri_s3_hex request_hash = zarri_s3_to_hex(zarri_s3_sha256(text.data, text.size));
    snprintf(scope, sizeof scope, "%s/%s/s3/aws4_request", signer.day, s3->region);
    snprintf(signed_text, sizeof signed_text, "AWS4-HMAC-SHA256\n%s\n%s\n%s", signer.moment, scope, request_hash.text);
    const zarri_s3_hex signature = zarri_s3_signature(s3, signer.day_key, signed_text);
    const char *const pieces[] = {
        "AWS4-HMAC-SHA256 Credential=", signer.access_key.data, "/",           scope, ", SignedHeaders=",
        zarri_http_string(&names),      ", Signature=",         signature.text};
    text.size = 0;
    for (size_t i = 0; i < sizeof pieces / sizeof *pieces; i++) zarri_http_add(&text, pieces[i]);
    const bool added =
        !text.failed && !names.failed && zarri_s3_add_default_header(request, "Authorization", text.data);
    zarri_http_free_text(&text);
    zarri_http_free_text(&names);
    zarri_http_free_text(&signer.access_key);
    return added;
}
