"""Every agent, as the subscriber writes it and the pages read it."""

import threading

from edge.messages.command import LONGEST_NAME
from edge.messages.fields import Message
from edge.subscribe.decoder import Decoder
from edge.window import now_ms
from fleet.agent import Agent
from fleet.store import Store

MOST_AGENTS = 2000


class Registry:
    """Hold `lock` to use it, its agents or its store."""

    def __init__(self, store: Store, topic_prefix: str) -> None:
        self.store, self.lock, self.decoder = store, threading.Lock(), Decoder(topic_prefix)
        self.agents = {each.name: each for each in store.agents()}
        for name, agent in self.agents.items():
            if node := agent.sparkplug:
                self.decoder.nodes[name], node.components = node, dict(agent.components)
        # By the session's QoS:
        self._link_problems: dict[int, str | None] = dict.fromkeys((0, 1), "not connected yet")
        self.denied: dict[int, set[str]] = {0: set(), 1: set()}
        self.has_turned_away = False  # an agent, for lack of room

    @property
    def broker_problem(self) -> str | None:
        return next(filter(None, self._link_problems.values()), None)

    def admit(self, name: str, is_alive: bool) -> Agent | None:
        """One that was removed comes back only with a sign of life."""
        if agent := self.agents.get(name):
            return agent
        node = self.decoder.nodes.pop(name, None)  # so that strangers take no memory
        if not all(0 < len(each) <= LONGEST_NAME for each in name.split("/")):
            raise ValueError("no agent's name")
        if not is_alive and self.store.was_removed(name):
            return None
        if len(self.agents) >= MOST_AGENTS:
            self.has_turned_away = True
            return None
        agent = self.agents[name] = Agent(name=name, sparkplug=node)
        self.decoder.nodes |= {name: node} if node else {}
        self.store.save(agent)
        return agent

    def remove(self, name: str) -> None:
        self.store.remove(name)
        del self.agents[name]
        self.decoder.nodes.pop(name, None)
        self.has_turned_away = False

    def note_link(self, problem: str | None, qos: int) -> None:
        self._link_problems[qos] = problem
        for agent in self.agents.values():
            agent.note_gap()

    def add_to_history(self, agent: Agent, health: Message, *, is_late: bool) -> None:
        if agent.received.add(health["boot_id"], health["seq"], now_ms(), is_late=is_late):
            # Only the newest of the components' messages are known, so they go with the present.
            components = list(agent.components.values()) if agent.is_current and not is_late else []
            self.store.add_health(agent.name, health, agent.time_of(health), now_ms(), components)
