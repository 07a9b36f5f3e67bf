"""A report's text and figures, read back with no browser."""

import base64
import json
import re

import numpy as np

TYPES = {"float": "<f4", "date": "<f8", "byte": "i1"}


class Page:
    def __init__(self, path):
        self.html, _, scripts = path.read_text().partition('<script type="application/json"')
        self._data = json.loads(scripts.partition(">")[2].partition("</script>")[0])
        self._figures = re.findall(r'<figcaption>(.*?)</figcaption>.*?figure="(\d+)"', self.html)
        self.titles = [title for title, _ in self._figures]
        self.text = " ".join(re.sub(r"(?s)<style>.*</style>|<[^>]*>", " ", self.html).split())

    def traces(self, title, nth=0):
        """By name; of several with one name, the first."""
        number = [int(n) for each, n in self._figures if each == title][nth]
        return {
            trace.get("name"): {key: self._value(value) for key, value in trace.items()}
            for trace in reversed(self._data["figures"][number]["data"])
        }

    def _value(self, value):
        if not (isinstance(value, dict) and "array" in value):
            return value
        array = self._data["arrays"][value["array"]]
        content = base64.b64decode(array["base64"])
        return np.frombuffer(content, TYPES[array["kind"]]).reshape(array["shape"])
