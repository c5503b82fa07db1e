"""Faults in a user's data, gathered so that one message names them all."""

from sweep.errors import SweepError, some

MOST_NAMED = 20


class Fault(Exception):
    """Why one file or row cannot be used."""

    def __init__(self, cause: str, remedy: str, detail: str = "") -> None:
        super().__init__(cause)
        self.cause, self.remedy, self.detail = cause, remedy, detail


class Problems:
    """The faults found so far, grouped by cause."""

    def __init__(self) -> None:
        self._names: dict[tuple[str, str], list[str]] = {}

    def add(self, name: str, fault: Fault) -> None:
        named = f"{name} ({fault.detail})" if fault.detail else name
        self._names.setdefault((fault.cause, fault.remedy), []).append(named)

    def refuse_if_any(self, opening: str = "The data cannot be used as it is.") -> None:
        if self._names:
            paragraphs = [
                f"- {cause}: {some(names, MOST_NAMED)}\n  {remedy}"
                for (cause, remedy), names in self._names.items()
            ]
            raise SweepError("\n".join([opening, *paragraphs]))


def counted(count: int, noun: str) -> str:
    """'1 image' or '2,414 images'."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
