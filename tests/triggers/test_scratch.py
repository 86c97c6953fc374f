"""`Scratch`: what it keeps, for whom, and for how long."""

import json
import os
import stat

import pytest

from curupira_sdk import Scratch

DAY = 24 * 60 * 60


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "state/scratch"


def entries(folder):
    return [path for path in folder.iterdir() if path.name != "swept"]


def test_a_value_outlasts_its_process_under_its_own_name(spawn):
    Scratch("one").put("é/../key", {"etag": "ü", "pages": [1, None]})
    child = spawn("""
        from curupira_sdk import Scratch
        @app.trigger
        def items(): yield {name: Scratch(name).get("é/../key") for name in ("one", "two")}
    """)
    assert child.poll() == {"one": '{"etag":"ü","pages":[1,null]}', "two": "null"}


@pytest.mark.skipif(os.name == "nt", reason="Windows has no modes")
def test_an_entry_is_private_has_a_version_and_does_not_show_its_key(folder):
    Scratch("one").put("https://x/?token=hunter2", 7)
    (entry,) = entries(folder)
    assert json.loads(entry.read_text()) == {"version": 1, "value": 7}
    assert "hunter2" not in entry.name
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (folder.parent, folder, entry)]
    assert modes == [0o700, 0o700, 0o600]


@pytest.mark.parametrize("text", ["", '{"version": 1, "val', "[]", '{"version": 2, "value": 7}'])
def test_a_damaged_or_newer_entry_is_missing(folder, text):
    Scratch("one").put("key", 7)
    entries(folder)[0].write_text(text)
    assert Scratch("one").get("key") is None


def test_what_has_not_been_used_for_a_week_goes_whatever_its_name(folder, monkeypatch):
    Scratch("one").put("read", 1)
    Scratch("gone").put("left", 2)
    for days, left in ((6, 2), (12, 1)):
        monkeypatch.setenv("_CURUPIRA_SDK_CLOCK", str(days * DAY))
        assert Scratch("one").get("read") == 1
        assert len(entries(folder)) == left


def test_reading_makes_no_folder_and_a_failed_write_is_only_logged(folder, capfd):
    assert Scratch("one").get("key") is None
    assert not folder.parent.exists()
    folder.parent.write_text("a file is in the way")
    Scratch("one").put("key", 7)
    assert "could not be saved" in capfd.readouterr().err


def test_a_value_that_is_not_json_is_refused():
    with pytest.raises(TypeError, match="set is not JSON"):
        Scratch("one").put("key", {1})
