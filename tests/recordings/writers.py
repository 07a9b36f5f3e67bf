"""Each format, written by a library other than our reader's code. Samples are rows by channels."""

import h5py
import nptdms
import numpy as np
import scipy.io
import soundfile

from edge.recordings.npz import write_recording
from edge.window import Trace, Window
from tests.recordings.helpers import machine


def csv(path, samples, rate_hz):
    times = np.arange(len(samples)) / rate_hz
    np.savetxt(path, np.column_stack([times, samples]), delimiter=",", fmt="%.17g")


def wav(path, samples, rate_hz):
    soundfile.write(path, samples, rate_hz, "DOUBLE", format="WAV")


def npz(path, samples, rate_hz):
    with path.open("wb") as file:
        np.savez_compressed(file, x=samples, fs=rate_hz)


def npy(path, samples, rate_hz):
    with path.open("wb") as file:
        np.save(file, np.column_stack([np.arange(len(samples)) / rate_hz, samples]))


def mat(path, samples, rate_hz):
    with path.open("wb") as file:
        scipy.io.savemat(file, {"run": {"x": samples, "Fs": rate_hz, "note": "text"}})


def mat73(path, samples, rate_hz):
    with h5py.File(path, "w", userblock_size=512) as file:
        file["run/x"] = samples.T
        file["run/Fs"] = [[float(rate_hz)]]
        file["run/note"] = np.arange(97, 120, dtype=np.uint16)[:, None]
        file["run/note"].attrs["MATLAB_class"] = np.bytes_("char")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")


def tdms(path, samples, rate_hz, unit="g"):
    properties = {"wf_increment": 1 / rate_hz, "unit_string": unit}
    with path.open("wb") as file, nptdms.TdmsWriter(file) as writer:
        for part in np.array_split(samples, 3):
            writer.write_segment(
                [
                    nptdms.ChannelObject("run", f"ai{n}", column.copy(), properties)
                    for n, column in enumerate(part.T)
                ]
            )


def lvm_text(segments, step, dimension="Time"):
    """Takes each segment's start in seconds and its samples."""
    lines = ["LabVIEW Measurement\t", "Separator\tTab", "X_Columns\tNo", "***End_of_Header***\t"]
    for start_s, samples in segments:
        count = samples.shape[1]
        header = {"Y_Unit_Label": "g", "X_Dimension": dimension, "X0": start_s, "Delta_X": step}
        lines += ["\t", f"Channels\t{count}" + "\t" * count]
        lines += [key + f"\t{value}" * count + "\t" for key, value in header.items()]
        lines += ["***End_of_Header***", "\t".join(["X_Value", *"abcd"[:count], "Comment"])]
        lines += ["\t" + "\t".join(map(str, row)) for row in samples]
    return "\n".join(lines) + "\n"


def lvm(path, samples, rate_hz):
    path.write_text(lvm_text([(0, samples)], f"{1 / rate_hz:.6E}"))


def uff(path, samples, rate_hz, function=1, quantity=12, label="m/s^2", per_metre=None):
    lines = []
    if per_metre:
        factors = "".join(f"{each:25.17E}" for each in (per_metre, 1, 1)).replace("E", "D")
        lines += [
            "    -1",
            "   164",
            f"{9:10}{'own':20}{1:10}",
            factors,
            f"{273.15:25.17E}",
            "    -1",
        ]
    for n, column in enumerate(samples.T):
        lines += ["    -1", "    58", f"point {n}", *["NONE"] * 4]
        lines += [f"{function:5}{0:10}{0:5}{0:10} {'NONE':10}{0:10}{0:4} {'NONE':10}{0:10}{0:4}"]
        lines += [f"{4:10}{len(column):10}{1:10}{0:13.5E}{1 / rate_hz:13.5E}{0:13.5E}"]
        for kind, unit in ((17, "s"), (quantity, label), (0, "NONE"), (0, "NONE")):
            lines += [f"{kind:10}{0:5}{0:5}{0:5} {'NONE':20} {unit:20}"]
        for start in range(0, len(column), 4):
            lines += ["".join(f"{value:20.12E}" for value in column[start : start + 4])]
        lines += ["    -1"]
    path.write_text("\n".join(lines) + "\n")


def own(path, samples, rate_hz):
    traces = {f"s{n}": Trace(column, rate_hz) for n, column in enumerate(samples.T)}
    write_recording(path, machine(*traces), [Window(traces, len(samples) / rate_hz, 0)])


WRITERS = [csv, wav, npz, npy, mat, mat73, tdms, lvm, uff, own]
