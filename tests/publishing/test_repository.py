import errno
import itertools
import json
import os
import shutil
import subprocess
import sys
import threading
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from publishing.publisher import Publisher, flip_a_byte

from driftgate.errors import ConflictError, InputError, NotFoundError, VerificationError
from driftgate.publishing.folder import GRACE
from driftgate.publishing.repository import LIFETIME
from driftgate.publishing.targets import StreamRelease


@pytest.fixture
def site(tmp_path):
    site = Publisher(tmp_path)
    site.release(1)
    return site


def later(**span):
    return datetime.now(UTC) + timedelta(**span)


def test_an_empty_state_makes_a_root_and_private_keys(tmp_path):
    site = Publisher(tmp_path)
    assert site.repository.expires_at() is None
    assert site.publish()
    assert site.repository.check() == []
    assert len(list(site.keys.glob("*.pem"))) == 4
    assert not any(path.stat().st_mode & 0o077 for path in [site.keys, *site.keys.iterdir()])
    with pytest.raises(NotFoundError, match="Nothing is published"):
        site.pull()


def test_the_same_state_again_writes_nothing(site):
    site.bundles.clear()
    before = (site.metadata / "timestamp.json").read_bytes()
    assert not site.publish()
    assert (site.metadata / "timestamp.json").read_bytes() == before
    assert site.publish(force=True)


def test_metadata_is_renewed_without_rewriting_targets(site):
    written = site.newest("*.zip").stat().st_ctime_ns
    now = later(days=13).replace(microsecond=0)
    assert "expired" in site.repository.check(later(days=15))[0]
    assert site.publish(now)
    assert site.repository.expires_at() == now + LIFETIME
    assert site.newest("*.zip").stat().st_ctime_ns == written


@pytest.mark.parametrize("damage", [flip_a_byte, os.unlink])
@pytest.mark.parametrize(
    "file", ["*.zip", "*.stable.json", "1.root.json", "timestamp.json", "*.snapshot.json", "*.targets.json"]
)
def test_damage_is_reported_and_repaired(site, file, damage):
    site.pull()
    path = site.newest(file)
    damage(path)
    assert [path.name in problem for problem in site.repository.check()] == [True]
    assert site.publish()
    assert site.repository.check() == []
    assert site.pull().version == site.pull(site.folder / "new").version == 1


def test_a_deleted_folder_is_rebuilt_with_its_roots(site):
    site.repository.rotate("timestamp", later())
    site.release(2)
    site.pull()
    shutil.rmtree(site.published)
    site.release(3)
    assert site.pull().version == site.pull(site.folder / "new").version == 3


def test_a_restored_home_reaches_a_client_that_saw_later_versions(site):
    home, backup, state = site.published.parent, site.folder / "backup", site.state
    shutil.copytree(home, backup)
    for version in range(2, 12):
        site.release(version)
    assert site.pull().version == 11
    shutil.rmtree(home)
    shutil.copytree(backup, home)
    site.state = state
    assert site.publish()
    assert site.pull().version == 1


def test_a_clock_that_goes_back_strands_no_client(site):
    site.release(2, now=later(days=3))
    site.pull()
    site.release(3)
    assert site.pull().version == 3


def test_grace_runs_from_when_a_file_was_retired(site):
    (notes := site.published / "targets" / "index.html").write_text("mine")
    first, retired = site.newest("*.zip"), later(days=5)
    site.release(2, now=retired)
    site.publish(retired + GRACE / 2)
    assert first.exists()
    site.publish(retired + GRACE * 2)
    assert not first.exists()
    assert len(list(site.metadata.glob("*.snapshot.json"))) == 2
    assert notes.exists()
    assert site.pull().version == 2


def test_a_corrupt_bundle_is_not_published(site):
    channel = site.channel(2)
    site.bundles[channel.bundle_sha256] += b"!"
    site.state = [StreamRelease("default", {"stable": channel})]
    with pytest.raises(VerificationError, match="models rollback"):
        site.publish()
    assert site.pull().version == 1


def test_a_stream_name_cannot_leave_the_folder(site):
    site.state = [StreamRelease("../../out", {})]
    with pytest.raises(InputError, match="cannot name a stream"):
        site.publish()


def test_a_slow_publisher_cannot_put_out_stale_state(site):
    reading, resume = threading.Event(), threading.Event()

    def read_slowly():
        state = site.state
        reading.set()
        resume.wait()
        return state

    slow = threading.Thread(target=site.repository.publish, args=[read_slowly, site.bundles.get, later()])
    quick = threading.Thread(target=site.release, args=[2])
    slow.start()
    reading.wait()
    quick.start()
    quick.join(0.3)
    resume.set()
    slow.join()
    quick.join()
    assert site.pull().version == 2


def test_lost_keys_start_no_new_root(site):
    shutil.rmtree(site.keys)
    with pytest.raises(ConflictError, match="keys are lost"):
        site.release(2)
    assert "keys are lost" in site.repository.check()[0]
    assert site.pull().version == 1


def test_after_a_new_start_a_client_needs_only_the_new_root(site):
    site.repository.rotate("root", later())
    site.pull()
    shutil.rmtree(site.published.parent)
    site.release(2)
    with pytest.raises(VerificationError, match="not signed by"):
        site.pull()
    shutil.copy(site.metadata / "1.root.json", site.root)
    assert site.pull().version == 2


def test_a_host_with_other_keys_leaves_the_folder_alone(site, tmp_path):
    other = Publisher(tmp_path / "other")
    other.publish()
    shutil.rmtree(site.keys)
    shutil.copytree(other.keys, site.keys)
    with pytest.raises(ConflictError, match="other keys"):
        site.release(2)
    assert site.pull().version == 1


def test_a_key_that_others_can_read_is_reported(site):
    next(site.keys.glob("targets-*")).chmod(0o644)
    assert "chmod 600" in site.repository.check()[0]


@pytest.mark.parametrize("role", ["root", "targets", "snapshot", "timestamp"])
def test_clients_follow_a_rotation(site, role):
    site.pull()
    old = next(site.keys.glob(f"{role}-*"))
    new = site.repository.rotate(role, later())
    assert list(site.keys.glob(f"{role}-*")) == [new] != [old]
    assert site.pull().version == 1
    site.release(2)
    assert site.pull().version == site.pull(site.folder / "new").version == 2


def test_a_stolen_key_is_useless_after_rotation(site, tmp_path):
    thief = Publisher(tmp_path / "thief")
    shutil.copytree(site.published.parent, thief.published.parent)
    site.repository.rotate("targets", later())
    site.pull()
    thief.release(9)
    with pytest.raises(VerificationError, match="not signed by"):
        thief.pull(site.into)


def test_a_lost_online_key_is_replaced_by_rotation(site):
    site.pull()
    next(site.keys.glob("snapshot-*")).unlink()
    with pytest.raises(ConflictError, match="keys rotate snapshot"):
        site.release(2)
    site.repository.rotate("snapshot", later())
    site.publish()
    assert site.pull().version == 2


def test_keys_restored_from_before_a_rotation_continue_the_chain(site):
    shutil.copytree(site.keys, backup := site.folder / "backup")
    site.repository.rotate("targets", later())
    site.pull()
    shutil.rmtree(site.keys)
    shutil.copytree(backup, site.keys)
    with pytest.raises(ConflictError, match="keys rotate targets"):
        site.release(2)
    site.repository.rotate("targets", later())
    site.publish()
    assert site.pull().version == 2


def test_the_root_key_can_live_offline(site):
    (safe := site.folder / "safe").mkdir()
    key = next(site.keys.glob("root-*")).rename(safe / "root.pem")
    assert site.release(2)
    with pytest.raises(ConflictError, match="--root-key"):
        site.repository.rotate("targets", later())
    with pytest.raises(InputError, match="not the current root key"):
        site.repository.rotate("targets", later(), next(site.keys.glob("snapshot-*")))
    new = site.repository.rotate("root", later(), key)
    assert new.parent == safe
    assert not list(site.keys.glob("root-*"))
    site.repository.rotate("targets", later(), new)
    assert site.pull().version == 2
    site.publish(later(days=3400))
    assert ["keys rotate root" in problem for problem in site.repository.check(later(days=3400))] == [True]


def test_a_root_whose_key_is_at_hand_renews_itself(site):
    site.publish(later(days=3400))
    assert (
        json.loads((site.metadata / "2.root.json").read_bytes())["signed"]["expires"] > f"{later(days=7000)}"
    )
    assert site.pull().version == 1


def test_a_full_disk_at_any_write_leaves_a_whole_state(tmp_path, monkeypatch):
    fsync = os.fsync
    for step in itertools.count():
        site = Publisher(tmp_path / str(step))
        site.release(1)
        calls = itertools.count()

        def fill_up(descriptor, calls=calls, step=step):
            if next(calls) >= step:
                raise OSError(errno.ENOSPC, "No space left on device")
            fsync(descriptor)

        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", fill_up)
            try:
                site.release(2)
                break
            except ConflictError as error:
                assert "No space left" in str(error)
        assert site.pull().version in (1, 2)
        site.publish()
        assert site.pull().version == 2
    assert step >= 10


def test_a_kill_at_any_write_leaves_a_whole_state(tmp_path):
    tests = Path(__file__).parents[1]
    done = subprocess.run(
        [sys.executable, "-m", "publishing.kills", tmp_path], cwd=tests, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert all(kills >= 4 for kills in json.loads(done.stdout).values())
