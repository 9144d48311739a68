"""What commands share: --home, --stream and --json, the flags for reading tables, and their registration."""

import inspect
import json
import os
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from datetime import datetime
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from driftgate.cli.output import say
from driftgate.distributions import require_service
from driftgate.errors import InputError
from driftgate.tables.choices import Choices, IngestFlags
from driftgate.workflows.validation import in_utc

if TYPE_CHECKING:
    from driftgate.client.installation import Installed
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
PulledOption = Annotated[Path | None, typer.Option(help="The folder of `pull --into`. Needs no home.")]
HomeModelOption = Annotated[
    str | None, typer.Option(help="A version's number or a channel, in the home. Default: `stable`.")
]
ModelArgument = Annotated[str, typer.Argument(help="A version's number, `stable`, `canary` or `latest`.")]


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
        require_service("Using a home", "Name the folder of `pull --into` with --pulled.")
        from driftgate.workflows.home import Home

        return Home.open(self.home_path)

    def stream(self) -> "Stream":
        return self.home().stream(self.stream_name)

    def pulled(self, folder: Path, model: str | None) -> "Installed":
        from driftgate.client.installation import installed

        if model:
            raise InputError("A pulled folder holds one version. Leave out --model or --pulled.")
        return installed(folder, self.stream_name)

    def answer(self, value: object, show: str | Callable[[], None]) -> None:
        """Prints the value as JSON if that was asked for, and otherwise shows it to a person."""
        if self.as_json:
            print(json.dumps(to_jsonable_python(value, inf_nan_mode="null"), indent=2))
        elif isinstance(show, str):
            say(show)
        else:
            show()


def group(help_text: str) -> typer.Typer:
    return typer.Typer(help=help_text, short_help=help_text, no_args_is_help=True, rich_markup_mode=None)


def command(app: typer.Typer, name: str | None = None) -> Callable[[Command], Command]:
    """Registers a function whose `call` stands for the shared options.

    A parameter that is a dataclass, or is `Choices`, stands for its fields, so that a set of flags is defined once.
    """

    def register(function: Command) -> Command:
        own = dict(inspect.signature(function).parameters)
        del own["call"]
        if "choices" in own:
            own["choices"] = own.pop("choices")  # --help lists the reading flags after the command's own
        flag_sets = {name: flags for name, each in own.items() if (flags := _flags(each.annotation))}
        declared = [flag for name, each in own.items() for flag in flag_sets.get(name, [each])]
        parameters = [
            *(_keyword(each.name, each.annotation, each.default) for each in declared),
            _keyword("home", HomeOption, None),
            _keyword("stream", StreamOption, None),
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
            for name, flags in flag_sets.items():
                values = {flag.name: given.pop(flag.name) for flag in flags}
                if own[name].annotation is Choices:
                    values = {flag: value for flag, value in values.items() if value}
                given[name] = own[name].annotation(**values)
            function(call=call, **given)

        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        # A list of commands wraps a summary that is given, and cuts short one that it makes itself.
        app.command(name, short_help=str(function.__doc__).partition(". ")[0].rstrip(".") + ".")(run)
        return function

    return register


def _flags(flag_set: Any) -> list[inspect.Parameter]:
    """The flags that a parameter of this type stands for, if any."""
    if flag_set is Choices:
        return [_flag(name, field, READING) for name, field in Choices.model_fields.items()]
    if flag_set is IngestFlags:
        return [
            _flag(each.name, FieldInfo.from_annotated_attribute(each.annotation, each.default))
            for each in inspect.signature(IngestFlags).parameters.values()
        ]
    if isinstance(flag_set, type) and is_dataclass(flag_set):
        return list(inspect.signature(flag_set).parameters.values())
    return []


def _flag(name: str, field: FieldInfo, panel: str | None = None) -> inspect.Parameter:
    """A field that pydantic describes, as typer wants it."""
    flag, kind = "--" + name.replace("_", "-"), field.annotation
    option = typer.Option(flag, help=field.description, rich_help_panel=panel)
    if kind == tuple[str, ...]:
        return _keyword(name, Annotated[list[str] | None, option], None)
    if kind == datetime | None:
        option.parser, option.metavar = lambda text: instant(text, flag) if text else None, "DATE"
    return _keyword(name, Annotated[kind, option], field.default)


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
