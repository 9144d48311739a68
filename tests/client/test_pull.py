import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from publishing.publisher import flip_a_byte

from driftgate.client import UnreachableError, installed, pull
from driftgate.client.pulling import takes_canary
from driftgate.errors import DriftgateError, InputError, NotFoundError, VerificationError
from driftgate.publishing.targets import StreamRelease
from driftgate.records import Override

HOSTS = [f"host-{number}" for number in range(4000)]


def test_what_was_pulled_opens_offline_even_if_moved(site, serve):
    overrides = (Override("é=1", "clean", "ours", datetime(2099, 1, 1, tzinfo=UTC)),)
    site.release(2, overrides=overrides, rules={"marker": "rule marker { condition: true }"})
    pulled = pull(serve().url, site.root, site.into)
    assert (pulled.version, pulled.channel, pulled.overrides) == (2, "stable", overrides)
    assert pulled.rules == site.state[0].rules
    shutil.rmtree(site.published)
    assert installed(site.into) == pulled
    assert installed(site.into.rename(site.folder / "moved")).scorer().version == 2


def test_a_rollback_arrives_and_old_bundles_go(site):
    for version in (1, 2, 3, 4, 1):
        site.release(version)
        assert site.pull().version == version
    assert sorted(path.name[:8] for path in site.into.rglob("*.zip")) == ["bundle-1", "bundle-4"]


def test_no_news_downloads_no_target(site, serve):
    server = serve()
    pull(server.url, site.root, site.into)
    server.requests.clear()
    pull(server.url, site.root, site.into)
    assert [path for path, _ in server.requests] == ["/metadata/2.root.json", "/metadata/timestamp.json"]


@pytest.mark.parametrize("file", ["bundle-*.zip", "current.json"])
def test_a_damaged_installation_is_refused_and_pulled_again(site, file):
    site.pull()
    next(site.into.rglob(file)).write_bytes(b"{}")
    with pytest.raises(VerificationError, match="driftgate pull"):
        installed(site.into).scorer()
    assert site.pull().scorer().version == 1


def test_streams_share_a_folder(site, serve):
    site.state.append(StreamRelease("pdf é #2", {"stable": site.channel(7)}))
    site.publish()
    url = serve().url
    assert pull(url, site.root, site.into, stream="pdf é #2").version == 7
    assert pull(url, site.root, site.into).version == 1
    assert installed(site.into, "pdf é #2").version == 7


def test_pulls_at_once_into_one_folder_all_succeed(site):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: site.pull().version, range(4))) == [1] * 4


def test_the_canary_share_is_met_and_only_grows():
    none, few, many, everyone = ({host for host in HOSTS if takes_canary(host, s)} for s in (0, 0.1, 0.5, 1))
    assert set() == none < few < many < everyone == set(HOSTS)
    assert (len(few), len(many)) == pytest.approx((400, 2000), abs=70)


def test_a_client_takes_the_channel_of_its_id_unless_it_names_one(site):
    early = next(host for host in HOSTS if takes_canary(host, 0.2))
    late = next(host for host in HOSTS if not takes_canary(host, 0.2))
    site.release(1, canary=2, canary_share=0.2)
    assert site.pull(client_id=early).version == site.pull(client_id=late, channel="canary").version == 2
    assert site.pull(client_id=late).version == site.pull(client_id=early, channel="stable").version == 1
    site.release(1)
    assert site.pull(client_id=early).channel == site.pull(channel="canary").channel == "stable"


def test_the_token_opens_the_source_and_follows_no_redirect(site, serve):
    mirror = serve()
    front = serve(token="s3cret", redirect=mirror.url)
    with pytest.raises(UnreachableError, match="Give a token"):
        pull(front.url, site.root, site.into)
    assert pull(front.url, site.root, site.into, token="s3cret").version == 1
    assert {authorization for _, authorization in mirror.requests} == {None}


def test_no_message_shows_a_secret(site, serve):
    url = serve(token="other").url
    for source, token in [(url, "s3cret"), (url, "s3cret\n"), (url.replace("//", "//me:s3cret@"), None)]:
        with pytest.raises(DriftgateError) as caught:
            pull(source, site.root, site.into, token=token)
        assert "s3cret" not in str(caught.value)


def test_each_mistake_is_named(site):
    with pytest.raises(NotFoundError, match="driftgate pull"):
        installed(site.into)
    with pytest.raises(NotFoundError, match="'typo'"):
        site.pull(stream="typo")
    with pytest.raises(NotFoundError, match="'beta'"):
        site.pull(channel="beta")
    with pytest.raises(UnreachableError, match="holds metadata/"):
        pull(site.folder, site.root, site.into)
    with pytest.raises(InputError, match="cannot be read"):
        pull(site.published, site.folder / "absent.json", site.into)
    with pytest.raises(InputError, match="is not a root"):
        pull(site.published, site.metadata / "timestamp.json", site.into)
    with pytest.raises(DriftgateError, match="Cannot install"):
        site.pull(site.root)
    flip_a_byte(site.root)
    with pytest.raises(InputError, match="is not a root"):
        site.pull()
