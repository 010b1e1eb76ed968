"""Postgres behind a pooler, and a Postgres that doesn't answer."""

import asyncio
import signal

import psycopg
import pytest

from harness import Host, Runner, SessionError, TurnCancelledError
from harness.sessions import PostgresStore
from harness.testing import ScriptedModel, call
from tests.support.postgres import sql
from tests.support.stored_conversations import talk

NOTE_DURABILITY = """
CREATE TABLE commits (setting text);
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
    $$BEGIN INSERT INTO commits VALUES (current_setting('synchronous_commit')); RETURN NULL; END$$;
CREATE CONSTRAINT TRIGGER noting AFTER INSERT OR DELETE ON harness_lines
    INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION note();
"""


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr("harness.sessions.postgres.waiting.LEAST_SECONDS", 0.5)


def test_turns_through_pgbouncer_are_stored_and_committed_durably(pgbouncer, postgres_url):
    name = postgres_url.rpartition("/")[2]
    sql(postgres_url, f"ALTER DATABASE {name} SET synchronous_commit = off")
    with PostgresStore(pgbouncer.url) as store:
        assert store.list() == []
        sql(postgres_url, NOTE_DURABILITY)
        host = Host(Runner(ScriptedModel(then="Hi")), store)
        ends = [host.send_sync("a", "Go") for _ in range(8)]
        assert store.load("a") == ends[-1]
        store.delete("a")
    assert sql(postgres_url, "SELECT DISTINCT setting FROM commits") == [("on",)]


def test_a_server_that_freezes_is_given_up_on_and_used_again_later(pgbouncer):
    with PostgresStore(pgbouncer.url, patience=1) as store:
        end = talk(store, "a", "Go")
        pgbouncer.process.send_signal(signal.SIGSTOP)
        with pytest.raises(SessionError, match="no answer in"):
            store.load("a")
        pgbouncer.process.send_signal(signal.SIGCONT)
        assert store.load("a") == end


@pytest.mark.anyio
@pytest.mark.parametrize(("patience", "error"), [(1, SessionError), (600, TurnCancelledError)])
async def test_a_checkpoint_behind_a_lock_ends_by_patience_or_cancel(postgres_url, patience, error):
    locked = asyncio.Event()

    async def lock() -> str:
        admin.execute("SELECT FROM harness_sessions FOR UPDATE")
        locked.set()
        return "Locked."

    runner = Runner(ScriptedModel([call("lock")], then="Done."), tools=[lock])
    with PostgresStore(postgres_url, patience=patience, lease=0.5) as store:
        host = Host(runner, store)
        with psycopg.connect(postgres_url) as admin:
            turn = asyncio.create_task(host.send("a", "Go"))
            await locked.wait()
            async with asyncio.timeout(20):
                if error is TurnCancelledError:
                    await host.cancel("a")
                with pytest.raises(error):
                    await turn
        assert (await host.resume("a")).text == "Done."
