"""The boot settings, on a folder that stands for a Pi's root."""

import pytest

from edge.commissioning.boot import check_boot
from tests.acquisition.pi_tree import PINNED, pi


@pytest.mark.parametrize(
    ("model", "config", "cmdline", "bufsiz", "fix"),
    [
        ("4 Model B", f"dtparam=spi=on\n[pi4]\n{PINNED}", "", 65536, None),
        ("4 Model B", "dtparam=i2c=on,spi=on\r\ninclude extra.txt\r\n", "", 65536, None),
        ("5 Model B", "dtparam=spi=on", "", 65536, None),
        ("4 Model B", f"dtparam=spi=on\n[pi3]\n{PINNED}", "", 65536, "core_freq_min=500"),
        ("Zero 2 W", "dtparam=spi=on", "", 65536, "core_freq=250"),
        ("5 Model B", "#dtparam=spi=on", "", 65536, "dtparam=spi=on"),
        ("5 Model B", "dtparam=spi=on\ndtparam=spi=off", "", 65536, "dtparam=spi=on"),
        ("5 Model B", "dtparam=spi=on", "quiet\nspidev.bufsiz=65536", 4096, "the one line"),
        ("5 Model B", "dtparam=spi=on", "quiet spidev.bufsiz=65536", 4096, "Reboot"),
    ],
)
def test_boot_settings(tmp_path, model, config, cmdline, bufsiz, fix):
    finding = check_boot(62_500, pi(tmp_path, model, config, cmdline, bufsiz))
    assert finding.passed == (fix is None)
    assert (fix or "") in finding.fix


SECTIONS = "pi0 pi0w pi02 pi1 pi2 pi3 pi3+ pi4 pi400 pi5 pi500 cm0 cm1 cm3 cm3+ cm4 cm4s cm5"
OBEYED = {
    "3 Model B": {"pi3"},
    "3 Model A Plus": {"pi3", "pi3+"},
    "3 Model B Plus": {"pi3", "pi3+"},
    "4 Model B": {"pi4"},
    "400": {"pi4", "pi400"},
    "5 Model B": {"pi5"},
    "500": {"pi5", "pi500"},
    "Zero 2 W": {"pi0", "pi0w", "pi02"},
    "Compute Module 0": {"pi0", "pi0w", "pi02", "cm0"},
    "Compute Module 3": {"pi3", "cm3"},
    "Compute Module 3 Plus": {"pi3", "pi3+", "cm3+"},
    "Compute Module 4": {"pi4", "cm4"},
    "Compute Module 4S": {"pi4", "cm4s"},
    "Compute Module 5 Lite": {"pi5", "cm5"},
}
SOUND = f"dtparam=spi=on\n{PINNED}"


def checked(root, config, model="4 Model B"):
    return check_boot(62_500, pi(root, model, config, "", 65_536))


@pytest.mark.parametrize("model", OBEYED)
def test_each_board_obeys_its_own_sections_for_better_and_for_worse(tmp_path, model):
    for section in SECTIONS.split():
        obeys = section in OBEYED[model]
        assert checked(tmp_path, f"[{section}]\n{SOUND}", model).passed == obeys, section
        spoilt = f"{SOUND}[{section}]\ndtparam=spi=off"
        assert checked(tmp_path, spoilt, model).passed != obeys, section


@pytest.mark.parametrize(
    ("filters", "holds"),
    [
        ("[board-type=0x11]", True),
        ("[board-type=0x14]", False),
        ("[0x89ABCDEF]", True),
        ("[0x12345678]", False),
        ("[none]", False),
        ("[tryboot]", False),
        ("[pi3] [pi4]", True),
        ("[pi3] [board-type=0x11]", True),
        ("[0x12345678] [pi4]", False),
        ("[pi3] [0x89abcdef]", False),
        ("[pi3] [gpio4=1]", False),
        ("[none] [all]", True),
        ("[gpio4=1] [0x12345678] [all] [pi4]", True),
    ],
)
def test_filters_of_one_kind_replace_each_other_and_others_combine(tmp_path, filters, holds):
    filters = filters.replace(" ", "\n")
    assert checked(tmp_path, f"{filters}\n{SOUND}").passed == holds
    assert checked(tmp_path, f"{SOUND}{filters}\ncore_freq=550").passed != holds


@pytest.mark.parametrize("doubt", ["[gpio4=1]", "[EDID=DEL-U2422H]", "[boot_count>2]"])
def test_settings_must_be_right_whichever_way_a_filter_falls_at_boot(tmp_path, doubt):
    assert checked(tmp_path, f"{SOUND}{doubt}\n{SOUND}hdmi_mode=4").passed
    for config in (
        f"{doubt}\n[pi4]\n{SOUND}",
        f"{SOUND}{doubt}\ncore_freq_min=200",
        f"dtparam=spi=on\n{doubt}\ninclude extra.txt",
    ):
        result = checked(tmp_path, config)
        assert not result.passed
        assert doubt in result.fix
        assert checked(tmp_path, f"{config}\n[all]\n{SOUND}").passed


def test_a_filter_outlasts_the_included_file_that_sets_it(tmp_path):
    root = pi(tmp_path, "4 Model B", f"include extra.txt\n{SOUND}", "", 65_536)
    assert check_boot(62_500, root).passed
    (root / "boot/firmware/extra.txt").write_text("[cm4]\notg_mode=1\n")
    assert not check_boot(62_500, root).passed
