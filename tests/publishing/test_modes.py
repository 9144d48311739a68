"""A web server of another user can read what is published."""

import os
from datetime import UTC, datetime

import pytest
from publishing.publisher import Publisher


def modes(folder):
    paths = [folder, *folder.rglob("*")]
    return {(path.is_dir(), path.stat().st_mode & 0o777) for path in paths}


@pytest.mark.parametrize("umask", [0o000, 0o027, 0o077], ids=oct)
def test_the_umask_decides_nothing(tmp_path, umask):
    site, before = Publisher(tmp_path), os.umask(umask)
    try:
        site.release(1)
        assert modes(site.published) == {(True, 0o755), (False, 0o644)}
        site.repository.rotate("targets", datetime.now(UTC))
    finally:
        os.umask(before)
    assert modes(site.published) == {(True, 0o755), (False, 0o644)}
    assert modes(site.keys) == {(True, 0o700), (False, 0o600)}


def test_a_folder_that_was_closed_to_others_is_opened(tmp_path):
    site = Publisher(tmp_path)
    site.release(1)
    for path in [site.published, *site.published.rglob("*")]:
        path.chmod(0o750 if path.is_dir() else 0o640)
    site.publish()
    assert modes(site.published) == {(True, 0o755), (False, 0o644)}
    assert not site.publish()
