"""The morning round as CSV."""

import csv
import io
import re
from collections.abc import Iterable

from edge.report.wording import when
from edge.terminal import printable
from fleet.web.rows import Badge, Row

COLUMNS = (
    *("agent", "machine", "urgency", "monitor", "bearing_state", "bearing_fault", "machine_state"),
    *("machine_fault", "since", "trend", "advice", "reason", "last_seen", "since_yesterday"),
)
_FORMULA_START = re.compile(r'(^|;)([ "]*[=+@-])')


def as_csv(rows: Iterable[Row]) -> bytes:
    """With a byte-order mark, by which Excel knows UTF-8."""
    writer = csv.writer(sheet := io.StringIO(), quoting=csv.QUOTE_ALL)
    writer.writerow(COLUMNS)
    for row in rows:
        cells = (
            *(row.name, row.machine_name, row.urgency, row.monitor.text),
            *(*_state_and_fault(row.bearing), *_state_and_fault(row.machine), when(row.since_ms)),
            *(row.trend, row.advice, row.reason, when(row.seen_ms), row.changes),
        )
        writer.writerow(map(_as_text, cells))
    return sheet.getvalue().encode("utf-8-sig")


def _state_and_fault(badge: Badge) -> tuple[str, str]:
    return (
        (badge.text, badge.detail) if badge.style else (f"{badge.text} {badge.detail}".strip(), "")
    )


def _as_text(cell: str) -> str:
    """No spreadsheet may take it for a formula, nor one that splits the line at a semicolon."""
    return _FORMULA_START.sub(r"\1'\2", printable(cell))
