"""The JSON Schema of the health message, from its model.

python -m harness.schema > docs/health.schema.json
"""

import json

from edge.messages.health import FIELDS, HealthMessage

RULES = ("const", "enum", "minimum", "maximum")
JSON_TYPES = {int: "integer", float: "number", str: "string"}


def schema_text():
    """With a line for each key. Every key is always sent, so all are required."""
    declared, lines = HealthMessage.model_json_schema()["properties"], []
    for field in FIELDS:
        kind = JSON_TYPES[field.kind]
        rules = {key: declared[field.name][key] for key in RULES if key in declared[field.name]}
        own = {"type": [kind, "null"] if field.nullable else kind, **rules}
        lines.append(f'    "{field.name}": {json.dumps(own)}')
    head = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "Spallwatch health message",
        "description": "A message on the health or history topic. messages.md gives each key's "
        "meaning. Later releases may add keys.",
        "type": "object",
        "required": [field.name for field in FIELDS],
    }
    rows = [f'  "{key}": {json.dumps(value)}' for key, value in head.items()]
    rows.append('  "properties": {\n' + ",\n".join(lines) + "\n  }")
    return "{\n" + ",\n".join(rows) + "\n}\n"


if __name__ == "__main__":
    print(schema_text(), end="")
