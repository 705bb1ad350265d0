"""The guard's pure functions. Nothing here opens a connection or looks up a name."""

from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stridewatch.errors import InputError
from stridewatch_service.config import service_settings
from stridewatch_service.errors import Invalid
from stridewatch_service.webhooks.addresses import check_target, is_permitted

NOT_PUBLIC = """0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 192.168.0.0/16
    198.18.0.0/15 224.0.0.0/4 240.0.0.0/4 ::/96 64:ff9b:1::/48 2001::/32 2002::/16 fc00::/7 fe80::/10
    fec0::/10 ff00::/8"""


@pytest.mark.parametrize("network", [ip_network(text) for text in NOT_PUBLIC.split()], ids=str)
@settings(max_examples=10)
@given(data=st.data())
def test_what_is_not_public_needs_to_be_allowed(network, data):
    address = network[data.draw(st.integers(0, network.num_addresses - 1))]
    spellings = [address]
    if isinstance(address, IPv4Address):
        spellings += [IPv6Address(f"::ffff:{address}"), IPv6Address(f"64:ff9b::{address}")]
    assert not any(is_permitted(each, [ip_network("203.0.113.0/24")]) for each in spellings)
    assert all(is_permitted(each, [network]) for each in spellings)


@pytest.mark.parametrize("address", ["93.184.216.34", "172.32.0.1", "2606:2800:220:1::1", "64:ff9b::93.184.216.34"])
def test_a_public_address_is_permitted(address):
    assert is_permitted(ip_address(address), [])


@pytest.mark.parametrize(
    "host",
    ["localhost", "a.LOCALHOST.", "127.1", "2130706433", "0x7f000001", "0", "[::1]", "[::ffff:7f00:1]", "10.0.0.1"],
)
def test_a_url_that_plainly_names_a_private_address_is_refused(host):
    with pytest.raises(Invalid, match="STRIDEWATCH_WEBHOOK_ALLOWED_NETWORKS"):
        check_target(f"http://{host}/hook", [])


@pytest.mark.parametrize(
    "rest", ["u:SECRET@a.example", "/SECRET", "a.example:0", "a.example:70000", "a.example:x/SECRET", "[SECRET", "a..b"]
)
def test_a_url_that_cannot_work_is_refused_without_being_repeated(rest):
    with pytest.raises(Invalid, match=r"^url: ") as refusal:
        check_target(f"https://{rest}", [])
    assert "SECRET" not in str(refusal.value)


@pytest.mark.parametrize("url", ["https://hooks.example/a?b=c", "https://bücher.example:8443", "http://10.1.2.3"])
def test_names_and_allowed_addresses_are_accepted(url):
    assert check_target(url, [ip_network("10.1.0.0/16")]) is None


def test_the_setting_lists_networks_and_addresses(monkeypatch):
    monkeypatch.setenv("STRIDEWATCH_WEBHOOK_ALLOWED_NETWORKS", "10.1.0.0/16, ::1")
    assert service_settings().webhook_allowed_networks == (ip_network("10.1.0.0/16"), ip_network("::1"))


@pytest.mark.parametrize("name", ["WEBHOOK_ALLOWED_NETWORKS", "PUBLIC_URL", "WEBHOOK_TIMEOUT"])
def test_a_bad_setting_is_named(monkeypatch, name):
    monkeypatch.setenv(f"STRIDEWATCH_{name}", "true")
    with pytest.raises(InputError, match=f"cannot use STRIDEWATCH_{name}: "):
        service_settings()
