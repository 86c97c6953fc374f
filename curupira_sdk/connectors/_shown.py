"""What a page shows of a text. Whoever asks for an agent has read that, and nothing else."""

from __future__ import annotations

import re
from html.parser import HTMLParser
from typing import TYPE_CHECKING, Literal

from ._text import fenced, paragraphs

if TYPE_CHECKING:
    from markdown_it.rules_block import StateBlock

Markup = Literal["text", "markdown", "github", "html"]

# Control characters, and Unicode's default ignorable code points.
_IGNORABLE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f"
    r"\u200b-\u200f\u202a-\u202e\u2060-\u206f\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufffb"
    r"\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]+"
)
_JOINERS = ("\u200c", "\u200d", "\ufe0f", "\ufe0f\u200d")  # of emoji, and of some scripts
_FOOTNOTE = re.compile(r"(\[\^[^\]]+\]):")
_UNSHOWN = {"script", "style", "template", "title", "noscript", "noembed", "noframes", "iframe"}
_UNSHOWN |= {"object", "svg", "math", "video", "audio", "rp"}
# GitHub's Markdown shows these tags as text, by the "tagfilter" of its specification.
_SHOWN_BY_GITHUB = re.compile(
    r"<(?=/?(title|textarea|style|xmp|iframe|noembed|noframes|script|plaintext)([ \t\n]|/?>))",
    re.IGNORECASE | re.ASCII,
)
_HIDING_STYLE = re.compile(
    r"(?<![\w-])(display\s*:\s*none|visibility\s*:\s*hidden|(font-size|opacity)\s*:\s*0(?![.\d]))",
    re.IGNORECASE,
)
_VOID = {"br", "col", "hr", "img", "input", "link", "meta", "source", "wbr"}  # with no end tag
# What Python's parser raises on, or takes for the end of what a browser goes on hiding.
_UNLIKE_A_BROWSER = {r"<!\[|</\s": "<!?", r"--\s+>": "-- &gt;", r"&#\d{20,}": "&#xFFFD"}
_BLOCKS = {"p", "blockquote", "table", "details", "hr", "pre", *(f"h{n}" for n in range(1, 7))}
_LINES = {"br", "div", "li", "tr", "summary", "dt", "dd"}


def shown(text: str, markup: Markup = "text") -> str:
    """A text that hides nothing is left as it was written."""
    written = _visible(text)
    if markup == "text" or not text:
        return written
    page = _visible(_from_html(text, markup) if markup == "html" else _from_markdown(text, markup))
    return written if markup != "html" and _words(page) == _words(written) else page


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text)


def _visible(text: str) -> str:
    def keep(found: re.Match[str]) -> str:
        joins = found[0] in _JOINERS and not text[found.start() - 1 : found.start()].isascii()
        return found[0] if joins else ""

    return _IGNORABLE.sub(keep, text)


def _from_markdown(text: str, markup: Markup) -> str:
    from markdown_it import MarkdownIt

    # Emphasis hides nothing, and is often no emphasis at all: `__init__`, `*args`.
    parser = MarkdownIt().enable("table").disable("emphasis")
    ends = ["paragraph", "reference"]
    parser.block.ruler.before("reference", "footnote", _set_footnote_aside, {"alt": ends})
    footnotes: dict[str, str] = {}
    tokens = parser.parse(text, {"footnotes": footnotes})
    page = _from_html(parser.renderer.render(tokens, parser.options, {}), markup)
    if any(token.nesting and token.level + 1 >= parser.options.maxNesting for token in tokens):
        page += "\n\n[Some text is left out, since its lists or quotations are nested too deeply.]"
    for label, note in footnotes.items():
        if label in re.sub(r"(?s)(`+).*?\1", "", page):
            page += f"\n\n{label}: {_from_html(parser.render(note, {'footnotes': {}}), markup)}"
    return page


def _set_footnote_aside(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    """A forge shows a footnote only if the text refers to it."""
    start = state.bMarks[first] + state.tShift[first]
    found = _FOOTNOTE.match(state.src, start, state.eMarks[first])
    if found and not silent:
        line = first + 1
        while line < end and (
            state.isEmpty(line)
            or state.sCount[line] >= state.blkIndent + 4
            or not (state.isEmpty(line - 1) or _FOOTNOTE.match(state.src, state.bMarks[line]))
        ):
            line += 1
        state.env["footnotes"].setdefault(found[1], state.src[found.end() : state.eMarks[line - 1]])
        state.line = line
    return bool(found)


def _from_html(html: str, markup: Markup) -> str:
    if markup == "github":
        html = _SHOWN_BY_GITHUB.sub("&lt;", html)
    for pattern, instead in _UNLIKE_A_BROWSER.items():
        html = re.sub(pattern, instead, html)
    page = _Page(styled=markup == "html")  # a forge drops the styles of the HTML in Markdown
    page.feed(html + "<p>")  # and no `close`, which would show a comment or a tag that has no end
    mark = f"[The rest is left out, since <{page.unshown[0]}> has no end.]" if page.unshown else ""
    return paragraphs("".join(page.parts).strip(), mark)


class _Page(HTMLParser):
    """Writes HTML as light Markdown. Of all attributes, only addresses and a fence's language
    are kept."""

    def __init__(self, *, styled: bool) -> None:
        super().__init__()
        self._styled = styled
        self.parts: list[str] = []
        self.unshown: list[str] = []
        self._lists: list[int | None] = []  # each one's next number, if it has numbers
        self._link: tuple[str, int] | None = None  # its address, and where its text begins
        self._code: tuple[str, int] | None = None  # a block's language, and where it begins
        self._gap = ""  # what is owed before the next text

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: value or "" for name, value in attrs}
        hides = self._styled and ("hidden" in given or _HIDING_STYLE.search(given.get("style", "")))
        if (hides or tag in _UNSHOWN or [tag] == self.unshown[-1:]) and tag not in _VOID:
            self.unshown.append(tag)
        if hides or self.unshown:
            return
        self._break(tag)
        if tag == "pre":
            self._write("")
            self._code = "", len(self.parts)
        elif tag == "code" and self._code:
            language = re.fullmatch(r"language-([\w+#]{1,12})", given.get("class", ""))
            self._code = language[1] if language else "", self._code[1]
        elif tag in ("ul", "ol"):
            start = given.get("start", "")
            first = int(start) if re.fullmatch("[0-9]{1,9}", start) else 1
            self._lists.append(first if tag == "ol" else None)
        elif tag == "li" and self._lists:
            number = self._lists[-1]
            self._lists[-1] = None if number is None else number + 1
            indent = "  " * min(len(self._lists) - 1, 10)
            self._write(indent + ("- " if number is None else f"{number}. "))
        elif tag == "a":
            self._link = given.get("href", ""), len(self.parts)
        elif tag == "img" and (source := _address(given.get("src", ""))):
            self._write(f"![]({source})")
        elif re.fullmatch("h[1-6]", tag):
            self._write("#" * int(tag[1]) + " ")
        else:
            self._mark(tag, {"blockquote": "> ", "td": "| ", "th": "| "})

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.handle_starttag(tag, attrs)  # to a browser, `<script/>` has not ended

    def handle_endtag(self, tag: str) -> None:
        if self.unshown:
            if tag == self.unshown[-1]:
                self.unshown.pop()
            return
        if tag == "pre" and self._code:
            (language, start), self._code = self._code, None
            code = self._take(start).rstrip("\n")
            self._write(fenced(code, language))
        elif tag in ("ul", "ol") and self._lists:
            self._lists.pop()
        elif tag == "a" and self._link:
            (address, start), self._link = self._link, None
            if _visible(text := "".join(self.parts[start:])).strip() and text.strip() != address:
                self.parts.append(f" ({address})" if _address(address) else "")
        else:
            self._mark(tag, {"td": " ", "th": " "})
        self._break(tag)

    def handle_data(self, data: str) -> None:
        if self.unshown:
            return
        if self._code or data.strip() or not (self._gap or "\n" in data):
            self._write(data if self._code or not self._gap else data.lstrip("\n"))
        elif not self._is_after_a_marker():
            self._gap = self._gap or "\n"

    def _mark(self, tag: str, marks: dict[str, str]) -> None:
        marks |= {"code": "`", "del": "~~", "s": "~~", "strike": "~~"}
        if tag in marks and not self._code:
            self._write(marks[tag])

    def _break(self, tag: str) -> None:
        is_block = tag in _BLOCKS or (tag in ("ul", "ol") and not self._lists)
        if (is_block or tag in _LINES) and not self._is_after_a_marker():
            self._gap = max(self._gap, "\n\n" if is_block else "\n")

    def _is_after_a_marker(self) -> bool:
        return bool(self.parts and re.fullmatch(r" *(-|>|\d+\.) ", self.parts[-1]))

    def _write(self, text: str) -> None:
        if self._gap and self.parts:
            self.parts[-1] = self.parts[-1].rstrip("\n")
        self.parts += [self._gap, text]
        self._gap = ""

    def _take(self, start: int) -> str:
        text, self.parts[start:] = "".join(self.parts[start:]), []
        return text


def _address(url: str) -> str:
    """Empty unless it leads to another page or a file."""
    return url if re.fullmatch(r"(?:https?://|mailto:)\S+|[\w./][^\s:]*", url) else ""
