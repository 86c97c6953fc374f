"""Finding, starting and printing commands. Windows' rules are checked on every system."""

import os

import pytest

from curupira_sdk._base.system import commands as system


@pytest.fixture
def as_on_windows(monkeypatch):
    monkeypatch.setattr(system, "WINDOWS", True)


def test_posix_gets_its_own_quotes_and_the_arguments_as_they_are(monkeypatch):
    monkeypatch.setattr(system, "WINDOWS", False)
    assert system.quote_command(["x", "it's $1"]) == "x 'it'\"'\"'s $1'"
    assert system.command_line(("npx", "a\nb")) == ["npx", "a\nb"]


@pytest.mark.parametrize(
    ("word", "printed"),
    [
        (r"C:\work\a.py", r"x C:\work\a.py"),
        ("Add a licence", 'x "Add a licence"'),
        ("", 'x ""'),
        ("a&b", 'x "a&b"'),
        ("one\ndel *", r'x "one\ndel *"'),
        ('say "hi"', 'x "say ""hi"""'),
        ("5% off", 'x "5%%cd:~,% off"'),
        # PowerShell would run these, and refuses a line with `<`.
        ("$(del *)", 'x <nul "$(del *)"'),
        ("\u201d;del *", 'x <nul "\u201d;del *"'),
    ],
)
def test_a_command_is_printed_for_cmd(word, printed, as_on_windows):
    assert system.quote_command(["x", word]) == printed


def test_a_program_is_found_on_path_and_not_here(as_on_windows, tmp_path, monkeypatch):
    for name in ("npx.exe", "first/npx", "first/npx.cmd", "second/npx.exe"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    monkeypatch.chdir(tmp_path)
    path = os.pathsep.join(["", f'"{tmp_path / "first"}"', str(tmp_path / "second")])
    assert system.find_program("npx", path) == str(tmp_path / "first/npx.cmd")
    assert system.find_program("second/npx", path) == str(tmp_path / "second/npx.exe")
    assert system.find_program("uvx", path) is None
    exe = system.command_line(["npx.exe", "a\nb"], {"PATH": path})
    assert exe == [str(tmp_path / "second/npx.exe"), "a\nb"]
    with pytest.raises(ValueError, match="line break"):
        system.command_line(["npx", "a\nb"], {"PATH": path})
