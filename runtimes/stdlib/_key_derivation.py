"""hashlib's pbkdf2_hmac and scrypt, which stock CPython takes from OpenSSL."""

import operator

import _swegrade_kdf

_OPENSSL_MEMORY_LIMIT = 32 << 20


def pbkdf2_hmac(hash_name: str, password: bytes, salt: bytes, iterations: int, dklen: "int | None" = None) -> bytes:
    """Password based key derivation function 2 (PKCS #5 v2.0) with HMAC as pseudorandom function."""
    import hashlib
    import hmac

    sample = hashlib.new(hash_name)
    password, salt = bytes(memoryview(password)), bytes(memoryview(salt))
    if operator.index(iterations) < 1:
        raise ValueError("iteration value must be greater than 0.")
    length = sample.digest_size if dklen is None else operator.index(dklen)
    if length < 1:
        raise ValueError("key length must be greater than 0.")
    if len(password) > sample.block_size:
        password = hashlib.new(hash_name, password).digest()
    keyed = hmac.new(password, digestmod=hash_name)

    def sign(message: bytes) -> bytes:
        signer = keyed.copy()
        signer.update(message)
        return signer.digest()

    def block(number: int) -> bytes:
        link = sign(salt + number.to_bytes(4, "big"))
        if sample.name in ("sha1", "sha256"):
            return _swegrade_kdf.pbkdf2_block(password.ljust(64, b"\0"), link, iterations)
        total = int.from_bytes(link, "big")
        for _ in range(iterations - 1):
            link = sign(link)
            total ^= int.from_bytes(link, "big")
        return total.to_bytes(len(link), "big")

    return b"".join(block(number + 1) for number in range(-(-length // sample.digest_size)))[:length]


def scrypt(password: bytes, *, salt: bytes, n: int, r: int, p: int, maxmem: int = 0, dklen: int = 64) -> bytes:
    """scrypt password-based key derivation function."""
    n, r, p, maxmem = map(operator.index, (n, r, p, maxmem))
    if n < 2 or n & (n - 1):
        raise ValueError("n must be a power of 2.")
    if not 0 <= maxmem < 2**31:
        raise ValueError(f"maxmem must be positive and smaller than {2**31 - 1}")
    if r < 1 or p < 1 or n.bit_length() > 16 * r:
        raise ValueError("Invalid parameter combination for n, r, p, maxmem.")
    size = 128 * r
    if size * (n + 2 + p) > (maxmem or _OPENSSL_MEMORY_LIMIT):
        raise ValueError("[digital envelope routines] memory limit exceeded")
    blocks = pbkdf2_hmac("sha256", password, salt, 1, p * size)
    mixed = b"".join(_swegrade_kdf.scrypt_mix(blocks[at : at + size], n) for at in range(0, len(blocks), size))
    return pbkdf2_hmac("sha256", password, mixed, 1, dklen)
