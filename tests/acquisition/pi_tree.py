"""A folder with those of a Pi's files that tell of its board and its boot settings."""

PINNED = "core_freq=500\ncore_freq_min=500\n"


def pi(root, model, config, cmdline, bufsiz):
    files = {
        "proc/device-tree/model": f"Raspberry Pi {model} Rev 1.2\0",
        "proc/device-tree/serial-number": "1000000089abcdef\0",
        "proc/device-tree/system/linux,revision": "\x00\xc0\x31\x12",  # board type 0x11
        "boot/firmware/config.txt": config,
        "boot/firmware/extra.txt": PINNED,
        "boot/firmware/cmdline.txt": cmdline,
        "sys/module/spidev/parameters/bufsiz": f"{bufsiz}\n",
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, "latin-1")
    return root
