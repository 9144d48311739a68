"""Writes commands.md and settings.md from the code: python docs/reference.py"""

import json
from pathlib import Path

from typer.main import get_command

from driftgate.cli.main import app
from driftgate.config import Settings
from driftgate.recipe import PRESETS, Recipe
from driftgate.tables.choices import Choices

NOTICE = "<!-- Written by docs/reference.py. -->"
SHARED = ("home", "stream", "as_json", "help")


def table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def leaves(command, words=()):
    if not getattr(command, "commands", None):
        yield " ".join(words), command
        return
    for name, child in command.commands.items():
        yield from leaves(child, (*words, name))


def parameters(found):
    def row(parameter):
        is_option = parameter.param_type_name == "option"
        name = parameter.opts[0] if is_option else (parameter.metavar or parameter.name).upper()
        default = "" if parameter.default in (None, False) else f"`{parameter.default}`"
        return f"`{name}`", "required" if parameter.required else default, parameter.help or ""

    return table(["", "default", "meaning"], list(map(row, found))) if found else ""


def commands_page():
    commands = dict(leaves(get_command(app)))
    parts = [
        "# Commands",
        NOTICE,
        "Every command takes these. Progress and logs go to standard error.",
        parameters([each for each in commands["status"].params if each.name in SHARED]),
        "Commands that read tables also take these:",
        parameters([each for each in commands["ingest"].params if each.name in Choices.model_fields]),
    ]
    for name, command in commands.items():
        own = [each for each in command.params if each.name not in (*SHARED, *Choices.model_fields)]
        parts += [f"## {name}", command.help, parameters(own)]
    return "\n\n".join(filter(None, parts)) + "\n"


def settings_page():
    def value(found):
        return "" if found is None else f"`{json.dumps(found)}`"

    settings = [
        (f"`{name}`", value(field.default), field.description)
        for name, field in Settings.model_fields.items()
    ]
    training = [
        (f"`{name}`", *(value(getattr(preset, name)) for preset in PRESETS.values()), field.description)
        for name, field in Recipe.model_fields.items()
    ]
    parts = [
        "# Settings",
        NOTICE,
        "Settings are in `driftgate.toml` in the home, and hold for all of its streams. A variable such as\n"
        "`DRIFTGATE_SCHEDULE` overrides the file; write lists and tables there as JSON. An unknown setting\n"
        "in the file is refused by name. The daemon reads them when it starts.",
        table(["setting", "default", "meaning"], settings),
        "## Training",
        "`preset` picks a column, and `training = { members = 5 }` changes single values. After a change, the next\n"
        "cycle trains from scratch.",
        table(["setting", *PRESETS, "meaning"], training),
    ]
    return "\n\n".join(parts) + "\n"


PAGES = {"commands.md": commands_page, "settings.md": settings_page}

if __name__ == "__main__":
    for name, page in PAGES.items():
        Path(__file__).with_name(name).write_text(page(), "utf-8")
