import traceback
from pathlib import Path

import pytest

from edge.config import AgentConfig
from edge.errors import InputError
from edge.machine import Machine
from edge.mqtt.credentials import read_password
from edge.settings import FilePath, Settings, load_settings

MACHINE = """\
name: pump
bearing: {model: "6203"}
signals:
  - {name: x, kind: vibration, unit: m/s2, sample_rate_hz: 10000}
  - {name: y, kind: vibration, unit: m/s2, sample_rate_hz: 10000}
"""
CONFIG = "id: pump\nmachine: m.yaml\nsource:\n  type: replay\n  manifest: all.csv\n"


@pytest.fixture
def load(tmp_path):
    def load(content, kind=Machine):
        path = tmp_path / "a.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_settings(path, kind)

    return load


FORMS = {
    "Notepad": "\ufeff" + MACHINE.replace("\n", "\r\n"),
    "UTF-16": MACHINE.encode("utf-16"),
    "document marks": f"---\n{MACHINE}---\n",
    "tab after a colon": MACHINE.replace("name: pump", "name:\tpump\t# a remark"),
    "numbers": MACHINE.replace('"6203"', "6203").replace("10000", "1e4", 1),
    "spellings": MACHINE.replace("vibration", "Vibration").replace("m/s2", "m/s²"),
    "merge": MACHINE.replace("- {name: x", "- &x {name: x").rsplit("  - ", 1)[0]
    + "  - {<<: *x, name: y}\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_yaml_as_people_type_it_reads_like_the_clean_file(load, form):
    assert load(FORMS[form]) == load(MACHINE)


@pytest.mark.parametrize("name", ["007", "1.10", "12:30", "no", "2026-03-04", "1e3", "0x1F", "7"])
def test_a_name_stays_as_typed(load, name):
    assert load(MACHINE.replace("pump", name)).name == name


@pytest.mark.parametrize("group", ["2", '"2"', "'2'"])
def test_a_numbered_choice_reads_with_or_without_quotes(load, group):
    assert load(MACHINE + f"iso: {{group: {group}, support: Rigid}}\n").iso.group == 2


def test_every_mistake_is_reported_at_once(load):
    with pytest.raises(InputError) as caught:
        load(MACHINE.replace("10000", "fast", 1) + "windw_s: 1\n")
    first, second = str(caught.value).splitlines()
    assert "line 4: `signals > entry 1 > sample_rate_hz`" in first
    assert "line 6: unknown key `windw_s`. Did you mean `window_s`?" in second


def test_an_empty_section_takes_its_defaults(load):
    assert load(CONFIG + "mqtt:\n  # host: x\n", AgentConfig) == load(CONFIG, AgentConfig)


def test_paths_and_their_defaults_lie_beside_the_file(load, tmp_path):
    class Paths(Settings):
        typed: FilePath
        home: FilePath
        numbered: FilePath | None = None
        default: FilePath = Path("state")

    paths = load("typed: data\\a.csv\nhome: ~/a\nnumbered: 2026\n", Paths)
    assert (paths.typed, paths.home) == (tmp_path / "data/a.csv", Path.home() / "a")
    assert (paths.numbered, paths.default) == (tmp_path / "2026", tmp_path / "state")


BOMB = "a0: &a0 [1, 1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (MACHINE.replace("signals", "signal"), r"line 3: unknown key `signal`\. .* `signals`\?$"),
        (MACHINE.replace("rate_hz", "rate", 1), r"line 4: `signals > entry 1`: .*`sample_rate_hz`"),
        (MACHINE + "colour: red\n", "line 6: unknown key `colour`; the keys here are name, "),
        (MACHINE + "name: fan\n", "line 6: `name` was given on line 1"),
        (MACHINE + "window_s: 0,5\n", "line 6: `window_s`: it should be a plain number"),
        (MACHINE + "window_s: .nan\n", "line 6: `window_s`"),
        (MACHINE + "window_s:\n", "line 6: `window_s`: it has no value"),
        (MACHINE.replace("10000", "10000,5", 1), "line 4: .*a key with no value"),
        (
            MACHINE.replace("unit: ", "unit:", 1),
            "line 4: .*write `unit: ` with a colon and a space",
        ),
        (MACHINE.replace("name: pump\n", ""), "`name` is missing"),
        (MACHINE.replace("  - ", "\t- "), "line 4: .*indented with a tab"),
        (MACHINE.replace("name: pump", "name:\xa0pump"), "no-break space"),
        (MACHINE.replace("pump", "\u201cpump\u201d"), "line 1: .*curly quotes"),
        (MACHINE.replace("pump", '"C:\\data"'), "line 1: .*backslash"),
        (MACHINE.replace("x,", "ü,").encode("cp1252"), "line 4: .*not UTF-8"),
        (MACHINE + "---\n" + MACHINE, "line 7: a second document"),
        ("# nothing\n", "the file is empty"),
        ("- a\n", "line 1: it should hold keys and values"),
        ("a: !!python/name:os.getcwd\n", "tags are not read"),
        ("a: &a [*a]\n", "over the limit"),
        ("a: *b\n", "line 1: .*If it is text, quote it"),
        ("[" * 30 + "]" * 30, "nesting is over the limit of 20"),
        ("[" * 50_000, "nesting|brackets"),
        (BOMB, "over the limit of 20000 values"),
        ("#" * 2**21, "over 1 MiB"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_each_mistake_gets_one_line(load, content, message):
    with pytest.raises(InputError, match=message) as caught:
        load(content)
    assert "\n" not in str(caught.value)


def test_a_key_is_guessed_within_the_chosen_kind_of_source(load):
    with pytest.raises(InputError, match=r"line 5: `source`: .*Did you mean `manifest`\?$"):
        load(CONFIG.replace("manifest", "manifets"), AgentConfig)


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"gone.yaml: No such file"):
        load_settings(tmp_path / "gone.yaml", Machine)


@pytest.mark.parametrize(
    "section",
    [
        "{password: SECRET}",
        "{passwd: SECRET}",
        "{password:SECRET}",
        "{password=SECRET}",
        "{password SECRET}",
        "{password SECRET: 1}",
        "{passwordSECRET: 1}",
        "{password-SECRET: 1, password-SECRET: 2}",
        "{token SECRET: 1}",
        "{password_file: {SECRET: 1}}",
        "{password_file SECRET: 1}",
        "{pass: a,SECRET}",
        "{port: SECRET}",
        "{format: SECRET}",
        "{password: *SECRET}",
        "{password: !SECRET }",
        '{password: "SECRET}',
        "\n  password: @SECRET",
        "\n  password: a: SECRET",
        "mqtt://user:SECRET@broker",
    ],
)
def test_no_message_repeats_a_secret(load, section):
    with pytest.raises(InputError) as caught:
        load(f"{CONFIG}mqtt: {section}\n", AgentConfig)
    assert "SECRET" not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("folder", ["", "/"])
@pytest.mark.parametrize("key", ["password_file", "password_credential"])
def test_a_password_typed_in_place_of_its_file_is_not_repeated(load, monkeypatch, key, folder):
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", folder)
    config = load(f"{CONFIG}mqtt: {{username: u, {key}: SECRET}}\n", AgentConfig)
    with pytest.raises(InputError, match=f"mqtt.{key}: ") as caught:
        read_password(config.mqtt)
    assert "SECRET" not in "".join(traceback.format_exception(caught.value))
