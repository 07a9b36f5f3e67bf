"""The fleet page with a few simulated motors, each watched by a real agent."""

import asyncio
import logging
import signal
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import yaml

from edge.errors import SpallwatchError
from edge.recordings.manifest.appending import append_rows
from edge.recordings.npz import write_recording
from trainer.demo.motor import HOST, SUPPLY_HZ, run_spallwatch, start_broker
from trainer.simulator import Defect, Operation, Part, Rig, simulate
from trainer.simulator.campaign import write_machine_file

BASELINE_S = 60
STAGE_S = 20
STOP_S = 8
LAST_STAGE_REPEATS = 180  # then the agent is started again


class Motor(NamedTuple):
    name: str
    stages: tuple[Rig, ...]
    wire_format: str = "json"
    goes_offline: bool = False


def _spalled(part: Part, *sizes_mm: float) -> tuple[Rig, ...]:
    return tuple(Rig(defects=(Defect(part, each),) if each else ()) for each in sizes_mm)


MOTORS = (
    Motor("feed-pump", _spalled("outer_race", 3, 5)),
    Motor("compressor", _spalled("inner_race", 0, 2), "sparkplug"),
    Motor("exhaust-fan", (Rig(imbalance=1),)),
    Motor("cooling-pump", (Rig(),)),
    Motor("conveyor", (Rig(),), goes_offline=True),
)


def run_fleet_demo(folder: Path, listen: str) -> None:
    print("All data here is SIMULATED: no hardware takes part. Ctrl-C ends it.\n")
    print(f"Simulating {len(MOTORS)} motors", flush=True)
    with suppress(KeyboardInterrupt, asyncio.CancelledError):
        _write_recordings(folder)
        asyncio.run(_serve(folder, listen))


def _write_recordings(folder: Path) -> None:
    machine = write_machine_file(folder)

    def record(file: str, rig: Rig, seconds: int, seed: int) -> dict[str, object]:
        window = simulate(machine, rig, Operation(SUPPLY_HZ), seconds=seconds, seed=seed)
        write_recording(folder / file, machine, [window])
        return {"file": file, "rpm": f"{window.rpm:.1f}"}

    healthy = record("healthy.npz", Rig(), BASELINE_S, 0)
    append_rows(folder / "healthy.csv", [healthy | {"condition": "healthy"}])
    for seed, motor in enumerate(MOTORS, 1):
        rows = [
            record(f"{motor.name}-{n}.npz", rig, STAGE_S, seed)
            for n, rig in enumerate(motor.stages)
        ]
        repeats = []
        for n in range(0 if motor.goes_offline else LAST_STAGE_REPEATS):
            link = folder / f"{motor.name}-on-{n}.npz"  # a manifest lists a file only once
            link.hardlink_to(folder / str(rows[-1]["file"]))
            repeats.append(rows[-1] | {"file": link.name})
        append_rows(folder / f"{motor.name}.csv", rows + repeats)
        if repeats:
            append_rows(folder / f"{motor.name}-on.csv", repeats)


async def _serve(folder: Path, listen: str) -> None:
    if own := asyncio.current_task():
        # A background job inherits an ignored SIGINT, which asyncio would leave so.
        for each in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(each, own.cancel)
    await run_spallwatch(folder, "train machine.yaml healthy.csv --baseline-only --out demo.spall")
    logging.disable()  # amqtt logs a traceback if clients come at once; they then try again
    # On a loop that ends with the process, so that Ctrl-C never waits for the broker's tasks.
    broker_loop = asyncio.new_event_loop()
    threading.Thread(target=broker_loop.run_forever, daemon=True).start()
    _broker, port = asyncio.run_coroutine_threadsafe(start_broker(), broker_loop).result()
    config = _write_config(folder, MOTORS[0], port, MOTORS[0].name)  # for its broker
    options = (config, "--listen", listen, "--data", "fleet-data")
    page = asyncio.create_task(_run(folder, "fleet", *options))
    agents = []
    try:
        for motor in MOTORS:
            await asyncio.sleep(1)
            agents.append(asyncio.create_task(_monitor(folder, motor, port)))
        done, _ = await asyncio.wait([page, *agents], return_when=asyncio.FIRST_EXCEPTION)
        for task in done:
            task.result()
    finally:
        for task in (page, *agents):
            task.cancel()
        await asyncio.wait([page, *agents])


async def _monitor(folder: Path, motor: Motor, port: int) -> None:
    await _run(folder, "run", _write_config(folder, motor, port, motor.name))
    while not motor.goes_offline:
        await _run(folder, "run", _write_config(folder, motor, port, f"{motor.name}-on"))


def _write_config(folder: Path, motor: Motor, port: int, stem: str) -> str:
    """It plays the manifest of that stem. Gives the file's name."""
    config = {
        "id": motor.name,
        "model": "demo.spall",
        "baseline": "model",
        "state_dir": f"state-{motor.name}",
        "commands": ["accept", "maintenance", "reset", "fetch", "model"],
        "source": {"type": "replay", "manifest": f"{stem}.csv"},
        "mqtt": {"host": HOST, "port": port, "protocol": "3.1.1", "format": motor.wire_format},
    }
    (folder / f"{stem}.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    return f"{stem}.yaml"


async def _run(folder: Path, *arguments: str) -> None:
    """It ends with the task. Its log is shown only if it fails."""
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "spallwatch", *arguments),
        cwd=folder,
        stderr=asyncio.subprocess.PIPE,
    )
    try:
        _, log = await process.communicate()
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError, TimeoutError):
                process.terminate()
                await asyncio.wait_for(process.communicate(), STOP_S)
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()
    if process.returncode:
        last = log.decode(errors="replace").splitlines()[-5:]
        raise SpallwatchError(f"`spallwatch {' '.join(arguments)}` failed.", *last)
