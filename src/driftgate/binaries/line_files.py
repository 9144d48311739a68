"""Reads lines of text, and keeps a plausibility model as JSON."""

from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from driftgate.binaries.lines import LineModel
from driftgate.errors import InputError

MODEL = TypeAdapter(LineModel)


def read_lines(path: Path) -> list[str]:
    """Those that are not blank."""
    try:
        return [line for line in path.read_text("utf-8-sig").split("\n") if line.strip()]
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def load_model(path: Path) -> LineModel:
    try:
        return MODEL.validate_json(path.read_bytes())
    except ValidationError:
        raise InputError(
            f"{path} is no plausibility model. Make one with `driftgate plausibility learn`."
        ) from None
