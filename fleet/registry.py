"""Every agent, as the subscriber writes it and the pages read it."""

import threading
import time

from edge.messages.fields import Message
from edge.messages.sparkplug.payload import now_ms
from fleet.agent import Agent, Record
from fleet.store import Store

MOST_AGENTS = 2000


class Registry:
    """Hold `lock` to use it, its agents or its store."""

    def __init__(self, store: Store) -> None:
        self.store, self.lock = store, threading.Lock()
        self.agents = {each.name: each for each in store.agents()}
        self._link_problems: dict[int, str | None] = {}  # by the session's QoS
        self.denied: dict[int, set[str]] = {}  # topics, likewise
        self.ignored = 0  # messages that were malformed or too large
        self.has_turned_away = False  # an agent, for lack of room

    @property
    def broker_problem(self) -> str | None:
        return next(filter(None, self._link_problems.values()), None)

    def admit(self, name: str, is_alive: bool) -> Agent | None:
        """One that was removed comes back only with a sign of life."""
        if agent := self.agents.get(name):
            return agent
        if not is_alive and self.store.was_removed(name):
            return None
        if len(self.agents) >= MOST_AGENTS:
            self.has_turned_away = True
            return None
        agent = self.agents[name] = Agent(name, Record(), {})
        self.store.save(agent)
        return agent

    def remove(self, name: str) -> None:
        self.store.remove(name)
        del self.agents[name]
        self.has_turned_away = False

    def note_link(self, problem: str | None, qos: int = 1) -> None:
        """Silence is timed from when we could hear again."""
        self._link_problems[qos], self.denied[qos] = problem, set()
        for agent in self.agents.values():
            agent.note_gap()
            agent.watched.heard_at = time.monotonic()

    def add_to_history(self, agent: Agent, health: Message, *, is_late: bool) -> None:
        ts_ms = now_ms()
        if agent.record.received.add(health["boot_id"], health["seq"], ts_ms, is_late=is_late):
            # Only the newest of the components' messages are known, so they go with the present.
            is_present = not is_late and "state" in agent.watched.values
            components = list(agent.record.components.values()) if is_present else []
            self.store.add_health(
                agent.name, health, agent.time_of(health, ts_ms), ts_ms, components
            )
