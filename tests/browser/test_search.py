"""What a newcomer types or pastes into the search box finds the right place first."""

import re

import pytest
from markdown.extensions.toc import slugify
from playwright.sync_api import expect

from tests.docs.test_troubleshooting import QUOTED

# A reader's line has their own names in it.
THEIRS = {"triage": "nightly-fix", "acme/api": "big-co/web", "acme": "tracker", "items": "bugs"}


@pytest.fixture(scope="module")
def first_hit(browser, site):
    page = browser.new_page()
    page.goto(site)
    box, results = page.get_by_placeholder("Search"), page.locator(".md-search-result__item")

    def search(query):
        box.fill("")
        expect(results).to_have_count(0)
        box.fill(query)  # as a paste by mouse does, with no key pressed
        expect(results.first).to_be_visible(timeout=10_000)
        # A result opens with its page, and then has the page's best section, if any matches.
        links = results.first.locator("a").evaluate_all("links => links.map(link => link.href)")
        return links[:2][-1].removeprefix(site)

    yield search
    page.close()


@pytest.mark.parametrize(
    ("query", "place"),
    [
        ("Curupira.trigger", "reference/api/#curupira_sdk.Curupira.trigger"),
        ("app.trigger", "reference/api/#curupira_sdk.Curupira.trigger"),
        ("deploy", "(guides/operating|connectors)/.*"),
        ("typescript", "javascript/typescript/.*"),
        ("paging", "recipes/#a-paged-api"),
        ("pagination", "recipes/#a-paged-api"),
        ("parallel", "(recipes|reference/host-settings)/#.*parallel.*"),
        ("golang", "guides/other-languages/.*"),
        ("expired login", "guides/problems/#an-expired-login-or-an-open-breaker"),
        ("FakeHost.run", "reference/api/#curupira_sdk.testing.FakeHost.run"),
        ("RetryLater", "reference/api/#curupira_sdk.RetryLater"),
        ("--hooks", "(reference/cli|guides/conformance)/#.*"),
        ("--known-failures", "(reference/cli|guides/conformance)/#.*"),
        ("reply/envelope", "reference/rules/#reply/envelope"),
        ("process/no-memory", "reference/rules/#process/no-memory"),
        ("-32602", "troubleshooting/#-32602"),
    ],
)
def test_a_name_is_found(query, place, first_hit):
    assert re.fullmatch(place, first_hit(query))


@pytest.mark.parametrize("heading", QUOTED)
def test_a_pasted_error_line_finds_its_entry(heading, first_hit):
    for line in QUOTED[heading].splitlines():
        line = line.replace("…", "0b130b9e5ae39555")
        theirs = re.sub("|".join(THEIRS), lambda found: THEIRS[found[0]], line)
        assert first_hit(theirs) == f"troubleshooting/#{slugify(heading, '-')}", theirs
