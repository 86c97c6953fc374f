"""What a secret is, for the keeper, the hooks, the tools and recordings alike.

    declared    a variable that an extension reads as a secret, or the value of a secret setting
    our own     the ledger's URL and password, and the alerts' URLs
    guessed     a variable whose name says so, a URL's password, or a long part of another secret

The first two kinds are withheld from agents, and all three are masked.
"""

from __future__ import annotations

import os
import re
from functools import cached_property

from . import MASK
from .masking import Masker, Search, as_bytes, passwords_in, spellings
from .rules import STATE_VARIABLE, names_a_server

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterable, Iterator, Mapping

SHARE_VARIABLE, NOTIFY_VARIABLE = "CURUPIRA_SDK_SHARE", "CURUPIRA_SDK_NOTIFY"
_SHORTEST, _SHORTEST_GUESS, _SHORTEST_WORD = 6, 12, 4

_SECRET_NAME = re.compile(
    r"TOKEN(?!IZ)|SECRET(?!AR)|PASS(?:WORD|WD|PHRASE)|CREDENTIAL|AUTHORIZATION|WEBHOOK"
    r"|(?:API|ACCESS|PRIVATE)_?KEY|_(?:KEY|PASS|PWD|PAT|AUTH)$"
)
_ABOUT_A_SECRET = re.compile(
    r"(?<!WEBHOOK)_(?:FILE|PATH|DIR|UR[IL]|ENDPOINT|NAME|ID|TYPE|HELPER|COMMAND|STORE|BACKEND)$"
)
_NUMBER_OR_WORD = re.compile(r"[-+]?\d{1,20}(?:\.\d+)?|[A-Z]?[a-z]{1,14}|[A-Z]{1,14}")
_PATH = re.compile(r"(?:~|\.\.?|[A-Za-z]:)[/\\]|/[a-z_-]+/|/.*\.\w+$")
_PART, _PART_OF_A_URL = re.compile(r"[\w.+=/-]{16,}"), re.compile(r"[\w.+-]{16,}")
_GIT_SETTING = re.compile(r"GIT_CONFIG_(?:KEY|VALUE)_(\d+)")
_HOST_OR_WORDS = re.compile(r"[a-z\d-]+(?:\.[a-z\d-]+)+|[a-z_-]+|[\d_.-]+")

# An agent keeps its model's key, even if an extension reads it too. The others take any model's.
_MODEL_KEYS = {
    "agent": ("CURSOR_API_KEY",),
    "claude": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"),
    "codex": ("OPENAI_API_KEY", "CODEX_API_KEY"),
    "copilot": ("COPILOT_GITHUB_TOKEN",),
    "gemini": ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    "qwen": ("OPENAI_API_KEY", "DASHSCOPE_API_KEY"),
}
_ANY_MODELS_KEY = {"OPENROUTER_API_KEY"}.union(*_MODEL_KEYS.values())


class Secrets:
    """Those of one environment. `variables` are the declared ones, and `settings` has a name for
    each declared value. `urls` is text in which URLs have passwords, such as the host's settings.
    `remembered` are values that are known to be secret, and no more."""

    def __init__(
        self,
        environment: Mapping[str, str],
        variables: Iterable[str] = (),
        settings: Iterable[tuple[str, str]] = (),
        urls: str = "",
        remembered: Iterable[str] = (),
    ) -> None:
        self._environment = environment = dict(environment)
        self._declared = {name for name in variables if environment.get(name)}
        self._own = [NOTIFY_VARIABLE]
        if names_a_server(environment.get(STATE_VARIABLE, "")):
            self._own += [STATE_VARIABLE, "PGPASSWORD"]
        self._remembered = {value.strip() for value in remembered}
        declared = [(name, environment[name]) for name in sorted(self._declared)]
        declared += settings
        declared += [(NOTIFY_VARIABLE, url) for url in environment.get(NOTIFY_VARIABLE, "").split()]
        self._certain = {value.strip() for _, value in declared if not is_plain(value.strip())}

        guessed = [(name, environment[name]) for name in self._guessed_variables()]
        if "PGPASSWORD" in self._own:
            guessed.append(("PGPASSWORD", environment.get("PGPASSWORD", "")))
        for name, text in [*sorted(environment.items()), ("the host's settings", urls)]:
            guessed += [(f"the password in {name}", one) for one in _passwords(text)]
        unnamed = [("a secret of the extension's", value) for value in sorted(self._remembered)]
        named = [(name, value.strip()) for name, value in [*declared, *guessed, *unnamed]]
        self.names: dict[str, str] = {}  # of each value that is masked
        for name, value in [*named, *((n, part) for n, whole in named for part in _parts(whole))]:
            if not is_plain(value):
                self.names.setdefault(value, name)

    def _guessed_variables(self) -> list[str]:
        return [
            name
            for name, value in sorted(self._environment.items())
            if len(value) >= _SHORTEST_GUESS
            and _SECRET_NAME.search(name.upper())
            and not _ABOUT_A_SECRET.search(name.upper())
            and not is_plain(value)
            and not os.path.exists(value)
        ]

    def variables(self) -> dict[str, str]:
        """Those whose whole value is a secret."""
        names = sorted({*self._declared, *self._guessed_variables(), NOTIFY_VARIABLE})
        return {name: value for name in names if (value := self._environment.get(name))}

    def withheld(self, agent: str | None = None, *, own: bool = True) -> list[str]:
        """The variables that this agent does not get; with no agent, those that none gets.
        One that holds the value of another is withheld with it. `own` is for ours."""
        environment = self._environment
        spared = {*environment.get(SHARE_VARIABLE, "").replace(",", " ").split()}
        spared.update(_MODEL_KEYS.get(agent or "", _ANY_MODELS_KEY), () if own else self._own)
        named = {*self._declared, *self._own}
        values = self._certain | {environment.get(name, "") for name in self._own}
        if STATE_VARIABLE in named - spared:
            values.update(_passwords(environment[STATE_VARIABLE]))
        values -= {environment.get(name, "").strip() for name in spared & named}
        values = {value for value in values if not is_plain(value)}
        long = {
            one for value in values if len(value) >= _SHORTEST_GUESS for one in spellings(value)
        }

        def holds_one(value: str) -> bool:
            raw = as_bytes(value)
            return value.strip() in values or any(one in raw for one in long)

        return [
            name
            for name, value in sorted(environment.items())
            if value and name not in spared and (name in named or holds_one(value))
        ]

    def environment(self) -> dict[str, str]:
        """For a program that an agent may have chosen, such as a filter of git's."""
        return without(self._environment, {*self.withheld(), *self.variables()})

    @cached_property
    def _search(self) -> Search:
        return Search(one for value in self.names for one in spellings(value))

    def masker(self) -> Masker:
        """For one stream of an agent's."""
        return Masker(self._search)

    def mask(self, text: str) -> str:
        """For an agent's text."""
        masked = self.masker().feed(raw := as_bytes(text), last=True)
        return text if masked == raw else masked.decode(errors="surrogateescape")

    def mask_a_message(self, text: str) -> str:
        """An error that quotes a value is short, so there even a plain one is masked where it
        stands alone."""
        text = self.mask(text)
        for value in self._remembered:
            if value in text and is_plain(value):
                text = re.sub(pattern(value), MASK, text)
        return text

    def in_work(self) -> list[str]:
        """The values that an agent's work must not add."""
        return [one for one in self.names if one in self._certain or len(one) >= _SHORTEST_GUESS]

    def values_in(self, chunks: Iterable[bytes]) -> set[str]:
        """Those of `in_work` that a stream holds, in any spelling."""
        spelt = {value: spellings(value) for value in self.in_work()}
        search, found, data = Search(set().union(*spelt.values())), set[bytes](), b""
        for chunk in chunks:
            data = data[-search.reach :] + chunk
            found.update(search.present(data))
        return {value for value, ways in spelt.items() if not found.isdisjoint(ways)}


def without(environment: Mapping[str, str], names: Collection[str]) -> dict[str, str]:
    """Git does not run if one of its numbered settings is missing, so that one is replaced."""
    left = {name: value for name, value in environment.items() if name not in names}
    for found in filter(None, map(_GIT_SETTING.fullmatch, names)):
        left[f"GIT_CONFIG_KEY_{found[1]}"] = "curupira-sdk.withheld"
        left[f"GIT_CONFIG_VALUE_{found[1]}"] = "true"
    return left


def is_plain(value: str) -> bool:
    """Whether masking it would spoil ordinary text: it is short, a word, a number or a path."""
    if len(value) < _SHORTEST or len(set(value)) < 4:
        return True
    return bool(_NUMBER_OR_WORD.fullmatch(value) or _PATH.match(value))


def pattern(value: str) -> str:
    """What finds a secret as it is written. A plain one must stand alone, and one of a few
    characters is never found: blanking every "a" would give it away."""
    if not is_plain(value):
        return re.escape(value)
    if len(value) < _SHORTEST_WORD:
        return "(?!)"
    return rf"(?<!\w)(?<!\d\.){re.escape(value)}(?!\w|\.\d)"


def notice(withheld: Iterable[str]) -> str:
    """What the launcher says of them."""
    names = list(withheld)
    verb, them = ("is", "it") if len(names) == 1 else ("are", "one")
    return (
        f"curupira-sdk host: {', '.join(names)} {verb} withheld from agents. "
        f"To give {them} to them, name it in {SHARE_VARIABLE}."
    )


def _passwords(text: str) -> Iterator[str]:
    """Each as it is written, and as it is meant."""
    raw = as_bytes(text)
    for start, end in passwords_in(raw):
        meant = re.sub(rb"%([\dA-Fa-f]{2})", lambda code: b"%c" % int(code[1], 16), raw[start:end])
        yield from (one.decode(errors="surrogateescape") for one in (raw[start:end], meant))


def _parts(value: str) -> list[str]:
    """What may be shown apart from the rest: a key's lines, or the token in a header or a URL."""
    if is_plain(value):
        return []
    lines = value.splitlines()
    found = (_PART_OF_A_URL if "://" in lines[0] else _PART).findall(value)
    return [part for part in found if not _HOST_OR_WORDS.fullmatch(part)] or lines
