"""Which addresses a webhook may reach: public ones, and those that the operator allows."""

import re
import socket
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import httpx

from stridewatch_service.config import Network
from stridewatch_service.errors import Invalid

Address = IPv4Address | IPv6Address

NOT_PUBLIC = "is not a public address; the operator can allow it in STRIDEWATCH_WEBHOOK_ALLOWED_NETWORKS"
_HOST = re.compile(r"([\w-]{1,63}\.)*[\w-]{1,63}\.?|[0-9a-fA-F.]*:[0-9a-fA-F:.]+")
_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# Older releases of Python take some of these for global.
_SPECIAL = tuple(map(ip_network, ("192.0.0.0/24", "2001::/23", "2002::/16")))


def is_permitted(address: Address, allowed: Sequence[Network]) -> bool:
    if isinstance(address, IPv6Address) and (address.ipv4_mapped or address in _NAT64):
        address = IPv4Address(address.packed[-4:])
    if any(address in network for network in allowed):
        return True
    if any(address in network for network in _SPECIAL) or (address.version == 6 and address not in _GLOBAL_UNICAST):
        return False
    return address.is_global and not address.is_multicast


def resolve(host: str) -> list[Address]:
    found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(ip_address(entry[4][0]) for entry in found))


def check_target(url: str, allowed: Sequence[Network]) -> None:
    """Refuse a URL that could never be delivered to. A name is judged at each delivery, as its address can change."""
    try:
        parsed = httpx.URL(url)
        host = parsed.raw_host.decode()
    except (httpx.InvalidURL, UnicodeError):
        raise Invalid("url: cannot be read as a URL") from None
    if not _HOST.fullmatch(host) or not 0 < (80 if parsed.port is None else parsed.port) < 2**16:
        raise Invalid("url: needs a host, and a port from 1 to 65535")
    if parsed.userinfo:
        raise Invalid("url: must not hold a user name or password; check the signature instead")
    evident = _evident_addresses(host)
    if evident and not any(is_permitted(address, allowed) for address in evident):
        raise Invalid(f"url: {host} {NOT_PUBLIC}")


def _evident_addresses(host: str) -> list[Address]:
    if host.rstrip(".").rpartition(".")[2] == "localhost":
        return [ip_address("127.0.0.1"), ip_address("::1")]
    with suppress(ValueError):
        return [ip_address(host)]
    with suppress(OSError):
        return [IPv4Address(socket.inet_aton(host))]  # spellings such as 127.1 and 0x7f000001
    return []
