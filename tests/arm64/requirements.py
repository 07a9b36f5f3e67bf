"""Prints the base install's libraries, pinned to the versions in this environment."""

import re
from configparser import ConfigParser
from importlib import metadata

settings = ConfigParser()
settings.read("setup.cfg")
names = set(re.findall(r"^[\w-]+", settings["options"]["install_requires"], re.MULTILINE))
for name in sorted(names - {"spidev"}):
    print(f"{name}=={metadata.version(name)}")
