/* Hashes a syntax tree, to tell whether what is compiled still says what was parsed.

   pytest turns `assert f(x) == 1` into assignments to variables whose names begin with "@", and then
   `if not @py_assert3: ...; raise`. Here such a variable stands for its value, and such an `if` for the `assert`. */
#include "frames.h"
#include "pycore_pyhash.h"

#if PY_MINOR_VERSION >= 12
#include "pycore_long.h"
#define ob_digit long_value.ob_digit
#endif

enum { MOST_DEPTH = 2000, MOST_VISITS = 5000000, TEMPORARIES = 256 };
enum { ASSERTION = 1, AND, OR, COMPARISON, LIST };

/* The GIL is held throughout, and no Python code runs. */
static struct { uint64_t name, value; } temporaries[TEMPORARIES];
static int depth, visits;

static uint64_t hash_of(PyObject *node);

static uint64_t mix(uint64_t a, uint64_t b) { return _Py_KeyedHash(a, (const char *)&b, sizeof b); }
static uint64_t join(uint64_t kind, uint64_t a, uint64_t b) { return mix(mix(kind, a), b); }

static uint64_t hash_of_string(PyObject *string) {
    if (!PyUnicode_IS_READY(string)) return 0;
    int width = PyUnicode_KIND(string);
    return _Py_KeyedHash(width, PyUnicode_DATA(string), width * PyUnicode_GET_LENGTH(string));
}

static int is(PyObject *node, const char *kind) { return node && !strcmp(Py_TYPE(node)->tp_name, kind); }

static PyObject *fields_of(PyObject *node) {
    Py_ssize_t offset = node ? Py_TYPE(node)->tp_dictoffset : 0;
    return offset > 0 ? *(PyObject **)((char *)node + offset) : NULL;
}

static PyObject *field(PyObject *node, const char *name) { return witness_item(fields_of(node), name); }
static Py_ssize_t length(PyObject *list) { return list && PyList_Check(list) ? PyList_GET_SIZE(list) : 0; }
static PyObject *item(PyObject *list, Py_ssize_t i) { return i >= 0 && i < length(list) ? PyList_GET_ITEM(list, i) : NULL; }

/* The place of a variable such as "@py_assert3" in `temporaries`, or -1 for any other node. */
static int temporary(PyObject *node) {
    const char *name = is(node, "Name") ? ascii(field(node, "id")) : "";
    return name[0] == '@' ? strtoul(name + strcspn(name, "0123456789"), NULL, 10) % TEMPORARIES : -1;
}

static int assigns_temporaries(PyObject *statement) {
    PyObject *targets = is(statement, "Assign") ? field(statement, "targets") : NULL;
    for (Py_ssize_t i = 0; i < length(targets); i++)
        if (temporary(item(targets, i)) < 0) return 0;
    return length(targets) > 0;
}

static int is_plain_if(PyObject *statement) { return is(statement, "If") && !length(field(statement, "orelse")); }

/* Whether the first `count` statements can only go on to the next or raise. */
static int falls_through(PyObject *body, Py_ssize_t count) {
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *statement = item(body, i);
        if (is_plain_if(statement)) {
            PyObject *inner = field(statement, "body");
            if (!falls_through(inner, length(inner))) return 0;
        } else if (!assigns_temporaries(statement) && !is(statement, "Expr") && !is(statement, "ImportFrom")) {
            return 0;
        }
    }
    return 1;
}

static PyObject *negated(PyObject *node) {
    return is(node, "UnaryOp") && is(field(node, "op"), "Not") ? field(node, "operand") : NULL;
}

/* What a statement asserts, in either form, or NULL. */
static PyObject *asserted_by(PyObject *statement) {
    if (is(statement, "Assert")) return field(statement, "test");
    if (!is_plain_if(statement)) return NULL;
    PyObject *body = field(statement, "body");
    Py_ssize_t last = length(body) - 1;
    int fails = is(item(body, last), "Raise") && assigns_temporaries(item(body, last - 1)) && falls_through(body, last);
    return fails ? negated(field(statement, "test")) : NULL;
}

/* pytest's own imports, and the warning that versions 4 and 5 give for `assert None`. */
static int is_aside(PyObject *statement) {
    if (is(statement, "Import")) return ascii(field(item(field(statement, "names"), 0), "asname"))[0] == '@';
    PyObject *body = is_plain_if(statement) ? field(statement, "body") : NULL;
    return !strcmp(ascii(field(item(body, 0), "module")), "_pytest.warning_types") && falls_through(body, length(body));
}

static int take_temporaries(PyObject *list, Py_ssize_t index);

/* `a and b` is written `@r = a; if a: @r = b`, and `a or b` likewise with `if not a`. */
static int take_junction(PyObject *before, PyObject *statement) {
    if (!is_plain_if(statement) || !assigns_temporaries(before) || asserted_by(statement)) return 0;
    int place = temporary(item(field(before, "targets"), 0));
    PyObject *test = field(statement, "test"), *body = field(statement, "body");
    uint64_t first = temporaries[place].value;
    int kind = hash_of(test) == first ? AND : hash_of(negated(test)) == first ? OR : 0;
    for (Py_ssize_t i = 0; kind && i < length(body); i++)
        if (!take_temporaries(body, i)) return 0;
    if (kind) temporaries[place].value = join(kind, first, temporaries[place].value);
    return kind;
}

/* If this statement only works out temporaries, notes their values. */
static int take_temporaries(PyObject *list, Py_ssize_t index) {
    PyObject *statement = item(list, index);
    if (!assigns_temporaries(statement)) return take_junction(item(list, index - 1), statement);
    PyObject *targets = field(statement, "targets");
    uint64_t value = hash_of(field(statement, "value"));
    for (Py_ssize_t i = 0; i < length(targets); i++) {
        PyObject *target = item(targets, i);
        temporaries[temporary(target)].name = hash_of_string(field(target, "id"));
        temporaries[temporary(target)].value = value;
    }
    return 1;
}

static uint64_t hash_of_list(PyObject *list) {
    uint64_t hash = LIST;
    for (Py_ssize_t i = 0; i < length(list); i++) {
        if (is_aside(item(list, i)) || take_temporaries(list, i)) continue;
        PyObject *asserted = asserted_by(item(list, i));
        hash = asserted ? join(ASSERTION, hash, hash_of(asserted)) : mix(hash, hash_of(item(list, i)));
    }
    return hash;
}

static uint64_t hash_of_junction(PyObject *node) {
    PyObject *values = field(node, "values");
    int kind = is(field(node, "op"), "And") ? AND : OR;
    uint64_t hash = hash_of(item(values, length(values) - 1));
    for (Py_ssize_t i = length(values) - 2; i >= 0; i--) hash = join(kind, hash_of(item(values, i)), hash);
    return hash;
}

/* `a < b < c` counts as `a < b and b < c`. */
static uint64_t hash_of_comparison(PyObject *node) {
    PyObject *operators = field(node, "ops"), *operands = field(node, "comparators");
    Py_ssize_t last = length(operators) - 1;
    uint64_t hash = 0, right = hash_of(item(operands, last));
    for (Py_ssize_t i = last; i >= 0; i--) {
        uint64_t left = hash_of(i ? item(operands, i - 1) : field(node, "left"));
        uint64_t link = join(mix(COMPARISON, hash_of(item(operators, i))), left, right);
        hash = i == last ? link : join(AND, link, hash);
        right = left;
    }
    return hash;
}

static int says_nothing(const char *name) {
    return strstr(name, "lineno") || strstr(name, "col_offset") || !strcmp(name, "ctx") || !strcmp(name, "kind");
}

/* The fields are summed, since a node that Python code made has them in another order. */
static uint64_t hash_of_fields(PyObject *node) {
    uint64_t sum = 0;
    PyObject *fields = fields_of(node), *name, *value;
    for (Py_ssize_t at = 0; fields && PyDict_Next(fields, &at, &name, &value);)
        if (PyUnicode_Check(name) && value != Py_None && !says_nothing(ascii(name)))
            sum += mix(hash_of_string(name), hash_of(value));
    return sum;
}

static uint64_t hash_of_value(PyObject *node) {
    if (PyBytes_Check(node)) return _Py_KeyedHash(0, PyBytes_AS_STRING(node), PyBytes_GET_SIZE(node));
    if (PyFloat_Check(node)) return _Py_KeyedHash(0, (const char *)&((PyFloatObject *)node)->ob_fval, sizeof(double));
    if (PyComplex_Check(node)) return _Py_KeyedHash(0, (const char *)&((PyComplexObject *)node)->cval, sizeof(Py_complex));
    if (!PyLong_Check(node)) return hash_of_fields(node);
    PyLongObject *number = (PyLongObject *)node;
    return _Py_KeyedHash(_PyLong_Sign(node), (const char *)number->ob_digit, SWEGRADE_DIGITS(number) * sizeof(digit));
}

static uint64_t hash_of_node(PyObject *node) {
    if (PyUnicode_Check(node)) return hash_of_string(node);
    if (PyList_Check(node)) return hash_of_list(node);
    if (is(node, "BoolOp")) return hash_of_junction(node);
    if (is(node, "Compare")) return hash_of_comparison(node);
    int place = temporary(node);
    if (place >= 0 && temporaries[place].name == hash_of_string(field(node, "id"))) return temporaries[place].value;
    const char *kind = Py_TYPE(node)->tp_name;
    return _Py_KeyedHash(hash_of_value(node), kind, strlen(kind));
}

static uint64_t hash_of(PyObject *node) {
    if (depth >= MOST_DEPTH) visits = MOST_VISITS;
    if (!node || visits >= MOST_VISITS) return 0;
    visits++, depth++;
    uint64_t hash = hash_of_node(node);
    depth--;
    return hash;
}

uint64_t witness_tree_hash(PyObject *tree) {
    memset(temporaries, 0, sizeof temporaries);
    visits = 0;
    uint64_t hash = hash_of(tree);
    return visits < MOST_VISITS ? hash : 0;
}
