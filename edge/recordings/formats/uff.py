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
from edge.recordings.units import is_no_unit

_FUNCTION, _UNITS = 58, 164
_GENERAL, _TIME_RESPONSE = 0, 1
_ACCELERATION, _FREQUENCY = 12, 18
_OTHER_QUANTITIES = {
    2: "stress",
    3: "strain",
    5: "temperature",
    8: "displacement",
    9: "force",
    11: "velocity",
    13: "force",
    15: "pressure",
    19: "rpm",
    21: "pressure",
}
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
    kinds = list(uff.get_set_types())
    if _FUNCTION not in kinds:
        raise InputError(f"{path}: it holds no data set 58. Export the time waveform as UFF 58.")
    check_channel_count(path, kinds.count(_FUNCTION))
    per_metre = uff.read_sets(kinds.index(_UNITS))["length"] if _UNITS in kinds else None
    series: list[Series] = []
    count = 0
    for number, kind in enumerate(kinds):
        if kind == _UNITS:
            per_metre = uff.read_sets(number)["length"]
        elif kind == _FUNCTION and _is_waveform(data_set := uff.read_sets(number)):
            count += 1
            series += _series(path, count, data_set, per_metre)
    if not count:
        raise spectrum_error(path)
    return array_recording(path, "UFF 58", series, {})


def _is_waveform(data_set: dict[str, Any]) -> bool:
    return bool(
        data_set["func_type"] in (_GENERAL, _TIME_RESPONSE)
        and data_set["ord_data_type"] in _REAL_TYPES
        and data_set["abscissa_spec_data_type"] != _FREQUENCY
        and data_set["abscissa_axis_units_lab"].casefold() != "hz"
    )


def _series(
    path: Path, number: int, data_set: dict[str, Any], per_metre: float | None
) -> list[Series]:
    count = data_set["num_pts"]
    if len(data_set["data"]) < count:
        raise EOFError(f"{len(data_set['data'])} of {count} samples are there")
    name = data_set["id1"] if data_set["id1"] not in ("", "NONE") else f"channel {number}"
    unit_s = SECONDS_IN.get(data_set["abscissa_axis_units_lab"].casefold(), 1)
    samples, unit = data_set["data"][:count], data_set["ordinate_axis_units_lab"]
    if is_no_unit(unit):  # the format puts a label before the quantity and the file's units
        quantity = data_set["ordinate_spec_data_type"]
        unit = f"units of {_OTHER_QUANTITIES[quantity]}" if quantity in _OTHER_QUANTITIES else None
        if quantity == _ACCELERATION and per_metre:
            samples, unit = samples / per_metre, "m/s2"
    series = series_of(path, name, samples)
    if not data_set["abscissa_spacing"]:  # each sample has its own time
        times = series_of(path, f"{name}.time s", data_set["x"][:count] * unit_s)
        return [replace(each, channel=Channel(name, None, unit)) for each in series] + times
    step_s = data_set["abscissa_inc"] * unit_s
    rate_hz = rate_of_step(step_s, 5e-6 * step_s) if step_s > 0 else None  # it has six digits
    return [replace(each, channel=Channel(name, rate_hz, unit)) for each in series]
