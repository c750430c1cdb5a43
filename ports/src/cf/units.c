/* The attributes that make numbers times: units, calendar and dtype. */
#include "private.h"

/* In nanoseconds, or 0. The names may have an s at their end. */
static int64_t zarri_cf_find_unit(const char *name, bool is_numpy) {
    static const struct {
        int64_t length;
        const char *numpy, *names[4];
    } units[] = {
        {1, "ns", {"nanosecond", "nanosec", "nsec", "ns"}},
        {1000, "us", {"microsecond", "microsec", "usec", "us"}},
        {1000000, "ms", {"millisecond", "millisec", "msec", "ms"}},
        {ZARRI_CF_BILLION, "s", {"second", "sec", "s", NULL}},
        {60 * ZARRI_CF_BILLION, "m", {"minute", "min", NULL, NULL}},
        {3600 * ZARRI_CF_BILLION, "h", {"hour", "hr", "h", NULL}},
        {ZARRI_CF_DAY * ZARRI_CF_BILLION, "D", {"day", "d", NULL, NULL}},
        {ZARRI_CF_DAY * ZARRI_CF_BILLION * 7, "W", {NULL, NULL, NULL, NULL}},
    };
    for (size_t i = 0; i < ZARRI_CF_COUNT(units); i++) {
        if (is_numpy && strcmp(name, units[i].numpy) == 0) return units[i].length;
        for (size_t k = 0; !is_numpy && k < ZARRI_CF_COUNT(units[i].names) && units[i].names[k] != NULL; k++) {
            const size_t size = strlen(units[i].names[k]);
            if (strncmp(name, units[i].names[k], size) == 0 && name[size + (name[size] == 's')] == '\0')
                return units[i].length;
        }
    }
    return 0;
}

static zarr_status zarri_cf_refuse_unit(const zarr_cf *cf, zarr_error *error) {
    return zarri_cf_fail(cf, error, ZARR_ERR_UNSUPPORTED, "the units \"", cf->units,
                         "\" are not supported; times must count nanoseconds up to days");
}

ZARRI_CF_PRIVATE zarr_status zarri_cf_read_numpy_unit(zarr_cf *cf, const char *unit, zarr_error *error) {
    zarri_cf_text text = {cf->units, sizeof cf->units, 0};
    int64_t factor = 0;
    zarri_cf_put(&text, unit);
    for (; *unit >= '0' && *unit <= '9' && factor < ZARRI_CF_BILLION; unit++) factor = factor * 10 + (*unit - '0');
    if (factor == 0) factor = 1;
    const int64_t length = zarri_cf_find_unit(unit, true);
    if (length == 0 || factor > INT64_MAX / 2 / length) return zarri_cf_refuse_unit(cf, error);
    cf->unit = length * factor;
    return cf->unit % ZARRI_CF_BILLION == 0 || cf->unit < 9 * ZARRI_CF_BILLION ? (zarr_status)ZARR_OK
                                                                               : zarri_cf_refuse_unit(cf, error);
}

static void zarri_cf_lower(char *text) {
    for (; *text != '\0'; text++)
        if (*text >= 'A' && *text <= 'Z') *text = (char)(*text - 'A' + 'a');
}

static zarr_status zarri_cf_read_calendar(zarr_cf *cf, const char *value, zarr_error *error) {
    char name[32] = "standard";
    if (zarr_json_type(value) > ZARR_JSON_NULL && !zarr_json_get_string(value, name, sizeof name, NULL))
        return zarri_cf_fail(cf, error, ZARR_ERR_METADATA, "the attribute calendar is no calendar's name", "", "");
    zarri_cf_lower(name);
    if (strcmp(name, "standard") == 0 || strcmp(name, "gregorian") == 0) cf->info.calendar = ZARR_CF_STANDARD;
    else if (strcmp(name, "proleptic_gregorian") != 0)
        return zarri_cf_fail(cf, error, ZARR_ERR_UNSUPPORTED, "the calendar \"", name,
                             "\" is not supported; only standard, gregorian and proleptic_gregorian are");
    return ZARR_OK;
}

/* As in xarray, units such as "seconds" alone do not make a duration. */
static bool zarri_cf_is_duration(const char *attributes) {
    static const char type[] = "timedelta64";
    char name[32];
    return zarr_json_get_string(zarr_json_member(attributes, "dtype"), name, sizeof name, NULL) &&
           strncmp(name, type, strlen(type)) == 0;
}

static const char *zarri_cf_own_or_inherited(const char *attributes, const char *inherited, const char *name) {
    const char *own = zarr_json_member(attributes, name);
    return own != NULL ? own : zarr_json_member(inherited, name);
}

ZARRI_CF_PRIVATE zarr_status zarri_cf_read_units(zarr_cf *cf, const char *attributes, const char *inherited,
                                                 zarr_error *error) {
    static const char between[] = " since ";
    char words[sizeof cf->units];
    const char *units = zarri_cf_own_or_inherited(attributes, inherited, "units");
    if (!zarr_json_get_string(units, words, sizeof words, NULL)) return ZARR_OK;
    memcpy(cf->units, words, strlen(words) + 1);
    zarri_cf_lower(words);
    char *since = strstr(words, between), *name = words + strspn(words, " ");
    if (since == NULL) {
        cf->unit = zarri_cf_is_duration(attributes) ? zarri_cf_find_unit(name, false) : 0;
        if (cf->unit != 0) cf->info.kind = ZARR_CF_DURATIONS;
        return ZARR_OK;
    }
    const char *epoch = since + strlen(between) + strspn(since + strlen(between), " ");
    if (*epoch == '\0' || strchr("+-0123456789", *epoch) == NULL) return ZARR_OK; /* Such as "seconds since boot". */
    for (*since = '\0'; since > name && since[-1] == ' ';) *--since = '\0';
    ZARRI_CF_TRY(zarri_cf_read_calendar(cf, zarri_cf_own_or_inherited(attributes, inherited, "calendar"), error));
    cf->info.kind = ZARR_CF_TIMES;
    cf->unit = zarri_cf_find_unit(name, false);
    if (cf->unit == 0) return zarri_cf_refuse_unit(cf, error);
    const char *fault = zarri_cf_read_date(epoch, cf->info.calendar, true, &cf->epoch, NULL);
    if (fault == NULL) return ZARR_OK;
    return zarri_cf_fail(cf, error, ZARR_ERR_METADATA, "the epoch of \"", cf->units, fault);
}
