/* Mbed TLS over two bytearrays. stdlib/_tls.py moves the bytes and turns the negative codes into exceptions. */
#define PY_SSIZE_T_CLEAN
#include "Python.h"

#include <mbedtls/error.h>
#include <mbedtls/ssl.h>
#include <mbedtls/x509_crt.h>
#include <sys/random.h>

typedef struct {
    mbedtls_ssl_context tls;
    mbedtls_ssl_config config;
    mbedtls_x509_crt trusted, chain;
    mbedtls_pk_context key;
    PyObject *incoming, *outgoing;
} Session;

static int fill_randomly(void *unused, unsigned char *buffer, size_t length) {
    return getrandom(buffer, length, 0) == length ? 0 : MBEDTLS_ERR_ERROR_GENERIC_ERROR;
}

static int append_outgoing(void *opaque, const unsigned char *data, size_t length) {
    PyObject *buffer = ((Session *)opaque)->outgoing;
    Py_ssize_t end = PyByteArray_GET_SIZE(buffer);
    if (PyByteArray_Resize(buffer, end + length) < 0) return PyErr_Clear(), MBEDTLS_ERR_SSL_ALLOC_FAILED;
    memcpy(PyByteArray_AS_STRING(buffer) + end, data, length);
    return length;
}

static int take_incoming(void *opaque, unsigned char *data, size_t room) {
    PyObject *buffer = ((Session *)opaque)->incoming;
    size_t length = Py_MIN(room, (size_t)PyByteArray_GET_SIZE(buffer));
    if (length == 0) return MBEDTLS_ERR_SSL_WANT_READ;
    memcpy(data, PyByteArray_AS_STRING(buffer), length);
    if (PySequence_DelSlice(buffer, 0, length) < 0) return PyErr_Clear(), MBEDTLS_ERR_SSL_ALLOC_FAILED;
    return length;
}

static void release(PyObject *capsule) {
    Session *session = PyCapsule_GetPointer(capsule, "session");
    mbedtls_ssl_free(&session->tls);
    mbedtls_ssl_config_free(&session->config);
    mbedtls_x509_crt_free(&session->trusted);
    mbedtls_x509_crt_free(&session->chain);
    mbedtls_pk_free(&session->key);
    Py_DECREF(session->incoming);
    Py_DECREF(session->outgoing);
    PyMem_Free(session);
}

static int to_session(PyObject *capsule, Session **session) {
    return (*session = PyCapsule_GetPointer(capsule, "session")) != NULL;
}

/* Mbed TLS counts the final NUL of a PEM text. */
#define PEM(text) (const unsigned char *)(text), strlen(text) + 1

static int set_up(Session *s, int serves, int verifies, const char *host, const char *trusted, const char *identity) {
    int role = serves ? MBEDTLS_SSL_IS_SERVER : MBEDTLS_SSL_IS_CLIENT, code;
    if ((code = mbedtls_ssl_config_defaults(&s->config, role, MBEDTLS_SSL_TRANSPORT_STREAM, 0))) return code;
    mbedtls_ssl_conf_rng(&s->config, fill_randomly, NULL);
    /* The caller reads the findings and decides, since it may not care about the host's name. */
    mbedtls_ssl_conf_authmode(&s->config, verifies ? MBEDTLS_SSL_VERIFY_OPTIONAL : MBEDTLS_SSL_VERIFY_NONE);
    /* A bundle may hold certificates of kinds that are not built; those are just not trusted. */
    mbedtls_x509_crt_parse(&s->trusted, PEM(trusted));
    mbedtls_ssl_conf_ca_chain(&s->config, &s->trusted, NULL);
    if (*identity) {
        if ((code = mbedtls_x509_crt_parse(&s->chain, PEM(identity)))) return -abs(code);
        if ((code = mbedtls_pk_parse_key(&s->key, PEM(identity), NULL, 0, fill_randomly, NULL))) return code;
        if ((code = mbedtls_ssl_conf_own_cert(&s->config, &s->chain, &s->key))) return code;
    }
    if ((code = mbedtls_ssl_setup(&s->tls, &s->config))) return code;
    mbedtls_ssl_set_bio(&s->tls, s, append_outgoing, take_incoming, NULL);
    return mbedtls_ssl_set_hostname(&s->tls, host);
}

static PyObject *session(PyObject *module, PyObject *args) {
    int serves, verifies;
    const char *host, *trusted, *identity;
    PyObject *incoming, *outgoing;
    if (!PyArg_ParseTuple(args, "ppzyyYY", &serves, &verifies, &host, &trusted, &identity, &incoming, &outgoing))
        return NULL;
    /* Zeroing is all that Mbed TLS's initialisers do to these. */
    Session *session = PyMem_Calloc(1, sizeof(Session));
    if (!session) return PyErr_NoMemory();
    PyObject *capsule = PyCapsule_New(session, "session", release);
    if (!capsule) return PyMem_Free(session), NULL;
    Py_INCREF(session->incoming = incoming);
    Py_INCREF(session->outgoing = outgoing);
    return Py_BuildValue("iN", set_up(session, serves, verifies, host, trusted, identity), capsule);
}

static PyObject *handshake(PyObject *module, PyObject *capsule) {
    Session *s;
    return to_session(capsule, &s) ? PyLong_FromLong(mbedtls_ssl_handshake(&s->tls)) : NULL;
}

static PyObject *say_goodbye(PyObject *module, PyObject *capsule) {
    Session *s;
    return to_session(capsule, &s) ? PyLong_FromLong(mbedtls_ssl_close_notify(&s->tls)) : NULL;
}

static PyObject *pending(PyObject *module, PyObject *capsule) {
    Session *s;
    return to_session(capsule, &s) ? PyLong_FromLong(mbedtls_ssl_get_bytes_avail(&s->tls)) : NULL;
}

static PyObject *read_into(PyObject *module, PyObject *args) {
    Session *s;
    Py_buffer buffer;
    if (!PyArg_ParseTuple(args, "O&w*", to_session, &s, &buffer)) return NULL;
    int code = mbedtls_ssl_read(&s->tls, buffer.buf, buffer.len);
    PyBuffer_Release(&buffer);
    return PyLong_FromLong(code == MBEDTLS_ERR_SSL_PEER_CLOSE_NOTIFY ? 0 : code);
}

static PyObject *write_from(PyObject *module, PyObject *args) {
    Session *s;
    Py_buffer buffer;
    if (!PyArg_ParseTuple(args, "O&y*", to_session, &s, &buffer)) return NULL;
    int code = mbedtls_ssl_write(&s->tls, buffer.buf, buffer.len);
    PyBuffer_Release(&buffer);
    return PyLong_FromLong(code);
}

static PyObject *peer(PyObject *module, PyObject *capsule) {
    Session *s;
    if (!to_session(capsule, &s)) return NULL;
    const mbedtls_x509_crt *certificate = mbedtls_ssl_get_peer_cert(&s->tls);
    return Py_BuildValue("y#kz", certificate ? certificate->raw.p : NULL, certificate ? certificate->raw.len : 0,
                         (unsigned long)mbedtls_ssl_get_verify_result(&s->tls), mbedtls_ssl_get_ciphersuite(&s->tls));
}

static PyObject *describe(PyObject *module, PyObject *code) {
    char text[200];
    mbedtls_strerror(PyLong_AsLong(code), text, sizeof text);
    return PyErr_Occurred() ? NULL : PyUnicode_FromString(text);
}

static PyObject *self_signed(PyObject *module, PyObject *args) {
    const char *subject;
    if (!PyArg_ParseTuple(args, "s", &subject)) return NULL;
    unsigned char certificate[2000], secret[1000], serial = 1;
    mbedtls_pk_context key;
    mbedtls_x509write_cert writer;
    mbedtls_pk_init(&key);
    mbedtls_x509write_crt_init(&writer);
    mbedtls_x509write_crt_set_subject_key(&writer, &key);
    mbedtls_x509write_crt_set_issuer_key(&writer, &key);
    mbedtls_x509write_crt_set_md_alg(&writer, MBEDTLS_MD_SHA256);
    int failed = mbedtls_pk_setup(&key, mbedtls_pk_info_from_type(MBEDTLS_PK_ECKEY))
                 || mbedtls_ecp_gen_key(MBEDTLS_ECP_DP_SECP256R1, mbedtls_pk_ec(key), fill_randomly, NULL)
                 || mbedtls_x509write_crt_set_subject_name(&writer, subject)
                 || mbedtls_x509write_crt_set_issuer_name(&writer, subject)
                 || mbedtls_x509write_crt_set_serial_raw(&writer, &serial, 1)
                 || mbedtls_x509write_crt_set_validity(&writer, "20200101000000", "20400101000000")
                 || mbedtls_x509write_crt_pem(&writer, certificate, sizeof certificate, fill_randomly, NULL)
                 || mbedtls_pk_write_key_pem(&key, secret, sizeof secret);
    mbedtls_x509write_crt_free(&writer);
    mbedtls_pk_free(&key);
    if (failed) return PyErr_Format(PyExc_ValueError, "no certificate can be made for %s", subject);
    return Py_BuildValue("yy", certificate, secret);
}

static PyMethodDef methods[] = {
    {"session", session, METH_VARARGS},
    {"handshake", handshake, METH_O},
    {"say_goodbye", say_goodbye, METH_O},
    {"pending", pending, METH_O},
    {"read_into", read_into, METH_VARARGS},
    {"write", write_from, METH_VARARGS},
    {"peer", peer, METH_O},
    {"describe", describe, METH_O},
    {"self_signed", self_signed, METH_VARARGS},
    {NULL},
};

PyMODINIT_FUNC PyInit__swegrade_tls(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_swegrade_tls", NULL, 0, methods};
    return PyModule_Create(&definition);
}
