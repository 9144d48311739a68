"""Streams: their features, classes and the way that their files are read."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from sqlalchemy import Connection, select

from driftgate.periods import PeriodUnit
from driftgate.records import StringColumn
from driftgate.store.database import Transaction
from driftgate.store.schema import streams


@dataclass(frozen=True)
class StreamKey:
    id: int
    name: str
    period_unit: PeriodUnit


@dataclass(frozen=True)
class Profile:
    """Features and classes only ever grow at the end, so their indices are stable.

    As stored, the features are the numbers alone. A reader that needs strings adds them `with_vocabulary`.
    """

    features: list[str]
    classes: list[str]
    clean_label: str | None
    choices: dict[str, Any]
    absent_is_zero: bool
    extractor: str | None
    acknowledged_features: list[str]
    labeled: int
    retired_classes: list[str] = field(default_factory=list)
    """Those whose labels have all been withdrawn or corrected. They keep their places in `classes`."""
    string_columns: dict[str, StringColumn] = field(default_factory=dict)
    rescan: str | None = None
    """What becomes of a known id that comes with other features, as `--rescan` last said."""
    vocabulary: tuple[str, ...] = ()
    """The strings at the end of `features`."""

    @property
    def numbers(self) -> list[str]:
        return self.features[: len(self.features) - len(self.vocabulary)]

    def with_vocabulary(self, names: Iterable[str]) -> Self:
        if not self.string_columns:
            return self
        numbers = set(self.numbers)
        strings = tuple(name for name in dict.fromkeys(names) if name not in numbers)
        if not (numbers or strings):  # A matrix needs a column. No sample has the empty string.
            strings = (f"{next(iter(self.string_columns))}=",)
        return replace(self, features=[*self.numbers, *strings], vocabulary=strings)

    @property
    def labeled_classes(self) -> list[str]:
        """The classes to show, to offer and to learn."""
        return [name for name in self.classes if name not in self.retired_classes]

    @property
    def absent(self) -> float:
        """The value of a feature in rows from before it was added."""
        return 0.0 if self.absent_is_zero else float("nan")


_COLUMNS = [streams.c[name] for name in Profile.__dataclass_fields__ if name in streams.c]


@dataclass(frozen=True)
class StreamTransaction(Transaction):
    is_writing: bool
    view: Profile | None = field(default=None, kw_only=True)

    @property
    def profile(self) -> Profile:
        """A reader's cannot change, so it is read only once."""
        return self.view or (profile(self) if self.is_writing else self._first_profile)

    def seeing(self, view: Profile) -> Self:
        """The same transaction, in which samples are read and scored with these features."""
        return replace(self, view=view)

    @cached_property
    def _first_profile(self) -> Profile:
        return profile(self)


def all_streams(connection: Connection) -> list[StreamKey]:
    query = select(streams.c.id, streams.c.name, streams.c.period_unit).order_by(streams.c.id)
    return [StreamKey(*row) for row in connection.execute(query)]


def create(connection: Connection, name: str, period_unit: PeriodUnit, clean_label: str | None) -> None:
    empty = Profile([], [], clean_label, {}, False, None, [], 0)
    values = {column.name: getattr(empty, column.name) for column in _COLUMNS}
    connection.execute(streams.insert().values(name=name, period_unit=period_unit, **values))


def period_unit(tx: Transaction) -> PeriodUnit:
    return next(key.period_unit for key in all_streams(tx.connection) if key.id == tx.stream_id)


def profile(tx: Transaction) -> Profile:
    values = tx.connection.execute(select(*_COLUMNS).where(streams.c.id == tx.stream_id)).one()._asdict()
    stored = values.pop("classes")
    values["string_columns"] = {name: StringColumn(**each) for name, each in values["string_columns"].items()}
    return Profile(
        **values,
        classes=[each if isinstance(each, str) else each["retired"] for each in stored],
        retired_classes=[each["retired"] for each in stored if not isinstance(each, str)],
    )


def set_classes(tx: Transaction, names: Sequence[str], retired: Collection[str]) -> None:
    change(tx, classes=[{"retired": name} if name in retired else name for name in names])


def stored_form(columns: dict[str, StringColumn]) -> dict[str, Any]:
    return {name: asdict(each) for name, each in columns.items()}


def change(tx: Transaction, **values: Any) -> None:
    tx.connection.execute(streams.update().where(streams.c.id == tx.stream_id).values(**values))


def replaced_by(before: Profile, changes: dict[str, Any]) -> dict[str, Any]:
    """What `put_back` needs to undo these changes. Features are only appended, so their number will do."""
    old = vars(before) | {"string_columns": stored_form(before.string_columns)}
    replaced = {name: old[name] for name, value in changes.items() if value != old[name]}
    if "features" in replaced:
        replaced["features"] = len(before.features)
    if "choices" in replaced:
        new = changes["choices"]
        replaced["choices"] = {
            key: old["choices"].get(key)
            for key in {*new, *old["choices"]}
            if new.get(key) != old["choices"].get(key)
        }
    return replaced


def put_back(tx: Transaction, replaced: dict[str, Any]) -> None:
    now = profile(tx)
    choices = {key: value for key, value in (now.choices | replaced.get("choices", {})).items() if value}
    change(tx, **replaced | {"features": now.features[: replaced.get("features")], "choices": choices})
