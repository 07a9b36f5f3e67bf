"""Fetching one file over HTTP."""

from collections.abc import Callable
from http.client import HTTPException, InvalidURL
from urllib.request import Request, urlopen

from edge.errors import InputError, SpallwatchError

TIMEOUT_S = 60
CHUNK_BYTES = 1 << 16


def fetch(url: str, advance: Callable[[float], None]) -> bytes:
    """`advance` is told what fraction of the file each piece adds."""
    content = bytearray()
    try:
        request = Request(url, headers={"User-Agent": "spallwatch"})
        with urlopen(request, timeout=TIMEOUT_S) as response:
            promised = int(response.headers.get("Content-Length", 0))
            while chunk := response.read(CHUNK_BYTES):
                content += chunk
                advance(len(chunk) / promised if promised else 0)
        if len(content) < promised:
            raise ConnectionError(f"cut off after {len(content)} of {promised} bytes")
    except (ValueError, InvalidURL) as error:
        raise InputError(f"{url}: not a web address. Give --base-url as https://...") from error
    except (OSError, HTTPException) as error:
        raise SpallwatchError(
            f"{url}: {getattr(error, 'reason', error)}. Check the connection and --base-url, "
            "then run the command again: the files fetched so far are kept."
        ) from error
    return bytes(content)
