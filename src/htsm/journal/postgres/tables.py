"""The tables and functions in the database. They are made when the first machine is, in the user's own schema."""

from htsm.journal.postgres.connection import Connection

_TABLES = """
CREATE SEQUENCE htsm_logs;

-- `log` numbers the machine's pages; a prune writes a new log. `head` and `mark` are those of its last page.
-- `fence` rises to stop an append that was given up but may still be on its way.
-- `holder` names the lease of a replica that keeps the others out for more than one commit.
CREATE TABLE htsm_machines (
    id text PRIMARY KEY, version integer NOT NULL, log bigint NOT NULL, head bigint NOT NULL, mark bigint NOT NULL,
    fence bigint NOT NULL DEFAULT 0, holder text
) WITH (fillfactor = 20);

CREATE TABLE htsm_pages (
    log bigint, last bigint, mark bigint NOT NULL, machine text, data bytea NOT NULL, PRIMARY KEY (machine, log, last)
);

-- Part 0 is written last, and gives the size of the others.
CREATE TABLE htsm_snapshots (
    machine text, log bigint, head bigint, mark bigint, version integer, part integer, size bigint NOT NULL,
    data bytea NOT NULL, PRIMARY KEY (machine, log, head, mark, version, part)
);

CREATE TABLE htsm_leases (
    machine text, name text, holder text NOT NULL, until timestamptz NOT NULL, since float8 NOT NULL,
    note text NOT NULL DEFAULT '', PRIMARY KEY (machine, name)
) WITH (fillfactor = 50);

-- One row about the machine, then the pages after a position, while they fit in `_bytes`.
-- STABLE makes all of it one moment's.
CREATE FUNCTION htsm_news(_id text, _log bigint, _head bigint, _mark bigint, _bytes integer)
RETURNS TABLE (_last bigint, _page_mark bigint, _text text) LANGUAGE plpgsql STABLE AS $$
DECLARE
    m htsm_machines; page record; follows boolean; sent bigint := 0;
BEGIN
    SELECT * INTO m FROM htsm_machines WHERE id = _id;
    IF NOT FOUND THEN RETURN; END IF;
    follows := m.log = _log AND (m.mark = _mark OR _head = 0);
    IF m.log = _log AND NOT follows THEN
        follows := EXISTS (SELECT FROM htsm_pages WHERE machine = _id AND log = _log AND last = _head AND mark = _mark);
    END IF;
    _text := json_build_array(
        m.version, m.log, m.head, m.mark, m.fence, m.holder, follows, date_part('epoch', clock_timestamp())
    );
    RETURN NEXT;
    IF NOT follows OR m.mark = _mark THEN RETURN; END IF;
    FOR page IN
        SELECT last, mark, data FROM htsm_pages
        WHERE machine = _id AND log = _log AND last > CASE _head WHEN 0 THEN -1::bigint << 62 ELSE _head END
        ORDER BY last LIMIT 2000
    LOOP
        sent := sent + octet_length(page.data);
        EXIT WHEN sent > _bytes AND (_last IS NOT NULL OR _bytes < 1 << 20);
        _last := page.last; _page_mark := page.mark; _text := encode(page.data, 'hex');
        RETURN NEXT;
    END LOOP;
END $$;

-- A commit must be on disk before it is answered. A setting that asks for more is kept.
CREATE FUNCTION htsm_be_durable() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('synchronous_commit') = 'off' THEN SET LOCAL synchronous_commit = on; END IF;
END $$;

-- The server ends the session of a holder that says nothing for `_silence` milliseconds, and so frees the lock.
CREATE FUNCTION htsm_lock(_id text, _silence integer, _log bigint, _head bigint, _mark bigint, _bytes integer)
RETURNS TABLE (_last bigint, _page_mark bigint, _text text) LANGUAGE plpgsql AS $$
DECLARE
    held_by text;
BEGIN
    PERFORM set_config('idle_in_transaction_session_timeout', _silence::text, true),
        set_config('lock_timeout', '2s', true);
    SELECT holder INTO held_by FROM htsm_machines WHERE id = _id FOR UPDATE;
    IF held_by IS NOT NULL THEN
        UPDATE htsm_machines SET holder = NULL WHERE id = _id AND NOT EXISTS (
            SELECT FROM htsm_leases WHERE machine = _id AND name = held_by AND until > clock_timestamp()
        );
    END IF;
    -- A holder that freezes while a long answer is being sent to it is not idle.
    IF _bytes >= 1 << 20 THEN PERFORM set_config('tcp_user_timeout', _silence::text, true); END IF;
    RETURN QUERY SELECT * FROM htsm_news(_id, _log, _head, _mark, _bytes);
END $$;

-- Add a page and give the time, unless the machine is not as the caller believes. It never waits for the lock.
CREATE FUNCTION htsm_append(
    _id text, _version integer, _log bigint, _mark bigint, _fence bigint, _holder text, _now float8,
    _last bigint, _page_mark bigint, _data bytea
) RETURNS float8 LANGUAGE plpgsql AS $$
DECLARE
    now float8 := date_part('epoch', clock_timestamp());
BEGIN
    IF abs(now - _now) > 1 THEN RETURN NULL; END IF;
    UPDATE htsm_machines SET version = _version, head = _last, mark = _page_mark WHERE id = (
        SELECT id FROM htsm_machines
        WHERE id = _id AND version <= _version AND log = _log AND mark = _mark AND fence = _fence
            AND holder IS NOT DISTINCT FROM _holder
        FOR UPDATE SKIP LOCKED
    );
    IF NOT FOUND THEN RETURN NULL; END IF;
    INSERT INTO htsm_pages VALUES (_log, _last, _page_mark, _id, _data);
    IF current_setting('synchronous_commit') = 'off' THEN PERFORM htsm_be_durable(); END IF;
    RETURN now;
END $$;
"""
_CREATION_LOCK = 0x6874736D


def exist(connection: Connection) -> bool:
    return connection.run("SELECT to_regclass('htsm_machines')")[0][0] is not None


def create(connection: Connection) -> None:
    """Replicas that start together take turns, and all but the first find the work done."""
    connection.transact(
        f"""SELECT pg_advisory_xact_lock({_CREATION_LOCK});
        DO $create$ BEGIN IF to_regclass('htsm_machines') IS NULL THEN {_TABLES} END IF; END $create$""",
        patience=30,
    )
