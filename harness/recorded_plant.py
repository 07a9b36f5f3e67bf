"""An agent's monitor and history in this process, fed with windows at any times."""

from contextlib import contextmanager
from dataclasses import replace

from edge.config import AgentConfig
from edge.publish.inbox import Inbox
from edge.service.agent_monitor import AgentMonitor
from edge.service.command_runner import CommandRunner
from edge.service.model_fallback import ModelFallback
from edge.settings import load_settings
from edge.storage.clock import Clock
from edge.storage.folder import holding
from edge.storage.history.file import HistoryFile
from edge.storage.history.recorder import Recorder
from harness import rig
from harness.motor import MACHINE

START_MS = 1_600_041_600_000  # midnight on 2020-09-14
HOUR_MS = 3_600_000


class ObeyingMonitor(AgentMonitor):
    """Before each window it carries out the commands that wait in its folder, as `run` does."""

    def __init__(self, config):
        super().__init__(config)
        self.commands, self.events = CommandRunner(Inbox((), ""), self, ModelFallback(config)), []

    def assess(self, window):
        self.events += self.commands.run(window.start_ms)
        return super().assess(window, self.commands.maintenance.reason)


class Plant:
    def __init__(self, folder, machine=MACHINE, agent_id="pump"):
        self.folder, self.now_ms = folder, START_MS
        (folder / "none.csv").write_text("file,time\nnone.npz,2020-01-01T00:00Z\n")
        source = {"type": "replay", "manifest": "none.csv"}
        settings = {"id": agent_id, "machine": str(rig.write_machine(folder, machine))}
        settings |= {"state_dir": "state", "source": source}
        self.config_file = rig.write_yaml(folder / "agent.yaml", settings)
        self.config = load_settings(self.config_file, AgentConfig)
        self.file = HistoryFile(self.config.own_dir, agent_id)

    @contextmanager
    def running(self):
        with holding(self.config.state_dir), ObeyingMonitor(self.config) as self.monitor:
            self.clock = Clock(self.config.own_dir)
            with Recorder(self.config.own_dir, self.config.id, self.clock) as self.recorder:
                yield self

    def feed(self, windows, every_s=1):
        """Gives the last message."""
        for window in windows:
            window = replace(window, start_ms=self.now_ms)
            self.now_ms += round(1000 * every_s)
            health, monitor = self.monitor.assess(window), self.monitor
            self.recorder.note(window, monitor.assessment, monitor.machine, monitor.state.record)
            # As the publisher does, so that the clock knows where the held times came from.
            self.clock.for_waiting([each.model_dump() for each in (health, *monitor.components)])
        return health
