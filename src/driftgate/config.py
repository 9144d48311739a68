"""Settings: `driftgate.toml` in the home, and DRIFTGATE_* variables above it."""

import difflib
import re
import tomllib
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, PositiveInt, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict, SettingsError

from driftgate.card import DEFAULT_FALSE_ALARM_LIMIT, Policy
from driftgate.errors import InputError
from driftgate.recipe import ARMS as KNOWN_ARMS
from driftgate.recipe import DEFAULT_ARM, PRESETS, Recipe
from driftgate.records import BASELINE
from driftgate.workers import Device

UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def duration(text: str) -> timedelta:
    match = re.fullmatch(r"(\d{1,6})\s*([smhdw])", text.strip())
    if not match:
        raise ValueError(f"{text!r} is not a duration such as 10s, 30m, 12h, 7d or 2w")
    return timedelta(**{UNITS[match[2]]: int(match[1])})


def _check_duration(text: str) -> str:
    duration(text)
    return text


def _check_schedule(text: str) -> str:
    from cronsim import CronSim, CronSimError

    try:
        if len(text.split()) > 2:
            CronSim(text, datetime.now(UTC))
        elif not duration(text):
            raise ValueError
    except (CronSimError, ValueError):
        raise ValueError(
            f"{text!r} is neither a cron line such as '0 3 * * 1' nor an interval such as 10s"
        ) from None
    return text


Duration = Annotated[str, AfterValidator(_check_duration)]
Share = Annotated[float, Field(ge=0, le=1)]
Trust = Annotated[float, Field(gt=0, le=1)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="DRIFTGATE_", extra="forbid", frozen=True, validate_default=False
    )

    database: SecretStr | None = Field(None, description="SQLAlchemy URL. Unset: SQLite, in the home.")
    schedule: Annotated[str, AfterValidator(_check_schedule)] = Field(
        "0 3 * * *",
        description="When the daemon looks for ended periods and late labels: cron (UTC) or an interval.",
    )

    arms: tuple[str, ...] = Field(
        (BASELINE, "pseudo-label", "pi-model"), description="What trains. The baseline always does."
    )
    default_arm: str = Field(
        DEFAULT_ARM, description="The arm that goes out unless something speaks against it."
    )
    preset: str = Field("default", description="How the arms train: `default` or `paper`.")
    training: dict[str, Any] = Field({}, description="Changes to the preset, such as `{ members = 5 }`.")
    seed: Annotated[int, Field(ge=0, lt=2**31)] = Field(
        0, description="Seeds training and the labelling queue."
    )
    grey_classes: tuple[str, ...] = Field(
        (), description="Classes that count neither as misses nor as catches."
    )
    ignored_features: tuple[str, ...] = Field((), description="Stored features that models must not use.")

    sources: dict[str, Trust] = Field(
        {"analyst": 1.0, "vendor": 0.4},
        description="Trust in each label source. The most trusted label wins, and weighs that much in training.",
    )
    other_sources: Trust = Field(
        0.7, description="Trust in any other source, and in labels inside sample files."
    )
    random_sources: tuple[str, ...] = Field(
        (),
        description="Label sources that label a random sample of the traffic, and so may speak for all of it.",
    )
    offer_lasts: Duration = Field("14d", description="How long a queued sample stays with its analyst.")

    approval: Literal["automatic", "manual"] = Field(
        "automatic", description="With `manual`, a version is held until a person promotes it."
    )
    evidence_periods: PositiveInt = Field(12, description="How many recent periods make up an arm's record.")
    false_alarm_limit: Annotated[float, Field(gt=0, le=1)] = Field(
        DEFAULT_FALSE_ALARM_LIMIT,
        description="Share of clean samples that may be flagged. The threshold follows it.",
    )
    threshold: Annotated[float, Field(gt=0, lt=1)] | None = Field(
        None,
        description="A fixed probability of malice above which a sample is flagged. Unset: the limit sets it.",
    )
    protected_limit: Share = Field(0, description="Share of the protected set that a version may newly flag.")
    newly_missed_limit: Share = Field(
        0.05,
        description="How far a new version may raise the share of trusted malware labels that it misses.",
    )

    evasion_limit: Share | None = Field(
        None,
        description="Share of caught malware that may escape with clean content added. Unset: a rise is vetoed.",
    )

    canary_for: Duration | None = Field(
        None, description="How long a promoted version stays on `canary`. Unset: straight to `stable`."
    )
    canary_share: Share = Field(0.05, description="Share of clients that take `canary`.")

    webhook_url: SecretStr | None = Field(None, description="Where the daemon posts alarms.")
    webhook_secret: SecretStr | None = Field(None, description="Signs them (Standard Webhooks, `whsec_...`).")
    inbox_settles: Duration = Field(
        "5s", description="How long a file in the inbox must stay unchanged before it is read."
    )
    cycle_time_limit: Duration = Field(
        "6h", description="The daemon ends a cycle or other job that runs longer, and retries."
    )
    silent_after: PositiveInt = Field(
        2, description="Periods without new samples after which a stream is silent."
    )
    keep_unlabeled: PositiveInt | None = Field(
        None, description="Periods for which unlabeled samples are kept. Unset: for good."
    )

    device: Device = Field(
        "auto",
        description="Where networks train: `auto`, which is the CPU, `cpu`, or `cuda`, which has never been run.",
    )
    dask_scheduler: str | None = Field(
        None, description="A Dask scheduler, such as `tcp://host:8786`, whose workers then do the training."
    )

    allowed_hosts: tuple[str, ...] = Field(
        (), description="Host names that the daemon answers to, beside its own."
    )
    max_body_mb: PositiveInt = Field(256, description="Largest HTTP request body.")

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        for arm in (*self.arms, self.default_arm):
            if arm not in KNOWN_ARMS:
                raise ValueError(
                    f"`arms` or `default_arm` names {arm!r}; the arms are {', '.join(KNOWN_ARMS)}"
                )
        if self.preset not in PRESETS:
            raise ValueError(f"`preset` is {self.preset!r}; the presets are {', '.join(PRESETS)}")
        try:
            _ = self.recipe
        except ValidationError as error:
            raise ValueError(f"in `training`, {_describe(error, list(Recipe.model_fields))}") from None
        return self

    @property
    def recipe(self) -> Recipe:
        return Recipe.model_validate(PRESETS[self.preset].model_dump() | self.training)

    def policy(self, clean_label: str | None) -> Policy:
        limits = self.false_alarm_limit, self.protected_limit, self.newly_missed_limit, self.evasion_limit
        return Policy(*limits, clean_label, tuple(sorted(self.grey_classes)), self.threshold)

    def trust(self, source: str) -> float:
        listed = {"analyst": 1.0} | {name.casefold(): trust for name, trust in self.sources.items()}
        return listed.get(source.casefold(), self.other_sources)


def load_settings(path: Path) -> Settings:
    """Without the file, the defaults."""
    try:
        return Settings(**tomllib.loads(path.read_text("utf-8-sig") if path.exists() else ""))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error
    except SettingsError as error:
        raise InputError(
            f"A DRIFTGATE_ variable is wrong ({error}). Write lists and tables as JSON."
        ) from error
    except ValidationError as error:
        problem = _describe(error, list(Settings.model_fields))
        raise InputError(f"In {path} or a DRIFTGATE_ variable, {problem}.") from None


def commented_settings(**chosen: Any) -> str:
    """The text of a settings file: the chosen values, and every other setting as a comment."""
    import tomlkit

    lines = ["# driftgate's settings. A DRIFTGATE_<NAME> variable overrides each."]
    for name, field in Settings.model_fields.items():
        value = chosen.get(name, field.default)
        if isinstance(value, dict):
            value, entries = tomlkit.inline_table(), value
            value.update(entries)
        written = "" if value is None else tomlkit.item(value).as_string()
        lines += [
            "",
            f"# {field.description}",
            f"{'' if name in chosen else '# '}{name} = {written}".rstrip(),
        ]
    return "\n".join(lines) + "\n"


def _describe(error: ValidationError, known: list[str]) -> str:
    first = error.errors(include_input=False)[0]
    name = ".".join(map(str, first["loc"]))
    if first["type"] == "extra_forbidden":
        close = difflib.get_close_matches(name, known, 1)
        return f"there is no setting `{name}`" + (f"; the nearest is `{close[0]}`" if close else "")
    message = first["msg"].removeprefix("Value error, ")
    return f"`{name}` is wrong: {message}" if name else message
