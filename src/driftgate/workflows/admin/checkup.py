"""Checks a home from end to end, changing nothing."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from driftgate.records import CANARY, STABLE
from driftgate.store import blocks, history, integrity, labels, migrate, versions
from driftgate.workflows.home import Home, Snapshot
from driftgate.workflows.release.publish import repository

RESTORE = "Run `driftgate db restore BACKUP --replace`."


@dataclass
class Checkup:
    problems: list[str] = field(default_factory=list)
    """Each with its fix."""
    notes: list[str] = field(default_factory=list)
    """Damage to what is not in use."""
    samples: int = 0
    versions: int = 0


def check(home: Home) -> Checkup:
    found = Checkup()
    with home.database.connect(write=False) as connection:
        found.problems += [
            f"The database is damaged: {each}. {RESTORE}" for each in integrity.of_file(connection)
        ]
        found.problems += [
            f"The schema is not this release's: {each}. {RESTORE}" for each in migrate.differences(connection)
        ]
    for stream in [] if found.problems else home.streams():
        with stream.read() as tx:
            found.problems += _faults_of_samples(tx)
            found.samples += sum(blocks.rows_by_period(tx).values())
            _check_versions(tx, found)
    found.problems += repository(home).check()
    return found


def _faults_of_samples(tx: Snapshot) -> Iterator[str]:
    profile = tx.profile
    damaged = {each.import_id for each in blocks.find(tx) if not integrity.is_sound_block(tx, profile, each)}
    for import_id in sorted(damaged):
        yield (
            f"Samples of import {import_id} are damaged. Run `driftgate imports withdraw {import_id} "
            f"--stream {tx.stream.name}` and ingest its file again, or restore a backup."
        )
    if not damaged and (labeled := labels.count_labeled(tx)) != profile.labeled:
        yield (
            f"The stream {tx.stream.name!r} has {labeled:,} labeled samples, but counted {profile.labeled:,}. "
            f"{RESTORE}"
        )


def _check_versions(tx: Snapshot, found: Checkup) -> None:
    in_use = {history.head(tx, STABLE), history.head(tx, CANARY)}
    for version in versions.all_versions(tx):
        found.versions += 1
        parts = {"bundle": version.bundle, "trunk": version.trunk, "memory": version.memory}
        damaged = [name for name in parts if not integrity.is_sound_artifact(tx.connection, parts[name])]
        fault = f"Version {version.number} of {tx.stream.name!r} has a damaged {' and '.join(damaged)}."
        if damaged and version.number in in_use:
            found.problems.append(f"{fault} Run `driftgate update --from-scratch --stream {tx.stream.name}`.")
        elif damaged:
            found.notes.append(f"{fault} It is not live, but do not return to it.")
