"""An agent's monitor, with its config and state in a folder."""

import yaml

from edge.config import AgentConfig
from edge.model.model_file import save_model
from edge.settings import load_settings
from edge.storage.state import SavedState
from harness.motor import MACHINE, feed, model
from harness.recorded_plant import ObeyingMonitor

ADC = {"type": "ads7841", "inputs": {"x": {"channel": 0, "volts_per_unit": 1, "zero_volts": 1}}}
REPLAY = {"type": "replay", "manifest": "rows.csv"}


class Site:
    """A config, with what it names. Nothing here opens its source or its broker."""

    def __init__(self, folder):
        self.folder, self.state = folder, folder / "state"
        self.config = folder / "agent.yaml"
        (folder / "rows.csv").write_text("file\na.wav\n")
        save_model(folder / "model.spall", model())

    def start(self, on=MACHINE, **fields):
        (self.folder / "machine.yaml").write_text(on.model_dump_json(exclude_none=True))
        config = {"id": "a", "machine": "machine.yaml", "state_dir": "state", "source": ADC}
        config = config | {"speed": {"rpm": 3560}} | fields
        self.config.write_text(yaml.safe_dump({k: v for k, v in config.items() if v}))
        return ObeyingMonitor(load_settings(self.config, AgentConfig))

    def run(self, recording, **fields):
        with self.start(**fields) as monitor:
            return feed(monitor, recording)

    @property
    def copies(self):
        return self.state / "state.sqlite", self.state / "state.spare.sqlite"

    def saved(self, agent_id="a"):
        return SavedState.load(self.state, agent_id)
