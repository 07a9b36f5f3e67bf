"""A process is killed before each of its writes in turn. None of them may cost anything."""

import itertools
import os
import shutil
import signal
import sqlite3
import sys
import traceback
import uuid
from contextlib import closing
from functools import partial

import pytest

from edge.storage.folder import KEPT, OUTBOX
from edge.storage.outbox_file import ALL, OutboxFile
from edge.storage.state import SavedState
from edge.storage.store import Store
from harness.motor import ROUGH, windows
from spallwatch.cli import answers
from tests.diagnosis.site import Site
from tests.released import test_format_2, test_stored_files
from tests.released.test_stored_files import AGENT_ID, RELEASES, writable_copy

WRITES = {f"os.{each}" for each in ("rename", "remove", "mkdir", "rmdir", "chmod", "chown")}


def die_before_write(number):
    count, connect, fsync = itertools.count(), sqlite3.connect, os.fsync

    def step():
        if next(count) == number:
            os.kill(os.getpid(), signal.SIGKILL)

    def audit(event, arguments):
        if event in WRITES or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
            step()

    def traced(*arguments, **options):
        db = connect(*arguments, **options)
        db.set_trace_callback(lambda sql: sql.strip().startswith("COMMIT") and step())
        return db

    sqlite3.connect, os.fsync = traced, lambda descriptor: (step(), fsync(descriptor))
    sys.addaudithook(audit)


def is_killed(work, number):
    if not (child := os.fork()):
        try:
            die_before_write(number)
            work()
            os._exit(0)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, -signal.SIGKILL)
    return bool(code)


def items(folder):
    store = Store(folder)
    return {name: store.get(name, object) for name in store.names("")}


def files(folder):
    """The outboxes by their messages. The store's files and drafts are left out."""

    def content(path):
        if not path.match("outbox*.sqlite"):
            return path.read_bytes()
        with closing(OutboxFile(path)) as file:
            return list(file.read(-ALL, ALL))

    left_out = "state*.sqlite", "*.tmp", "run.lock", "*.sqlite-*"
    paths = [p for p in folder.rglob("*") if p.is_file() and not any(map(p.match, left_out))]
    return {path.relative_to(folder): content(path) for path in paths}


def after_each_kill(folder, work):
    """Each time from the folder as it is now. It is left as a run with no kill leaves it."""
    first = shutil.copytree(folder, folder.with_name("first"))
    for number in itertools.count():
        if not is_killed(work, number):
            break
        yield
        shutil.rmtree(folder)
        shutil.copytree(first, folder)
    shutil.rmtree(first)
    print(f"{number} kills")
    assert number >= 2


def check_kills(folder, work, recover, watched=("alarm", "baseline")):
    def watch():
        return [each for name, each in items(folder).items() if name in watched]

    def recovered():
        recover()
        return items(folder), files(folder)

    before, found = watch(), []
    for _ in after_each_kill(folder, work):
        found.append((watch(), recovered()))
    after, whole = watch(), recovered()
    for number, (meanwhile, in_the_end) in enumerate(found):
        assert meanwhile in (before, after), number
        assert in_the_end == whole, number


def start(folder, agent_id):
    SavedState.load(folder, agent_id).save()


def check_migration(source, folder, agent_id):
    work = partial(start, writable_copy(source, folder), agent_id)
    before = files(folder)
    check_kills(folder, work, work)
    after = files(folder)
    assert all(after[path] == before[path] for path in before if path.suffix in (".npz", ".sqlite"))
    assert SavedState.load(folder, agent_id).baseline.is_ready


@pytest.mark.parametrize(
    ("source", "agent_id"), [(test_stored_files.STORED, "old"), (test_format_2.STORED, "pump")]
)
def test_in_the_migration_of_a_stored_folder(tmp_path, source, agent_id):
    check_migration(source, tmp_path / "state", agent_id)


def test_in_a_migration_from_the_spare_alarm(tmp_path):
    source = writable_copy(test_format_2.STORED, tmp_path / "damaged")
    (source / "alarm.json").write_text("{")
    check_migration(source, tmp_path / "state", "pump")


@pytest.mark.parametrize("release", RELEASES)
def test_in_the_migration_of_a_released_folder(data, tmp_path, release):
    source = data.parent / "released" / release / "state/playback"
    check_migration(source, tmp_path / "state", AGENT_ID)


@pytest.fixture
def worn(tmp_path):
    site = Site(tmp_path)
    assert site.run(windows(12) + windows(9, ROUGH))[-1].bearing_state_code == 1
    return site


def answered(site):
    return [each.what for each in site.saved().record.answers]


def test_in_a_reset_with_no_agent(worn, monkeypatch):
    monkeypatch.setattr("edge.messages.command.now_ms", lambda: 1)
    monkeypatch.setattr(uuid, "uuid4", lambda: uuid.UUID(int=1))
    reset = partial(answers.reset, worn.config)
    check_kills(worn.state, reset, lambda: answered(worn) or reset())
    assert answered(worn) == ["reset"]


@pytest.mark.parametrize("answer", ["accept", "reset"])
def test_in_an_answer_that_the_agent_carries_out(worn, monkeypatch, answer):
    def run():
        with worn.start() as monitor:
            monitor.commands.run(0)

    monkeypatch.setattr(answers, "is_held", lambda _: True)
    monkeypatch.setattr(answers, "WAIT_S", 0)
    getattr(answers, answer)(worn.config)
    check_kills(worn.state, run, run, watched=["old-baseline-1"])
    assert answered(worn) == [answer] and worn.saved().healthy_baseline().is_ready


def leave_things(folder, agent_id):
    with closing(OutboxFile(folder / OUTBOX)) as outbox:
        outbox.update({1: (0, b'{"id": "%s"}' % agent_id.encode())}, (), 0, -ALL)
    (folder / KEPT).mkdir(exist_ok=True)
    for name in (f"{agent_id}.npz", "manifest.csv"):
        (folder / KEPT / name).write_text(agent_id)


def test_in_a_change_of_id_and_back(worn):
    as_a, as_b = (partial(start, worn.state, agent_id) for agent_id in "ab")
    leave_things(worn.state, "a")
    own = files(worn.state)
    check_kills(worn.state, as_b, as_b)
    assert not (worn.state / OUTBOX).exists() and not list((worn.state / KEPT).iterdir())
    leave_things(worn.state, "b")
    check_kills(worn.state, as_a, as_a)
    assert own.items() < files(worn.state).items()


def test_in_a_change_of_id_that_is_then_given_up(worn):
    leave_things(worn.state, "a")
    own = files(worn.state)
    for _ in after_each_kill(worn.state, partial(start, worn.state, "b")):
        start(worn.state, "a")
        assert files(worn.state) == own
        assert worn.saved().baseline or worn.saved().healthy_baseline()


def test_in_the_mending_of_a_copy(worn):
    worn.copies[0].write_bytes(b"\xff" * 5000)
    work = partial(start, worn.state, "a")
    check_kills(worn.state, work, work)
    assert worn.saved().record.memory.level
