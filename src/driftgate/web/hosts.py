"""Which names the server answers to, and which requests come from this machine."""

import re
import socket
from collections.abc import Iterable
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address

from starlette.datastructures import Headers

PROXY_HEADERS = frozenset((b"forwarded", b"x-forwarded-for", b"x-forwarded-host", b"x-real-ip"))


class Hosts:
    def __init__(self, listening_on: str, allowed: Iterable[str]) -> None:
        self._is_on_loopback = _is_loopback(listening_on.strip("[]").lower())
        self._names = set(map(_name, ("localhost", socket.gethostname(), listening_on, *allowed))) - {""}

    def answers_to(self, host_header: str) -> bool:
        """A foreign site can point its own name at this server, but it cannot own an IP address as a name."""
        name = _name(host_header)
        return name in self._names or _address(name) is not None

    def is_local(self, headers: Headers) -> bool:
        """A proxy on this machine connects by loopback too, but names another host or says that it forwards."""
        return (
            self._is_on_loopback
            and _is_loopback(_name(headers.get("host", "")))
            and PROXY_HEADERS.isdisjoint(name for name, _ in headers.raw)
        )


def _name(host_header: str) -> str:
    found = re.fullmatch(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d{1,5})?", host_header.lower())
    return found[1] or found[2] if found else ""


@lru_cache(maxsize=64)
def _address(name: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(name)
    except ValueError:
        return None


def _is_loopback(name: str) -> bool:
    address = _address(name)
    return address.is_loopback if address else name == "localhost"
