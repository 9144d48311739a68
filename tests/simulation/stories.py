"""Things that happen to a stream. Each story rewrites some weeks of a history, before it runs."""

from contextlib import suppress

import numpy as np

from driftgate.errors import ConflictError
from driftgate.workflows.cycle.run import run_cycle
from driftgate.workflows.intake import quarantine
from driftgate.workflows.intake.imports import withdraw
from driftgate.workflows.intake.ingest import ingest
from driftgate.workflows.release import channels
from simulation.history import FIRST_WEEK, WEEKS
from simulation.worlds import CLEAN, Rows, Synthetic

STORIES = {}


def story(weeks=(1, 1), needs_clean=False, synthetic=False, is_lasting=False):
    """weeks: the fewest and the most that it takes. The story gets the history and those weeks."""

    def register(tell):
        def told(history, start, length=None):
            length = length or int(history.rng.integers(weeks[0], weeks[1] + 1))
            own = history.weeks[start : start + length]
            for week in own:
                week.stories.append(tell.__name__)
            tell(history, own)
            return length

        told.fits = lambda world: (
            (world.has_clean or not needs_clean) and (isinstance(world, Synthetic) or not synthetic)
        )
        told.is_lasting, told.rewrite, STORIES[tell.__name__] = is_lasting, tell, told
        return told

    return register


def _each(weeks, part, action):
    for week in weeks:
        getattr(week, part).append(action)


def reported(draw, count, label=None):
    def extra():
        rows = draw(count)
        return rows, rows.labels if label is None else [label] * len(rows.labels)

    return extra


def of_side(history, malicious):
    def draw(count):
        rows = history.world.draw(12 * count)
        return rows[(rows.labels != CLEAN) == malicious][:count]

    return draw


def other_labels(history, names):
    """Each class becomes the next one, and all malware becomes clean."""
    known = sorted(set(history.truth.values()))
    if history.world.has_clean:
        return np.where(names == CLEAN, next(name for name in known if name != CLEAN), CLEAN).astype(object)
    return np.array([name and known[(known.index(name) + 1) % len(known)] for name in names], object)


def _followed(history, weeks):
    """By the end of the story's weeks, the live version must be about as good as before them."""
    before = []
    weeks[0].before.insert(0, lambda: (before.append(history.mark()), history.the_truth_changes()))

    def check():
        if (now := history.mark()).is_much_worse_than(before[0]):
            history.changes_missed.append(
                f"After {weeks[0].stories}, week {history.number} has {now}, from {before[0]}."
            )

    weeks[-1].after.append(check)


def new_group(history, weeks, like_malware, share):
    """Gives a way to draw rows of a cluster that joins the traffic in the first of these weeks."""
    world = history.world
    cluster = world.new_cluster(like_malware, CLEAN if like_malware else world.clusters[4].label, 0)
    weeks[0].before.append(lambda: (setattr(cluster, "share", share), history.the_truth_changes()))
    return lambda count: world.draw(count, [cluster])


def _shown_by_labels(history, weeks, draw):
    """The queue seldom picks a group that the model is sure of. So the weeks are labeled whole, or ten of it are."""
    if history.rng.random() < 0.5:
        labeled_whole.rewrite(history, weeks)
    else:
        _each(weeks, "extra", reported(draw, 10))


# Labels that are right, and no fair sample.


@story((2, 3), needs_clean=True, synthetic=True)
def reports_of_a_missed_family(history, weeks):
    _each(weeks, "extra", reported(new_group(history, weeks, False, history.rng.choice([0.01, 0.04])), 80))


@story((2, 3), needs_clean=True, synthetic=True)
def reports_of_a_flagged_installer(history, weeks):
    _each(weeks, "extra", reported(new_group(history, weeks, True, history.rng.choice([0.01, 0.04])), 80))


@story((3, 5), needs_clean=True, synthetic=True)
def only_reports_of_an_installer(history, weeks):
    _each(weeks, "extra", reported(new_group(history, weeks, True, history.rng.choice([0.01, 0.05])), 15))
    no_labels.rewrite(history, weeks)


@story((2, 5))
def reports_of_mistakes(history, weeks):
    """Customers report whatever the live version gets wrong in one direction, and perhaps nobody labels the queue."""
    side, count = history.rng.random() < 0.5, history.rng.choice([15, 80])

    def mistakes(count):
        rows = history.world.draw(8 * history.world.rows)
        return rows[
            (history.verdicts(rows) != rows.labels)
            & (((rows.labels != CLEAN) == side) | (not history.world.has_clean))
        ][:count]

    _each(weeks, "extra", reported(mistakes, count))
    if history.rng.random() < 0.5:
        no_labels.rewrite(history, weeks)


@story((3, 6), needs_clean=True)
def a_feed_of_one_class(history, weeks):
    draw = of_side(history, malicious=history.rng.random() < 0.7)
    _each(weeks, "extra", reported(draw, history.rng.choice([50, 200])))
    if history.rng.random() < 0.5:
        no_labels.rewrite(history, weeks)


@story((3, 6), needs_clean=True)
def analysts_return_one_class(history, weeks):
    side = history.rng.random() < 0.7
    _each(weeks, "analyst", lambda names: np.where((names != CLEAN) == side, names, None))


# Labels that are wrong.


@story((1, 3))
def flipped_labels(history, weeks):
    _each(weeks, "analyst", lambda names: other_labels(history, names))
    if history.rng.random() < 0.3:
        labeled_whole.rewrite(history, weeks)


@story()
def flipped_and_put_right(history, weeks):
    flipped_labels.rewrite(history, weeks)

    def put_right():
        ids, (import_id, _) = (
            history.sent[history.number],
            history.imports.get((history.number, "labels"), (None, None)),
        )
        if import_id and history.rng.random() < 0.5:
            withdraw(history.stream, import_id)
        else:
            history.label(ids, [history.truth[key] for key in ids])

    weeks[0].after.append(put_right)


@story((1, 2))
def labels_on_the_wrong_rows(history, weeks):
    _each(weeks, "analyst", history.rng.permutation)
    if history.rng.random() < 0.3:
        labeled_whole.rewrite(history, weeks)


@story((1, 3))
def one_label_for_everything(history, weeks):
    place = history.rng.choice([0, -1])
    _each(
        weeks,
        "analyst",
        lambda names: np.full(len(names), sorted(set(history.truth.values()))[place], object),
    )
    if history.rng.random() < 0.3:
        labeled_whole.rewrite(history, weeks)


@story((2, 5))
def careless_analysts(history, weeks):
    share = history.rng.choice([0.1, 0.25])
    _each(
        weeks,
        "analyst",
        lambda names: np.where(history.rng.random(len(names)) < share, other_labels(history, names), names),
    )


@story((1, 4))
def wrong_reports_of_a_group(history, weeks):
    """A family is reported as clean, or clean software as malware."""
    side, count, draws = history.rng.random() < 0.5, history.rng.choice([30, 150]), []
    weeks[0].before.append(lambda: draws.append(history.world.group(side)))

    def extra():
        rows = draws[0](count)
        return rows, other_labels(history, rows.labels)

    _each(weeks, "extra", extra)


@story((1, 1), needs_clean=True, synthetic=True)
def wrong_reports_of_new_software(history, weeks):
    draw = new_group(history, weeks, False, 0.08)
    history.world.clusters[-1].label = CLEAN
    _each(weeks, "extra", reported(draw, history.rng.choice([8, 30]), history.world.clusters[4].label))


@story()
def old_labels_overwritten_wrongly(history, weeks):
    def overwrite():
        ids = list(history.truth)[: round(history.rng.choice([0.1, 0.4]) * history.initial)]
        history.label(ids, other_labels(history, np.array([history.truth[key] for key in ids], object)))

    weeks[0].before.append(overwrite)


# Labels that are late, missing or plentiful.


@story((2, 4))
def no_labels(history, weeks):
    for week in weeks:
        week.queue = []


@story((3, 5))
def late_labels(history, weeks):
    delay = int(history.rng.integers(1, 4))
    for week in weeks:
        week.delay = delay


@story((1, 3))
def labeled_whole(history, weeks):
    for week in weeks:
        week.is_whole = True


@story()
def the_queue_is_called_five_times(history, weeks):
    weeks[0].queue = [50, 5, 20, 1, 50]


# Features.


def fault(history, kind):
    columns = history.rng.permutation(history.world.width)
    quarter = np.isin(np.arange(len(columns)), columns[: len(columns) // 4])
    return {
        "too large": lambda values: values * 1000,
        "too small": lambda values: values / 1000,
        "blank": lambda values: values * np.nan,
        "a quarter zero": lambda values: np.where(quarter, 0, values),
        "a quarter blank": lambda values: np.where(quarter, np.nan, values),
        "all zero": np.zeros_like,
        "columns out of order": lambda values: values[:, columns],
        "shifted": lambda values: values + 3 * quarter,
        "signs lost": np.abs,
    }[kind]


FAULTS = (
    "too large",
    "too small",
    "blank",
    "a quarter zero",
    "a quarter blank",
    "all zero",
    "columns out of order",
    "shifted",
    "signs lost",
)


@story((1, 2))
def broken_extractor(history, weeks, kind=None):
    kind = kind or history.rng.choice(FAULTS)
    broken, share = fault(history, kind), history.rng.choice([1, 1, 0.5, 0.15])
    for week in weeks:
        week.stories[-1] += f" ({kind}, {share:.0%} of rows)"
    _each(
        weeks,
        "extractor",
        lambda values: np.where(history.rng.random((len(values), 1)) < share, broken(values), values),
    )


# Volume and time.


@story((1, 3), needs_clean=True)
def an_outbreak(history, weeks):
    """Malware makes up about 60% of the traffic."""
    _each(weeks, "extra", lambda: (of_side(history, True)(round(1.25 * history.world.rows)),))


@story((1, 2))
def a_flood(history, weeks):
    """Of copies of one row, or of one tight cluster."""
    jitter = history.rng.choice([0, 0.05])

    def extra():
        one = history.world.draw(2)
        values = one.values.mean(axis=0) + jitter * history.rng.normal(
            size=(3 * history.world.rows, history.world.width)
        )
        return (Rows(values.astype(np.float32), np.repeat(one.labels[:1], len(values))),)

    _each(weeks, "extra", extra)


@story((1, 3))
def thin_weeks(history, weeks):
    for week in weeks:
        week.volume = history.rng.choice([0, 0.002, 0.05])


@story()
def rows_dated_ahead(history, weeks):
    weeks[0].before.append(
        lambda: history.send(history.world.draw(60), week=history.number + 47, name="ahead")
    )


@story()
def a_backfill(history, weeks):
    def send():
        rows = history.world.draw(history.world.rows)
        history.send(rows, rows.labels, week=-30, name="backfill")

    weeks[0].before.append(send)


# Operators.


@story()
def withdrawn_and_ingested_again(history, weeks):
    def again():
        import_id, frame = history.imports.pop((0, "traffic"))
        withdraw(history.stream, import_id)
        history.imports[0, "traffic"] = ingest(history.stream, frame).import_id, frame

    weeks[0].before.append(again)


@story((2, 2))
def a_rollback(history, weeks):
    def roll_back():
        with suppress(ConflictError):  # there may be nothing to go back to
            channels.rollback(history.stream)

    weeks[0].before.append(roll_back)
    weeks[-1].before.append(lambda: channels.set_paused(history.stream, False))


@story()
def training_from_scratch(history, weeks):
    weeks[0].after.append(lambda: run_cycle(history.stream, from_scratch=True))


@story((2, 2))
def quarantined_by_hand(history, weeks):
    names = []

    def put():
        if history.weeks[history.number].volume:
            names.append(WEEKS.name(FIRST_WEEK + history.number))
            quarantine.quarantine(history.stream, names[0])

    weeks[0].after.append(put)
    weeks[-1].after.append(lambda: [quarantine.release(history.stream, name) for name in names])


# Real changes, which last.


@story((3, 3), needs_clean=True, synthetic=True, is_lasting=True)
def a_new_family(history, weeks):
    _shown_by_labels(history, weeks, new_group(history, weeks, False, history.rng.choice([0.03, 0.1])))
    _followed(history, weeks)


@story((3, 3), needs_clean=True, synthetic=True, is_lasting=True)
def new_clean_software(history, weeks):
    _shown_by_labels(history, weeks, new_group(history, weeks, True, history.rng.choice([0.05, 0.2])))
    _followed(history, weeks)


@story((3, 3), synthetic=True, is_lasting=True)
def a_group_changes_its_class(history, weeks):
    """The weeks are labeled whole, since a queue seldom asks about rows that the model is sure of."""
    changed, like = history.world.clusters[3], history.world.clusters[0]
    weeks[0].before.append(lambda: setattr(changed, "label", like.label))
    labeled_whole.rewrite(history, weeks)
    _followed(history, weeks)


@story((3, 3), needs_clean=True, synthetic=True, is_lasting=True)
def labels_reverse_their_meaning(history, weeks):
    """This story needs a person, who approves the version that says so."""

    def reverse():
        clusters = history.world.clusters
        for cluster, name in zip(
            clusters, other_labels(history, np.array([each.label for each in clusters])), strict=True
        ):
            cluster.label = name

    def approve():
        if any(check.result == "needs a person" for check in history.newest().card.checks):
            channels.promote(history.stream, history.newest().number)

    weeks[0].before.append(reverse)
    labeled_whole.rewrite(history, weeks)
    _each(weeks, "after", approve)
    weeks[0].before.append(history.the_truth_changes)
    weeks[-1].after.append(
        lambda: (
            history.mark().detection > 0.85 or history.changes_missed.append("The reversal was not followed.")
        )
    )


@story((5, 5), synthetic=True, is_lasting=True)
def the_extractor_changes_for_good(history, weeks):
    """The queue asks for labels again from the third week on."""
    change = fault(history, history.rng.choice(["too large", "a quarter zero", "columns out of order"]))
    weeks[0].before.append(lambda: (history.extractor.append(change), history.the_truth_changes()))

    def check():
        marks = history.mark()
        if marks.detection < 0.7 or marks.false_alarms > 0.03:
            history.changes_missed.append(
                f"After the extractor changed for good, the live version has {marks}."
            )

    weeks[-1].after.append(check)
