from weeks import week


def test_a_pulled_folder_scores_as_its_home_does_and_needs_none(trained, cli, tmp_path):
    published, models, table = trained.home.published, tmp_path / "models", tmp_path / "new.csv"
    week(1).rename(columns={"id": "key"}).to_csv(table, index=False)
    assert cli("override", "add", "w1-0", "clean", "--reason", "ours").code == 0
    score = "score", table, "--id-column", "key"
    pulled = *score, "--pulled", models, "--home", tmp_path / "none"
    assert "Run `driftgate pull` first" in cli(*pulled).err

    assert (
        cli("pull", published, "--root", published / "metadata" / "1.root.json", "--into", models).code == 0
    )
    scores = cli(*pulled).out
    assert scores == cli(*score).out
    assert scores.splitlines()[1].startswith("w1-0,clean,") and scores.splitlines()[1].endswith(",true")
    assert cli(*pulled, "--output", tmp_path / "scores.parquet", "--json").json["rows"] == 200
    assert "holds one version" in cli(*pulled, "--model", 1).err
    assert not (tmp_path / "none").exists()
