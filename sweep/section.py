"""What every section of the experiment file has in common."""

from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationInfo,
    model_validator,
)

from sweep.errors import suggest


class Section(BaseModel):
    """A table of settings that cannot change and that refuses unknown keys with a suggestion."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, dict):
            known = [field.alias or name for name, field in cls.model_fields.items()]
            for key in given:
                if key not in known:
                    raise ValueError(f"unknown key '{key}'. {suggest(str(key), known)}")
        return given


def _beside_the_experiment(path: Path, info: ValidationInfo) -> Path:
    folder = (info.context or {}).get("folder", Path.cwd())
    return (folder / path.expanduser()).resolve()


UserPath = Annotated[Path, AfterValidator(_beside_the_experiment)]
"""A path as typed in the experiment file, made absolute from that file's folder."""


def path_or_table(given: Any, table: type[Section], info: ValidationInfo) -> Any:
    """Validate one path or a table of paths. A union would report the faults of both forms."""
    form: Any = table if isinstance(given, dict | table) else UserPath
    return TypeAdapter(form | None).validate_python(given, context=info.context)


def as_list(given: Any) -> Any:
    return [given] if isinstance(given, str | int | float | dict) else given


def _without_repeats(items: list[Any]) -> list[Any]:
    return list({repr(item): item for item in items}.values())


def listed(item: Any, least: int = 1) -> Any:
    """The type of a list of choices. One bare value is a list of one, and repeats count once."""
    checks = Field(min_length=least), BeforeValidator(as_list), AfterValidator(_without_repeats)
    return Annotated[list[item], *checks]


def one_of(names: Collection[str]) -> Any:
    """The type of a registered name, which suggests the nearest for an unknown one."""

    def check(name: str) -> str:
        if name not in names:
            raise ValueError(f"'{name}' is not known. {suggest(name, names)}")
        return name

    return Annotated[str, AfterValidator(check)]
