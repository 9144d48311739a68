"""Where things lead. Messages name commands, and an alarm names a kind; on a page both become links."""

import re
import shlex
from collections.abc import Callable
from contextlib import suppress

from markupsafe import Markup

Address = Callable[..., str]

COMMANDS = {
    # the command: its page, the words for "run" and the command, and the words for the command alone
    "labels queue": ("/queue", "open the queue", "the queue"),
    "update": ("/#cycle", "run a cycle", "asking for a cycle"),
    "models resume": ("/versions#promotion", "resume promotion", "resuming promotion"),
    r"models promote (\d+)": ("/versions/{}", "approve version {}", "the button on the page of version {}"),
    "models (?:rollback|promote|list)": ("/versions", "open the versions", "the page of versions"),
    "(?:models history|override list)": ("/history", "open the history", "the history"),
    r"quarantine release ([\dW-]+)": ("/reports/{}#quarantine", "release {}", "releasing {}"),
    "quarantine release": ("/reports", "release a period", "the button on its report"),
    "(?:quarantine|drift) list": ("/reports", "open the reports", "the list of reports"),
    r"imports withdraw (\d+)": ("/imports", "withdraw import {}", "withdrawing import {}"),
    "imports list": ("/imports", "open the imports", "the page of imports"),
    "status": ("/", "open the overview", "the overview"),
}

_REPORT = ("Read the report", "/reports/{period}")
_LABELS = ("Check the labels", "/labels?period={period}")
_QUEUE, _IMPORTS = ("Open the queue", "/queue"), ("See the imports", "/imports")
_VERSIONS, _VERSION = ("See the versions", "/versions"), ("Review version {version}", "/versions/{version}")
_QUARANTINE = ("See the quarantine", "/reports/{period}#quarantine")
LEADS = {
    "fall": (_LABELS, _REPORT),
    "errors": (_LABELS, _REPORT),
    "false alarms": (_LABELS, _REPORT, _VERSION),
    "worse": (_VERSIONS, _REPORT),
    "outbreak": (("See the group", "/reports/{period}#groups"), _REPORT),
    "features": (("See the features", "/reports/{period}#features"), _REPORT),
    "weak spot": (("See where it errs", "/reports/{period}#slices"),),
    "mix": (_QUEUE, _REPORT),
    "confidence": (_QUEUE, _REPORT),
    "extractor": (_QUARANTINE, _IMPORTS),
    "quarantine": (_QUARANTINE, _IMPORTS),
    "no labels": (_QUEUE,),
    "needs labels": (("Label the queue", "/queue"), _VERSION),
    "version held": (_VERSION, _VERSIONS),
    "version rejected": (_VERSION, _VERSIONS),
    "updates stopped": (_VERSIONS,),
    "canary withdrawn": (_VERSIONS,),
    "labels set aside": (("Check the labels", "/labels"),),
    "file refused": (_IMPORTS,),
    "folder not read": (_IMPORTS,),
    "silent": (_IMPORTS,),
}


def leads(kind: str, period: str | None = None, version: int | None = None) -> list[tuple[str, str]]:
    """The text and the path of each page that helps with a matter or an alarm of this kind."""
    known, found = {name: value for name, value in (("period", period), ("version", version)) if value}, []
    for text, path in LEADS.get(kind, ()):
        with suppress(KeyError):
            found.append((text.format(**known), path.format(**known)))
    return found


def with_links(url: Address, sentence: str) -> Markup:
    """Sets what stands between backticks as code, or as a link if the dashboard can do what it says."""
    parts: list[str] = sentence.replace("` and a --reason", "`").split("`")
    for at in range(1, len(parts), 2):
        if not (found := _page_of(url, parts[at])):
            parts[at] = Markup("<code>{}</code>").format(parts[at])
            continue
        address, to_run, alone = found
        before = re.sub(r"\b[Rr]un $", "", parts[at - 1])
        words = alone if before == parts[at - 1] else to_run
        if before.endswith(". ") or (at == 1 and not before):
            words = words[0].upper() + words[1:]
        parts[at - 1 : at + 1] = before, Markup('<a href="{}">{}</a>').format(address, words)
    return Markup().join(parts)


def _page_of(url: Address, code: str) -> tuple[str, str, str] | None:
    for command, words in COMMANDS.items():
        if found := re.fullmatch(f"driftgate {command}", code):
            path, to_run, alone = (each.format(*found.groups()) for each in words)
            return url(path), to_run, alone
    with suppress(ValueError):  # a quote that is never closed
        match shlex.split(code):
            case ["driftgate", "explain", sample_id]:
                return url("/sample", id=sample_id), "open this sample", "this page"
            case ["driftgate", "drift", "show", "--by", column]:  # Only a report's own page says that.
                return url("#slices", by=column), f"slice it by {column}", f"this report by {column}"
    return None
