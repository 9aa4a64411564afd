from urllib.parse import urlsplit

import httpx2
import pytest
import yarl
from hypothesis import given, settings
from hypothesis import strategies as st

from hermes_agent.router.policy.values import Violation
from hermes_agent.router.policy.values.choices import Hosts

check = Hosts(["*.corp.example", "API.shop.example:8443", "10.0.0.5", "[::1]"])


@pytest.mark.parametrize(
    "url",
    [
        "https://im.corp.example",
        "HTTP://A.B.Corp.Example:81/x?to=ana@corp.example#top",
        "https://im.corp.example?q=1",
        "https://im.corp.example/报表",
        "https://api.shop.example:8443/",
        "http://10.0.0.5/",
        "http://[0:0::1]:80/",
    ],
)
def test_a_plain_url_on_a_listed_host_passes(url):
    assert check(url) is None


@pytest.mark.parametrize(
    "url",
    [
        *("https://corp.example/", "https://notcorp.example/", "https://im.corp.example.evil.example/"),
        *("https://im.corp.example@evil.example/", "https://evil.example@im.corp.example/"),
        *("https://evil.example\\@im.corp.example/", "https://evil.example\\.corp.example/"),
        *("https://evil.example#.corp.example", "https://im.corp.example#@evil.example/"),
        *(
            "https://evil.example%2f.corp.example/",
            "https://evil.example／.corp.example/",
            "https://\u212a.corp.example",
        ),
        *(
            "https://im.corp.example/\r\nHost: evil",
            " https://im.corp.example",
            "https://im.corp.example/ evil.example",
        ),
        *("https://im.corp.example\n", "https://im.corp.example./", "https://.corp.example/", "https:im.corp.example"),
        *("//im.corp.example/", "im.corp.example", "file://im.corp.example/etc/passwd", "gopher://im.corp.example/"),
        *("https://im.corp.example:0/", "https://im.corp.example:99999/", "https://api.shop.example/"),
        *("http://010.0.0.5/", "http://167772165/", "http://0xa.0.0.5/", "http://[::1%25eth0]/", "http://[::2]/"),
        *("", 7, None, {"host": "im.corp.example"}, "https://im.corp.example/" + "x" * 20_000),
    ],
    ids=lambda url: ascii(url)[:50],
)
def test_anything_else_is_denied(url):
    with pytest.raises(Violation):
        check(url)


@pytest.mark.parametrize(
    "entry", ["https://corp.example", "*corp.example", "a.*.example", "*.0.0.1", "例.example", "1.2"]
)
def test_an_entry_that_would_not_mean_what_it_seems_is_refused(entry):
    with pytest.raises(ValueError, match="must each be like"):
        Hosts([entry])


_PIECES = ["a.corp.example", "evil.example", ".corp.example", *"@\\/#?:.;%[]\t。", "80", "%2e", "//"]


@settings(derandomize=True, max_examples=1500, deadline=None, database=None)
@given(st.lists(st.sampled_from(_PIECES), min_size=1, max_size=5))
def test_three_url_parsers_agree_on_the_host_of_whatever_passes(pieces):
    url = "https://" + "".join(pieces)
    try:
        check(url)
    except Violation:
        return
    (host,) = {urlsplit(url).hostname, httpx2.URL(url).host, yarl.URL(url).host}
    assert host.endswith(".corp.example")


def test_a_domain_may_end_in_a_digit():
    assert Hosts(["*.svc.cluster1"])("http://orders.svc.cluster1/") is None
