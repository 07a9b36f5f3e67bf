"""MATLAB files: up to version 7 through SciPy, and 7.3, which is HDF5, through h5py."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from edge.recordings.formats.arrays import REAL_KINDS, Series, array_recording, series_of
from edge.recordings.formats.mat_tags import check_tags
from edge.recordings.recording import (
    MAX_VARIABLES,
    Recording,
    check_channel_count,
    check_fits_in_memory,
    check_nesting,
    check_variable_count,
)

_NOT_NUMBERS = (b"char", b"logical")


def open_mat(path: Path) -> Recording:
    from scipy.io import loadmat, matlab

    check_fits_in_memory(path, path.stat().st_size)
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        if matlab.matfile_version(file)[0] > 0:
            check_tags(path)
        variables = loadmat(file)
    named = {name: value for name, value in variables.items() if not name.startswith("__")}
    return _recording(path, "MAT", named)


def open_hdf5(path: Path) -> Recording:
    import h5py

    # The file closes when the last of its arrays is dropped.
    return _recording(path, "MAT 7.3", h5py.File(path, "r", locking=False))


def _recording(path: Path, format: str, root: Any) -> Recording:
    series: list[Series] = []
    scalars = {}
    for count, (name, value) in enumerate(_walk(path, "", root, 0)):
        check_variable_count(path, count)
        if not _is_numbers(value):
            continue
        if value.size == 1:
            scalars[name] = float(np.asarray(value).item())
        series += series_of(path, name, value)
        check_channel_count(path, len(series))
    return array_recording(path, format, series, scalars)


def _walk(path: Path, name: str, value: Any, depth: int) -> Iterator[tuple[str, Any]]:
    check_nesting(path, depth)
    yield name, value
    for key, child in _children(value):
        yield from _walk(path, f"{name}.{key}" if name else key, child, depth + 1)


def _children(value: Any) -> Iterator[tuple[str, Any]]:
    """The fields of a struct, or the elements of a cell array or struct array."""
    if isinstance(value, dict):
        yield from value.items()
    elif hasattr(value, "file"):
        yield from _hdf5_children(value)
    elif isinstance(value, np.ndarray | np.void):
        if value.dtype.names and value.size == 1:
            record = np.asarray(value).ravel()[0]
            yield from ((field, record[field]) for field in value.dtype.names)
        elif value.dtype.hasobject:
            yield from ((str(n), each) for n, each in enumerate(value.ravel(order="F"), 1))


def _hdf5_children(value: Any) -> Iterator[tuple[str, Any]]:
    import h5py

    if isinstance(value, h5py.Group):
        for key in value:
            # Other links lead to other files, and names with # are MATLAB's bookkeeping.
            if isinstance(value.get(key, getlink=True), h5py.HardLink) and key[0] != "#":
                yield key, value[key]
    elif h5py.check_ref_dtype(value.dtype) and value.size <= MAX_VARIABLES:
        yield from ((str(n), value.file[ref]) for n, ref in enumerate(value[()].ravel(), 1))


def _is_numbers(value: Any) -> bool:
    if hasattr(value, "file"):
        if not hasattr(value, "dtype") or value.external or value.is_virtual or not value.size:
            return False
        marks = value.attrs
        if marks.get("MATLAB_class") in _NOT_NUMBERS or "MATLAB_object_decode" in marks:
            return False
    elif not isinstance(value, np.ndarray):
        return False
    return value.dtype.kind in REAL_KINDS
