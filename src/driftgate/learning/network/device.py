"""Where tensors live. A task takes them to the GPU of the machine that runs it, and brings its result back."""

import io
import pickle
import socket
from collections.abc import Callable
from contextvars import ContextVar
from typing import TypeVar, cast

import numpy as np
import torch

from driftgate.errors import InputError
from driftgate.workers import Device

T = TypeVar("T")
CPU = torch.device("cpu")
_current = ContextVar("device", default=CPU)


def training_device() -> torch.device:
    """For new tensors: the CPU, except within a task that `on_device` took elsewhere."""
    return _current.get()


def on_device(setting: Device, task: Callable[[], T]) -> T:
    if setting != "cuda":  # `auto` is the CPU until some work has been measured to be faster on a GPU.
        return task()
    card = _probed_card()
    before = _current.set(card)
    try:
        result = moved(task, card)()
    finally:
        _current.reset(before)
    return moved(result, training_device())


def _probed_card() -> torch.device:
    """`is_available` is also true of a card that is full, or for which this build has no kernels."""
    card = torch.device("cuda")
    try:
        (torch.ones(2, 2, device=card) @ torch.ones(2, 2, device=card)).sum().item()
    except (AssertionError, RuntimeError) as error:  # A build without CUDA asserts.
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise InputError(
            f"`device` is `cuda`, but torch {torch.__version__} cannot compute on a GPU of {socket.gethostname()} "
            f"({cause}). Install torch's CUDA build and a driver there, or set `device` to `cpu`."
        ) from None
    return card


def moved(value: T, device: torch.device) -> T:
    """A copy with every tensor in it on the device, however deep it lies. Arrays are shared, and not copied."""
    kept: list[object] = []

    class Packer(pickle.Pickler):
        def persistent_id(self, part: object) -> int | None:
            if isinstance(part, torch.Tensor):
                kept.append(part.to(device))
            elif isinstance(part, torch.device):
                kept.append(device)
            elif isinstance(part, np.ndarray):
                kept.append(part)
            else:
                return None
            return len(kept) - 1

    class Unpacker(pickle.Unpickler):
        def persistent_load(self, place: int) -> object:
            return kept[place]

    packed = io.BytesIO()
    Packer(packed).dump(value)
    packed.seek(0)
    return cast(T, Unpacker(packed).load())
