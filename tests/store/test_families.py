import hashlib

import pandas as pd
import pytest
from databases import database_url  # noqa: F401
from weeks import week

from driftgate.store import blocks, families
from driftgate.tables.choices import Choices
from driftgate.workflows.admin.checkup import check
from driftgate.workflows.intake.imports import withdraw
from driftgate.workflows.intake.ingest import IngestOptions, ingest
from driftgate.workflows.intake.labels import export_labels, import_labels, set_label
from driftgate.workflows.reporting.explain import explain
from driftgate.workflows.snapshot.pending import find_pending
from driftgate.workflows.status import status


def exported(stream):
    table = pd.concat(map(pd.DataFrame, export_labels(stream))).set_index("id").fillna("")
    return {name: (row["label"], row.get("family", "")) for name, row in table.iterrows()}


def table(**columns):
    return pd.DataFrame(columns)


def digest(kind, number):
    return hashlib.new(kind, bytes([number])).hexdigest()


@pytest.fixture
def three(stream):
    ingest(stream, table(id=list("abc"), label=["malware", "clean", None], size=[1, 2, 3]))
    return stream


def test_a_column_of_families_is_stored_and_never_a_feature(stream):
    rows = table(id=list("abcd"), label=["malware", "clean", None, "malware"], size=[1, 2, 3, 4])
    done = ingest(stream, rows.assign(Family=[7, None, 9, -1]))
    assert (done.layout.features, done.families) == (("size",), 2)
    assert exported(stream) == {
        "a": ("malware", "7"),
        "b": ("clean", ""),
        "c": ("", "9"),
        "d": ("malware", ""),
    }
    with stream.read() as tx:
        named = families.of_blocks(tx, [block.id for block in blocks.find(tx)], stream.settings.trust)
        assert sorted(named.values()) == ["7", "9"]
        assert families.of_keys(tx, list(named), stream.settings.trust) == named
        assert families.first_periods(tx).keys() == {"7", "9"}


def test_a_family_changes_no_label_and_can_be_corrected_and_withdrawn(three):
    old = table(id=list("abc"), family=["AgentTesla", "unknown", "agenttesla"])
    done = import_labels(three, old)
    assert (done.new, done.families, done.new_families, status(three).labeled) == (0, 2, ["AgentTesla"], 2)
    correction = set_label(three, "a", "", family="zbot")
    assert import_labels(three, old).import_id is None
    assert explain(three, "a").family == "zbot"
    withdraw(three, correction.import_id)
    assert exported(three) == {"a": ("malware", "AgentTesla"), "b": ("clean", ""), "c": ("", "AgentTesla")}


def test_families_given_as_labels_stand_for_malware(three):
    done = import_labels(three, table(id=list("acd"), label=["zbot", "qbot", "SINGLETON:d"]))
    assert (done.rows, done.corrected, done.new_classes) == (2, 0, [])
    names = table(id=list("ab"), label=["zbot", "emotet"])
    assert import_labels(three, names).corrected == 1
    assert exported(three) == {"a": ("malware", "zbot"), "b": ("malware", "emotet"), "c": ("malware", "qbot")}
    set_label(three, "b", "clean")
    assert import_labels(three, names).import_id is None
    assert check(three.home).problems == []


def test_a_finer_class_can_be_asked_for(three):
    names = table(id=list("ac"), label=["adware", "zbot"])
    done = import_labels(three, names, choices=Choices(keep_class=("adware",)))
    assert (done.corrected, done.new_classes, done.families) == (1, ["adware", "zbot"], 0)


def test_naming_the_families_of_known_malware_leaves_the_model_nothing_to_relearn(trained):
    known = week(0).query("label == 'malware'")
    done = import_labels(trained, table(id=known["id"], label=[f"fam{n % 3}" for n in range(len(known))]))
    assert (done.corrected, done.families, status(trained).classes) == (0, len(known), ["clean", "malware"])
    with trained.read() as tx:
        assert find_pending(tx, ended_only=False).is_empty


@pytest.mark.parametrize("labels_first", [False, True])
@pytest.mark.parametrize("spell", [str.upper, str.lower])
def test_a_digest_is_one_id_in_either_case(stream, spell, labels_first):
    ids = [spell(digest("sha256", n)) for n in range(4)]
    others = [each.swapcase() for each in ids]
    steps = [(ingest, table(id=ids, size=range(4))), (import_labels, table(id=others, label="clean"))]
    for step, rows in reversed(steps) if labels_first else steps:
        step(stream, rows)
    assert ingest(stream, table(id=others, size=range(4))).new == 0
    assert (status(stream).samples, status(stream).labeled, list(exported(stream))) == (4, 4, ids)
    assert explain(stream, others[0]).labels[0].label == "clean"
    assert ingest(stream, table(id=["Abc", "abc"], size=[1, 2])).new == 2


def test_a_second_hash_is_another_key_and_outlives_a_withdrawal(stream):
    sha, md5 = ([digest(kind, n) for n in range(3)] for kind in ("sha256", "md5"))
    rows = table(sha256=sha, MD5=[each.upper() for each in md5], size=range(3))
    import_labels(stream, table(id=md5[:1], label="clean"))
    without_ids = ingest(stream, rows)
    import_labels(stream, table(id=sha[1:2], label="malware"))
    import_labels(stream, table(sha1_hash=[digest("sha1", 2)], md5_hash=md5[2:], label="malware"))
    assert status(stream).labeled == 3
    withdraw(stream, without_ids.import_id)
    ingest(stream, rows, IngestOptions(Choices(id_column="sha256")))
    assert exported(stream) == {sha[0]: ("clean", ""), sha[1]: ("malware", ""), sha[2]: ("malware", "")}
    assert ingest(stream, table(sha256=md5, size=range(3))).new == 0
    assert check(stream.home).problems == []
