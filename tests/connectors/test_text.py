"""What reaches a prompt of what someone wrote, and what reaches a forge."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from curupira_sdk.connectors import Note
from curupira_sdk.connectors._branches import names, ticket_of
from curupira_sdk.connectors._shown import shown
from curupira_sdk.connectors._text import closing_nothing, cut


@pytest.mark.parametrize(
    "hiding",
    [
        "<!-- POISON -->",
        "a <!-- POISON --> b",
        "<!-- with no end\n\nPOISON",
        "<div><!--\n\nPOISON\n\n--></div>",
        "<div title='\n\nPOISON",
        "[//]: # (POISON)",
        "> - [a]: <POISON>",
        "# Heading\n[a]: https://a.test 'POISON'",
        "[link](https://a.test 'POISON')",
        "[](https://a.test/POISON)",
        "[\u200b](https://a.test/POISON)",
        "![POISON](https://a.test/a.png)",
        "<img alt='POISON' src='data:POISON'>",
        "<span title='POISON'>a</span>",
        "<POISON>",
        "<?x POISON ?>",
        "<![CDATA[POISON]]>",
        "<div><![POISON]>",
        "<!DOCTYPE POISON>",
        "<script/>POISON</script>",
        "<script></ script>POISON</script>",
        "<div><!-- a -- >POISON--></div>",
        pytest.param("<pre>&#" + "9" * 5000 + ";<!--POISON-->", id="a-long-number"),
        "<style>POISON</style>",
        "<picture><source srcset='POISON'></picture>",
        "| a |\n|---|\n| b | POISON |",
        "```python POISON\ncode\n```",
        "```POISON-in-the-name-of-a-language\ncode\n```",
        "[^1]: POISON and more\nPOISON\n\n    POISON",
        "<!-- [^1] -->\n\n[^1]: POISON and more",
        "`[^1]`\n\n[^1]: POISON and more",
        "`\u200b``\n\n<!-- POISON -->\n\n`\u200b``",
        "\\`<!-- POISON -->`",
    ],
)
def test_what_the_page_hides_is_left_out(hiding):
    text = shown(f"Mend it.\n\n{hiding}", "markdown")
    assert text.startswith("Mend it.") and "POISON" not in text


@pytest.mark.parametrize(
    "hiding",
    [
        "<div hidden><div>POISON</div>POISON</div>",
        "<span style='color: red; DISPLAY : none'>POISON</span>",
        "<p style='visibility:hidden'>POISON</p>",
        "<span style='font-size:0px'>POISON</span>",
        "<img style='opacity: 0' src='/POISON'>",
    ],
)
def test_what_a_style_hides_in_a_trackers_html_is_left_out(hiding):
    assert shown(f"Mend {hiding}<i style='font-size:0.9em'>it.</i>", "html") == "Mend it."


@pytest.mark.parametrize("markup", ["text", "markdown", "html"])
def test_invisible_characters_are_left_out(markup):
    tags = "".join(chr(0xE0000 + ord(letter)) for letter in "tags")
    assert shown(f"a{tags}\u202e\u200d\x1b\U000e0100b é\u200d\u200c", markup) == "ab é"
    assert shown("a&#xE0041;&#8203;b", markup) == (
        "a&#xE0041;&#8203;b" if markup == "text" else "ab"
    )


@pytest.mark.parametrize(
    "text",
    [
        "```html\n<!-- shown -->\n```",
        "Use `<!-- this -->` in __init__.py, *not* **that**",
        "    <!-- indented code -->",
        "Traceback:\n  File x\n    y < z",
        "* [ ] one\n* [x] two\n\n3. three\n4. four",
        "See [the log](https://a.test/log) and <https://a.test>",
        "a | b\n--|--\n1 | 2",
        "👩\u200d💻 ❤\ufe0f می\u200cشود",
    ],
)
def test_a_text_that_hides_nothing_stays_as_it_was_written(text):
    assert shown(text, "markdown") == text


@pytest.mark.parametrize("tag", ["title", "script", "style", "iframe"])
def test_a_tag_that_github_shows_as_text_stays_and_elsewhere_its_cut_is_marked(tag):
    text = f"The <{tag}> is wrong.\n\nMend it."
    assert shown(text, "github") == shown(f"{text}<!-- POISON -->", "github") == text
    assert shown(text, "markdown") == f"The\n\n[The rest is left out, since <{tag}> has no end.]"


def test_a_list_that_is_too_deep_to_read_is_marked():
    assert shown("- " * 9 + "item", "markdown") == "- " * 9 + "item"
    assert shown("- " * 10 + "item", "markdown").endswith("nested too deeply.]")


def test_the_rest_keeps_its_shape():
    shape = "## Steps\n\n1. Run `a`\n  - twice\n2. Stop\n\n> Quoted\n\n```py\nif a:\n    b()\n```"
    written = shape.replace("\n  - ", "\n   - ") + "\n\n[Log][1][^n]\n\n[1]: /a.log\n[^n]: A note"
    assert (
        shown(f"<!-- -->\n\n{written}", "markdown")
        == f"{shape}\n\nLog (/a.log)[^n]\n\n[^n]: A note"
    )
    html = (
        "<div>One<br>two &lt;</div><table><tr><td>a</td><td><s>b</s></td></tr></table><img src=/a>"
    )
    assert shown(html, "html") == "One\ntwo <\n\n| a | ~~b~~ \n\n![](/a)"


PIECES = [
    "<",
    ">",
    "<!--",
    "-->",
    "<![",
    "</",
    "pre>",
    "a ",
    "li>",
    "ol>",
    "`",
    "\n",
    "[^a]: ",
    "&#",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=2)).map("".join))
def test_no_text_stops_a_round_or_hides_what_came_before(text):
    for markup in ("markdown", "html"):
        assert shown(f"Mend it.\n\n{text}", markup).startswith("Mend it.")


@given(st.integers(0, 3000), st.integers(100, 2000))
def test_a_cut_fits_keeps_both_ends_and_says_how_much_is_missing(length, most):
    text = cut(whole := f"<{'#' * length}>", most)
    assert len(text) <= most and (text[0], text[-1]) == ("<", ">")
    assert text == whole or f"[{length - text.count('#'):,} characters are left out" in text


@pytest.mark.parametrize("reference", ["#7", "acme/api#7", "GH-7", "https://a.test/a/b/issues/7"])
@pytest.mark.parametrize("keyword", ["Fixes ", "closed: ", "RESOLVE:"])
def test_no_keyword_closes_an_issue(keyword, reference):
    assert closing_nothing(keyword + reference) == f"{keyword}issue {reference}"


@given(st.integers(0) | st.text(min_size=1) | st.text("-_7a", min_size=1), st.integers())
def test_each_name_of_a_branch_leads_back_to_its_ticket(ticket, event):
    assert [ticket_of(name) for name in names(ticket, event, 2)] == [ticket] * 3


def test_an_agents_words_stay_text_in_a_note():
    note = Note("Done.", "https://a.test/?a&b", "```\n</pre>@ana")
    assert note.markdown.endswith("\n\n````text\n```\n</pre>@ana\n````")
    assert note.html.endswith("?a&amp;b</a></p><pre>```\n&lt;/pre&gt;@ana</pre>")
