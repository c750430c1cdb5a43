/* The commands, their options and their help. */
#include "command.h"

#include <getopt.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define TAKES(option) (UINT64_C(1) << OPTION_##option)
#define CHANGES (TAKES(NO_SYNC) | TAKES(LOCK_TIMEOUT) | TAKES(SINGLE_WRITER))
#define LAYOUT                                                                                                         \
    (TAKES(CHUNKS) | TAKES(SHARDS) | TAKES(CODEC) | TAKES(LEVEL) | TAKES(SHUFFLE) | TAKES(FORMAT) | TAKES(DIMS))
#define DATASET (TAKES(COLUMNS) | TAKES(UNITS) | TAKES(INCREASING))
#define CSV_IN (TAKES(CSV) | TAKES(STORED) | TAKES(DECIMAL) | TAKES(DATES))
#define CSV_OUT (TAKES(CSV) | TAKES(DECODE) | TAKES(STORED) | TAKES(DIM))
#define WORKS (TAKES(THREADS) | TAKES(QUIET))
#define ALWAYS (TAKES(ANONYMOUS) | TAKES(FORBIDDEN_IS_ABSENT))

static const struct {
    const char *name;
    const char *value;
    const char *help;
} options[OPTION_COUNT] = {
    [OPTION_SHAPE] = {"shape", "N,N,...", "the length of each axis; empty for a single value"},
    [OPTION_DTYPE] = {"dtype", "TYPE",
                      "a v3 name (float32, string), a NumPy type (U8, datetime64[s]) or fields (x:f4,id:S8)"},
    [OPTION_CHUNKS] = {"chunks", "N,N,...",
                       "a chunk's shape, or a dataset's rows in one (default: the source's, or chosen from the shape)"},
    [OPTION_SHARDS] = {"shards", "N,N,...", "a shard's shape, in multiples of a chunk's; or none"},
    [OPTION_FILL] = {"fill", "VALUE",
                     "what unwritten values read as, such as -1, NaN, NaT or 1,2 for a complex number; with --columns, "
                     "NAME=VALUE marks missing values"},
    [OPTION_CODEC] =
        {"codec", "NAME",
         "blosc-lz4 (default for a new array), none, zstd, gzip, blosc-zstd, blosc-lz4hc, blosc-zlib, zlib, lz4"},
    [OPTION_LEVEL] = {"level", "N", "the compression level; 0 is the codec's default"},
    [OPTION_SHUFFLE] = {"shuffle", "KIND", "for Blosc: byte (default), none or bit"},
    [OPTION_FORMAT] = {"format", "2|3", "the Zarr version (default: the enclosing group's, if there is one)"},
    [OPTION_DIMS] = {"dims", "A,B,...", "the names of the axes"},
    [OPTION_OVERWRITE] = {"overwrite", NULL, "delete what is there first"},
    [OPTION_IF_MISSING] = {"if-missing", NULL, "accept an existing array of that type and rank, or such a dataset"},
    [OPTION_REGION] = {"region", "R", "start:stop[:step] or an index for each axis, as in 0:10,:,5"},
    [OPTION_AXIS] = {"axis", "N", "the axis to append along (default: 0)"},
    [OPTION_RAW] = {"raw", NULL, "print raw values"},
    [OPTION_NPY] = {"npy", NULL, "the values are a NumPy .npy file"},
    [OPTION_PNG] = {"png", NULL, "print a picture of a 2-D region, or of one with a last axis of 3 or 4 colours"},
    [OPTION_RANGE] = {"range", "LOW,HIGH", "the values that are black and white (default: the least and the greatest)"},
    [OPTION_JSON] = {"json", NULL, "print JSON"},
    [OPTION_SET] = {"set", "KEY JSON", "set one attribute; text needs JSON's quotes, as in '\"m/s\"'"},
    [OPTION_DELETE] = {"delete", "KEY", "remove one attribute"},
    [OPTION_ROWS] = {"rows", "N", "how many rows to start with (default: 10)"},
    [OPTION_FOLLOW] = {"follow", NULL, "go on with new rows as they are committed"},
    [OPTION_COLUMNS] = {"columns", "NAME:TYPE,...", "make a dataset; the first column is its coordinate"},
    [OPTION_UNITS] = {"units", "NAME=TEXT", "a column's units, as in temp=K or 'time=seconds since 1970-01-01'"},
    [OPTION_INCREASING] = {"increasing", NULL, "refuse rows whose coordinate is not greater than the one before"},
    [OPTION_CSV] = {"csv", NULL, "the values are CSV, with a header for a dataset"},
    [OPTION_DIM] = {"dim", "NAME", "the dimension along which the rows lie"},
    [OPTION_AT] = {"at", "N", "refuse unless there are N rows now, so that a retry never doubles rows"},
    [OPTION_STORED] = {"stored", NULL, "the CSV holds packed numbers as they are stored, not unpacked"},
    [OPTION_DECIMAL] = {"decimal", "point|comma", "the decimal mark, where the CSV does not show it"},
    [OPTION_DATES] = {"dates", "dmy|mdy", "the order in dates such as 01/02/2024, where the CSV does not show it"},
    [OPTION_DECODE] = {"decode", NULL, "apply CF: print dates, unpacked numbers, and nothing for missing values"},
    [OPTION_FROM] =
        {"from", "T",
         "the least coordinate to print: a number or an ISO date. For packets or stream, the first row or frame"},
    [OPTION_TO] = {"to", "T", "the greatest coordinate to print; a date includes all of its day or month"},
    [OPTION_KEEP] = {"keep", "N", "how many of the last rows to keep"},
    [OPTION_REPAIR] = {"repair", NULL,
                       "resize arrays that disagree to their coordinate's length, or else to the longest"},
    [OPTION_LENGTH] = {"length", "N", "the length that --repair gives them; rows beyond it are deleted"},
    [OPTION_RING] = {"ring", "SIZE", "make a file of this size, such as 8M, that keeps the newest rows"},
    [OPTION_SECTOR] = {"sector", "SIZE", "what a full ring drops at a time (default: 4096)"},
    [OPTION_SIZE] = {"size", "BYTES", "the most in a packet, from 32 to 64K (default: 4096)"},
    [OPTION_NEW_RING] = {"new-ring", NULL, "go on with another ring than the one that has filled the dataset"},
    [OPTION_REPLY] = {"reply", NULL, "after each commit, print the reply that the device's cursor takes"},
    [OPTION_LEVELS] = {"levels", "N", "make an OME-Zarr image of N arrays, each half as high and wide as the last"},
    [OPTION_METHOD] = {"method", "NAME", "how 2 x 2 pixels become one: mean (default), nearest, min or max"},
    [OPTION_SCALES] = {"scales", "X,X,...", "an image's distance from one pixel to the next, along each axis"},
    [OPTION_AXIS_UNITS] = {"axis-units", "A,B,...", "their units, as in second,,micrometer,micrometer"},
    [OPTION_RESUME] = {"resume", NULL, "go on after the frames that are there, if any"},
    [OPTION_FLUSH] = {"flush", "N", "publish after every N frames too, which copies the shards that are not full"},
    [OPTION_BUFFER] = {"buffer", "SIZE", "how much input may wait while the store is busy (default: 128M)"},
    [OPTION_DELETE_LOST] = {"delete", NULL, "also remove the rows, nodes and files that FROM has lost"},
    [OPTION_ADOPT] = {"adopt", NULL, "take TO for the same data, even if its values or coordinates disagree"},
    [OPTION_CHECKSUM] = {"checksum", NULL, "end each chunk with a CRC32C (format 3)"},
    [OPTION_MEMORY] = {"memory", "SIZE", "the most memory to use, such as 256M"},
    [OPTION_TEMP] = {"temp", "DIR", "the folder for a rechunk's intermediate (default: TO, or else TMPDIR)"},
    [OPTION_THREADS] = {"threads", "N", "threads to use (default: one for each core)"},
    [OPTION_NO_SYNC] = {"no-sync", NULL, "do not wait for the disk; a power cut can then damage the array"},
    [OPTION_LOCK_TIMEOUT] = {"lock-timeout", "MS", "give up on a lock after this long (default: never)"},
    [OPTION_SINGLE_WRITER] = {"single-writer", NULL, "take no locks; nobody else may be changing the store"},
    [OPTION_ANONYMOUS] = {"anonymous", NULL, "send no keys or tokens to the cloud"},
    [OPTION_FORBIDDEN_IS_ABSENT] = {"forbidden-is-absent", NULL,
                                    "take a server's 403 to mean that there is no such key"},
    [OPTION_QUIET] = {"quiet", NULL, "show no progress bar"},
};

typedef struct command {
    const char *name;
    void (*run)(invocation *run);
    uint64_t options;
    const char *help;
} command;

static const command commands[] = {
    {"create", run_create,
     TAKES(SHAPE) | TAKES(DTYPE) | TAKES(FILL) | LAYOUT | TAKES(OVERWRITE) | TAKES(IF_MISSING) | DATASET | TAKES(RING) |
         TAKES(SECTOR) | CHANGES,
     "Makes an array with --shape and --dtype, or a dataset or a ring with --columns."},
    {"write", run_write, TAKES(REGION) | TAKES(NPY) | CSV_IN | WORKS | CHANGES,
     "Stores raw values or CSV from standard input, exactly as many as the region holds."},
    {"append", run_append, TAKES(AXIS) | TAKES(DIM) | TAKES(AT) | TAKES(NPY) | CSV_IN | WORKS | CHANGES,
     "Appends the raw rows or CSV on standard input to an array or a dataset, as one commit."},
    {"stream", run_stream,
     TAKES(SHAPE) | TAKES(DTYPE) | TAKES(FILL) | LAYOUT | TAKES(OVERWRITE) | TAKES(RESUME) | TAKES(FROM) |
         TAKES(LEVELS) | TAKES(METHOD) | TAKES(SCALES) | TAKES(AXIS_UNITS) | TAKES(FLUSH) | TAKES(BUFFER) |
         TAKES(THREADS) | CHANGES,
     "Stores raw frames from standard input as they come. Needs --dtype, and a --shape that starts with 0."},
    {"resize", run_resize, TAKES(SHAPE) | WORKS | CHANGES, "Grows or shrinks an array. Needs --shape."},
    {"cat", run_cat,
     TAKES(REGION) | TAKES(RAW) | TAKES(NPY) | TAKES(PNG) | TAKES(RANGE) | CSV_OUT | TAKES(FROM) | TAKES(TO) | WORKS,
     "Prints values, as text by default. A dataset needs --csv."},
    {"tail", run_tail, TAKES(ROWS) | TAKES(FOLLOW) | TAKES(RAW) | CSV_OUT | TAKES(THREADS),
     "Prints the last rows of an array or a dataset."},
    {"trim", run_trim, TAKES(KEEP) | TAKES(DIM) | CHANGES,
     "Frees a dataset's chunks before its last rows. Needs --keep."},
    {"info", run_info, TAKES(JSON), "Describes an array, or prints a group's tree."},
    {"attrs", run_attrs, TAKES(SET) | TAKES(DELETE) | CHANGES,
     "Prints the attributes as one JSON object, or changes one."},
    {"copy", run_copy,
     LAYOUT | TAKES(REGION) | TAKES(DTYPE) | TAKES(CHECKSUM) | TAKES(MEMORY) | TAKES(TEMP) | TAKES(OVERWRITE) | WORKS |
         CHANGES,
     "Copies an array, a tree or a .npy file, and resumes if run again. The layout stays, unless given, also by name: "
     "time=100."},
    {"sync", run_sync, TAKES(FOLLOW) | TAKES(DELETE_LOST) | TAKES(ADOPT) | TAKES(NEW_RING) | WORKS | CHANGES,
     "Brings TO up to date, and sends only what differs. Rows that FROM has trimmed stay."},
    {"check", run_check, TAKES(REPAIR) | TAKES(LENGTH) | TAKES(DIM) | WORKS | CHANGES,
     "Decodes every chunk of an array or a tree, and compares the lengths of a dataset's arrays."},
    {"stats", run_stats, TAKES(JSON) | TAKES(DECODE) | WORKS,
     "Prints each array's count of values and of missing ones, their min, max and mean, and the stored size."},
    {"diff", run_diff, WORKS, "Compares values and attributes, whatever the layouts. Prints the first difference."},
    {"group", run_group, TAKES(FORMAT) | TAKES(OVERWRITE) | TAKES(IF_MISSING) | CHANGES, "Makes a group."},
    {"rm", run_rm, CHANGES, "Deletes an array, or a group with its children. Files that are not Zarr's stay."},
    {"packets", run_packets, TAKES(FROM) | TAKES(SIZE), "Prints a ring's rows as a stream of packets."},
    {"ingest", run_ingest,
     TAKES(NEW_RING) | TAKES(REPLY) | TAKES(CHUNKS) | TAKES(CODEC) | TAKES(LEVEL) | TAKES(SHUFFLE) | TAKES(FORMAT) |
         CHANGES,
     "Appends the packets on standard input to a dataset, each row once, and prints the row that it wants next."},
    {"consolidate", run_consolidate, CHANGES,
     "Writes a group's consolidated metadata, which later changes keep current."},
};
enum { COMMAND_COUNT = sizeof commands / sizeof commands[0], FIRST_OPTION_CODE = 256 };

const char *option_name(option_id option) {
    return options[option].name;
}

static bool takes(const command *chosen, size_t option) {
    return ((chosen->options | ALWAYS) >> option & 1) != 0;
}

static bool takes_two_paths(const command *chosen) {
    return chosen->run == run_copy || chosen->run == run_sync || chosen->run == run_diff;
}

static const char *name_paths(const command *chosen) {
    return chosen->run == run_diff ? "A B" : takes_two_paths(chosen) ? "FROM TO" : "PATH";
}

static void print_overview(void) {
    puts(
        "usage: zarr COMMAND PATH [OPTIONS]\n       zarr copy FROM TO [OPTIONS]\n       zarr sync FROM TO [OPTIONS]\n\n"
        "A path is a Zarr v3 or v2 array or group: a directory, FILE.zip/inner/path, a ring's file, http(s)://..., "
        "s3://BUCKET/...,\ngs://BUCKET/... or az://CONTAINER/...\n");
    for (size_t i = 0; i < COMMAND_COUNT; i++) printf("  %-13s%s\n", commands[i].name, commands[i].help);
    puts("\nRaw values are little-endian, in C order; a string or bytes item is a 32-bit length, then its bytes.\n"
         "Exit status: 0 done, 1 refused or failed, 2 wrong usage.\n"
         "See also: zarr COMMAND --help, zarr --version");
}

static void print_help(const command *chosen) {
    printf("usage: zarr %s %s [OPTIONS]\n\n%s\n\n", chosen->name, name_paths(chosen), chosen->help);
    for (size_t i = 0; i < OPTION_COUNT; i++) {
        if (!takes(chosen, i)) continue;
        printf("  --%s %-*s%s\n", options[i].name, 21 - (int)strlen(options[i].name),
               options[i].value != NULL ? options[i].value : "", options[i].help);
    }
}

static void take_path(invocation *run, const command *chosen, const char *path) {
    if (run->path == NULL) run->path = path;
    else if (run->second_path == NULL && takes_two_paths(chosen)) run->second_path = path;
    else fail_usage(run, "unexpected argument \"%s\"", path);
}

/* The rules that hold for an option in every command. */
static void check_options(const invocation *run) {
    static const option_id needs[][2] = {{OPTION_UNITS, OPTION_COLUMNS}, {OPTION_INCREASING, OPTION_COLUMNS},
                                         {OPTION_DECIMAL, OPTION_CSV},   {OPTION_DATES, OPTION_CSV},
                                         {OPTION_LENGTH, OPTION_REPAIR}, {OPTION_RING, OPTION_COLUMNS},
                                         {OPTION_SECTOR, OPTION_RING}};
    static const option_id excludes[][2] = {{OPTION_CSV, OPTION_RAW},
                                            {OPTION_CSV, OPTION_NPY},
                                            {OPTION_CSV, OPTION_PNG},
                                            {OPTION_DIM, OPTION_AXIS},
                                            {OPTION_DECODE, OPTION_STORED}};
    bool seen[OPTION_COUNT] = {false};
    for (size_t i = 0; i < run->given_count; i++) {
        const option_id id = run->given[i].id;
        const bool is_for_a_column = run->options[OPTION_COLUMNS] != NULL && (id == OPTION_UNITS || id == OPTION_FILL);
        if (seen[id] && !is_for_a_column) fail_usage(run, "--%s is given twice", options[id].name);
        seen[id] = true;
    }
    for (size_t i = 0; i < sizeof needs / sizeof needs[0]; i++) refuse_without(run, needs[i][0], needs[i][1]);
    for (size_t i = 0; i < sizeof excludes / sizeof excludes[0]; i++)
        refuse_together(run, excludes[i][0], excludes[i][1]);
}

/* Returns false if help was asked for. */
static bool parse_arguments(invocation *run, const command *chosen, int argc, char **argv) {
    struct option accepted[OPTION_COUNT + 2] = {{"help", no_argument, NULL, 'h'}};
    for (int i = 0, count = 1; i < OPTION_COUNT; i++)
        if (takes(chosen, (size_t)i))
            accepted[count++] = (struct option){options[i].name, options[i].value != NULL, NULL, FIRST_OPTION_CODE + i};
    run->given = allocate_zeroed(run, (size_t)argc, sizeof *run->given);
    /* Within a word such as -raw, optind has not moved on yet. */
    for (int code, at = optind; (code = getopt_long(argc, argv, "-:h", accepted, NULL)) != -1; at = optind) {
        const int id = code - FIRST_OPTION_CODE;
        if (code == 'h') return false;
        if (code == ':') fail_usage(run, "%s needs a value", argv[at]);
        if (code == '?' && optopt >= FIRST_OPTION_CODE)
            fail_usage(run, "--%s takes no value", options[optopt - FIRST_OPTION_CODE].name);
        if (code == '?') fail_usage(run, "unknown option %s", argv[at]);
        if (code == 1) take_path(run, chosen, optarg);
        else
            run->given[run->given_count++] =
                (given_option){(option_id)id, run->options[id] = optarg != NULL ? optarg : ""};
        if (id == OPTION_SET && optind == argc) fail_usage(run, "--set needs a key and a JSON value");
        if (id == OPTION_SET) run->set_value = argv[optind++];
    }
    check_options(run);
    while (optind < argc) take_path(run, chosen, argv[optind++]);
    if (takes_two_paths(chosen) && (run->second_path == NULL || *run->second_path == '\0'))
        fail_usage(run, chosen->run == run_diff ? "A and B are needed" : "FROM and TO are needed");
    if (run->path == NULL || *run->path == '\0') fail_usage(run, "PATH is missing");
    return true;
}

static const command *find_command(const invocation *run, const char *name) {
    for (size_t i = 0; i < COMMAND_COUNT; i++)
        if (strcmp(name, commands[i].name) == 0) return &commands[i];
    fail_usage(run, "unknown command \"%s\"", name);
}

int main(int argc, char **argv) {
    static invocation run;
    signal(SIGXFSZ, SIG_IGN); /* A limit on file size is then a failure like a full disk, which is tidied up. */
    if (argc < 2) fail_usage(&run, "the command is missing");
    if (strcmp(argv[1], "--version") == 0) {
        puts("zarr " ZARR_VERSION);
    } else if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 || strcmp(argv[1], "help") == 0) {
        if (argc > 2 && *argv[2] != '-') print_help(find_command(&run, argv[2]));
        else print_overview();
    } else {
        const command *chosen = find_command(&run, argv[1]);
        run.command = chosen->name;
        if (parse_arguments(&run, chosen, argc - 1, argv + 1)) chosen->run(&run);
        else print_help(chosen);
    }
    finish_output(&run);
    close_all(&run);
    end_progress(true);
    return EXIT_SUCCESS;
}
