import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from synthetic_rows import named_slices

from driftgate import api
from driftgate.web.app import create_app
from driftgate.workflows.intake.labels import import_labels
from driftgate.workflows.intake.queue import offer
from driftgate.workflows.reporting.observe import observe
from driftgate.workflows.reporting.views import view_report


@pytest.mark.parametrize(("hard", "random"), [(40, 10), (300, 300), (0, 4000)])
def test_no_slice_is_named_where_none_differs(hard, random):
    rng = np.random.default_rng(0)
    assert np.mean([bool(named_slices(rng, hard, random)) for _ in range(100)]) <= 0.02


def test_a_slice_that_differs_is_named():
    rng = np.random.default_rng(0)
    named = [
        {(each.column, each.value, each.kind) for each in named_slices(rng, 0, 4000, 0.15)} for _ in range(20)
    ]
    assert sum(each == {("8", "0", "missed")} for each in named) >= 18


def with_customers(weeks, **options):
    table = weeks.draw(3, rows=1200, **options)
    return table.assign(customer=np.resize(["acme", "<b>x</b>", "initech", None], 1200), tier=table.index % 2)


def test_a_report_names_the_customer_whose_malware_it_misses(weeks, cli, tmp_path):
    table = with_customers(weeks, labeled=True).drop(columns="tier")
    table.loc[(table.customer == "acme") & (table.f2 > 1), "label"] = "malware"
    report = weeks.report(table)
    assert [(each.column, each.value, each.kind) for each in report.worse_slices] == [
        ("customer", "acme", "missed")
    ]
    assert "Where customer is 'acme', the model missed" in report.verdict
    assert "Nothing" not in report.action

    shown = cli("drift", "show", "--by", "Customer", "--json").json
    [acme] = [each for each in shown["slices"] if each["value"] == "acme"]
    with api.connect(weeks.stream.home.path) as gate:
        assert acme["on_labels"]["missed"] == gate.evaluate(table[table.customer == "acme"]).missed
        assert gate.report(by="customer").sliced.slices[0].rows == acme["rows"] == 300
    assert "(blank)" in cli("drift", "show", "--by", "customer", "--html", tmp_path / "page.html").out
    assert "&lt;b&gt;x" in (tmp_path / "page.html").read_text()
    client = TestClient(create_app(weeks.stream.home, "127.0.0.1"), "http://127.0.0.1")
    assert client.get("/api/streams/default/reports/latest?by=customer").json()["slices"] == shown["slices"]
    assert "initech" in client.get("/reports/2026-W03?stream=default&by=customer").text
    assert "Slice them by 'family', 'customer'" in cli("drift", "show", "--by", "region").err


def test_hard_cases_and_a_customers_complaints_are_no_rates(weeks, cli):
    table = with_customers(weeks)
    weeks.report(table, add_features=True)
    table["label"] = weeks.truth(table)
    complaints = table[(table.customer == "acme") & (table.f0 + table.f1 < -1)][:25].assign(label="malware")
    asked = table[
        table.id.isin([each.id for each in offer(weeks.stream, 80)]) & ~table.id.isin(complaints.id)
    ]
    import_labels(weeks.stream, pd.concat([asked, complaints])[["id", "label"]])
    observe(weeks.stream)
    assert not view_report(weeks.stream).report.worse_slices
    assert "no rates for the traffic" in cli("drift", "show", "--by", "customer").out
    assert [each.value for each in view_report(weeks.stream, by="tier").sliced.slices] == ["0", "1"]


def test_a_report_gives_detection_by_family_and_names_the_new_and_the_missed(weeks, cli):
    def with_families(week):
        table = weeks.draw(week, labeled=True)
        return table.assign(family=np.where(table.label == "malware", "zeus", None))

    weeks.report(with_families(3))
    table = with_families(4)
    table.loc[table.f0 + table.f1 > 3, "family"] = "loud"
    assert weeks.report(table).families.new == ("loud",)
    quiet = table[table.f0 + table.f1 < -2][:8]
    import_labels(weeks.stream, quiet[["id"]].assign(label="malware", family="quiet"))
    observe(weeks.stream)
    report = view_report(weeks.stream).report
    assert (set(report.families.new), report.families.missed) == ({"loud", "quiet"}, ("quiet",))
    found = {each.name: (each.rows, each.caught) for each in report.families.detection}
    assert (found["quiet"], found["loud"]) == ((8, 0), ((table.family == "loud").sum(),) * 2)
    assert "It is missing the family 'quiet'." in report.verdict
    by_family = cli("drift", "show", "--by", "family", "--json").json["slices"]
    assert {each["value"]: each["on_labels"]["missed"] for each in by_family}["quiet"] == 1
