"""Users' YAML files, checked against pydantic models."""

from pathlib import Path
from typing import Annotated, TypeVar

import yaml
from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError, ValidationInfo

from edge.errors import InputError


class Settings(BaseModel):
    """Base of all that users write: a misspelt key is an error."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    return (info.context or Path()) / path.expanduser()


FilePath = Annotated[Path, AfterValidator(_beside_the_file)]
"""A path that is relative to the YAML file that holds it."""

SettingsT = TypeVar("SettingsT", bound=Settings)


def load_settings(path: Path, kind: type[SettingsT]) -> SettingsT:
    try:
        return kind.model_validate(yaml.safe_load(path.read_bytes()), context=path.parent)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from error
    except yaml.YAMLError as error:
        raise InputError(f"{path}: not valid YAML: {error}") from error
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
        raise InputError(f"{path}: {'; '.join(problems)}") from error
