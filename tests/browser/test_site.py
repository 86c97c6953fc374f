"""The built site in Chromium. `make site` builds it, and then runs this."""

import os
import shlex
import sys

from playwright.sync_api import expect

import curupira_sdk
from curupira_sdk.conformance._cases import all_cases, unobserved
from docs import hooks
from tests.support.newcomer import commit
from tests.support.tools import ROOT, check

PHONE = {"width": 375, "height": 700}
VECTORS = list(ROOT.glob("protocol/vectors/*.json"))
PAGES = sorted(str(path.relative_to(ROOT / "site")) for path in ROOT.glob("site/**/index.html"))


def test_navigation_and_search(page):
    page.locator(".md-nav--primary").get_by_role("link", name="Running each task once").click()
    expect(page.locator("article")).to_contain_text("@app.trigger(")  # from an included file

    page.get_by_placeholder("Search").press_sequentially("Argument list too long", delay=50)
    page.locator(".md-search-result a[href*='#argument-list-too-long']").click()
    expect(page.locator("h1").last).to_contain_text("Troubleshooting")
    expect(page.locator("html")).to_have_attribute("lang", "en")

    page.set_viewport_size(PHONE)
    page.goto("/")
    page.locator(".md-header label[for=__drawer]").click()
    page.locator(".md-nav--primary label.md-nav__link", has_text="Writing an extension").click()
    page.locator(".md-nav--primary").get_by_role("link", name="Tutorial em português").click()
    expect(page.locator("article")).to_contain_text("Crie um projeto")
    expect(page.locator("html")).to_have_attribute("lang", "pt-BR")


def test_the_first_screen_says_how_to_install(page):
    page.set_viewport_size(PHONE)
    command = page.locator("article pre").first
    expect(command).to_contain_text("git clone")
    expect(command).to_be_in_viewport(ratio=1)


def test_a_published_site_installs_from_its_repository(tmp_path):
    env = os.environ | {"SITE_REPOSITORY": "https://git.example/sdk"}
    check(sys.executable, "-m", "mkdocs", "build", "--strict", "-d", tmp_path, cwd=ROOT, env=env)
    for address in ("", "tutorial", "pt-BR/tutorial", "javascript", "guides/operating"):
        html = (tmp_path / address / "index.html").read_text(encoding="utf-8")
        assert "https://git.example/sdk" in html
        assert "SDK_URL" not in html


def test_the_first_command_of_a_local_build_needs_no_variable(page):
    *command, address, folder = shlex.split(page.locator("article pre").first.inner_text())[:7]
    assert (command[:2], folder) == (["git", "clone"], "~/curupira-sdk")
    assert address == hooks.own_address() != ""
    expect(page.locator("article")).not_to_contain_text("SDK_URL")


def test_a_local_build_names_its_remote_without_a_token_or_else_itself(tmp_path, monkeypatch):
    monkeypatch.setattr(hooks, "ROOT", checkout := tmp_path / "the sdk")
    assert hooks.own_address() == ""
    check("git", "init", checkout)
    commit(checkout)
    check("git", "clone", "--depth", "1", hooks.own_address(), tmp_path / "clone")
    for remote, shown in {
        "https://ana:token@git.example/sdk": "https://git.example/sdk",
        "git@git.example:sdk": "git@git.example:sdk",
        "../clone": (tmp_path / "clone").as_uri(),
    }.items():
        check("git", "config", "remote.origin.url", remote, cwd=checkout)
        assert hooks.own_address() == shown


def test_a_connectors_page_is_its_readme_and_leads_to_its_files(page):
    page.locator("article").get_by_role("link", name="a connector").click()
    page.locator("article").get_by_role("link", name="Gitea", exact=True).click()
    expect(page.locator("article")).to_contain_text('trigger_type = "gitea/issues"')
    page.locator("article").get_by_role("link", name="example_gitea.py").click()
    source = (ROOT / "examples/gitea/example_gitea.py").read_text(encoding="utf-8")
    expect(page.locator(":target + * code")).to_have_text(source)


def test_a_term_is_explained_where_it_first_appears(page):
    page.goto("reference/delivery/")
    term = page.locator("article abbr", has_text="ledger")
    expect(term).to_have_count(1)
    term.hover()
    expect(page.get_by_role("tooltip")).to_contain_text("which keys have run")


def test_the_protocol_leads_to_every_schema_and_vector(page):
    page.goto("reference/protocol/")
    expect(page.locator("article a[href*='vectors/']")).to_have_count(len(VECTORS))
    page.locator("article").get_by_role("link", name="JSON Schema").click()
    links = page.locator("article a[href$='.json']")
    expect(page.locator("h1").last).to_contain_text("Schemas")
    served = [
        page.request.get(url).body() for url in links.evaluate_all("as => as.map(a => a.href)")
    ]
    assert served == [path.read_bytes() for path in sorted(ROOT.glob("protocol/*/*.json"))]


def test_every_rule_of_the_protocol_links_to_its_text_and_fix(page):
    page.goto("reference/protocol/")
    links = page.locator("article td:first-child a[href*='rules/#']")
    ids = links.evaluate_all("links => links.map(link => link.hash.slice(1))")
    assert sorted(ids) == sorted([*all_cases(), *unobserved()])
    links.first.click()
    expect(page.locator(":target")).to_contain_text(ids[0])
    fixed = page.locator("h3:has(+ p + p > strong:text-is('Fix:'))")
    assert sorted(fixed.evaluate_all("headings => headings.map(one => one.id)")) == sorted(ids)


def test_the_command_page_has_the_options_of_nested_commands(page):
    page.goto("reference/cli/")
    expect(page.locator("#conformance ~ * table").first).to_contain_text("--hooks")
    expect(page.locator("#manifest-check ~ * table").first).to_contain_text("--format")


def test_the_api_page_has_every_name_with_plain_defaults_and_types(page):
    page.goto("reference/api/")
    for name in curupira_sdk.__all__:
        expect(page.locator(f"h3[id='curupira_sdk.{name}']")).to_have_count(1)
    signatures = " ".join(page.locator(".doc-signature").all_inner_texts())
    for shown in ("batch_size: int = 100", "limit: int", "values: list[Pair] | None"):
        assert shown in signatures
    widths = page.locator(".doc-signature code").evaluate_all(
        "boxes => boxes.map(box => box.scrollWidth - box.clientWidth)"
    )
    assert max(widths) == 0


def test_nothing_is_cut_off_on_a_phone(page):
    page.set_viewport_size(PHONE)
    page.route("**/workers/search*", lambda route: route.abort())  # it indexes on every page
    assert "reference/protocol/index.html" in PAGES
    for address in PAGES:
        page.goto(address)
        expect(page.locator("article table:not([class]):not(.md-typeset__table *)")).to_have_count(
            0
        )
        boxes = page.locator("html, article .md-typeset__scrollwrap, article table")
        widths = boxes.evaluate_all("boxes => boxes.map(box => box.scrollWidth)")
        assert max(widths) <= PHONE["width"], address
