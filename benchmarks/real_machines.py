"""The tables in docs/results/real-machines.md.

python -m benchmarks.real_machines [ims] [ramps] [estimates] [gearboxes]
"""

from functools import partial
from multiprocessing import Pool
from statistics import median

from benchmarks.rules import without
from benchmarks.tables import data_folder, print_table, run_parts
from edge.diagnosis.states import State
from harness import real_machines as cases
from harness.plant_cases.common import count, first, warnings
from harness.rigs import RAISED

# Rules were fitted on lower seeds.
DRIVES = range(100, 120)
GEARBOXES = range(100, 200)
ESTIMATED = (
    *(("cwru", "UC205", False), ("hit", "UC205", False)),
    *(("cwru", "6205", True), ("adi", "6203", True)),
)


def ims() -> None:
    def cells(title, how):
        healths = cases.ims_life(data_folder() / "ims", how)
        named = next((n for n, each in healths.items() if each.fault == "outer_race"), None)
        return [title, first(healths, *RAISED), named, first(healths, State.ALARM)]

    runs = {"Steady": "steady", "Swinging, with a tachometer": "tachometer"}
    runs["Swinging, with only its mean speed"] = "without"
    titles = ["IMS", "First warning", "Outer race named", "First alarm"]
    print_table(titles, (cells(*each) for each in runs.items()))


def ramps() -> None:
    def cells(by):
        losses_db = [cases.ramp_loss_db(seed, by) for seed in DRIVES]
        runs = [cases.healthy_ramps(seed, by, learns_steady=seed % 2) for seed in DRIVES]
        last = [health for each in runs for health in each[-16:]]
        return [
            by,
            f"{median(losses_db):.1f}",
            f"{max(losses_db):.1f}",
            f"{sum(bool(warnings(each)) for each in runs)} of {len(runs)}",
            f"{count(last, State.HEALTHY) / len(last):.0%}",
        ]

    titles = ["Followed by", "Median loss, dB", "Worst loss, dB", "Healthy machines that warn"]
    print_table([*titles, "Last 16 s `healthy`"], map(cells, ("tachometer", "current", "nothing")))


def estimates() -> None:
    def cells(rig, model, is_estimated):
        known = cases.races_named(data_folder() / rig)
        estimated = cases.races_named(data_folder() / rig, model, is_estimated=is_estimated)
        return [f"`{rig}`", model, *(f"{a} → {b}" for a, b in zip(known, estimated, strict=True))]

    titles = ["Rig", "Estimated from", "Races named", "Wrong parts", "Healthy ones that warn"]
    print_table(titles, (cells(*each) for each in ESTIMATED))


def gearboxes() -> None:
    def cells(kind, seeds):
        with Pool() as pool:
            runs = pool.map(partial(cases.gearbox_fault, kind=kind), seeds, 1)
        return [
            kind,
            len(runs),
            sum(each[-1].machine_fault == "gear" for each in runs),
            sum(each[-1].state in RAISED for each in runs),
            sum(bool(count(each, State.ALARM)) for each in runs),
        ]

    titles = ["Damage", "Gearboxes", "`gear`", "Bearing warning or alarm", "Bearing alarm, ever"]
    seeds = {"tooth": GEARBOXES, "mesh": GEARBOXES[:30], "inner_race": GEARBOXES[:30]}
    seeds |= {"outer_race": GEARBOXES[30:45], "ball": GEARBOXES[45:60]}
    print_table(titles, (cells(*each) for each in seeds.items()))
    with without("rule bearing_explains"):
        rows = [cells(kind, seeds[kind]) for kind in ("inner_race", "outer_race", "ball")]
    print_table(["Without `bearing_explains`", *titles[1:]], rows)


if __name__ == "__main__":
    run_parts(ims, ramps, estimates, gearboxes)
