"""Finding a secret in a stream, however it is spelt and wherever the stream is cut."""

import base64
import json
import random
import tracemalloc
from itertools import pairwise
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from curupira_sdk._base.secrecy import Secrets

KEY = "sk-made-up-" + base64.urlsafe_b64encode(random.Random(9).randbytes(72)).decode()
ODD = 'p@ss w/rd"\\é&42'
LINES = [base64.b64encode(random.Random(n).randbytes(48)).decode() for n in range(3)]
PEM = "\n".join(["-----BEGIN PRIVATE KEY-----", *LINES, "-----END PRIVATE KEY-----\n"])
VALUES = {"KEY": KEY, "ODD": ODD, "PEM": PEM, "ONE": "ab12ab12ab", "TWO": "12ab-cd34"}
SECRETS = Secrets(VALUES, VALUES)
MASK = b"**********"


def masked(*pieces):
    masker = SECRETS.masker()
    return b"".join([*map(masker.feed, pieces), masker.feed(b"", last=True)])


WORDS = [KEY, ODD, PEM, "ab12ab12ab", "12ab", "-cd34", KEY[:40], KEY[40:], quote(ODD), "\n", " "]
WORDS += ["://", "me", ":", "@", "?password=", "x" * 700, "y1" * 120, "http://me:pw@"]
streams = st.lists(st.sampled_from([word.encode() for word in WORDS]) | st.binary(max_size=4))


@given(streams.map(b"".join), st.data())
def test_masking_a_stream_in_any_pieces_equals_masking_it_whole(stream, data):
    cuts = sorted(data.draw(st.lists(st.integers(0, len(stream)))))
    whole = SECRETS.masker().feed(stream, last=True)
    assert masked(*(stream[a:b] for a, b in pairwise([0, *cuts, len(stream)]))) == whole
    assert not any(value.encode() in whole for value in [*VALUES.values(), *LINES])


@pytest.mark.parametrize("size", [1, 7, 613])
def test_a_long_line_is_masked_the_same_in_even_pieces(size):
    """Only in such a line is anything passed on before its end."""
    stream = "".join(
        random.Random(size).choices([w for w in WORDS if "\n" not in w], k=90)
    ).encode()
    whole = SECRETS.masker().feed(stream, last=True)
    assert len(stream) > 4000 and whole.count(MASK) > 10
    assert masked(*(stream[at : at + size] for at in range(0, len(stream), size))) == whole


def test_secrets_that_overlap_share_one_mask():
    assert masked(b"(ab12ab12ab12ab-cd34)") == b"(" + MASK + b")"


def test_a_line_is_passed_on_as_soon_as_it_ends():
    masker = SECRETS.masker()
    for line in (
        b"\xff\xfe not UTF-8\n",
        KEY[:30].encode() + b"\n",
        b"-----BEGIN PRIVATE KEY-----\n",
    ):
        assert masker.feed(line) == line


@pytest.mark.parametrize(
    "spell",
    [
        str,
        lambda text: json.dumps(text)[1:-1],
        lambda text: json.dumps(text, ensure_ascii=False)[1:-1],
        lambda text: json.dumps(json.dumps(text)[1:-1])[1:-1],
        lambda text: json.dumps(text)[1:-1].replace("/", "\\/"),
        lambda text: json.dumps(text, ensure_ascii=False)[1:-1].replace("&", "\\u0026"),
        lambda text: repr(text.encode())[2:-1],
        quote,
        quote_plus,
        lambda text: quote(text, safe=""),
    ],
)
def test_each_spelling_is_masked(spell):
    assert SECRETS.mask(f"<{spell(ODD)}>") == "<**********>"


@pytest.mark.parametrize("before", ["", "a", "me:", "KEY=", "x" * 50])
@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode, base64.encodebytes])
def test_base64_is_masked_wherever_the_secret_begins_and_however_it_is_wrapped(before, encode):
    spelt = encode(f"{before}{KEY}\n".encode())
    left = len(masked(spelt).replace(b"*", b"").replace(b"\n", b"")) - len(before) * 4 // 3
    # A piece that a line's end has cut is not found.
    assert left <= (36 if encode is base64.encodebytes else 6)
    assert SECRETS.values_in([spelt[:70], spelt[70:]]) == {KEY}


def test_a_key_of_several_lines_is_masked_as_a_file_and_in_an_event():
    assert SECRETS.mask(PEM).split("\n")[1:4] == ["**********"] * 3
    assert json.loads(SECRETS.mask(json.dumps({"text": PEM}))) == {"text": "**********\n"}


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("at http://me:pw@host/ now", "at http://me:*@host/ now"),
        ("redis://:p@ss@host:6379/0", "redis://:*@host:6379/0"),
        ("https://me@example.com:pw@host", "https://me@example.com:*@host"),
        ("https://ghp_0123456789abcdefghij@host/a", "https://*@host/a"),
        (
            "postgresql://host/db?password=pw&sslpassword=x",
            "postgresql://host/db?password=*&sslpassword=*",
        ),
        ("ssh://git@host:22/a http://host:80/@scope", None),
        ('{"a":"http://host:80","b":"me@host"}', None),
        ("connect(password=word)", None),
        ("postgresql://USER:PASSWORD@HOST", None),
    ],
)
def test_any_urls_password_is_masked(text, shown):
    assert Secrets({}).mask(text) == (shown or text).replace("*", "**********")


def test_a_line_of_any_length_takes_bounded_memory():
    masker, chunk, count = SECRETS.masker(), b"\xff." * 2**15 + KEY.encode(), 0
    tracemalloc.start()
    try:
        for _ in range(100):
            count += masker.feed(chunk).count(MASK)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert count + masker.feed(b"", last=True).count(MASK) == 100
    assert peak < 10 * len(chunk)
