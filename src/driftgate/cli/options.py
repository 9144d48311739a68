"""What commands share: --home, --stream and --json, the flags for reading tables, and their registration."""

import inspect
import json
import os
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from datetime import datetime
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

import typer

from driftgate.cli.output import say
from driftgate.errors import InputError
from driftgate.workflows.validation import in_utc

if TYPE_CHECKING:
    from driftgate.config import Settings
    from driftgate.workflows.home import Home, Stream

Command = TypeVar("Command", bound=Callable[..., None])
HOME_VARIABLE = "DRIFTGATE_HOME"
STANDARD_OUTPUT = Path("-")
READING = "Reading tables"

HomeOption = Annotated[
    Path | None,
    typer.Option("--home", help=f"Where state lives. Default: ${HOME_VARIABLE}, or ~/.driftgate."),
]
StreamOption = Annotated[str | None, typer.Option("--stream", help="A stream other than `default`.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]
ReasonOption = Annotated[str | None, typer.Option(help="Why, for the history.")]
CleanLabelOption = Annotated[
    str | None, typer.Option(help="The clean class, if not clean, benign or goodware.")
]
TableOutput = Annotated[Path, typer.Option(help="A .csv or .parquet file; - for standard output.")]
ModelArgument = Annotated[str, typer.Argument(help="A version's number, `stable`, `canary` or `latest`.")]


def _reading(help_text: str) -> Any:
    return typer.Option(help=help_text, rich_help_panel=READING)


CHOICE_OPTIONS = {
    "id_column": Annotated[str | None, _reading("The column of ids, if not `id`.")],
    "time_column": Annotated[str | None, _reading("The column of times, if not `seen_at`.")],
    "label_column": Annotated[str | None, _reading("The column of labels, if not `label`.")],
    "incumbent_column": Annotated[str | None, _reading("An existing model's verdicts, to compare with.")],
    "ignore": Annotated[list[str] | None, _reading("A column to leave out. May be repeated.")],
    "date_order": Annotated[Literal["dmy", "mdy"] | None, _reading("Settles dates such as 03/04/2026.")],
    "decimal": Annotated[Literal[".", ","] | None, _reading("Settles numbers such as 1,234.")],
    "minus_one": Annotated[Literal["class", "unlabeled"] | None, _reading("What the label -1 means.")],
    "unlabeled": Annotated[
        list[str] | None, _reading("A label, such as `unknown`, that means unlabeled. May be repeated.")
    ],
    "keep_class": Annotated[
        list[str] | None, _reading("A label, such as `unknown`, that is a real class. May be repeated.")
    ],
    "encoding": Annotated[str | None, _reading("The text's encoding, such as cp1250.")],
    "sheet": Annotated[str | None, _reading("The sheet of a workbook.")],
}


@dataclass(frozen=True)
class Call:
    """Where a command works, and how it answers."""

    named_home: Path | None
    stream_name: str
    as_json: bool

    @property
    def home_path(self) -> Path:
        return (self.named_home or Path("~/.driftgate")).expanduser()

    def settings(self) -> "Settings":
        """The home's, or the defaults if there is no home."""
        from driftgate.config import load_settings
        from driftgate.workflows.home import SETTINGS_FILE

        return load_settings(self.home_path / SETTINGS_FILE)

    def home(self) -> "Home":
        from driftgate.workflows.home import Home

        return Home.open(self.home_path)

    def stream(self) -> "Stream":
        return self.home().stream(self.stream_name)

    def answer(self, value: object, show: str | Callable[[], None]) -> None:
        """Prints the value as JSON if that was asked for, and otherwise shows it to a person."""
        from pydantic_core import to_jsonable_python

        if self.as_json:
            print(json.dumps(to_jsonable_python(value, inf_nan_mode="null"), indent=2))
        elif isinstance(show, str):
            say(show)
        else:
            show()


def group(help_text: str) -> typer.Typer:
    return typer.Typer(help=help_text, short_help=help_text, no_args_is_help=True, rich_markup_mode=None)


def command(app: typer.Typer, name: str | None = None) -> Callable[[Command], Command]:
    """Registers a function whose `call` stands for the shared options, and `choices` for the reading flags.

    A parameter that is a dataclass stands for its fields, so that commands can share a set of flags.
    """

    def register(function: Command) -> Command:
        own = dict(inspect.signature(function).parameters)
        del own["call"]
        reads_tables = own.pop("choices", None) is not None
        shared = {**(CHOICE_OPTIONS if reads_tables else {}), "home": HomeOption, "stream": StreamOption}
        flag_sets = [each for each in own.values() if is_dataclass(each.annotation)]
        declared = [
            flag for each in own.values() for flag in (_fields(each) if each in flag_sets else [each])
        ]
        parameters = [
            *(_keyword(each.name, each.annotation, each.default) for each in declared),
            *(_keyword(name, annotation, None) for name, annotation in shared.items()),
            _keyword("as_json", JsonOption, False),
            _keyword("context", typer.Context, None),
        ]

        @wraps(function)
        def run(
            context: typer.Context, home: Path | None, stream: str | None, as_json: bool, **given: Any
        ) -> None:
            before = context.find_root().params  # --home and --stream may also come before the command
            named_home = home or before.get("home") or os.environ.get(HOME_VARIABLE)
            call = Call(
                Path(named_home) if named_home else None, stream or before.get("stream") or "default", as_json
            )
            if reads_tables:
                from driftgate.tables.choices import Choices

                flags = {name: given.pop(name) for name in CHOICE_OPTIONS}
                given["choices"] = Choices(**{name: value for name, value in flags.items() if value})
            for each in flag_sets:
                given[each.name] = each.annotation(*(given.pop(flag.name) for flag in _fields(each)))
            function(call=call, **given)

        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        # A list of commands wraps a summary that is given, and cuts short one that it makes itself.
        app.command(name, short_help=str(function.__doc__).partition(". ")[0].rstrip(".") + ".")(run)
        return function

    return register


def _fields(flag_set: inspect.Parameter) -> list[inspect.Parameter]:
    return list(inspect.signature(flag_set.annotation).parameters.values())


def _keyword(name: str, annotation: Any, default: object) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=default)


def instant(text: str, flag: str) -> datetime:
    """A time with no offset is in UTC."""
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        raise InputError(
            f"{flag} is {text!r}, which is no date. Write it like 2026-12-31 or 2026-12-31T18:00."
        ) from None
    return in_utc(moment)
