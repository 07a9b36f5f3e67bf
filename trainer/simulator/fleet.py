"""Labelled simulated recordings of many machines, as a fleet model is trained on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from edge.recordings.manifest.sheet import append_rows
from edge.recordings.npz import write_recording
from edge.window import Window
from trainer.data.examples import HEALTHY, with_progress
from trainer.simulator.campaign import drafted, write_machine_file
from trainer.simulator.chance import one_of, stream
from trainer.simulator.events import LASTING, PASSING, disturb, draw_damage, ratio_db
from trainer.simulator.installation import Installation, draw_installation
from trainer.simulator.rig import Operation, Rig
from trainer.simulator.sensors import simulate

OUTPUTS = ("recordings", "machines", "all.csv")
SEEDS_APART = 1_000_000  # so that two fleets share no machine
DAMAGED = 3  # recordings of each machine


@dataclass(frozen=True)
class Take:
    name: str
    window: Window
    condition: str = HEALTHY
    event: str = ""  # its disturbance, or its kind of damage
    ratio_db: float | None = None


def takes_of(site: Installation, seconds: float) -> Iterator[Take]:
    """Its baseline, the healthy machine later and disturbed, and with several kinds of damage."""
    rng = stream("takes", site.seed)

    def record(rig: Rig, operation: Operation) -> Window:
        return simulate(
            site.machine, rig, operation, seconds=seconds, seed=int(rng.integers(2**31))
        )

    yield Take("baseline", record(site.rig, site.usual))
    later = replace(site.usual, warmth=rng.uniform(0.3, 1), load=rng.uniform(0.3, 1))
    yield Take("later", record(site.rig, later))
    kind = one_of(rng, (*PASSING, *LASTING))
    yield Take("disturbed", record(*disturb(kind, site.rig, site.usual, rng)), event=kind)
    for number in range(1, DAMAGED + 1):
        damage = draw_damage(site, rng)
        window, ratio = record(damage.rig, site.usual), ratio_db(site, damage.rig)
        yield Take(f"damaged-{number}", window, damage.condition, damage.kind, ratio)


def write_fleet(folder: Path, machines: int, *, seconds: float = 10, seed: int = 0) -> int:
    """Write machines/, recordings/ and all.csv, and return the number of recordings."""
    rows: list[dict[str, object]] = []
    with drafted(folder, OUTPUTS) as draft:
        for name in ("recordings", "machines"):
            (draft / name).mkdir()
        for number in with_progress(range(machines), "Simulating"):
            rows += _write_site(draft, draw_installation(seed * SEEDS_APART + number), seconds)
        append_rows(draft / "all.csv", rows)
    return len(rows)


def _write_site(folder: Path, site: Installation, seconds: float) -> Iterator[dict[str, object]]:
    """A fleet model needs the bearing's orders, so these machine files all give them."""
    machine = site.machine.model_copy(update={"bearing": (site.rig.design.bearing,)})
    machine_file = f"machines/{machine.name}.yaml"
    write_machine_file(folder, machine, machine_file)
    for take in takes_of(site, seconds):
        file = f"recordings/{machine.name}-{take.name}.npz"
        write_recording(folder / file, machine, [take.window])
        yield {
            "file": file,
            "machine": machine_file,
            "condition": take.condition,
            "baseline": "yes" if take.name == "baseline" else "",
            "rpm": f"{take.window.rpm:.1f}",
            "technology": str(site.rig.technology),
            "event": take.event,
            "ratio_db": "" if take.ratio_db is None else f"{take.ratio_db:.1f}",
        }
