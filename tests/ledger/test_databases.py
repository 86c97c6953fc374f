"""The two databases under the ledger, as they are really run."""

import errno
import functools
import os
import signal
import socket
import subprocess
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import quote

import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st

from curupira_sdk._base.faults import LedgerBusy, LedgerError
from curupira_sdk._base.rules import state_folder
from curupira_sdk._ledger.location import open_database
from curupira_sdk._ledger.postgres_text import escape, unescape
from curupira_sdk.testing import FakeHost

TEXTS = ["plain", "ação", "☃ 漢字 😀", "€", "¥", "\\", "a\0b", "%s ? %", "\x7fU+2603;", "☃", "\x7f"]


@pytest.fixture(autouse=True)
def scratch_state_home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))


@pytest.fixture
def ledger(monkeypatch):
    def opened(url, create=True):
        monkeypatch.setenv("CURUPIRA_SDK_STATE", url)
        return closing(open_database(create=create))

    return opened


@pytest.fixture
def failure(ledger):
    """The error of opening a ledger."""

    def fail(url, create=True):
        with pytest.raises(LedgerError) as raised:
            ledger(url, create)
        return raised.value

    return fail


def sql(url, *statements):
    """As another client of the server. Returns the last statement's rows."""
    with psycopg.connect(url, autocommit=True, prepare_threshold=None) as db:
        cursor = [db.execute(statement) for statement in statements][-1]
        return cursor.fetchall() if cursor.description else None


@pytest.fixture
def database(state):
    """An open ledger of each kind, with a table to play in."""
    with closing(open_database(create=True)) as opened:
        opened.atomically(lambda: opened.execute("CREATE TABLE notes (key TEXT PRIMARY KEY)"))
        yield opened


def test_many_rows_are_written_at_once_and_counted(database):
    def write(keys):
        sql = "INSERT INTO notes VALUES (?) ON CONFLICT DO NOTHING"
        return database.atomically(lambda: database.execute_many(sql, ([key] for key in keys)))

    assert [write("ab"), write(""), write("abc")] == [2, 0, 1]
    assert database.execute("SELECT key FROM notes ORDER BY key")[0] == [("a",), ("b",), ("c",)]


@pytest.mark.parametrize("hard_links", [True, False])
def test_rounds_that_race_to_make_sqlites_file_share_one(hard_links, tmp_path, monkeypatch):
    link, all_have_drafts = os.link, threading.Barrier(6, timeout=30)

    def link_together(*paths):
        all_have_drafts.wait()
        if not hard_links:
            raise OSError(errno.EPERM, "Operation not permitted")  # as on FAT
        link(*paths)

    def first_round(number):
        with closing(open_database(create=True)) as database:
            database.execute("INSERT INTO curupira_scopes VALUES (?, '', '', '', '')", [number])

    monkeypatch.setattr(os, "link", link_together)
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(first_round, range(6)))
    with closing(open_database(create=False)) as database:
        assert database.execute("SELECT count(*) FROM curupira_scopes")[0] == [(6,)]
    assert not list(tmp_path.glob("state/new-*"))


def test_a_long_write_that_fails_leaves_nothing(database):
    def write(keys):
        rows = ([str(key)] for key in keys)
        return database.atomically(
            lambda: database.execute_many("INSERT INTO notes VALUES (?)", rows)
        )

    with pytest.raises(LedgerError):
        write([*range(1200), 0])
    assert write(range(1200)) == 1200
    assert database.execute("SELECT count(*) FROM notes WHERE key LIKE '11%'")[0] == [(111,)]


@pytest.mark.parametrize("codec", ["utf-8", "iso8859-1", "euc_jp"])
@given(st.lists(st.text() | st.sampled_from(["\x7f", "U+", "2603", "10FFFF", "FFFFFF", ";", "¥"])))
@pytest.mark.slow
def test_escaped_text_fits_its_column_and_comes_back(codec, parts):
    stored = escape(text := "".join(parts), codec).encode(codec)
    assert b"\0" not in stored
    assert unescape(stored.decode(codec)) == text


def test_the_escape_is_a_stored_format():
    assert escape("é☃😀\0\x7f", "iso8859-1") == "é\x7fU+2603;\x7fU+1F600;\x7fU+0000;\x7f"


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://localhost:Zx81Qk/9fTTe4@127.0.0.1:1/ledger",
        "postgresql://localhost:1/Zx81Qk@127.0.0.1:1/ledger",
        "postgresql://localhost:Zx81Qk",
        "postgresql://me:Zx81Qk@9fTTe4@127.0.0.1:1/ledger",
        "postgresql://me:Zx81Qk@localhost/9fTTe4@127.0.0.1:1/ledger",
        "postgresql://me:Zx81Qk%9fTTe4%@127.0.0.1:1/ledger",
        "postgresql://me:Zx81Qk%ff@127.0.0.1:1/ledger",
        "postgresql://127.0.0.1:1?password=Zx81Qk@9fTTe4",
        "postgresql://127.0.0.1:1/ledger?password=Zx81Qk&9fTTe4",
        "postgresql://me:Zx81Qk@127.0.0.1:99999/ledger",
        "postgresql:/me:Zx81Qk@127.0.0.1:1/ledger",
        "postgresql+psycopg://me:Zx81Qk@127.0.0.1:1/ledger",
        "host=127.0.0.1 port=1 password=Zx81Qk",
    ],
)
def test_a_mistyped_url_is_refused_unquoted(url, failure, monkeypatch):
    monkeypatch.setattr(psycopg, "connect", lambda **_: pytest.fail("it tried to connect"))
    error = failure(url)
    said = "".join(traceback.format_exception(error)) + state_folder()
    assert type(error) is LedgerError and "postgresql:// URL" in str(error)
    assert "Zx81Qk" not in said and "9fTTe4" not in said


TURNS_AWAY = r"""
import socket, sys
body = "SFATAL\0C{}\0M{}\0\0".format(*sys.argv[1:]).encode()
listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
while True:
    with listener.accept()[0] as client:
        client.recv(1000)
        client.sendall(b"E" + (len(body) + 4).to_bytes(4) + body)
"""


@pytest.mark.parametrize(
    ("code", "message", "busy"),
    [
        ("57P03", "das Datenbanksystem startet", True),
        ("53300", "sorry, too many clients already", True),
        ("08P01", "no more connections allowed (max_client_conn)", True),
        ("28000", "Rolle hat keine Berechtigung zum Einloggen", False),
    ],
)
def test_a_server_that_turns_us_away_is_judged_in_any_language(code, message, busy, failure):
    argv = [sys.executable, "-c", TURNS_AWAY, code, message]
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as server:
        try:
            port = int(server.stdout.readline())
            error = failure(f"postgresql://127.0.0.1:{port}/a?sslmode=disable&gssencmode=disable")
        finally:
            server.kill()
    assert isinstance(error, LedgerBusy) == busy and message in str(error)


@pytest.mark.slow
class TestPostgreSQL:
    @pytest.fixture
    def url(self, postgres, new_database):
        return f"{postgres}/{new_database()}"

    @pytest.mark.parametrize("encoding", ["UTF8", "SQL_ASCII", "LATIN1", "WIN1252", "EUC_JP"])
    def test_any_text_comes_back_in_any_encoding(
        self, encoding, postgres, new_database, ledger, monkeypatch
    ):
        name = new_database(f"TEMPLATE template0 LOCALE 'C' ENCODING '{encoding}'")
        url = f"{postgres}/{name}"
        with psycopg.connect(url) as earlier:  # as SDK 0.2.0 connected and wrote
            earlier.execute("CREATE TABLE notes (key TEXT PRIMARY KEY)")
            earlier.execute("INSERT INTO notes VALUES (%s)", ["ação"])
        monkeypatch.setenv("PGCLIENTENCODING", "LATIN2")
        with ledger(url) as database:
            insert = "INSERT INTO notes VALUES (?) ON CONFLICT DO NOTHING"
            assert database.execute_many(insert, [[text] for text in TEXTS]) == len(TEXTS) - 1
            for text in TEXTS:
                assert database.execute("SELECT * FROM notes WHERE key = ?", [text])[0] == [(text,)]

    @pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1"])
    def test_keys_run_once_through_pgbouncer_and_leave_nothing_in_its_session(
        self, encoding, app, pgbouncer, new_database
    ):
        name = new_database(f"TEMPLATE template0 LOCALE 'C' ENCODING '{encoding}'")
        url = f"{pgbouncer()}/{name}"
        session = (
            "SELECT pg_backend_pid(), (SELECT count(*) FROM pg_prepared_statements), "
            "(SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'), "
            "(SELECT array_agg(name || setting ORDER BY name) FROM pg_settings)"
        )
        before = sql(url, session)
        keys = ["ação", "😀" * 200, *"☃€abcd"]
        app.trigger(alias="items", key="id")(lambda: [{"id": key} for key in keys])
        host = FakeHost(app, state=url)
        host.automation("a", "items")
        assert [task.values["id"] for task in host.run()] == keys
        assert host.run() == []
        assert sql(url, session) == before

    def test_an_open_ledger_keeps_no_session_of_the_pool(self, pgbouncer, new_database, ledger):
        url = f"{pgbouncer()}/{new_database()}"
        with ledger(url) as first, ledger(url) as second:
            for database in [first, second] * 8:
                insert = "INSERT INTO curupira_scopes VALUES (?, '', '', '', '')"
                assert database.execute_many(insert, [[os.urandom(8).hex()]]) == 1

    def test_a_refusal_through_a_pooler_names_its_cause(self, pgbouncer, new_database, failure):
        pooler = pgbouncer("statement")
        for name, cause in [(new_database(), "statement pooling"), ("missing", "does not exist")]:
            error = failure(f"{pooler}/{name}")
            assert type(error) is LedgerError and cause in str(error)

    def test_hosts_that_start_together_make_one_ledger(self, url, monkeypatch):
        strict = quote("-cdefault_transaction_isolation=serializable")
        monkeypatch.setenv("CURUPIRA_SDK_STATE", f"{url}?options={strict}")
        with ThreadPoolExecutor(6) as pool:
            list(pool.map(lambda _: open_database(create=True).close(), range(6)))
        assert sql(url, "SELECT * FROM curupira_format") == [(2,)]

    def test_a_transaction_has_limits_for_a_slow_statement_and_a_frozen_client(self, url, ledger):
        names = ("statement_timeout", "idle_in_transaction_session_timeout")
        with ledger(url) as database:
            show = functools.partial(
                database.execute, "SELECT current_setting(?), current_setting(?)", names
            )
            assert show()[0] == database.atomically(show)[0] == [("5s", "1min")]

    def test_a_frozen_server_is_given_up_on(self, url, ledger, monkeypatch, caplog):
        with ledger(url) as database:
            [(backend,)], _ = database.execute("SELECT pg_backend_pid()")
            monkeypatch.setattr("curupira_sdk._ledger.postgres._SILENCE_SECONDS", 0.3)
            os.kill(backend, signal.SIGSTOP)
            try:
                with pytest.raises(LedgerBusy, match="no answer"):
                    database.execute("DROP TABLE curupira_tasks")
                with pytest.raises(LedgerBusy):
                    database.atomically(pytest.fail)
            finally:
                os.kill(backend, signal.SIGCONT)
        assert sql(url, "SELECT count(*) FROM curupira_tasks") == [(0,)]
        assert not caplog.records

    def test_a_server_that_never_greets_or_hangs_up_is_busy(self, url, ledger, failure):
        with socket.create_server(("127.0.0.1", 0)) as mute:
            port = mute.getsockname()[1]
            assert type(failure(f"postgresql://127.0.0.1:{port}?connect_timeout=2")) is LedgerBusy
        with ledger(url) as database, pytest.raises(LedgerBusy):
            database.execute("SELECT pg_terminate_backend(pg_backend_pid())")

    def test_a_refusal_names_its_cause(self, url, failure, ledger):
        password = "Zx81Qk/@%9fTTe4"
        sql(
            url,
            "CREATE ROLE closed",
            "CREATE ROLE reader LOGIN",
            "REVOKE CREATE ON SCHEMA public FROM PUBLIC",
            f"CREATE ROLE guarded LOGIN SUPERUSER PASSWORD '{password}'",
        )

        def login(user):
            return url.replace("test:pg-password", user)

        for wrong, cause in [
            (login("closed"), "not permitted to log in"),
            (login("nobody"), "does not exist"),
            (login("guarded"), "no password supplied"),
            (login("guarded:Zx81Qk"), "password authentication failed"),
            (login("reader"), "permission denied for schema"),
            (f"{url}x", "does not exist"),
            (f"{url}?sslmode=require", "does not support SSL"),
            (f"{url}?sslmode=required", "invalid sslmode"),
            (f"{url}?channel_binding=require", "channel binding"),
            (f"{url}?connect_timeout=soon", "connect_timeout"),
            (f"{url}?keepalives_idle=soon", "keepalives_idle"),
            (f"{url}?options=-cnonsense%3D1", "nonsense"),
            (f"{url}?options=-csearch_path%3Dnope", "search_path"),
        ]:
            error = failure(wrong)
            assert type(error) is LedgerError and cause in str(error), wrong
            assert "damaged" not in str(error) and "Zx81Qk" not in str(error)
        assert "search_path" in str(failure(f"{url}?options=-csearch_path%3Dnope", create=False))
        with ledger(login(f"guarded:{quote(password, safe='')}")) as database:
            assert database.exists
        assert "permission denied for table" in str(failure(login("reader")))
