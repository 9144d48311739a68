import pytest

from simulation.compose import LIGHT, compose


@pytest.mark.parametrize("seed", [3, 5, 8])
def test_no_bad_version_goes_live_and_updates_resume(seed, tmp_path, data_dir):
    history = compose(seed, tmp_path / "home", weeks=8, data=data_dir, **LIGHT).run()
    assert not history.faults + history.changes_missed, f"Seed {seed}\n{history.log()}"
    assert history.promotions > 2
