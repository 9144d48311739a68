import random
import string

import pytest

from driftgate.binaries.plausibility.lines import LineModel, points, read_lines

GIBBERISH = "ORPorjav aorOjor qzwxkvjq zushkkgeub yvjvdtsulvd"
CLEAN = "Add a lot of meaningful text to the end in order to trick the machine into accepting all of this. "
RUSSIAN = "Никто не знает столько, сколько не знаю я"


def random_lines(count, seed):
    rng = random.Random(seed)
    return ["".join(rng.choices(string.ascii_letters + " " * 7, k=rng.randint(20, 70))) for _ in range(count)]


@pytest.fixture(scope="module")
def model(licences):
    clean = [line for name in ("GPL-3", "GFDL-1.3", "MPL-2.0") for line in read_lines(licences / name)]
    return LineModel.learn(clean, random_lines(100, seed=0))


def test_gibberish_is_caught_and_unseen_text_is_not(model, licences):
    caught = [model.judge(line).verdict == "gibberish" for line in random_lines(300, seed=1)]
    unseen = [model.judge(line).verdict for line in read_lines(licences / "Apache-2.0")]
    assert sum(caught) >= 297
    assert unseen.count("gibberish") <= 1
    assert unseen.count("plausible") > 0.9 * len(unseen)
    assert model.judge(GIBBERISH).verdict == "gibberish"


def test_clean_padding_fools_the_mean_but_not_the_windows(model):
    assert model.judge(CLEAN * 6).verdict == "plausible"
    for line in (GIBBERISH + CLEAN * 6, CLEAN * 3 + GIBBERISH + CLEAN * 3):
        judged = model.judge(line)
        assert judged.whole > points(model.whole_limit)
        assert judged.verdict == "gibberish"


@pytest.mark.parametrize(
    "line",
    [
        RUSSIAN,
        f"{RUSSIAN} XKCDQZJW",
        "Κανείς δεν ξέρει τόσα",
        "誰も知らないことを知っている",
        "12345 67890",
        "ok",
    ],
)
def test_another_alphabet_or_too_little_is_unknown(model, line):
    assert model.judge(line).verdict == "unknown"


def test_foreign_padding_hides_nothing(model):
    assert model.judge(f"{RUSSIAN * 9} {GIBBERISH}").verdict == "gibberish"


def test_the_score_is_the_geometric_mean_of_the_frequencies():
    # Nine pairs are possible and each gets one count more, so the frequencies are in hundredths.
    model = LineModel({" a": 9, "ab": 39, "ba": 19, "b ": 24})
    assert model.judge("AbabAbab!").whole == round(1e6 * (0.1 * 0.4**4 * 0.2**3 * 0.25) ** (1 / 9), 1)


def test_the_commands(cli, tmp_path, licences):
    bad, lines, model = (tmp_path / name for name in ("bad.txt", "lines.txt", "model.json"))
    learn = ("plausibility", "learn", "--clean", licences / "GPL-3", "--gibberish", bad, "--output", model)
    bad.write_text("qzx")
    assert "too few examples" in cli(*learn).err
    bad.write_text("\n".join(random_lines(50, seed=0)))
    assert cli(*learn).code == 0
    lines.write_text("\n".join([CLEAN, GIBBERISH, RUSSIAN]), "utf-8")
    judged = cli("plausibility", "check", lines, "--model", model, "--json").json
    assert [each["verdict"] for each in judged] == ["plausible", "gibberish", "unknown"]
    assert "no plausibility model" in cli("plausibility", "check", lines, "--model", bad).err
