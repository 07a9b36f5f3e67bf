"""From what earlier releases stored to today's format, as plain JSON values."""

from typing import Any

Content = dict[str, Any]

# Format 1 kept all indicators in one row for each vibration signal.
COLUMNS_1 = {
    "floor": slice(0, 8),
    "upper_power": slice(8, 9),
    "impacts": slice(16, 17),
    "shaft_1x": slice(17, 18),
    "shaft_2x_3x": slice(18, 19),
    "total": slice(19, 20),
}


def baseline_from_1(baseline: Content, origin: str = "learned") -> Content:
    bands = [_band_from_1(band) for band in baseline["bands"]]
    learned_s = sum(band["windows"] for band in bands) * baseline["window_s"]
    is_ready = bool(bands) and (origin == "labelled" or learned_s >= 10)
    return baseline | {"bands": bands, "origin": origin, "is_ready": is_ready}


def _band_from_1(band: Content) -> Content:
    old_keys = {"mean_db": "levels_db", "variance": "variances", "ceiling_db": "ceilings_db"}
    windows = {"windows": band["windows"]}
    levels = {
        name: windows
        | {key: band[old] and [row[columns] for row in band[old]] for key, old in old_keys.items()}
        for name, columns in COLUMNS_1.items()
        if band["levels_db"]
    }
    return band | {"levels": levels, "spectra": {"modulation": windows | {"mean": band["orders"]}}}


def record_from_1(record: Content) -> Content:
    """Its one alarm has no bearing's name, so every bearing takes it up."""
    old = record["alarm"]
    alarm = {key: old[key] for key in ("level", "fault", "seen_at")} | {
        "trend": {"running_s": old["running_s"], "steps": old["trend"]}
    }
    name = record["set_aside"]
    set_aside = name and f"{name}.json: the signals, rates or window changed"
    return record | {"memory": {"alarms": {"": alarm}}, "set_aside": set_aside}
