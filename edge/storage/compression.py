"""Health messages are so alike that one of them, as a preset dictionary, shrinks the rest well."""

import zlib


def deflate(payload: bytes, dictionary: bytes) -> bytes:
    deflater = zlib.compressobj(zdict=dictionary)
    return deflater.compress(payload) + deflater.flush()


def inflate(body: bytes, dictionary: bytes) -> bytes:
    """Raises zlib.error if it is damaged."""
    inflater = zlib.decompressobj(zdict=dictionary)
    payload = inflater.decompress(body)
    if not inflater.eof:
        raise zlib.error("cut short")
    return payload
