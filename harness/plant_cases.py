"""What a plant does to a monitor. Each case takes the data folder and a variation, and gives
whether the result is right, and that result in words. The first variation is the quick one."""

import re
from itertools import pairwise

from edge.batch import judge_recording, learn_baseline
from edge.diagnosis.detectors.line_sources import RACES
from edge.diagnosis.states import State
from edge.errors import InputError
from edge.messages.flatten import health_of
from edge.model.model_file import Model
from edge.recordings.manifest import read_manifest
from edge.recordings.windows import read_windows
from harness.plant import (
    Agent,
    gained,
    knocked,
    life,
    looped,
    loosened,
    ramped,
    recordings,
    stated,
    still,
    swinging,
    timed,
    wandering,
    with_tones,
)
from harness.rigs import HELD_OUT, RAISED, day_one, held_out, machine_of

CASES = {}
DAY_S = 86_400
IMS_END = 980  # the next snapshot is of a stopped machine
# A sound and a damaged recording at one speed.
PAIRS = {
    "cwru": ("98", "131"),
    "hit": ("Normal_900", "IR5_900"),
    "uestc": ("N_1000", "O_1000"),
    "adi": ("1800_GoB_GS_BaLo_WA_11lb", "1800_LOR_GS_BaLo_WA_11lb"),
    "vbl": ("normal_000-2", "bearing_001"),
}


def case(title, *variations):
    def register(function):
        CASES[title] = function, [v if isinstance(v, tuple) else (v,) for v in variations]
        return function

    return register


def pair(data, rig):
    return [recordings(data / rig)[name] for name in PAIRS[rig]]


def sound(data, rig, count):
    if rig == "ims":
        return [window for _, window in life(data / rig, 0, 500)][:count]
    return looped(pair(data, rig)[0], count)


def started(data, rig):
    """It learns by itself, except on `vbl`: that sound pump has a race's line, so is `unsure`."""
    return Agent(data / rig, labelled=rig == "vbl", is_history=False)


def first(healths, *states):
    return next((n for n, health in healths.items() if health.state in states), None)


def always(healths, start, *states):
    return all(h.state in states for n, h in healths.items() if start <= n <= IMS_END)


def count(healths, *states):
    healths = healths.values() if isinstance(healths, dict) else healths
    return sum(health.state in states for health in healths)


def failing(healths, raised_by=560, alarm_by=940, not_before=520):
    raised, alarm = first(healths, *RAISED), first(healths, State.ALARM)
    is_right = always(healths, raised_by, *RAISED) and not_before <= raised
    return is_right and (alarm or 1000) <= alarm_by, f"raised at {raised}, alarm at {alarm}"


@case("Sound life", 0, 100, 200, 300)
def sound_life(data, start):
    healths = Agent(data / "ims").live(life(data / "ims", start, 500))
    judged, healthy = len(healths) - count(healths, State.LEARNING), count(healths, State.HEALTHY)
    return healthy >= 0.95 * judged and not count(
        healths, *RAISED
    ), f"{healthy} of {judged} healthy"


@case("A sound machine's first 16 s", "uestc", "cwru", "hit", "adi", "vbl")
def first_seconds(data, rig):
    """Some sound bearings have a race's lines, and are `unsure` until a person accepts them."""
    machine, rows = machine_of(data / rig), read_manifest(data / rig / "baseline.csv")
    runs = [looped(list(read_windows(row, machine)), 16) for row in rows]
    healths = [Agent(data / rig, is_history=False).run(windows)[-1] for windows in runs]
    return not count(healths, *RAISED), f"{count(healths, State.HEALTHY)} of {len(rows)} healthy"


@case("One damaged race", "hit", "cwru", "uestc", "adi")
def one_race(data, rig):
    judged = [pair for pair in day_one(data / rig) if pair[0].condition in RACES]
    told = [(r.condition, re.findall(r"(\S+-race|ball|cage) lines", h.reason)) for r, h in judged]
    others = sum(bool(set(parts) - {race.replace("_", "-")}) for race, parts in told)
    return not others, f"`reason` tells of another part in {others} of {len(judged)}"


@case("Stated speed off", 1.01, 0.97, 1.03, 0.99, 1.0114, 1.02)
def speed_off(data, factor):
    snapshots = [(n, stated(window, factor)) for n, window in life(data / "ims", 300)]
    return failing(Agent(data / "ims").live(snapshots))


@case(
    "Stated speed off, after a baseline at the right one",
    *((rig, factor) for rig in PAIRS for factor in (0.97, 1.03)),
)
def speed_off_later(data, rig, factor):
    agent, (good, bad) = Agent(data / rig, labelled=True, is_history=False), pair(data, rig)
    before, after = (agent.run(stated(w, factor) for w in looped(ws, 20)) for ws in (good, bad))
    text = f"{before[-1].state}, then {after[-1].state}, {after[-1].fault}"
    return not count(before, *RAISED) and after[-1].state in RAISED, text


@case("Wrong bearing", "6205", "6203", "6210", "6304")
def wrong_bearing(data, model):
    healths = Agent(data / "ims", bearing={"model": model}).live(life(data / "ims", 300))
    is_right, text = failing(healths)
    parts = {health.fault for health in healths.values()} - {None, "none", "unknown"}
    return is_right and not parts, f"{text}; {', '.join(parts) or 'no part'} named"


@case("Wandering speed", 0.01, 0.005, 0.015)
def wandering_speed(data, share):
    snapshots = [(n, wandering(window, share, n)) for n, window in life(data / "ims", 300)]
    return failing(Agent(data / "ims").live(snapshots), raised_by=590)


@case("Hunting speed", *((rig, 0.015) for rig in PAIRS), ("cwru", 0.03), ("hit", 0.03))
def hunting_speed(data, rig, share):
    def hunting(windows):
        return [stated(w, 1 + share * (-1) ** n) for n, w in enumerate(looped(windows, 60))]

    agent, (good, bad) = Agent(data / rig, is_history=False), pair(data, rig)
    before, after = agent.run(hunting(good)), dict(enumerate(agent.run(hunting(bad)), 1))
    raised = first(after, *RAISED)
    text = f"{before[-1].state}, then raised after {raised} s"
    return not count(before, *RAISED) and raised is not None, text


@case("Damage on day one", (510, 4), (490, 4), (510, 1), (470, 12))
def damage_on_day_one(data, start, times):
    agent, healths = Agent(data / "ims"), {}
    agent.live(life(data / "ims", start, start + 18))
    for number, window in life(data / "ims", start + 20, 900):
        repeats = timed([window] * times, window.start_ms / 1000, 1200 / times)
        healths[number] = agent.run(repeats)[-1]
    return failing(healths, alarm_by=900)


@case("Started damaged", 680, 600, 720, 800, 900, (680, {"model": "6205"}), (680, {}))
def started_damaged(data, start, bearing=None):
    layout = {} if bearing is None else {"bearing": bearing}
    healths = Agent(data / "ims", **layout).live(life(data / "ims", start))
    healthy = count(healths, State.HEALTHY)
    text = f"{healthy} healthy; raised at {first(healths, *RAISED)}"
    return not healthy and always(healths, IMS_END - 18, *RAISED), text


@case("Damage labelled healthy", "cwru", "hit", "uestc", "adi")
def damage_labelled_healthy(data, rig):
    machine, (_, bad) = machine_of(data / rig), pair(data, rig)
    try:
        model = Model(machine, learn_baseline(machine, [bad]))
    except InputError as error:
        return "lines" in str(error), "refused, naming the lines"
    health = health_of(judge_recording(bad, model).assessment, machine)
    is_right = health.state is not State.HEALTHY and "lines" in health.reason
    return is_right, f"{health.state}, {health.fault}"


@case("Reset with the damage still there", 600, 560, 720, 820)
def reset_in_vain(data, at):
    agent = Agent(data / "ims")
    agent.live(life(data / "ims", 400, at))
    agent.reset()
    healths = agent.live(life(data / "ims", at + 1))
    healthy, alarm = count(healths, State.HEALTHY), first(healths, State.ALARM)
    return not healthy and (alarm or 1000) <= 940, f"{healthy} healthy; alarm at {alarm}"


@case("Reset with a new bearing", "ims", "cwru", "uestc")
def reset_after_a_change(data, rig):
    agent, good = started(data, rig), sound(data, rig, 40)
    bad = [w for _, w in life(data / rig, 580, 620)] if rig == "ims" else pair(data, rig)[1]
    before = agent.run(good[:20] + looped(bad, 20))[-1]
    agent.reset()
    after = agent.run(good[20:])
    text = f"{before.state}, then {after[-1].state}"
    return before.state in RAISED and {h.state for h in after if h.fault} == {State.HEALTHY}, text


@case(
    "Route",
    ("cwru", 7 * DAY_S, 10),
    *((rig, 3600, 2) for rig in PAIRS),
    *((rig, 30 * DAY_S, 1) for rig in PAIRS),
)
def route(data, rig, every_s, windows):
    agent, (good, bad) = Agent(data / rig, labelled=True), pair(data, rig)
    rows = [*[good[-windows:]] * 3, [still(window) for window in good[:windows]], bad[:windows]]
    states = [agent.run(timed(row, (n + 1) * every_s))[-1].state for n, row in enumerate(rows)]
    is_right = not set(states[:4]) & set(RAISED) and states[-1] in RAISED
    return is_right, ", ".join(state for state in states)


@case("Route on IMS every 12 hours", 0, 24, 48)
def route_to_failure(data, start):
    healths = Agent(data / "ims").live(life(data / "ims", start, step=36))
    return failing(healths, raised_by=580, alarm_by=799)


@case("Loose sensor on damage", ("cwru", "119", 1000), ("cwru", "198", 2000), ("adi", "", 1000))
def loose_on_damage(data, rig, name, corner_hz):
    windows = recordings(data / rig)[name or "1800_LBF_GS_BaLo_WA_00lb"]
    agent = Agent(data / rig, labelled=True, is_history=False)
    healths = agent.run(loosened(window, corner_hz) for window in looped(windows, 30))
    return not count(healths, State.HEALTHY, State.STOPPED), healths[-1].state


@case(
    "Loose sensor on day one",
    ("ims", 1000),
    ("ims", 500),
    ("ims", 2000),
    ("cwru", 1000),
    ("vbl", 1000),
)
def loose_for_a_while(data, rig, corner_hz):
    agent, good = started(data, rig), sound(data, rig, 215)
    agent.run(good[:15])
    learned = agent.monitor.baseline.bands[0].windows
    loose = agent.run(loosened(window, corner_hz) for window in good[15:115])
    learned = sum(band.windows for band in agent.monitor.baseline.bands) - learned
    doubted, healthy = (
        count(loose, State.UNSURE, State.TRANSIENT),
        count(agent.run(good[115:]), State.HEALTHY),
    )
    text = f"{doubted} of 100 not vouched for, {learned} learned; then {healthy} of 100 healthy"
    return (doubted, learned, healthy) == (100, 0, 100), text


@case(
    "Damage at a new speed",
    ("adi", "3000_GoB_GS_BaLo_WA_00lb", "1200_HOR_GS_BaLo_WA_00lb", 1),
    ("adi", "3000_GoB_GS_BaLo_WA_00lb", "1800_LBF_GS_BaLo_WA_00lb", 1),
    ("adi", "1200_GoB_GS_BaLo_WA_00lb", "3000_LOR_GS_BaLo_WA_00lb", 1),
    ("cwru", "98", "131", 10),
    ("hit", "Normal_1200", "OR8_600", 1),
    ("uestc", "N_1400", "B_800", 1),
)
def damage_at_a_new_speed(data, rig, good, bad, factor):
    agent, files = Agent(data / rig, is_history=False), recordings(data / rig)
    agent.run(looped(files[good], 30))
    healths = agent.run(stated(window, factor) for window in looped(files[bad], 120))
    return not count(healths, State.HEALTHY, State.STOPPED), healths[-1].state


@case(
    "A sound bearing at a new speed",
    ("hit", "Normal_1200", "Normal_900"),
    ("hit", "Normal_1200", "Normal_600"),
    ("uestc", "N_800", "N_1400"),
    ("uestc", "N_1400", "N_800"),
)
def sound_at_a_new_speed(data, rig, known, new):
    agent, files = Agent(data / rig, is_history=False), recordings(data / rig)
    runs = [agent.run(looped(files[name], 20)) for name in (known, new, known, new)]
    raised = sum(bool(h.bearing_state_code or h.machine_state_code) for run in runs for h in run)
    text = f"{runs[1][-1].state}; after the known speed, {runs[3][-1].state}"
    return not raised and runs[3][-1].state is State.HEALTHY, text


@case("A held-out speed or load", *HELD_OUT)
def held_out_point(data, rig, column):
    healths = held_out(data / rig, column)
    raised, healthy = count(healths, *RAISED), count(healths, State.HEALTHY)
    return not raised, f"of {len(healths)}, {raised} raised and {healthy} healthy"


@case("Loose sensor in the first learning", ("ims", 6), ("cwru", 4), ("ims", 0))
def loose_at_first(data, rig, after):
    agent, good = Agent(data / rig, is_history=False), sound(data, rig, 150)
    loose = agent.run([*good[:after], *map(loosened, good[after:100])])
    last = agent.run(good[100:])[-1].state
    text = f"{loose[-1].state}, then {last}"
    return not count(loose, State.HEALTHY) and last is State.HEALTHY, text


@case("Short runs", ("ims", 4), ("ims", 8), ("ims", 2), ("cwru", 4), ("vbl", 4))
def short_runs(data, rig, steady_s):
    agent, good = started(data, rig), iter(looped(sound(data, rig, 250), 1000))
    runs = []
    for number in range(40):
        up = [ramped(next(good), 0.03, 1), *(next(good) for _ in range(steady_s))]
        down = [ramped(next(good), 1 - n / 3, 1.03 - (n + 1) / 3) for n in range(3)]
        runs.append(agent.run([*up, *down, *(still(next(good), 4 * number + n) for n in range(4))]))
    healthy = next((n for n, run in enumerate(runs, 1) if count(run, State.HEALTHY)), 99)
    raised = sum(count(run, *RAISED) for run in runs)
    return healthy <= 20 and not raised, f"healthy in run {healthy}; {raised} windows raised"


def beside(data, rig, change):
    """The states of the sound machine once something has begun beside it."""
    agent, good = started(data, rig), sound(data, rig, 80)
    agent.run(good[:20])
    healths = agent.run(change(window, n) for n, window in enumerate(good[20:]))
    return {health.state for health in healths}


def in_words(states):
    return ", ".join(sorted(state for state in states))


@case("A knock each second", *((rig, n) for rig in ("ims", *PAIRS) for n in (15, 30)))
def knocks(data, rig, times_rms):
    states = beside(data, rig, lambda window, _: knocked(window, times_rms))
    return State.ALARM not in states, in_words(states)


@case(
    "A neighbour's tone", ("ims", 3100), ("ims", 1234), ("cwru", 3100), ("hit", 3100), ("vbl", 3100)
)
def tone(data, rig, hz):
    states = beside(data, rig, lambda window, _: with_tones(window, 3, hz))
    return not states & set(RAISED), in_words(states)


@case(
    "A blow in the first window", *((r, s) for s in (True, False) for r in ("ims", "cwru", "uestc"))
)
def first_blow(data, rig, labelled):
    good = sound(data, rig, 60)
    agent = Agent(data / rig, labelled=labelled, is_history=False)
    healths = agent.run([knocked(good[0], 100, ring_s=0.02), *good[1:]])
    is_right = not count(healths, *RAISED) and healths[-1].state is State.HEALTHY
    return is_right, in_words({health.state for health in healths})


HARMLESS = {
    "8 dB more gain": lambda window, _: gained(window, 8),
    "8 dB less gain": lambda window, _: gained(window, -8),
    "a drift of 8 dB": lambda window, n: gained(window, 8 * n / 60),
    "gear mesh": lambda w, _: with_tones(w, 1, *(w.rpm / 60 * (43 + k) for k in range(-3, 4))),
    "vanes": lambda w, _: with_tones(w, 1, *(w.rpm / 60 * 6 * k for k in (1, 2, 3))),
    "a load that swings": lambda window, _: swinging(window, 0.2, 2.7),
    "a belt's joint": lambda window, _: swinging(window, 0.2, 0.55, 1.1, 1.65),
    "a few knocks": lambda window, n: knocked(window, 30) if n % 20 in (3, 4) else window,
}


@case("Harmless changes", *((rig, name) for name in HARMLESS for rig in ("ims", "cwru", "vbl")))
def harmless(data, rig, name):
    states = beside(data, rig, HARMLESS[name]) - {State.TRANSIENT}
    return states == {State.HEALTHY}, in_words(states)


@case("A belt", ("vbl", 0.33, 0.55), *((rig, 0.5, 0.75) for rig in ("ims", *PAIRS)))
def belt(data, rig, depth, order):
    """Badly worn: it swings the whole signal by so much, at each of three harmonics."""
    states = beside(data, rig, lambda w, _: swinging(w, depth, order, 2 * order, 3 * order))
    return not states & set(RAISED), in_words(states)


@case("A shaft harmonic", ("97", 10_000), ("98", 10_000), ("99", 12_000))
def shaft_harmonic(data, name, rate_hz):
    agent = Agent(data / "cwru", is_history=False, rate_hz=rate_hz, bearing={"model": "6203"})
    healths = agent.run(looped(recordings(data / "cwru")[name], 60))
    return not count(healths, *RAISED), healths[-1].state


@case(
    "The end of life",
    *((n, by) for by in (True, False) for n in ("1_4", "1_2", "3_1", "1_1", "2_1", "2_2", "3_2")),
)
def end_of_life(data, name, labelled):
    folder = data / f"femto-{name}"
    start = int(read_manifest(folder / "day-one.csv")[0].path.stem) * labelled
    healths = Agent(folder, labelled=labelled).live(life(folder, start))
    end, raised, alarm = max(healths), first(healths, *RAISED), first(healths, State.ALARM)
    levels = [(h.severity_level, h.rise_db or 0) for h in healths.values() if h.fault]
    falls = sum(b < a and db >= 12 for (a, _), (b, db) in pairwise(levels))
    is_right = healths[end].state is State.ALARM and not falls and raised > end / 4
    cleared = sum(b == 0 < a for (a, _), (b, _) in pairwise(levels))
    text = f"of {end}: raised at {raised}, alarm at {alarm}, cleared {cleared} times"
    return is_right, f"{text}; ends in {healths[end].state}"


@case("One band", True, False)
def one_band(data, labelled):
    folder = data / "turbine"
    visits = list(Agent(folder, labelled=labelled).live(life(folder, 10 * labelled)).values())
    raised, named = count(visits, *RAISED), sum(h.fault == "inner_race" for h in visits)
    is_right = count(visits[-5:], *RAISED) == 5 and {h.fault for h in visits[-3:]} == {"inner_race"}
    return is_right, f"raised for the last {raised} visits, `inner_race` for {named}"
