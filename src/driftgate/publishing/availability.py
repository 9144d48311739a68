"""Whether clients can pull what is published. A quick look for `status`, which checks no signature."""

import hashlib
import json
from datetime import datetime
from pathlib import Path
from typing import Any

from driftgate.publishing.targets import stored_name

REPAIR = "Run `driftgate publish`."


def why_unavailable(published: Path, keys: Path, now: datetime) -> str | None:
    """The cause and its fix."""
    fix = (
        REPAIR
        if any(keys.glob("*.root.json"))
        else f"Restore {keys} from a backup, then run `driftgate publish`."
    )
    try:
        expires_at = _expiry(published)
    except OSError as error:
        path = error.filename if published.exists() else published
        return f"Clients cannot pull updates, because {path} is missing or unreadable. {fix}"
    except (LookupError, TypeError, ValueError):
        return f"Clients cannot pull updates, because the metadata in {published} is damaged. {fix}"
    if expires_at <= now:
        return (
            f"Clients refuse updates, because the published metadata expired on {expires_at:%Y-%m-%d}. {fix}"
        )
    return None


def _expiry(published: Path) -> datetime:
    """Follows the files as a client does, from the timestamp to each target."""
    metadata = published / "metadata"
    newest = 1
    while (metadata / f"{newest + 1}.root.json").exists():
        newest += 1
    root, timestamp = _signed(metadata / f"{newest}.root.json"), _signed(metadata / "timestamp.json")
    targets = _listed(metadata, _listed(metadata, timestamp, "snapshot.json"), "targets.json")
    for name, target in targets["targets"].items():
        if (published / "targets" / stored_name(name, target["hashes"]["sha256"])).stat().st_size != target[
            "length"
        ]:
            raise ValueError(name)
    return min(datetime.fromisoformat(role["expires"]) for role in (root, timestamp))


def _listed(metadata: Path, parent: Any, name: str) -> Any:
    entry = parent["meta"][name]
    return _signed(metadata / f"{entry['version']}.{name}", entry["hashes"]["sha256"])


def _signed(path: Path, sha256: str | None = None) -> Any:
    content = path.read_bytes()
    if sha256 and hashlib.sha256(content).hexdigest() != sha256:
        raise ValueError(path)
    return json.loads(content)["signed"]
