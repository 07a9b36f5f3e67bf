"""A first machine file, manifest and config, drafted from what a folder's recordings state."""

import json
import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from edge.errors import InputError
from edge.machine import MAX_RATE_HZ, MIN_RATE_HZ
from edge.recordings.cells import CONDITIONS, condition_name
from edge.recordings.channels import as_signal_name, without_recording_number
from edge.recordings.manifest import is_manifest
from edge.recordings.summary import ChannelSummary, Summary, summarise
from edge.recordings.units import is_other_quantity, kind_and_unit

log = logging.getLogger(__name__)

_OTHER_QUANTITY = re.compile(
    r"(?i)(?<![a-z])(speed|rpm|tacho?|torque|force|temp(erature)?)(?![a-z])"
)
_OTHER_ENDINGS = (".yaml", ".yml", ".json", ".md", ".pdf", ".png", ".jpg", ".spall", ".tdms_index")


@dataclass(frozen=True)
class Draft:
    signals: list[dict[str, object]]
    rows: list[dict[str, object]]
    window_s: float


def survey(folder: Path, given_rate_hz: float | None) -> dict[Path, Summary]:
    """Every recording in or under the folder. Other files are named, with the reason."""
    found = {}
    for path in sorted(folder.rglob("*")):
        is_hidden = any(part.startswith((".", "~$")) for part in path.relative_to(folder).parts)
        if is_hidden or not path.is_file() or path.suffix.lower() in _OTHER_ENDINGS:
            continue
        try:
            if re.search("[\\ud800-\\udfff]", str(path.relative_to(folder))):
                raise InputError(f"{path}: its name is not UTF-8. Rename it.")
            if is_manifest(path):
                continue
            summary = summarise(path, given_rate_hz)
        except InputError as error:
            log.warning("Left out: %s", error)
            continue
        if _useful(summary):
            found[path] = summary
        else:
            log.warning("Left out: %s: %s.", path, _why_useless(summary))
    if not found:
        raise InputError(f"{folder}: it holds no recording that can be used.")
    return found


def draft(folder: Path, recordings: dict[Path, Summary], given_rate_hz: float | None) -> Draft:
    picks = _changing(_picks({path: _useful(summary) for path, summary in recordings.items()}))
    by_signal = list(zip(*picks.values(), strict=True))
    names = _signal_names([channels[0].name for channels in by_signal])
    rows: list[dict[str, object]] = []
    for path, picked in picks.items():
        channels = recordings[path].channels
        numbers = [[each is pick for each in channels].index(True) + 1 for pick in picked]
        rows.append(
            {
                "file": path.relative_to(folder).as_posix(),
                "condition": _condition(path.relative_to(folder)),
                **dict.fromkeys(("severity", "bearing", "rpm")),
                "sample_rate_hz": given_rate_hz,
                "channels": None if picked == channels else "|".join(map(str, numbers)),
            }
        )
    lengths_s = sorted(filter(None, (recordings[path].duration_s for path in picks))) or [1]
    usual_s = lengths_s[len(lengths_s) // 2]
    window_s = next((each for each in (1.0, 0.5) if usual_s >= 0.99 * each), 0.25)
    return Draft(list(map(_signal, names, by_signal)), rows, window_s)


def machine_text(name: str, bearing: str | None, drafted: Draft) -> str:
    signals = [
        "  - {" + ", ".join(f"{key}: {value}" for key, value in signal.items()) + "}"
        for signal in drafted.signals
    ]
    lines = [
        f"name: {_quoted(name)}",
        "# Optional: without it, no part is named, and it takes a baseline to raise damage.",
        '# One of {model: "6205"}, {orders: {bpfo: , bpfi: , bsf: , ftf: }}',
        "# and {geometry: {elements: , element_mm: , pitch_mm: , contact_deg: }}",
        f"bearing: {{model: {_quoted(bearing)}}}" if bearing else "# bearing:",
        f"window_s: {drafted.window_s}",
        "# kind: vibration or current. unit: g, m/s2, A, or raw if the sensor is not calibrated.",
        "signals:",
        *signals,
    ]
    return "\n".join(lines) + "\n"


def config_text(name: str, machine_file: str, manifest_file: str, drafted: Draft) -> str:
    inputs = [
        f"#     {signal['name']}: {{channel: {channel}, volts_per_unit: , zero_volts: }}"
        for channel, signal in enumerate(drafted.signals[:4])
    ]
    lines = [
        f"id: {_quoted(name)}",
        f"machine: {machine_file}",
        "# model: motor.spall",
        "state_dir: state",
        "mqtt: {host: localhost}",
        f"source: {{type: replay, manifest: {manifest_file}}}",
        "",
        "# On the Pi, put these in place of `source` and `state_dir`, and fill in the blanks.",
        "# state_dir: /var/lib/spallwatch",
        "# speed: {rpm: }",
        "# source:",
        "#   type: ads7841",
        "#   device: /dev/spidev0.0",
        "#   vref_volts: 3.3",
        "#   inputs:",
        *inputs,
    ]
    return "\n".join(lines) + "\n"


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _useful(summary: Summary) -> list[ChannelSummary]:
    return [
        channel
        for channel in summary.channels
        if channel.samples
        and not is_other_quantity(channel.unit)
        and (
            kind_and_unit(channel.unit)[0]
            or not _OTHER_QUANTITY.search(channel.name.rpartition(".")[2])
        )
        and (channel.sample_rate_hz or MIN_RATE_HZ) >= MIN_RATE_HZ
    ]


def _why_useless(summary: Summary) -> str:
    if summary.sample_rate_hz and summary.sample_rate_hz < MIN_RATE_HZ:
        return f"its {summary.sample_rate_hz:g} Hz is too slow; record at {MIN_RATE_HZ} Hz or more"
    return f"it holds no vibration or current at {MIN_RATE_HZ} Hz or more"


def _picks(files: dict[Path, list[ChannelSummary]]) -> dict[Path, list[ChannelSummary]]:
    """The channels that every file has, by name; or else the files with the usual count."""
    patterns = {
        path: [without_recording_number(each.name) for each in files[path]] for path in files
    }
    first, *_ = patterns.values()
    if shared := [name for name in first if all(p.count(name) == 1 for p in patterns.values())]:
        return {
            path: [channels[patterns[path].index(name)] for name in shared]
            for path, channels in files.items()
        }
    [(usual, _)] = Counter(map(len, files.values())).most_common(1)
    for path, channels in files.items():
        if len(channels) != usual:
            log.warning("Left out: %s: it has %d channels, not %d.", path, len(channels), usual)
    return {path: channels for path, channels in files.items() if len(channels) == usual}


def _changing(picks: dict[Path, list[ChannelSummary]]) -> dict[Path, list[ChannelSummary]]:
    """A channel that is constant in every file has no sensor, as on a stereo recorder."""
    by_signal = list(zip(*picks.values(), strict=True))
    unused = [n for n, channels in enumerate(by_signal) if not any(each.std for each in channels)]
    if len(unused) == len(by_signal):
        return picks
    for n in unused:
        log.warning("Left out: channel %r, which changes in no file.", by_signal[n][0].name)
    return {
        path: [each for n, each in enumerate(channels) if n not in unused]
        for path, channels in picks.items()
    }


def _signal_names(channels: Sequence[str]) -> list[str]:
    names = list(map(as_signal_name, channels))
    if len(set(names)) == len(names) and all(name[:1].isalpha() for name in names):
        return names
    return [f"signal_{number}" for number in range(1, len(names) + 1)]


def _signal(name: str, channels: Sequence[ChannelSummary]) -> dict[str, object]:
    stated = [kind_and_unit(channel.unit) for channel in channels]
    kind, unit = stated[0]
    kind = kind or ("current" if re.search(r"current|stator|^i_?[abc123]$", name) else "vibration")
    rates_hz = [round(each.sample_rate_hz) for each in channels if each.sample_rate_hz]
    return {
        "name": name,
        "kind": kind,
        "unit": unit if all(each == kind for each, _ in stated) else "raw",
        "sample_rate_hz": min(*rates_hz, MAX_RATE_HZ) if rates_hz else "",
    }


def _condition(file: Path) -> str | None:
    """A folder called "healthy" or "outer race" is a label; a file's name is not trusted."""
    names = {condition_name(part) for part in file.parts[:-1]} & set(CONDITIONS)
    return names.pop() if len(names) == 1 else None
