"""The store, on a card that spoils files, and in a folder that several users write."""

import os
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.errors import NewerFormat
from edge.storage.folder import KEPT, OUTBOX
from edge.storage.outbox_file import OutboxFile, newest_sender
from edge.storage.state import SavedState
from edge.storage.store import Store
from tests.released.test_kills import leave_things
from tests.service.disk import PAGE_BYTES, SPOILS, files_limited_to

COPIES = "state.sqlite", "state.spare.sqlite"
NAMES = ["alarm", "clock", "request-1", "request-2"]
VALUES = st.none() | st.integers(0, 4000).map(lambda size: [hash((size, n)) for n in range(size)])
STEPS = st.tuples(
    st.sampled_from(list(SPOILS)),
    st.floats(0, 0.999),
    st.dictionaries(st.sampled_from(NAMES), VALUES),
    st.booleans(),
)


@given(st.lists(STEPS, min_size=1, max_size=6))
def test_it_is_a_dict_while_one_copy_is_whole(tmp_path_factory, steps):
    folder, expected, spoilt = tmp_path_factory.mktemp("store"), {}, 0
    store = Store(folder)
    store.put({})
    for spoil, share, items, is_restarted in steps:
        SPOILS[spoil](folder / COPIES[spoilt], share)
        store.put(items)
        expected |= items
        assert [store.get(name, list) for name in NAMES] == list(map(expected.get, NAMES))
        if is_restarted:  # which mends it, so that it may be the other's turn
            store.repair()
            spoilt = 1 - spoilt
            assert set(store.names("")) == {n for n, each in expected.items() if each is not None}


def test_no_flipped_bit_of_the_first_copy_hides_or_swaps_an_item(tmp_path):
    store, items = Store(tmp_path), {"alarm": [2], "baseline": [1], "old-alarm-1": [0]}
    store.put(items)
    whole = (tmp_path / COPIES[0]).read_bytes()
    for at in (n for n in range(PAGE_BYTES, len(whole)) if whole[n]):
        for bit in (0x01, 0x10):
            spoilt = whole[:at] + bytes([whole[at] ^ bit]) + whole[at + 1 :]
            (tmp_path / COPIES[0]).write_bytes(spoilt)
            assert {name: store.get(name, list) for name in items} == items, at


def test_a_newer_store_is_not_written(tmp_path):
    Store(tmp_path).put({"clock": 1})
    newer = bytearray((tmp_path / COPIES[0]).read_bytes())
    newer[63] += 1  # SQLite's `user_version`
    (tmp_path / COPIES[0]).write_bytes(newer)
    with pytest.raises(NewerFormat):
        Store(tmp_path).put({"clock": 2})
    assert (tmp_path / COPIES[0]).read_bytes() == newer


@pytest.mark.parametrize("mode", [0o2770, 0o700, 0o755])
def test_its_files_get_the_folder_s_owner_and_rights(tmp_path, mode):
    owner = (1234, 4321) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    os.chown(tmp_path, *owner)
    tmp_path.chmod(mode)
    for _ in range(2):  # made, then mended
        Store(tmp_path).put({"clock": 1})
        found = [(tmp_path / name).stat() for name in COPIES]
        assert {(s.st_uid, s.st_gid, s.st_mode & 0o7777) for s in found} == {(*owner, mode & 0o666)}
        SPOILS["overwritten"](tmp_path / COPIES[0], 0)


@pytest.mark.parametrize("is_restarted", [False, True])
def test_a_new_id_on_a_full_disk_does_not_give_its_own_things_away(tmp_path, is_restarted):
    SavedState.load(tmp_path, "a").save()
    leave_things(tmp_path, "a")
    state = SavedState.load(tmp_path, "b")
    with files_limited_to(0), pytest.raises(OSError):
        state.save()
    leave_things(tmp_path, "b")
    if is_restarted:
        SavedState.load(tmp_path, "b").save()
    else:
        with closing(OutboxFile(tmp_path / OUTBOX)):  # as the publisher has it
            state.save()
    assert newest_sender(tmp_path / OUTBOX) == "b" and (tmp_path / KEPT / "b.npz").exists()
    assert [newest_sender(path) for path in tmp_path.glob("outbox-a-*.sqlite")] == ["a"]
