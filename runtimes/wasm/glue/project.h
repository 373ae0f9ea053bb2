/* Whose code is running. */
#pragma once
#include "frames.h"

enum Side { PROJECT, PACKAGE, LIBRARY, UNNAMED };

static inline int starts_with(const char *text, const char *start) { return !strncmp(text, start, strlen(start)); }

static inline enum Side side_of_file(PyObject *filename) {
    const char *path = ascii(filename);
    if (path[0] == '<') return starts_with(path, "<frozen ") ? LIBRARY : UNNAMED;
    if (starts_with(path, "/opt/")) return strstr(path, "/site-packages/") ? PACKAGE : LIBRARY;
    return starts_with(path, "/usr/") || starts_with(path, "/bin/") ? LIBRARY : PROJECT;
}

/* Code that was made of a string is its caller's. With no caller, it is that of `python -c`. */
static inline enum Side side_of_frame(Frame *frame) {
    enum Side side = UNNAMED;
    for (; frame && side == UNNAMED; frame = caller_of(frame)) side = side_of_file(code_of(frame)->co_filename);
    return side == UNNAMED ? PROJECT : side;
}

static inline int project_is_running(void) {
    Frame *frame = running_frame();
    return frame && side_of_frame(frame) == PROJECT;
}
