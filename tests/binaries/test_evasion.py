import numpy as np
import pandas as pd

from driftgate.gate.evasion import Evasion, check_evasion, measure_evasion

DISGUISES = {"clean features added": np.fmax}


def test_only_a_model_that_trusts_clean_features_is_evaded():
    bad, clean = np.tile(np.float32([1, 0]), (30, 1)), np.tile(np.float32([0, 1]), (5, 1))
    [trusting] = measure_evasion(lambda rows: rows[:, 1] == 0, bad, clean, DISGUISES, seed=0)
    [monotone] = measure_evasion(lambda rows: rows[:, 0] == 1, bad, clean, DISGUISES, seed=0)
    assert (trusting.caught, trusting.escaped, monotone.escaped) == (30, 30, 0)
    assert measure_evasion(lambda rows: rows[:, 0] == 1, bad, clean[:0], DISGUISES, seed=0) == []


def test_the_veto_needs_evidence():
    assert check_evasion(Evasion("padding", caught=3, escaped=1), None, limit=0.2).result == "passed"
    assert check_evasion(Evasion("padding", caught=60, escaped=20), None, limit=0.2).result == "failed"


def test_the_veto_is_off_until_it_is_set_and_monotone_trees_resist(cli, stream, tmp_path, monkeypatch):
    """Synthetic rows: twenty features are common in clean ones, and three in malware."""
    is_clean = np.arange(200) % 2 == 1
    is_common = is_clean[:, None] == (np.arange(23) < 20)
    values = np.random.default_rng(0).random((200, 23)) < np.where(is_common, 0.7, 0.1)
    frame = (
        pd.DataFrame(values.astype(int)).add_prefix("f").assign(label=np.where(is_clean, "clean", "malware"))
    )
    frame.to_csv(tmp_path / "rows.csv", index=False)
    assert cli("ingest", tmp_path / "rows.csv").code == 0
    assert cli("update", "--json").json["decision"] == "promoted"

    monkeypatch.setenv("DRIFTGATE_EVASION_LIMIT", "0.2")
    result = cli("update", "--from-scratch", "--json").json
    assert result["decision"] == "rejected"
    assert "escape with clean features added" in " ".join(result["reasons"])

    monkeypatch.setenv("DRIFTGATE_TRAINING", '{"monotone": true, "tree_weight": 1}')
    version = cli("update", "--from-scratch", "--json").json["version"]
    [evasion] = cli("models", "show", version, "--json").json["card"]["evasion"]
    assert (evasion["caught"], evasion["escaped"]) == (60, 0)
