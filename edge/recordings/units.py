"""Units that files state, and their conversion to the machine file's."""

import re
import unicodedata
from itertools import takewhile
from typing import TYPE_CHECKING

from edge.constants import M_S2_PER_G

if TYPE_CHECKING:
    from edge.machine import SignalSpec

# Each spelling's kind of signal, and its size in m/s2 or A.
_SIZES = {
    **dict.fromkeys(("g", "gs", "g's", "gn"), ("vibration", M_S2_PER_G)),
    "mg": ("vibration", M_S2_PER_G / 1000),
    **dict.fromkeys(("μg", "ug"), ("vibration", M_S2_PER_G / 1e6)),
    "m/s2": ("vibration", 1.0),
    **dict.fromkeys(("cm/s2", "gal"), ("vibration", 0.01)),
    "mm/s2": ("vibration", 0.001),
    **dict.fromkeys(("μm/s2", "um/s2"), ("vibration", 1e-6)),
    "in/s2": ("vibration", 0.0254),
    "ft/s2": ("vibration", 0.3048),
    **dict.fromkeys(("a", "amp", "amps", "ampere", "amperes"), ("current", 1.0)),
    "ma": ("current", 0.001),
    "ka": ("current", 1000.0),
}
# The size of each degree in °C, and where its zero lies.
_DEGREES = {
    **dict.fromkeys(("°c", "degc", "c", "celsius", "degreec", "degreesc"), (1.0, 0.0)),
    **dict.fromkeys(("°f", "degf", "f", "fahrenheit", "degreef", "degreesf"), (5 / 9, -160 / 9)),
    **dict.fromkeys(("k", "kelvin"), (1.0, -273.15)),
}
FULL_SCALE = "full scale"  # the unit of a sound file's integers, which are read as -1 to 1
_UNCALIBRATED = re.compile(r"m?v|(milli)?volts?|counts?|lsb|raw")
_OTHER_QUANTITY = re.compile(
    r"([cmμu]?m|in|inch|ft|deg|°|rad)[/_]s|ips|dps|mm|μm|um|mils?|k?pa|bar|n|newtons?|nm|db|rpm|hz"
    r"|°[cf]|deg[cf]|[fk]|[μu]t|gauss|hpa|mbar"
)
# As Chinese and Japanese keyboards type them.
WIDE_BRACKETS = str.maketrans("\uff08\uff09\uff3b\uff3d", "()[]")
_NO_UNIT = ("", "none", "-", "eu", "unknown")
# As USB accelerometers state it: a format, a serial number, two sensitivities and a date.
# ALSA keeps 31 characters of a name, which can cut the date in half.
_CALIBRATION = re.compile(r"\b(?:1\w{6}(\d{5})(\d{5})|[23]\w{6}(\d{7})(\d{7}))(?:\d{3}){1,2}\b")
# By format, the unit, and full scale in it at a sensitivity of one 24-bit count.
_FULL_SCALES = {"1": ("g", 2**23 / M_S2_PER_G), "2": ("V", 2**23), "3": ("V", 2**23 / 20)}


def stated_full_scales(text: str) -> list[tuple[str, float]]:
    """Each channel's unit and full scale, if the text holds a USB sensor's calibration."""
    if not (match := _CALIBRATION.search(text)):
        return []
    unit, full_scale = _FULL_SCALES[match[0][0]]
    sensitivities = takewhile(bool, (int(each) for each in match.groups() if each))
    return [(unit, full_scale / each) for each in sensitivities]


def _plain(unit: str) -> str:
    # In a file that is not UTF-8, the character lost after "/s" is the superscript 2.
    text = re.sub(r"[\s^*()\[\]·⋅.]", "", unicodedata.normalize("NFKC", unit).lower())
    # Analysers label a waveform with the scaling of their spectra: "g pk", "mm/s RMS".
    text = re.sub(r"(?<=[^_,-])[_,-]?(rms|pk|peak)$", "", text)
    text = re.sub(r"sec(ond)?s?", "s", text.replace("−", "-"))
    return re.sub(r"(/s/s|/s\ufffd|/?s-2|(?<=m)[_p]?s2|(?<=m)_s_2)$", "/s2", text)


def is_unit(text: str) -> bool:
    plain = _plain(text)
    return plain in _SIZES or bool(_UNCALIBRATED.fullmatch(plain)) or is_other_quantity(text)


def is_no_unit(text: str | None) -> bool:
    return _plain(text or "") in _NO_UNIT


def is_other_quantity(unit: str | None) -> bool:
    """Whether it measures something that is neither acceleration nor current."""
    return bool(
        _OTHER_QUANTITY.fullmatch(_plain(unit or "")) or (unit or "").startswith("units of ")
    )


def kind_and_unit(unit: str | None) -> tuple[str | None, str]:
    """The kind of signal that a unit shows, if any, and the machine file's unit nearest to it."""
    kind, size = _SIZES.get(_plain(unit or ""), (None, 0))
    if kind == "vibration":
        return kind, "g" if size == M_S2_PER_G or _plain(unit or "")[-1] == "g" else "m/s2"
    return kind, "A" if kind else "raw"


def unit_in_name(name: str) -> str | None:
    """The unit in a heading such as "X (m/s²)", "X [g]", "X / mV" or "accel_x_g"."""
    name = name.translate(WIDE_BRACKETS)
    if (match := re.search(r"[(\[]([^()\[\]]+)[)\]]$", name)) and is_unit(match[1]):
        return match[1].strip()
    for match in re.finditer(r"_|\s", name):
        ending = name[match.end() :].strip()
        # A lone letter is more often a phase or a position: "current_a", "motor V".
        if is_unit(ending) and (len(ending) > 1 or ending == "g"):
            return ending
    return None


def bracketed_unit(name: str) -> str | None:
    return unit_in_name(name) if name.translate(WIDE_BRACKETS).endswith((")", "]")) else None


def without_unit(name: str) -> str:
    return re.sub(r"\s*(\(.*\)|\[\D.*\])$", "", name.translate(WIDE_BRACKETS))


def conversion(unit: str | None, signal: "SignalSpec") -> float | None:
    """What a sample in this unit is multiplied by; None if it cannot feed the signal."""
    if unit is None or is_no_unit(unit):
        return 1.0
    if signal.kind == "temperature":
        return _DEGREES.get(_degree(unit), (None, 0))[0]
    if signal.kind == "tachometer":  # its pulses may be in any unit, but a speed is no pulses
        return None if is_other_quantity(unit) else 1.0
    kind, size = _SIZES.get(_plain(unit), (None, 0))
    if signal.unit == "raw":
        return 1.0 if kind in (None, signal.kind) else None
    return size / _SIZES[signal.unit.lower()][1] if kind == signal.kind else None


def offset(unit: str | None, signal: "SignalSpec") -> float:
    """What is added after the conversion."""
    return _DEGREES.get(_degree(unit or ""), (1, 0))[1] if signal.kind == "temperature" else 0


def _degree(unit: str) -> str:
    """Files that are not UTF-8 lose the degree sign, and some keyboards give an ordinal for it."""
    return _plain(re.sub("[º\ufffd]", "°", unit))
