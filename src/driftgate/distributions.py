"""Which of the two distributions is installed, and how to get what it lacks. Both hold the same files."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import distributions

from driftgate.errors import InputError

SERVICE, CLIENT = "driftgate", "driftgate-client"
CLIENT_EXTRAS = {
    "tables": ("chardet", "dateutil", "pandas", "pyarrow", "python_calamine"),
    "matrices": ("scipy", "sklearn"),
}
"""The modules that each brings. The service has them all."""


def is_client_only() -> bool:
    return not _is_installed(SERVICE) and _is_installed(CLIENT)


def _is_installed(name: str) -> bool:
    return any(True for _ in distributions(name=name))


def install_extra(name: str) -> str:
    project = "./packages/client" if is_client_only() else "."
    command = f"pip install -c constraints.txt '{project}[{name}]'"
    return f"Install the `{name}` extra: in your clone of driftgate, run `{command}`."


def require_service(what: str, instead: str) -> None:
    if is_client_only():
        raise InputError(
            f"{what} needs the whole service, and only {CLIENT} is installed. {instead} To install the service, "
            "run `pip install -c constraints.txt .` in your clone of driftgate; its README says how to get "
            "torch's CPU build first."
        )


@contextmanager
def naming_missing_extras() -> Iterator[None]:
    """For code that reads or writes tables, whose libraries load only once a format needs them."""
    try:
        yield
    except ModuleNotFoundError as error:
        module = str(error.name).partition(".")[0]
        for extra, modules in CLIENT_EXTRAS.items():
            if module in modules and is_client_only():
                raise InputError(f"Scoring this input needs {module}. {install_extra(extra)}") from None
        raise
