from contextlib import closing

from sqlalchemy import text

from plurisk.store import database as connections


def test_a_rested_connection_that_the_server_closed_is_replaced(postgres, monkeypatch):
    monkeypatch.setattr(connections, "_RESTED_SECONDS", 0)

    def server_process():
        with database.read() as session:
            return session.scalar(text("SELECT pg_backend_pid()"))

    with closing(connections.Database(postgres.new_database())) as database:
        first = server_process()
        assert server_process() == first
        postgres.execute(f"SELECT pg_terminate_backend({first}, 5000)")
        assert server_process() != first
