"""Universal File Format, data set 58, through pyuff."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from edge.errors import InputError
from edge.recordings.formats.arrays import Series, array_recording, series_of
from edge.recordings.formats.clock import SECONDS_IN, rate_of_step
from edge.recordings.recording import (
    Channel,
    Recording,
    check_channel_count,
    check_fits_in_memory,
    spectrum_error,
)

_FUNCTION = 58
_GENERAL, _TIME_RESPONSE = 0, 1
_FREQUENCY = 18
_REAL_TYPES = (2, 4)
_BYTES_IN_MEMORY = 8  # for each byte of the file: pyuff holds every sample as an object


def open_uff(path: Path) -> Recording:
    import pyuff

    check_fits_in_memory(path, _BYTES_IN_MEMORY * path.stat().st_size)
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 256, 0))
        if not file.read().rstrip(b" \r\n\x1a").endswith(b"    -1"):
            raise EOFError("its last data set has no end mark")
    uff = pyuff.UFF(str(path))
    numbers = [n for n, kind in enumerate(uff.get_set_types()) if kind == _FUNCTION]
    if not numbers:
        raise InputError(f"{path}: it holds no data set 58. Export the time waveform as UFF 58.")
    check_channel_count(path, len(numbers))
    waveforms = [each for each in map(uff.read_sets, numbers) if _is_waveform(each)]
    if not waveforms:
        raise spectrum_error(path)
    series = [each for n, data in enumerate(waveforms, 1) for each in _series(path, n, data)]
    return array_recording(path, "UFF 58", series, {})


def _is_waveform(data_set: dict[str, Any]) -> bool:
    return bool(
        data_set["func_type"] in (_GENERAL, _TIME_RESPONSE)
        and data_set["ord_data_type"] in _REAL_TYPES
        and data_set["abscissa_spec_data_type"] != _FREQUENCY
        and data_set["abscissa_axis_units_lab"].casefold() != "hz"
    )


def _series(path: Path, number: int, data_set: dict[str, Any]) -> list[Series]:
    count = data_set["num_pts"]
    if len(data_set["data"]) < count:
        raise EOFError(f"{len(data_set['data'])} of {count} samples are there")
    name = data_set["id1"] if data_set["id1"] not in ("", "NONE") else f"channel {number}"
    unit_s = SECONDS_IN.get(data_set["abscissa_axis_units_lab"].casefold(), 1)
    series = series_of(path, name, data_set["data"][:count])
    unit = data_set["ordinate_axis_units_lab"]
    if not data_set["abscissa_spacing"]:  # each sample has its own time
        times = series_of(path, f"{name}.time s", data_set["x"][:count] * unit_s)
        return [replace(each, channel=Channel(name, None, unit)) for each in series] + times
    step_s = data_set["abscissa_inc"] * unit_s
    rate_hz = rate_of_step(step_s, 5e-6 * step_s) if step_s > 0 else None  # it has six digits
    return [replace(each, channel=Channel(name, rate_hz, unit)) for each in series]
