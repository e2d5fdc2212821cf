"""Turns a fit into JSON records and arrays, and back."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from moindre.core.absent import ABSENT
from moindre.core.arrays import Array
from moindre.core.errors import Doubt, FitError
from moindre.core.links import LINKS, Link
from moindre.models.storage.schema import KINDS, NAMES, class_and_fields


class Encoder:
    """Each object is stored once, after those that it refers to."""

    def __init__(self) -> None:
        self.records: list[dict[str, Any]] = []
        self.arrays: list[Array] = []
        self._known: dict[int, tuple[Any, Any]] = {}

    def encode(self, value: Any) -> Any:
        kind = type(value)
        if value is None or kind in (str, int, bool) or (kind is float and math.isfinite(value)):
            return value
        if kind is tuple:
            return list(map(self.encode, value))
        if isinstance(value, np.generic):
            return self.encode(value.item())
        if id(value) not in self._known:
            # Holding the value keeps its id from being reused.
            self._known[id(value)] = value, self._tagged(value)
        return self._known[id(value)][1]

    def _field(self, value: Any, field: str) -> Any:
        return getattr(value, field)

    def _tagged(self, value: Any) -> Any:
        if name := _kind_of(value):
            record = {field.lstrip("_"): self.encode(self._field(value, field)) for field in class_and_fields(name)[1]}
            self.records.append({"$kind": name, **record})
            return {"record": len(self.records) - 1}
        match value:
            case np.ndarray():
                self.arrays.append(value)
                return {"array": len(self.arrays) - 1}
            case Doubt():
                return {"doubt": str(value)}
            case str():
                return str.__str__(value)
            case float():
                return {"float": repr(value)}
            case list():
                return {"list": list(map(self.encode, value))}
            case Mapping():
                return {"map": list(map(self.encode, value.items()))}
            case slice():
                return {"slice": self.encode((value.start, value.stop))}
            case Link():
                return {"link": value.name}
        cause = "an activation of your own" if callable(value) else f"a {type(value).__name__}"
        raise FitError(f"This fit holds {cause}, and a model file holds no code. Use pickle for it.")


class _Copier(Encoder):
    """For a copy that stays in memory. What a file cannot hold goes with the arrays, as it is."""

    def _field(self, value: Any, field: str) -> Any:
        try:
            return getattr(value, field)
        except FitError:
            # A figure that needs the rows, which have changed.
            return ABSENT

    def _tagged(self, value: Any) -> Any:
        if value is not ABSENT and (not callable(value) or _kind_of(value)):
            return super()._tagged(value)
        self.arrays.append(value)
        return {"array": len(self.arrays) - 1}


def _kind_of(value: Any) -> str | None:
    return NAMES.get(f"{type(value).__module__}:{type(value).__name__}")


def without_rows(fit: Any) -> Any:
    """The fit as a model file would give it back, but with any code of the user's."""
    copier = _Copier()
    copier.encode(fit)
    return decode(copier.records, copier.arrays.__getitem__)


def decode(records: list[dict[str, Any]], array: Callable[[int], Array]) -> Any:
    """The last record's object."""
    built: list[Any] = []
    readers: dict[str, Callable[[Any], Any]] = {
        "record": built.__getitem__,
        "array": array,
        "doubt": Doubt,
        "float": float,
        "list": lambda items: list(map(value_of, items)),
        "map": lambda pairs: dict(map(value_of, pairs)),
        "slice": lambda ends: slice(*ends),
        "link": LINKS.__getitem__,
    }

    def value_of(stored: Any) -> Any:
        if isinstance(stored, dict):
            ((tag, content),) = stored.items()
            return readers[tag](content)
        return tuple(map(value_of, stored)) if isinstance(stored, list) else stored

    for record in records:
        kind, (cls, fields) = KINDS[record["$kind"]], class_and_fields(record["$kind"])
        values = {field: value_of(record[key]) for field in fields if (key := field.lstrip("_")) in record}
        values |= dict.fromkeys(kind.absent, ABSENT)
        later = {field: values.pop(field) for field in (list(values) if kind.attributes else kind.cached)}
        built.append(cls.__new__(cls) if kind.attributes else cls(**values))
        if later:
            vars(built[-1]).update(later)
    return built[-1]
