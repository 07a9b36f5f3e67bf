"""Whether messages would reach the broker with the right time, and under an id of their own."""

from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime

from edge.commissioning.broker_checks import probe_broker, probe_id
from edge.commissioning.feed import greet_agent
from edge.commissioning.result import CheckResult
from edge.config import AgentConfig
from edge.errors import InputError, SpallwatchError
from edge.messages.health import is_start_failure
from edge.mqtt.config import MqttConfig
from edge.mqtt.credentials import PasswordWithheld, read_password
from edge.publish.id_conflict import describe
from edge.service.window_socket import Greeting
from edge.storage import clock
from edge.subscribe.agent_view import Watcher
from edge.subscribe.decoder import Update

ID_FIX = "Give each agent its own `id`, or leave it out and give each its own host name."
ONLINE_WAIT_S = 3  # more, for one that claims to be online: its windows may be longer than ours
CLOCK_FIX = "Name an NTP server that it can reach in /etc/systemd/timesyncd.conf, or use chrony."


def check_delivery(config: AgentConfig, window_s: float) -> Iterator[CheckResult]:
    yield _check_clock(config)
    period_s = window_s / config.source.pace
    try:
        read_password(config.mqtt)
    except PasswordWithheld as error:
        yield from _ask_the_agent(greet_agent(config, period_s), error)
        return
    except InputError:
        pass  # the probe reports it
    results = list(probe_broker(config.mqtt, config.id))
    yield from results
    if any(each.step == "login" and each.passed for each in results):
        yield _check_id(config, period_s)


def _check_clock(config: AgentConfig) -> CheckResult:
    """A site with no time server is still monitored, so this never fails the check."""
    now = f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S} UTC"
    if clock.is_synchronised():
        return CheckResult("clock", True, f"{now}, synchronised")
    detail = f"{now}, not synchronised, so `ts` may be wrong"
    return CheckResult("clock", True, detail, CLOCK_FIX, warns=not config.playback_manifest)


def _ask_the_agent(agent: Greeting | None, error: InputError) -> Iterator[CheckResult]:
    fix = "Run `check` with sudo to test the broker."
    if agent and agent.is_connected:
        detail = "only the service may read the password; the running agent is logged in with it"
        yield CheckResult("credentials", True, detail, fix, warns=True)
    else:
        yield CheckResult("credentials", False, str(error), fix)
    if agent and agent.id_problem:
        yield CheckResult("id", False, agent.id_problem, ID_FIX)


def _check_id(config: AgentConfig, period_s: float) -> CheckResult:
    try:
        boot_ids, places = listen_for_agents(config.mqtt, config.id, 2 * period_s + 0.3)
    except SpallwatchError as error:
        return CheckResult("id", False, str(error))
    agent = greet_agent(config, period_s)
    # Sparkplug data has no boot id, so it may be that of our own agent.
    others = boot_ids - ({agent.boot_id, None} if agent else set())
    if agent and agent.id_problem:
        return CheckResult("id", False, agent.id_problem, ID_FIX)
    if others:
        place = next((places[each] for each in others if each in places), "")
        return CheckResult("id", False, f"another agent{place} uses the id {config.id}", ID_FIX)
    return CheckResult("id", True, f"no other agent was heard as {config.id}")


def listen_for_agents(
    mqtt: MqttConfig, agent_id: str, seconds: float
) -> tuple[set[object], dict[object, str]]:
    """The boot ids of those that send windows under this id, and by boot id where each runs."""
    boot_ids: set[object] = set()
    places: dict[object, str] = {}

    def note(update: Update) -> None:
        if update.leaf == "info":
            places[str(update.content.get("boot_id"))] = describe(update.content)
        elif update.leaf in ("health", "birth", "gap") and not is_start_failure(update.content):
            boot_ids.add(update.content.get("boot_id"))

    topics = [mqtt.topic(agent_id, leaf) for leaf in ("status", "info", "health")]
    if mqtt.format == "sparkplug":
        topics = [mqtt.sparkplug.topic(agent_id, kind) for kind in ("NBIRTH", "NDATA")]
    with closing(Watcher(mqtt, probe_id(mqtt, agent_id), topics, note)) as watcher:
        watcher.connect()
        watcher.listen(timeout_s=seconds)
        watcher.listen(lambda: boot_ids or not watcher.agents[agent_id].is_online, ONLINE_WAIT_S)
    return boot_ids, places
