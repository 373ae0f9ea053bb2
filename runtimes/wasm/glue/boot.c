/* How a process begins. Where it can, it takes over an image: the memory of a clean guest in which Python has started.
   Python then reads its configuration anew, and finds its types and first modules already made. */
#include "files.h"
#include "pycore_pathconfig.h"
#include "pycore_runtime.h"

enum { SANDBOX_TAKE_IMAGE = SANDBOX_SETTLE + 1 };

void _start(void), swegrade_begin_thrift(void);
extern const char *_PyImport_DynLoadFiletab[];
extern char __global_base;

int swegrade_is_in_image;

/* What an image has imported that a folder of PYTHONPATH would supply instead. */
static const char *const modules[] = {
    "encodings", "codecs", "io", "abc", "os", "stat", "posixpath", "genericpath", "_collections_abc", "_sitebuiltins",
};

/* Python reads these only after the point at which an image is made. */
static const char late_options[] = "bBEIPqsSu";
static const char *const late_variables[] = {
    "PYTHONDONTWRITEBYTECODE=", "PYTHONIOENCODING=", "PYTHONNOUSERSITE=", "PYTHONPATH=", "PYTHONUNBUFFERED=",
    "PYTHONUSERBASE=", "PYTHONWARNINGS=",
};

static int has_late_options(char **arguments, int *has_site) {
    for (; *arguments && arguments[0][0] == '-'; arguments++) {
        const char *letters = *arguments + 1;
        size_t count = strspn(letters, late_options);
        if (memchr(letters, 'S', count)) *has_site = 0;
        if (letters[count] == 'c' || letters[count] == 'm' || !*letters) return 1;
        if (letters[count] && letters[count] != 'W') return 0;
        if (letters[count] && !letters[count + 1] && !*++arguments) return 0;
    }
    return 1;
}

static int has_late_variables(void) {
    for (char **variable = environ; *variable; variable++) {
        int is_late = strncmp(*variable, "PYTHON", strlen("PYTHON"));
        for (size_t i = 0; i < Py_ARRAY_LENGTH(late_variables); i++)
            is_late |= !strncmp(*variable, late_variables[i], strlen(late_variables[i]));
        if (!is_late) return 0;
    }
    return 1;
}

static int type_in(const char *folder, int length, const char *name, const char *ending) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s%s%s%s", length ? length : 1, length ? folder : ".", *name ? "/" : "", name, ending);
    return type_at(path);
}

static int may_shadow(const char *folder, int length) {
    int type = type_in(folder, length, "", ""), is_found = type && type != S_IFDIR;
    for (size_t i = 0; type && i < Py_ARRAY_LENGTH(modules); i++) {
        const char *name = modules[i];
        is_found |= type_in(folder, length, name, "") || type_in(folder, length, name, ".py") || type_in(folder, length, name, ".pyc");
        for (const char **ending = _PyImport_DynLoadFiletab; *ending; ending++) is_found |= type_in(folder, length, name, *ending);
    }
    return is_found;
}

static int has_own_modules(void) {
    const char *path = getenv("PYTHONPATH");
    for (int length; path; path = path[length] ? path + length + 1 : NULL)
        if (may_shadow(path, length = strcspn(path, ":"))) return 1;
    return 0;
}

static void must(int succeeded) {
    if (!succeeded) Py_FatalError("in the image of the interpreter");
}

static int print_image(int has_site) {
    /* A named zone would be mapped, and an image holds only the data and the heap. */
    setenv("TZ", "UTC0", 1);
    PyConfig config;
    PyConfig_InitPythonConfig(&config);
    config.site_import = config.install_signal_handlers = 0;
    must(!PyStatus_Exception(Py_InitializeFromConfig(&config)));
    must(!has_site || (PyImport_ImportModule("os") && PyImport_ImportModule("_sitebuiltins")));

    swegrade_is_in_image = 1;
    long size = __wasm_syscall(SYS_brk, 0, 0, 0, 0, 0, 0) - (long)&__global_base;
    _Exit(write(STDOUT_FILENO, &__global_base, size) != size);
}

/* `os.environ` keeps its items in this same dict. */
static void read_variables(void) {
    PyObject *posix = PyImport_ImportModule("posix"), *variables = posix ? PyObject_GetAttrString(posix, "environ") : NULL;
    must(variables != NULL);
    PyDict_Clear(variables);
    for (char **variable = environ; *variable; variable++) {
        const char *equals = strchr(*variable, '=');
        if (!equals) continue;
        PyObject *name = PyBytes_FromStringAndSize(*variable, equals - *variable), *value = PyBytes_FromString(equals + 1);
        must(name && value && PyDict_SetDefault(variables, name, value));
        Py_DECREF(name), Py_DECREF(value);
    }
    Py_DECREF(variables), Py_DECREF(posix);

    PyObject *time = PyImport_ImportModule("time");
    must(time && PyObject_CallMethod(time, "tzset", NULL));
    Py_DECREF(time);
}

/* Undoes what the image knows of the process that made it. */
static void leave_image(int count, char **arguments) {
    PyPreConfig preconfig;
    PyPreConfig_InitPythonConfig(&preconfig);
    _PyRuntime.preinitialized = _PyRuntime.core_initialized = 0;
    must(!PyStatus_Exception(Py_PreInitializeFromBytesArgs(&preconfig, count, arguments)));
    _PyRuntime.core_initialized = 1;
    swegrade_begin_thrift();
    read_variables();
    _PyPathConfig_ClearGlobal();
    _PyRuntime.initialized = 0;
}

int main(int count, char **arguments) {
    int has_site = 1;
    if (swegrade_is_in_image) {
        leave_image(count, arguments);
    } else if (count && has_late_options(arguments + 1, &has_site) && has_late_variables() && !has_own_modules()
               && !__wasm_syscall(SANDBOX_TAKE_IMAGE, has_site, 0, 0, 0, 0, 0)) {
        /* The arguments and variables went with the old heap. This reads them again, and calls `main`. */
        _start();
    } else {
        swegrade_read_official_minor();
        if (count > 1 && !strcmp(arguments[count - 1], "--print-image") && count == 3 - has_site) return print_image(has_site);
    }
    return Py_BytesMain(count, arguments);
}
