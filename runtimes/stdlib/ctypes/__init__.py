"""ctypes as far as importing it goes. The sandbox has no native code to call, so any use is a gap and raises."""

import errno as _errno
import struct as _struct
from typing import NoReturn as _NoReturn

import _swegrade

# An environment lists ctypes as missing if it has a package that can do without, but calls it on finding it.
with open("/etc/swegrade/missing-modules", "rb") as _listing:
    if b"ctypes" in _listing.read().split():
        _swegrade.gap("module", "ctypes")
        raise ModuleNotFoundError("No module named 'ctypes'", name="ctypes")

__version__ = "1.1.0"
RTLD_LOCAL = DEFAULT_MODE = 0
RTLD_GLOBAL = 0x100


def _unsupported(*args: object, **kwargs: object) -> _NoReturn:
    _swegrade.gap("module", "ctypes")
    raise OSError(_errno.ENOSYS, "ctypes is not available in the swegrade sandbox")


class _Type(type):
    """Types can be named, subclassed and combined, as modules do while they are imported."""

    def __mul__(cls, length: int) -> type:
        return _Type(f"{cls.__name__}_Array_{length}", (Array,), {"_type_": cls, "_length_": length})

    __call__ = from_address = from_buffer = from_buffer_copy = from_param = in_dll = _unsupported


class _SimpleCData(metaclass=_Type):
    _type_: str


class Array(metaclass=_Type): ...


class Structure(metaclass=_Type): ...


class Union(metaclass=_Type): ...


class _Pointer(metaclass=_Type): ...


class _CFuncPtr(metaclass=_Type): ...


class CDLL(metaclass=_Type): ...


class PyDLL(CDLL): ...


class ArgumentError(Exception): ...


class LibraryLoader:
    def __init__(self, dlltype: type) -> None:
        self._dlltype = dlltype

    def __getattr__(self, name: str) -> _NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        _unsupported()


class _PythonApi:
    """Modules look its functions up while they are imported, and mostly never call them."""

    def __getattr__(self, name: str) -> object:
        return lambda *args: _unsupported()


_FORMATS = """
    bool:? char:c wchar:I byte:b ubyte:B short:h ushort:H int:i uint:I long:l ulong:L longlong:q ulonglong:Q
    int8:b uint8:B int16:h uint16:H int32:i uint32:I int64:q uint64:Q size_t:N ssize_t:n
    float:f double:d longdouble:d char_p:P wchar_p:P void_p:P voidp:P
"""
for _name, _format in (entry.split(":") for entry in _FORMATS.split()):
    globals()[f"c_{_name}"] = _Type(f"c_{_name}", (_SimpleCData,), {"_type_": _format})
py_object = _Type("py_object", (_SimpleCData,), {"_type_": "P"})


def sizeof(kind: object) -> int:
    if isinstance(kind, type) and issubclass(kind, _SimpleCData):
        return _struct.calcsize(kind._type_)
    _unsupported()


def POINTER(kind: type) -> type:
    return _Type(f"LP_{kind.__name__}", (_Pointer,), {"_type_": kind})


def CFUNCTYPE(*types: object, **options: object) -> type:
    return _Type("CFunctionType", (_CFuncPtr,), {})


PYFUNCTYPE = CFUNCTYPE
BigEndianStructure = LittleEndianStructure = Structure
cdll = LibraryLoader(CDLL)
pydll = LibraryLoader(PyDLL)
pythonapi = _PythonApi()
addressof = alignment = byref = cast = pointer = resize = memmove = memset = string_at = wstring_at = _unsupported
c_buffer = create_string_buffer = create_unicode_buffer = get_errno = set_errno = _unsupported
