"""Which computer and which program an agent is."""

import hashlib
import re
import socket
import zlib
from importlib import metadata
from pathlib import Path

SERIAL_FILE = Path("/sys/firmware/devicetree/base/serial-number")


def identity() -> dict[str, str | None]:
    return {
        "version": metadata.version("spallwatch"),
        "build": _build(),
        "host": socket.gethostname(),
        "board_serial": _board_serial(),
    }


def file_tag(agent_id: str) -> str:
    """Part of a file's name that differs for each id, whatever the id holds."""
    return f"{re.sub(r'[^A-Za-z0-9-]', '_', agent_id)[:40]}-{zlib.crc32(agent_id.encode()):08x}"


def _build() -> str:
    """Tells apart two installs of one version. It is the same on every kind of computer."""
    root, digest = Path(__file__).parents[2], hashlib.sha256()
    for package in ("edge", "firmware_interface", "spallwatch"):
        for path in sorted((root / package).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


def _board_serial() -> str | None:
    try:
        return SERIAL_FILE.read_text(errors="replace").strip("\0\n")
    except OSError:
        return None
