"""The routes. A machine's name goes in the query, where no name can be taken for a path."""

import io
import secrets
import threading
import time
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Mapping
from importlib import resources
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import jinja2
from flask import Flask, abort, flash, redirect, render_template, request, send_file, url_for
from flask.typing import ResponseReturnValue
from werkzeug.middleware.proxy_fix import ProxyFix

from edge.errors import InputError, SpallwatchError
from edge.files import file_tag
from edge.messages.command import MOST_MODEL_BYTES, command_of
from edge.messages.fields import cut_text
from edge.mqtt.config import MqttConfig
from edge.report import wording
from edge.storage.kept.fetched import save_fetched
from edge.subscribe.remote_agent import RemoteAgent, model_keys
from edge.terminal import printable
from edge.window import now_ms
from fleet.agent import Agent
from fleet.intake import Registry
from fleet.periods import DAY_MS, HOUR_MS, MINUTE_MS
from fleet.web.figures import Figures
from fleet.web.rows import Row, as_csv, component_rows, notices_of, row_of, rows_of
from fleet.web.site import Guard, Site

SPANS = {"day": (MINUTE_MS, 1), "month": (HOUR_MS, 31), "year": (HOUR_MS, 400)}  # step and days
MOST_COMMANDS_AT_ONCE = 4  # each holds one of the server's threads
ASSETS = {
    "plotly.js": ("plotly", "package_data/plotly.min.js"),
    "plots.js": ("edge.report", "plots.js"),
    "report.css": ("edge.report", "report.css"),
}
COMMAND_TIMEOUT_S = 30
MOST_FETCHED_BYTES = 128 * 2**20
_FORM_KEYS = (
    *("command", "sender", "note"),
    *("bearing", "component", "minutes", "last", "kept_for", "fresh_s"),
)


def make_app(registry: Registry, mqtt: MqttConfig, site: Site) -> Flask:
    app = Flask(__name__)
    app.config.update(
        SECRET_KEY=secrets.token_bytes(),  # the cookie holds only a command's result
        SESSION_COOKIE_NAME="spallwatch",
        SESSION_COOKIE_SAMESITE="Strict",
        MAX_CONTENT_LENGTH=MOST_MODEL_BYTES + 2**16,
    )
    if site.proxy:
        app.wsgi_app = ProxyFix(app.wsgi_app)  # type: ignore[method-assign]
    loaders = [jinja2.PackageLoader("fleet.web"), jinja2.PackageLoader("edge.report", "")]
    app.jinja_options = {"loader": jinja2.ChoiceLoader(loaders), "trim_blocks": True}
    app.jinja_env.filters |= wording.FILTERS | {"ago": _ago, "printable": printable}
    app.jinja_env.globals["token"] = Guard(app, site).token
    pages = _Pages(registry, mqtt)
    app.get("/")(pages.round)
    app.get("/fleet.csv")(pages.csv)
    app.get("/machine")(pages.machine)
    app.get("/machine/live")(pages.machine_live)
    app.post("/command")(pages.command)
    app.post("/remove")(pages.remove)
    app.get("/assets/<name>")(asset)
    return app


def asset(name: str) -> ResponseReturnValue:
    package, file = ASSETS.get(name) or abort(404)
    return send_file(Path(str(resources.files(package) / file)))


class _Pages:
    def __init__(self, registry: Registry, mqtt: MqttConfig) -> None:
        self._registry, self._mqtt = registry, mqtt
        self._commands = threading.Semaphore(MOST_COMMANDS_AT_ONCE)

    def round(self) -> str:
        with self._registry.lock:
            rows, notices = rows_of(self._registry), notices_of(self._registry)
        counts = Counter(each.urgency for each in rows)
        return render_template("round.html", rows=_filtered(rows), counts=counts, notices=notices)

    def csv(self) -> ResponseReturnValue:
        with self._registry.lock:
            rows = rows_of(self._registry)
        return _download(as_csv(_filtered(rows)), "fleet.csv")

    def machine(self) -> str:
        span = request.args.get("span", "day")
        length_ms, days = SPANS.get(span) or abort(404)
        since_ms, store = now_ms() - days * DAY_MS, self._registry.store
        with self._registry.lock:
            shown = self._present(agent := self._agent())
            periods = store.periods(agent.name, length_ms, since_ms)
        figures = Figures()
        events = [each for each in shown["events"][::-1] if each.ts_ms >= since_ms]
        figures.add_trends(periods, events, [each["name"] for each, _ in shown["components"]])
        if shown["evidence"]:
            figures.add_evidence(shown["evidence"])
        return render_template("machine.html", drawn=figures, span=span, spans=SPANS, **shown)

    def machine_live(self) -> str:
        with self._registry.lock:
            shown = self._present(self._agent())
        return render_template("machine.html", drawn=None, **shown)

    def command(self) -> ResponseReturnValue:
        with self._registry.lock:
            name = self._agent().name
        model = request.files["model"].read() if "model" in request.files else b""
        form = request.form.to_dict() | {"sender": _sender()}
        if not self._commands.acquire(blocking=False):
            abort(503, "Nothing was sent, as other commands are under way. Try again shortly.")
        try:
            said, archive = _run_command(self._mqtt, name, form, model)
            if archive:
                return _download(archive, f"{file_tag(name)}.zip")
            flash(cut_text(said), "done")
        except SpallwatchError as error:
            flash(cut_text(str(error)), "caution")
        finally:
            self._commands.release()
        return redirect(url_for("machine", name=name), 303)

    def remove(self) -> ResponseReturnValue:
        with self._registry.lock:
            agent = self._agent()
            if not row_of(agent, self._registry, time.monotonic()).is_gone:
                abort(409, "Only a machine whose agent is offline or silent can be removed.")
            self._registry.remove(agent.name)
        flash(f"{cut_text(agent.name)} was removed.", "done")
        return redirect(url_for("round"), 303)

    def _agent(self) -> Agent:
        name = request.args.get("name", "")
        return self._registry.agents.get(name) or abort(404, "There is no such machine.")

    def _present(self, agent: Agent) -> dict[str, Any]:
        store = self._registry.store
        row = row_of(agent, self._registry, time.monotonic())
        evidence = store.latest(agent.name, "evidence")
        return {
            "row": row,
            "components": component_rows(agent, row),
            "events": store.events(agent.name),
            "evidence": evidence,
            "evidence_tag": zlib.crc32(evidence or b""),
            "info": agent.info,
            "allowed": agent.info.get("commands", "").split(", "),
            "received": agent.received,
            "missing_lately": agent.received.missing_lately(now_ms()),
            "notices": notices_of(self._registry),
        }


def _filtered(rows: list[Row]) -> list[Row]:
    show, search = request.args.get("show", ""), request.args.get("search", "")
    return [each for each in rows if each.matches(show, search)]


def _sender() -> str:
    user = request.authorization.username if request.authorization else None
    return f"{(user or 'fleet page')[:50]}@{(request.remote_addr or '')[:45]}"


def _download(content: bytes, name: str) -> ResponseReturnValue:
    response = send_file(io.BytesIO(content), as_attachment=True, download_name=name)
    response.headers["Cache-Control"] = "no-store"
    return response


def _ago(ts_ms: int | None) -> str:
    if ts_ms is None:
        return "not yet"
    seconds = max(0, now_ms() - ts_ms) // 1000
    units = (("days", 86_400), ("h", 3600), ("min", 60))
    unit, size = next((each for each in units if seconds >= 2 * each[1]), ("s", 1))
    return f"{seconds // size} {unit} ago"


def _run_command(
    mqtt: MqttConfig, name: str, form: Mapping[str, str], model: bytes
) -> tuple[str, bytes | None]:
    """Gives a sentence, and for `fetch` a ZIP of the folder. Raises SpallwatchError."""
    values: dict[str, object] = {key: form[key] for key in _FORM_KEYS if form.get(key)}
    if form.get("command") == "model" or model:
        values |= model_keys(model, "Nothing was sent")
    order = command_of(values, prefix="Nothing was sent. ")
    # The name tells the format, whichever an agent's config on the command line has.
    with RemoteAgent(mqtt.model_copy(update={"format": "json"}), name, COMMAND_TIMEOUT_S) as agent:
        said = agent.run(order, model)
        archive = _fetched(name, agent.download) if order.command == "fetch" else None
    return said, archive


def _fetched(name: str, download: Callable[[int], bytes | None]) -> bytes:
    size_bytes = 0

    def within_limit(file: int) -> bytes | None:
        nonlocal size_bytes
        content = download(file)
        if (size_bytes := size_bytes + len(content or b"")) > MOST_FETCHED_BYTES:
            raise InputError("That is too much for the page. Fetch fewer, or use `send`.")
        return content

    with TemporaryDirectory() as folder, zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        save_fetched(Path(folder), name, within_limit, {})
        for path in sorted(Path(folder).iterdir()):
            archive.write(path, path.name)
    return packed.getvalue()
