"""Proof that QoS 0 messages were passed on, by hearing them come back.

A broker that throttles discards them and says nothing. An access list may withhold every echo, so
they are awaited only on a topic that has given one.
"""


class Echoes:
    def __init__(self) -> None:
        self.topics: list[str] = []  # those that are subscribed to now
        self._ever_subscribed: set[str] = set()
        self._heard: set[str] = set()
        self._batch: set[tuple[str, bytes]] = set()
        self._awaited: dict[int, set[tuple[str, bytes]]] = {}

    def start_over(self, topics: list[str]) -> None:
        self.topics, self._heard, self._batch, self._awaited = topics, set(), set(), {}
        self._ever_subscribed.update(topics)

    def note_sent(self, topic: str, payload: bytes) -> None:
        if topic in self._heard:
            self._batch.add((topic, payload))

    def end_batch(self, ticket: int) -> None:
        if self._batch:
            self._awaited[ticket], self._batch = self._batch, set()

    def take(self, topic: str, payload: bytes) -> bool:
        """False if it is no echo."""
        if topic not in self._ever_subscribed:
            return False
        if topic in self.topics:
            self._heard.add(topic)
        for batch in (self._batch, *self._awaited.values()):
            batch.discard((topic, payload))
        self._awaited = {ticket: batch for ticket, batch in self._awaited.items() if batch}
        return True

    def are_missing(self, ticket: int) -> bool:
        return ticket in self._awaited
