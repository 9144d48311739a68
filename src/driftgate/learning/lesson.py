"""What one cycle learns from."""

from dataclasses import dataclass

from driftgate.records import Classes, Floats, Integers, Mask, Matrix


@dataclass(frozen=True)
class Labeled:
    """Labeled rows, repeats included."""

    features: Matrix
    """[rows, features], raw, with NaN for a missing value"""
    classes: Integers
    """[rows], indices into the lesson's classes"""
    trust: Floats
    """[rows], in (0, 1]: the weight of the label's source"""
    ages: Integers
    """[rows], periods before the newest period"""
    is_new: Mask
    """[rows], whether the parent trunk has never seen this label"""
    is_initial: Mask
    """[rows], whether the label was there at the stream's first cycle"""
    digests: Integers
    """[rows], equal for rows with equal features"""
    is_reported: Mask
    """[rows], whether the label came after the first cycle, unasked, and is no fair sample of the traffic"""


@dataclass(frozen=True)
class Unlabeled:
    """Rows of the recent periods, repeats included. There may be none."""

    features: Matrix
    digests: Integers
    ages: Integers
    teacher: "Matrix | None" = None
    """[rows, classes], the live version's probabilities; None at a cold start"""


@dataclass(frozen=True)
class Lesson:
    """Features and classes are only ever appended to, from one cycle to the next."""

    feature_names: tuple[str, ...]
    classes: Classes
    labeled: Labeled
    unlabeled: Unlabeled
