"""Any order of cycles, moves and passing days, against a plain model of the registry and what a client pulls."""

import shutil
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import mkdtemp

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test
from weeks import with_settings

from driftgate import api
from driftgate.workflows.home import Home

TRIAL = timedelta(days=2)


def test_the_registry_as_a_state_machine(three_weeks, tmp_path, pulled, register):  # noqa: C901
    class Registry(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.now = datetime.now(UTC)
            home = Home.open(shutil.copytree(three_weeks, Path(mkdtemp(dir=tmp_path)) / "home"))
            self.stream = with_settings(replace(home, now=lambda: self.now).stream(), canary_for="2d")
            self.gate = api.Driftgate(self.stream)
            self.decisions = dict.fromkeys([1, 2, 3], "promoted")
            self.stack, self.canary, self.queued, self.since = [1, 2, 3], None, None, None
            self.paused, self.overrides, self.was_live = False, {}, {}

        def teardown(self):
            for moment, version in self.was_live.items():
                assert self.gate.models.resolve(at=moment) == version
            self.gate.close()

        def start_canary(self, number):
            if number != self.canary:
                self.since = self.now
            self.canary, self.queued = number, None

        def go_live(self, number):
            self.stack.append(number)
            self.start_canary(self.queued if number == self.canary and not self.paused else None)

        @rule(decision=st.sampled_from(["promoted", "promoted", "rejected"]))
        def cycle(self, decision):
            decision = "held" if self.paused and decision == "promoted" else decision
            number = register(self.stream, decision)
            self.decisions[number] = decision
            if decision == "promoted" and self.canary:
                self.queued = number
            elif decision == "promoted":
                self.start_canary(number)

        @rule(
            back=st.integers(0, 2),
            channel=st.sampled_from(["stable", "canary"]),
            reason=st.sampled_from([None, "why"]),
        )
        def promote(self, back, channel, reason):
            number = len(self.decisions) - back
            is_live = number == self.stack[-1]
            if (self.decisions[number] == "rejected" and not reason) or (channel == "canary" and is_live):
                with pytest.raises(api.ConflictError):
                    self.gate.models.promote(number, reason, channel=channel)
                return
            self.gate.models.promote(number, reason, channel=channel)
            if channel == "canary":
                self.start_canary(number)
            elif not is_live:
                self.go_live(number)

        @rule(channel=st.sampled_from(["stable", "canary"]))
        def rollback(self, channel):
            if channel == "stable" and len(self.stack) > 1:
                self.stack.pop()
            elif not self.canary:
                with pytest.raises(api.ConflictError):
                    self.gate.models.rollback(channel=channel)
                return
            assert self.gate.models.rollback(channel=channel) == self.stack[-1]
            self.canary, self.queued, self.paused = None, None, True

        @rule()
        def pause_or_resume(self):
            (self.gate.models.resume if self.paused else self.gate.models.pause)()
            self.paused, self.since = not self.paused, self.now

        @rule(days=st.integers(1, 3))
        def wait(self, days):
            self.was_live[self.now] = self.stack[-1]
            self.now += timedelta(days=days)
            self.gate.models.advance()
            if self.canary and not self.paused and self.now - self.since >= TRIAL:
                self.go_live(self.canary)

        @rule(name=st.sampled_from(["clean", "malware"]))
        def override(self, name):
            if self.overrides.pop("a", None) == name:
                self.gate.overrides.remove("a")
            else:
                self.gate.overrides.add("a", name, "why")
                self.overrides["a"] = name

        @invariant()
        def clients_and_the_list_agree_with_the_model(self):
            stable, canary = (pulled(self.stream, channel) for channel in ("stable", "canary"))
            assert (stable.version, canary.version) == (self.stack[-1], self.canary or self.stack[-1])
            assert {each.sample_id: each.name for each in stable.overrides} == self.overrides
            heads = {name: each.version for each in self.gate.models.list() for name in each.channels}
            expected = {"stable": self.stack[-1], "canary": self.canary, "queued": self.queued}
            assert heads == {name: number for name, number in expected.items() if number}
            assert bool(self.gate.status().paused) == self.paused

    seeded = settings(derandomize=True, max_examples=6, stateful_step_count=20, deadline=None, database=None)
    run_state_machine_as_test(Registry, settings=seeded)
