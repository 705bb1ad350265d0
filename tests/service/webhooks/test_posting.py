"""The resolver is faked and knows only loopback, so even a broken guard reaches only the test's own sockets."""

import logging
import shutil
import socket
import ssl
import subprocess
import sys
import threading
import time
from email.utils import formatdate
from ipaddress import ip_address, ip_network

import pytest

from stridewatch_service.webhooks import addresses, posting
from stridewatch_service.webhooks.posting import Undelivered, post
from tests.service.webhooks.loopback import Answer, Loopback

OWN = [ip_network("127.0.0.1")]


@pytest.fixture(autouse=True)
def looked_up(monkeypatch):
    names = []

    def getaddrinfo(host, port, *rest, **named):
        names.append(host)
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", ("127.0.0.1", port or 0))]

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    return names


@pytest.fixture
def finished():
    event = threading.Event()
    yield event
    event.set()


def send(server, allowed=OWN, timeout=30, origin="http://hooks.test"):
    return post(f"{origin}:{server.port}/SECRET", {}, b"{}", allowed, timeout).status


def test_a_name_that_resolves_to_a_private_address_is_refused(receiver):
    with pytest.raises(Undelivered, match="not a public address"):
        send(receiver, allowed=[])
    assert not receiver.requests


def test_the_name_is_resolved_once_and_the_url_is_not_logged(receiver, looked_up, caplog):
    caplog.set_level(logging.DEBUG)
    assert send(receiver) == 200
    assert (looked_up, receiver.requests[0].headers["Host"]) == (["hooks.test"], f"hooks.test:{receiver.port}")
    assert "SECRET" not in caplog.text


@pytest.mark.skipif(sys.platform != "linux", reason="needs a second loopback address")
def test_a_permitted_address_does_not_vouch_for_the_names_others(receiver, monkeypatch):
    """The receiver's address comes first and is not allowed. The second is a port of ours that takes no calls."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.2", receiver.port))
        monkeypatch.setattr(addresses, "resolve", lambda host: [ip_address("127.0.0.1"), ip_address("127.0.0.2")])
        with pytest.raises(Undelivered, match="cannot connect"):
            send(receiver, allowed=[ip_network("127.0.0.2")])
    assert not receiver.requests


def test_no_redirect_is_followed_and_no_proxy_used(receiver, monkeypatch):
    with Loopback() as elsewhere:
        monkeypatch.setenv("http_proxy", elsewhere.url)
        monkeypatch.setenv("no_proxy", "")
        receiver.usual = Answer(307, headers={"Location": elsewhere.url})
        assert (send(receiver), elsewhere.requests) == (307, [])


def test_a_receiver_that_trickles_is_cut_off(receiver, finished):
    def trickle(connection):
        connection.write(b"HTTP/1.1 200 OK\r\nX: ")
        while not finished.wait(0.02):
            connection.write(b"x")

    receiver.usual = trickle
    with pytest.raises(Undelivered, match="no answer within"):
        send(receiver, timeout=0.3)


def test_a_look_up_that_hangs_is_cut_off(receiver, finished, monkeypatch):
    monkeypatch.setattr(addresses, "resolve", lambda host: finished.wait())
    with pytest.raises(Undelivered, match="no answer within"):
        send(receiver, timeout=0.1)


def test_an_endless_body_is_not_read(receiver, finished):
    def endless(connection):
        connection.write(b"HTTP/1.1 200 OK\r\nContent-Length: 999999999999\r\n\r\n")
        finished.wait()

    receiver.usual = endless
    assert send(receiver) == 200


def test_what_the_receiver_sends_is_not_repeated(receiver):
    receiver.usual = lambda connection: connection.write(b"no such path /SECRET\r\n\r\n")
    with pytest.raises(Undelivered) as failure:
        send(receiver)
    assert "SECRET" not in str(failure.value)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_the_certificate_must_be_for_the_name_though_an_address_is_dialled(tmp_path, monkeypatch):
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=test"
    subprocess.run([*make.split(), "-addext", "subjectAltName=DNS:hooks.test"], cwd=tmp_path, check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    monkeypatch.setattr(posting, "_tls_context", lambda: ssl.create_default_context(cafile=tmp_path / "cert"))
    with Loopback(tls) as server:
        assert send(server, origin="https://hooks.test") == 200
        with pytest.raises(Undelivered, match="certificate is not trusted"):
            send(server, origin="https://other.test")


@pytest.mark.parametrize(("header", "seconds"), [("120", 120), ("in an hour", 3600), ("-5", 0), ("soon", 0)])
def test_retry_after_is_seconds_or_a_date(receiver, header, seconds):
    header = formatdate(time.time() + 3600, usegmt=True) if header == "in an hour" else header
    receiver.usual = Answer(429, headers={"Retry-After": header})
    assert seconds * 0.9 <= post(receiver.url, {}, b"{}", OWN, 30).retry_after <= seconds
