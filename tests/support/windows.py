"""A pytest plugin that `tests/conftest.py` loads on Windows: what is skipped there, and why."""

import shutil
from fnmatch import fnmatchcase

import pytest

# Each pattern is matched against the end of a test's id. A plain word may also be a fixture.
SKIPPED = {
    "the launcher needs POSIX": [
        "agents/test_logs.py::*",
        "agents/test_readers_cost.py::*",
        "agents/test_readers_endings.py::*",
        "agents/test_watchers.py::*",
        "tools/test_launcher.py::*",
        "tools/test_stand_in.py::*",
    ],
    "it needs a POSIX shell, and git": ["world"],
    "it needs git, for the released SDKs": ["test_a_seed_always_does_the_same"],
    "it needs a POSIX shell": [
        "test_no_byte_is_changed_and_what_cannot_be_masked_is_not_saved",
        "test_a_large_frame_an_empty_one_and_one_cut_short_pass_whole",
        "test_secrets_inside_lists_and_tables_are_masked_one_by_one",
        "test_nothing_but_replies_reaches_the_wire",
        "test_typescript_is_run_only_by_a_node_that_can*",
    ],
    "it needs POSIX signals or processes": [
        "test_everything_is_cleaned_up_however_it_ends?ctrl-c?",
        "test_everything_is_cleaned_up_however_it_ends?sigterm?",
        "test_an_authors_own_sigterm_handler_stays",
        "test_an_authors_own_alarm_is_left_alone",
        "test_a_forked_child_has_neither_the_wire_nor_the_clean_up",
        "test_ps_and_proc_agree_on_a_child",
    ],
    "it needs a POSIX terminal": [
        "test_at_a_terminal_it_introduces_itself",
        "test_a_command_for_programs_does_not_wait_at_a_terminal*",
    ],
    "it needs POSIX file modes": [
        "test_a_token_is_kept_privately_until_it_is_about_to_expire",
        "test_only_its_owner_can_read_it*",
    ],
    "Node.js is not set up for it": ["test_the_node_examples_own_tests", "javascript/*"],
}


def pytest_collection_modifyitems(items):
    for item in items:
        for reason, patterns in SKIPPED.items():
            if any(p in item.fixturenames or fnmatchcase(item.nodeid, f"*{p}") for p in patterns):
                item.add_marker(pytest.mark.skip(reason))


@pytest.fixture(autouse=True)
def windows_scratch(tmp_path, monkeypatch):
    """Windows ignores HOME, which some tests set to `tmp_path`, and reads these."""
    for name in ("USERPROFILE", "LOCALAPPDATA", "WIN_PD_OVERRIDE_LOCAL_APPDATA"):
        monkeypatch.setenv(name, str(tmp_path))
    if not shutil.which("git"):
        skip = lambda *_, **__: pytest.skip("it needs git")  # noqa: E731
        monkeypatch.setattr("curupira_sdk.testing._workspace._git", skip)
