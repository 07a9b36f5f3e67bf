"""The `source` section of the agent's config."""

from typing import Literal

from pydantic import PositiveFloat

from edge.settings import FilePath, Settings


class ReplayConfig(Settings):
    type: Literal["replay"]
    manifest: FilePath
    pace: PositiveFloat = 1


SourceConfig = ReplayConfig
