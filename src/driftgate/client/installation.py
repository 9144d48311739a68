"""What a client keeps on disk for a stream: the bundle, and one small file that says that it is current."""

from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from driftgate.bundle import Bundle, sha256
from driftgate.client.scorer import Scorer
from driftgate.errors import NotFoundError, VerificationError
from driftgate.publishing.files import read_if_present, write_if_different
from driftgate.publishing.targets import checked_stream
from driftgate.records import Override

CURRENT = "current.json"


@dataclass(frozen=True)
class Installed:
    version: int
    path: Path
    """The bundle: a zip of `manifest.json` and `model.onnx`."""
    channel: str
    overrides: tuple[Override, ...]
    rules: dict[str, str]
    """YARA source by name."""
    bundle_sha256: str

    def bundle(self) -> Bundle:
        return Bundle.unpack(self.packed())

    def scorer(self) -> Scorer:
        return Scorer(self.bundle(), self.version, self.overrides)

    def packed(self) -> bytes:
        content = read_if_present(self.path)
        if content is None or sha256(content) != self.bundle_sha256:
            raise VerificationError(f"{self.path} is missing or damaged. Run `driftgate pull` again.")
        return content


RECORD = TypeAdapter(Installed)


def installed(into: str | Path, stream: str = "default") -> Installed:
    """What was last pulled into a folder. Needs no network."""
    folder = stream_folder(into, stream)
    content = read_if_present(folder / CURRENT) if folder.is_dir() else None
    if content is None:
        raise NotFoundError(f"No version of stream {stream!r} is in {into}. Run `driftgate pull` first.")
    try:
        record = RECORD.validate_json(content)
    except ValidationError as error:
        raise VerificationError(f"{folder / CURRENT} is damaged. Run `driftgate pull` again.") from error
    return replace(record, path=folder / record.path)


def stream_folder(into: str | Path, stream: str) -> Path:
    return Path(into).absolute() / checked_stream(stream)


def make_current(record: Installed) -> None:
    """Switch to a bundle that is already on disk."""
    folder = record.path.parent
    # The path is stored without its folder, so that the folder can be moved or built into an image.
    write_if_different(folder / CURRENT, RECORD.dump_json(replace(record, path=Path(record.path.name))))


def drop_other_bundles(folder: Path, keep: set[Path]) -> None:
    for path in set(folder.glob("bundle-*.zip")) - keep:
        path.unlink()
