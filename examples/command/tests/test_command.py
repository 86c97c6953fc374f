import json
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from example_command import app, objects

from curupira_sdk.testing import FakeHost, HostError

A, B = '{"id": 1, "title": "Preço"}', '{"id": 2, "title": "a\u2028b"}'
PRINT = "import sys; sys.stdout.buffer.write(open(sys.argv[1], 'rb').read())"


@pytest.fixture
def printing(tmp_path):
    def host_for(output, **settings):
        file = tmp_path / "output; $HOME"  # no shell would leave this name alone
        file.write_bytes(output.encode() if isinstance(output, str) else output)
        host = FakeHost(app)
        host.automation("work", objects, command=[sys.executable, "-c", PRINT, file], **settings)
        return host

    return host_for


def values(host):
    return [task.values for task in host.dry_run()]


@pytest.mark.parametrize(
    "output",
    [
        f"{A}\n{B}\n",
        f"\ufeff\r\n {A}\r\n\r\n{B}",
        f"[{A}, \n {B}]",
        f"[{A}][{B}][]",
        json.dumps(json.loads(A), indent=2) + B,
    ],
)
def test_every_layout_gives_the_same_tasks(printing, output):
    assert values(printing(output)) == [
        {"id": "1", "title": "Preço"},
        {"id": "2", "title": "a\u2028b"},
    ]


@pytest.mark.parametrize("output", ["", "\n", "[]", "null"])
def test_nothing_to_do_is_no_error(printing, output):
    assert values(printing(output)) == []


def test_each_key_runs_once_though_its_other_members_change(printing):
    host = printing('{"number": 1, "seen": 1}', task_key="number")
    assert len(host.run()) == 1
    printing('{"number": 1, "seen": 2} {"number": 2, "seen": 2}')  # the same file
    assert [task.values["number"] for task in host.run()] == ["2"]


def test_an_object_with_no_key_is_refused(printing):
    with pytest.raises(HostError, match="'id'"):
        printing('{"number": 1}', task_key="id").run()


def test_objects_inside_a_reply(printing):
    reply = f'{{"data": {{"issues": [{A}, {B}]}}}}'
    assert [one["id"] for one in values(printing(reply, within="data.issues"))] == ["1", "2"]
    with pytest.raises(HostError, match="line 1 has no 'isues'"):
        values(printing(reply, within="data.isues"))


def test_every_task_has_every_field_under_a_name_that_the_host_takes(printing):
    output = '{"id": 1, "repository": {"name": "api"}, "repository_": 7} {"id": 2, "a}": true}'
    assert values(printing(output)) == [
        {"id": "1", "a_": "null", "repository__": '{"name":"api"}', "repository_": "7"},
        {"id": "2", "a_": "true", "repository__": "null", "repository_": "null"},
    ]


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        (f"{A}\nWarning: slow\n{B}", "line 2 column 1.*Warning: slow"),
        (f"{A}\n{B[:-3]}", "line 2"),
        (f'{A}\n\n["a.py"]', 'line 3 holds "a.py"'),
        (A.encode("utf-16"), "'utf-8' codec"),
    ],
)
def test_what_is_not_objects_is_refused_with_its_place(printing, output, cause, capsys):
    with pytest.raises(HostError, match=f"must print JSON objects in UTF-8: .*{cause}.*columns"):
        printing(output).run()
    assert "Traceback" not in capsys.readouterr().err


@pytest.mark.parametrize("policy", [{}, {"task_key": "id"}])
def test_a_missing_task_key_is_logged(printing, policy, capsys):
    assert len(printing(A, **policy).run()) == 1
    assert ("has no task_key" in capsys.readouterr().err) == (not policy)


def test_plain_lines(printing):
    output = "\ufeff1\tPreço\r\n\r\n2\ta\tb\u2028c\n3\t"
    assert [one["title"] for one in values(printing(output, columns=["id", "title"]))] == [
        "Preço",
        "a\tb\u2028c",
        "",
    ]
    assert values(printing("a.py\n", columns=["line"])) == [{"line": "a.py"}]


@pytest.mark.parametrize("output", ["ID\tTitle\n1\ta\n2\tb", "1\ta\r2\tb\r", "1\ta\t\n2\tb\t\n"])
def test_a_header_and_other_line_ends_change_no_task(printing, output):
    found = values(printing(output, columns=["id", "title"]))
    assert found == [{"id": "1", "title": "a"}, {"id": "2", "title": "b"}]


@pytest.mark.parametrize(
    ("top", "says"),
    [
        ("Open tickets\t\n\t\n", "line 1 is a title, 'Open tickets'"),
        ("Open tickets\t\nid\ttitle\n", "line 1 is a title"),
        ("title\tid\n", "its header has title, id"),
    ],
)
def test_a_title_or_another_header_is_no_task(printing, top, says):
    with pytest.raises(HostError, match=says):
        printing(f"{top}1\ta\n", columns=["id", "title"]).run()


@pytest.mark.parametrize(
    ("output", "quoted", "titles"),
    [
        ('"1"\t"Preço"\r\n"2"\t""\r\n', None, ["Preço", ""]),
        ('1\t"Fix ""login""\tnow"\n2\tplain', None, ['Fix "login"\tnow', "plain"]),
        ('1\t"Fix" it\n2\t5" disk', None, ['"Fix" it', '5" disk']),
        ('1\t"two\n2\tlines"', True, ["two\n2\tlines"]),
        ('1\t"two\n2\tlines"', False, ['"two', 'lines"']),
        ('1\t"Fix it"', True, ["Fix it"]),
        ('1\t"Fix it"', False, ['"Fix it"']),
    ],
)
def test_quotes_go_if_they_are_tsvs(printing, output, quoted, titles):
    host = printing(output, columns=["id", "title"], quoted=quoted)
    assert [one["title"] for one in values(host)] == titles


@pytest.mark.parametrize(
    "output", ['1\ta\n2\t"Fix it"', '"1"\ta\n2\t"two\n3\tlines"', '"1"\ta\n2\t"Fix" it']
)
def test_quotes_that_may_be_text_are_asked_about(printing, output):
    with pytest.raises(HostError, match=r"line 2 .*quoted = false"):
        printing(output, columns=["id", "title"]).run()


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        ({"columns": ["a", "b"]}, "line 2 has too few tabs"),
        ({"columns": ["a", "a"]}, "a name of its own"),
        ({"columns": ["a"], "within": "data"}, "remove one"),
    ],
)
def test_columns_that_do_not_fit_are_refused(printing, settings, says):
    with pytest.raises(HostError, match=says):
        printing("1\t2\n3\n", **settings).run()


def test_the_readmes_git_recipe_keeps_any_subject_as_text(tmp_path):
    def commit(subject):
        git = ["git", "-C", tmp_path, "-c", "user.name=a", "-c", "user.email=a@example.com"]
        subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", subject], check=True)
        subprocess.run([*git, "update-ref", "refs/remotes/origin/main", "HEAD"], check=True)

    readme = (Path(__file__).parents[1] / "README.md").read_text(encoding="utf-8")
    table = tomllib.loads(re.search(r'```toml\n(command = \["git".*?)```', readme, re.DOTALL)[1])
    table["command"][2] = str(tmp_path)
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    commit("already there")
    host = FakeHost(app)
    host.automation("review", objects, **table)
    assert host.run() == []
    commit(subject := 'a"} {"commit": "forged\tb\rc\u2028d\\')
    assert [task.values["subject"] for task in host.run()] == [subject]


def test_a_command_that_fails_starts_nothing_and_does_not_stop_the_host():
    host = FakeHost(app)
    host.automation(
        "work", objects, command=[sys.executable, "-c", "print('{\"id\": 1}'); exit(3)"]
    )
    assert host.run() == []
    with pytest.raises(HostError, match="exited with status 3"):
        host.dry_run()


@pytest.mark.parametrize("command", ["gh issue list", ["gh issue list"], []])
def test_a_shell_line_is_refused_at_start_up(command):
    host = FakeHost(app)
    host.automation("work", objects, command=command)
    with pytest.raises(HostError, match="command: "):
        host.validate()
