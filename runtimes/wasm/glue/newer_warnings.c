/* Warnings that the interpreter or its library gives, and that an older official Python does not.
   A test that makes errors of warnings would otherwise fail a right answer. */
#include "project.h"

/* The first minor version to give each, and a part of its message. */
static const struct { int since; const char *text; } newer[] = {
#if PY_MINOR_VERSION == 9
    {6, "invalid escape sequence"},
    {6, "Flags not at the start of the expression"},
    {6, "deprecated, use a custom "},
    {6, "__package__ != __spec__.parent"},
    {6, "can't resolve package from __spec__"},
    {6, "__float__ returned non-float"},
    {6, "os.PathLike"},
    {6, "group id must be int"},
    {6, "unclosed scandir iterator"},
    {6, " is still running"},
    {6, "readmailcapfile is deprecated"},
    {7, "Using or importing the ABCs from 'collections'"},
    {7, "Possible nested set"},
    {7, "Possible set "},
    {7, "Plural value must be an integer"},
    {7, "Use 'locale.format_string()' instead"},
    {7, "`formatargspec` is deprecated"},
    {7, "MetaPathFinder.find_module() is deprecated"},
    {7, "PathEntryFinder.find_loader() is deprecated"},
    {7, "__complex__ returned non-complex"},
    {7, "too large to convert to C 16-bit"},
    {8, "an integer is required (got type"},
    {8, "is deprecated as of 3.8"},
    {8, "gettext() is deprecated"},
    {8, "codeset() is deprecated"},
    {8, "output_charset() is deprecated"},
    {8, "parameter codeset is deprecated"},
    {8, "\"@coroutine\" decorator is deprecated"},
    {8, "The loop argument is deprecated"},
    {8, "Using the default executor that is not"},
    {8, "on sockets returned from get_extra_info"},
    {8, "is deprecated; add visit_Constant"},
    {8, "Support for indexing FileInput"},
    {8, "__getitem__ method ignores"},
    {8, "The doctype() method of XMLParser is ignored"},
    {8, "line buffering (buffering=1) isn't supported"},
    {8, "unclosed running multiprocessing pool"},
    {8, "PY_SSIZE_T_CLEAN will be required"},
    {8, "bdist_wininst command is deprecated"},
    {9, "NotImplemented should not be used in a boolean"},
    {9, "Using factorial() with floats"},
    {9, "The *random* parameter to shuffle()"},
    {9, "Sampling from a set deprecated"},
    {9, "Seeding based on hashing"},
    {9, "The explicit passing of coroutine objects"},
    {9, "private variables, such as"},
    {9, "GzipFile was opened for writing"},
    {9, "Passing None for 's' to shlex.split()"},
    {9, "elem.copy() is deprecated"},
    {9, "_hqx() is deprecated"},
    {9, "the binhex module is deprecated"},
    {9, "The parser module is deprecated"},
    {9, "The symbol module is deprecated"},
    {9, "lib2to3 package is deprecated"},
    {9, "MailmanProxy is deprecated"},
    {9, "bdist_msi command is deprecated"},
#elif PY_MINOR_VERSION == 11
    {11, "removal in Python 3.13"},
    {11, "removed in Python 3.13"},
    {11, "invalid octal escape sequence"},
    {11, "The delegation of int() to __trunc__"},
    {11, "module 'sre_"},
    {11, "The re.template() function"},
    {11, "The re.TEMPLATE/re.T flag"},
    {11, "bad character in group name"},
    {11, "Nesting argument groups"},
    {11, "Nesting mutually exclusive groups"},
    {11, "LegacyInterpolation has been deprecated"},
    {11, "In 3.13 "},
    {11, "in 3.12 __contains__"},
    {11, "NamespaceLoader.module_repr()"},
    {11, "is deprecated. Use files() instead"},
    {11, "Use setlocale(), getencoding()"},
    {11, "Use locale.setlocale(locale.LC_ALL"},
    {11, "check_home argument is deprecated"},
    {11, "Unclosed file <tempfile.Spooled"},
    {11, "is deprecated, import directly from typing"},
    {11, "It is deprecated to return a value"},
    {11, "Task.set_name() was added"},
    {11, "urllib.parse.Quoter will be removed"},
#else
    {13, "' is passed as positional argument"},
    {13, "Parsing dates involving a day of month"},
    {13, "functools.partial will be a method descriptor"},
    {13, "This will become an error in Python 3.15"},
    {13, "Support for arbitrary keyword arguments is deprecated"},
    {13, "bool is used as a file descriptor"},
    {13, "unclosed database in"},
    {13, "Passing more than 1 positional argument to"},
    {13, "Passing keyword argument"},
    {13, "non-string key in the __dict__"},
    {13, "Assigning a code object of non-matching type"},
    {13, "The 'u' type code is deprecated"},
    {13, "Format specifier 'N' is deprecated"},
    {13, "Passing arguments to RLock"},
    {13, "The undocumented \"tarfile\" attribute"},
    {13, "The pydoc.ispackage() function"},
    {13, "String arguments are deprecated. Pass a Traversable"},
    {13, "PurePath.is_reserved() is deprecated"},
    {13, "glob.glob and pass a directory"},
    {13, "'ctypes.SetPointerType' is deprecated"},
    {13, "'http.server.CGIHTTPRequestHandler' is deprecated"},
    {13, "'java_ver' is deprecated"},
    {13, "'Wave_"},
    {13, "'typing.no_type_check_decorator' is deprecated"},
#endif
};

int swegrade_lacks_warning(PyObject *message) {
    if (swegrade_official_minor == PY_MINOR_VERSION || !PyUnicode_Check(message)) return 0;
    const char *text = PyUnicode_AsUTF8(message);
    if (!text) return PyErr_Clear(), 0;
    for (size_t i = 0; i < Py_ARRAY_LENGTH(newer); i++)
        if (swegrade_official_minor < newer[i].since && strstr(text, newer[i].text)) return 1;
    return 0;
}

/* Other code may use the same words for a warning of its own. */
int swegrade_lacks_library_warning(PyObject *message) {
    return side_of_frame(running_frame()) == LIBRARY && swegrade_lacks_warning(message);
}
