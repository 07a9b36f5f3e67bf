"""Opens a recording of any format, going by its content and not by its name."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from edge.errors import InputError
from edge.recordings.formats.labview import open_lvm, open_tdms
from edge.recordings.formats.mat import open_hdf5, open_mat
from edge.recordings.formats.npy import open_archive, open_npy
from edge.recordings.formats.text import open_text
from edge.recordings.formats.uff import open_uff
from edge.recordings.formats.wav import open_wav
from edge.recordings.recording import Piece, Recording, first_bytes, reading

_READERS = (
    (rb"(RIFF|RIFX|RF64)....WAVE", open_wav),
    (rb"\x93NUMPY", open_npy),
    (rb"(.{512})?\x89HDF", open_hdf5),
    (rb"MATLAB \d\.\d MAT-file", open_mat),
    (rb"TDSm", open_tdms),
    (rb"(\xef\xbb\xbf)?LabVIEW Measurement", open_lvm),
    (rb"\s*    -1 *\r?\n {2,5}(58|15|151|164|18|82|1858|24\d\d)(b.*?| *\r?)\n", open_uff),
)


def open_recording(path: Path) -> Recording:
    with reading(path):
        recording = _open(path)

    def read(chosen: Sequence[int]) -> Iterator[Piece]:
        with reading(path):
            pieces = recording.read(chosen)
        while True:
            with reading(path):
                piece = next(pieces, None)
            if piece is None:
                return
            yield piece

    return replace(recording, read=read)


def _open(path: Path) -> Recording:
    start = first_bytes(path, 1024)
    if not start:
        raise InputError(f"{path}: the file is empty. Copy or export it again.")
    for signature, reader in _READERS:
        if re.match(signature, start, re.DOTALL):
            return reader(path)
    if start.startswith(b"PK"):
        return open_archive(path)
    if path.suffix.lower() == ".mat" and b"\0" in start:
        return open_mat(path)  # version 4 has no signature
    return open_text(path)
