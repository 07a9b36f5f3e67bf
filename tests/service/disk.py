"""What a card does to files."""

import resource
from contextlib import contextmanager

PAGE_BYTES = 4096


@contextmanager
def files_limited_to(size_bytes):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size_bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def _changing(change):
    def spoil(path, share):
        if content := path.exists() and bytearray(path.read_bytes()):
            path.write_bytes(change(content, int(share * len(content))))

    return spoil


def _blank_page(content, at):
    at -= at % PAGE_BYTES
    return content[:at] + bytes(PAGE_BYTES) + content[at + PAGE_BYTES :]


def _flip(content, at):
    content[at] ^= 0x10
    return content


# Each takes a file, and the place in it as a share of its size.
SPOILS = {
    "deleted": lambda path, _: path.unlink(missing_ok=True),
    "emptied": _changing(lambda content, _: b""),
    "overwritten": _changing(lambda content, _: b"\xff" * len(content)),
    "cut short": _changing(lambda content, at: content[:at]),
    "blank page": _changing(_blank_page),
    "flipped bit": _changing(_flip),
}
