/* dlopen and its kin. The kernel does the linking, in kernel/loader.rs; this finds files and keeps their scopes. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lock.h"
#include "pthread_impl.h"
#include "sandbox.h"

enum { REPLY_BYTES = 4096, LONGEST_SCOPE = 256, MOST_DEPTH = 32 };

/* The kernel's handles of the libraries in which a symbol is sought, in order. */
struct scope {
    int count, handles[LONGEST_SCOPE];
};

struct library {
    struct library *next;
    ino_t file;
    /* Itself, and all that it needs. */
    struct scope scope;
};

/* The interpreter, whose handle is 0, and whatever was loaded with RTLD_GLOBAL. */
static struct library program = {.scope.count = 1};
static volatile int lock[1];
static pthread_t lock_holder;

/* The interpreter holds all that these do officially. */
static const char BUILT_IN[] = " libc.so.6 libm.so.6 libdl.so.2 libpthread.so.0 librt.so.1 libutil.so.1 libcrypt.so.1 ";
/* The official images have these, and we have not. */
static const char OFFICIAL[] = " libbz2 libcrypto libcurl libexpat libffi libgcc_s libgmp libgomp libjpeg liblzma "
                               "libncurses libncursesw libreadline libselinux libsqlite3 libssl libstdc++ libtiff "
                               "libtinfo libuuid libz ";

static int is_among(const char *words, const char *word, int length) {
    char spaced[NAME_MAX + 3];
    return snprintf(spaced, sizeof spaced, " %.*s ", length, word) < sizeof spaced && strstr(words, spaced);
}

static void *fail(const char *format, ...) {
    pthread_t self = __pthread_self();
    va_list rest;
    va_start(rest, format);
    free(self->dlerror_buf);
    if (vasprintf(&self->dlerror_buf, format, rest) < 0) self->dlerror_buf = NULL;
    self->dlerror_flag = 1;
    va_end(rest);
    return NULL;
}

char *dlerror(void) {
    pthread_t self = __pthread_self();
    return self->dlerror_flag ? (self->dlerror_flag = 0, self->dlerror_buf) : NULL;
}

static int extend(struct scope *scope, const struct scope *more) {
    for (int i = 0, at; i < more->count; i++) {
        for (at = 0; at < scope->count && scope->handles[at] != more->handles[i];) at++;
        if (at == LONGEST_SCOPE) return 0;
        if (at == scope->count) scope->handles[scope->count++] = more->handles[i];
    }
    return 1;
}

static void *find(const struct scope *scope, const char *name) {
    for (int i = 0; i < scope->count; i++) {
        long address = __syscall(SANDBOX_FIND_SYMBOL, scope->handles[i], name);
        if (address >= 0) return (void *)address;
    }
    return NULL;
}

/* Looks beside the library that needs it, if one does, and then where packages put theirs. */
static int open_file(const char *name, const char *needer, char path[PATH_MAX]) {
    const char *slash = needer ? strrchr(needer, '/') : NULL;
    int file = -1;
    if (strchr(name, '/')) return snprintf(path, PATH_MAX, "%s", name), open(name, O_RDONLY | O_CLOEXEC);
    if (slash) snprintf(path, PATH_MAX, "%.*s/%s", (int)(slash - needer), needer, name), file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) snprintf(path, PATH_MAX, "/usr/local/lib/%s", name), file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0 && is_among(OFFICIAL, name, strcspn(name, "."))) sandbox_gap("library", name);
    return file;
}

static struct library *open_library(const char *name, int mode, const char *needer, int depth);

static struct library *load(int file, ino_t identity, const char *path, int depth) {
    union {
        struct { unsigned size, alignment; char needed[]; };
        char reason[REPLY_BYTES];
    } reply = {.reason = "cannot be loaded"};
    if (depth > MOST_DEPTH) return fail("%s: its libraries need each other", path);
    if (__syscall(SANDBOX_DESCRIBE_LIBRARY, file, &reply) < 0) return fail("%s: %s", path, reply.reason);
    struct scope needs = {0}, visible = program.scope;
    for (const char *name = reply.needed; *name; name += strlen(name) + 1) {
        struct library *needed = open_library(name, RTLD_LOCAL, path, depth + 1);
        if (!needed) return NULL;
        if (!extend(&needs, &needed->scope) || !extend(&visible, &needs)) return fail("%s: too many libraries", path);
    }
    struct library *library = calloc(1, sizeof *library + reply.size + reply.alignment);
    if (!library) return fail("%s: %s", path, strerror(ENOMEM));
    uintptr_t base = ((uintptr_t)(library + 1) + reply.alignment - 1) & -(uintptr_t)reply.alignment;
    strcpy(reply.reason, "cannot be loaded");
    long handle = __syscall(SANDBOX_LOAD_LIBRARY, file, base, visible.handles, visible.count, &reply);
    if (handle < 0) return free(library), fail("%s: %s", path, reply.reason);

    *library = (struct library){program.next, identity, {1, {handle}}};
    program.next = library;
    void (*relocate)(void) = find(&library->scope, "__wasm_apply_data_relocs");
    void (*construct)(void) = find(&library->scope, "__wasm_call_ctors");
    extend(&library->scope, &needs);
    if (relocate) relocate();
    if (construct) construct();
    return library;
}

static struct library *open_library(const char *name, int mode, const char *needer, int depth) {
    const char *slash = strrchr(name, '/'), *last = slash ? slash + 1 : name;
    if (!*name || is_among(BUILT_IN, last, strlen(last))) return &program;
    char path[PATH_MAX];
    struct stat status;
    int file = open_file(name, needer, path);
    if (file < 0 || fstat(file, &status)) return fail("%s: cannot open shared object file: %s", name, strerror(errno));
    struct library *library = program.next;
    while (library && library->file != status.st_ino) library = library->next;
    if (!library && !(mode & RTLD_NOLOAD)) library = load(file, status.st_ino, path, depth);
    close(file);
    if (library && mode & RTLD_GLOBAL && !extend(&program.scope, &library->scope)) return fail("%s: too many libraries", name);
    return library;
}

void *dlopen(const char *name, int mode) {
    /* A constructor may itself call dlopen. */
    int is_nested = lock_holder == __pthread_self();
    if (!is_nested) __lock(lock), lock_holder = __pthread_self();
    struct library *library = open_library(name ? name : "", mode, NULL, 0);
    if (!is_nested) lock_holder = NULL, __unlock(lock);
    return library;
}

void *dlsym(void *restrict handle, const char *restrict name) {
    struct library *library = handle == RTLD_DEFAULT || handle == RTLD_NEXT ? &program : handle;
    /* Officially, every library needs libc. */
    void *address = find(&library->scope, name);
    if (!address) address = find(&(struct scope){.count = 1}, name);
    /* Python's own are all there. Code that inspects any object looks for names like _pytestfixturefunction. */
    if (!address && library == &program && *name != '_' && strncmp(name, "Py", 2)) sandbox_gap("symbol", name);
    return address ? address : fail("undefined symbol: %s", name);
}

/* Nothing is ever unloaded, as in musl's own. */
int dlclose(void *handle) { return 0; }
int dladdr(const void *address, Dl_info *info) { return 0; }

/* Programs ask this to tell which libc they have, and ours stands in for that of the official images. */
const char *gnu_get_libc_version(void) { return "2.35"; }
