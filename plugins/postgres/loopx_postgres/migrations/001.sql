-- Text sorts by code point, as in SQLite. JSON is kept as text, because it is hashed as written.
--
-- An index "WHERE x IS NOT NULL" holds every row, but serves only queries with a condition on x.
-- That leaves the planner one choice while it has no statistics: in a new store, and in the
-- middle of a large import.

CREATE TABLE format (
    program text NOT NULL PRIMARY KEY CHECK (program = 'loopx-core'),
    version integer NOT NULL,
    id text NOT NULL DEFAULT left(gen_random_uuid()::text, 8)
);
INSERT INTO format VALUES ('loopx-core', 0);

-- A chain's head. `revision` counts the writes that changed a row which none of their entries names.
CREATE TABLE chains (
    chain text COLLATE "C" PRIMARY KEY,
    revision bigint NOT NULL,
    seq bigint NOT NULL,
    signature text NOT NULL
);

CREATE TABLE journal (
    chain text COLLATE "C" NOT NULL,
    seq bigint NOT NULL,
    batch bigint NOT NULL,
    at_ms bigint NOT NULL,
    kind text COLLATE "C" NOT NULL,
    actor text NOT NULL,
    capability text NOT NULL,
    subject text COLLATE "C" NOT NULL,
    goal text COLLATE "C" NOT NULL,
    todo text NOT NULL,
    lineage text NOT NULL,
    key text COLLATE "C" NOT NULL,
    digest text NOT NULL,
    public_digest text NOT NULL,
    signature text NOT NULL,
    payload text,
    redacted text,
    PRIMARY KEY (chain, seq)
);
CREATE UNIQUE INDEX journal_key ON journal (chain, key) WHERE key <> '';
CREATE INDEX journal_kind ON journal (chain, kind, seq) WHERE kind IS NOT NULL;
CREATE INDEX journal_goal ON journal (chain, goal, seq) WHERE goal <> '';
CREATE INDEX journal_subject ON journal (chain, subject, seq) WHERE subject <> '';

-- Each claim leaves a dead row at the head of the queue, so vacuum goes by a count, not a share.
CREATE TABLE subjects (
    chain text COLLATE "C" NOT NULL,
    type text COLLATE "C" NOT NULL,
    id text COLLATE "C" NOT NULL,
    goal text COLLATE "C" NOT NULL,
    state text COLLATE "C" NOT NULL,
    rank double precision NOT NULL,
    seq bigint NOT NULL,
    body text NOT NULL,
    PRIMARY KEY (chain, type, id)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000);
CREATE INDEX subjects_group ON subjects (chain, type, goal, state, rank, id) WHERE goal IS NOT NULL;
CREATE INDEX subjects_seq ON subjects (chain, type, seq, id) WHERE seq IS NOT NULL;

CREATE TABLE links (
    chain text COLLATE "C" NOT NULL,
    type text COLLATE "C" NOT NULL,
    link text COLLATE "C" NOT NULL,
    id text COLLATE "C" NOT NULL
);
CREATE UNIQUE INDEX links_target ON links (chain, type, link, id) WHERE link IS NOT NULL;
CREATE INDEX links_owner ON links (chain, type, id) WHERE id IS NOT NULL;

CREATE TABLE counts (
    chain text COLLATE "C" NOT NULL,
    type text COLLATE "C" NOT NULL,
    goal text COLLATE "C" NOT NULL,
    state text COLLATE "C" NOT NULL,
    n bigint NOT NULL,
    PRIMARY KEY (type, chain, goal, state)
);

-- These are procedures because a CALL needs no plan, and each runs under a project's lock.

-- Wait to be the chain's only writer, and return all that a write starts from. `_subjects` are
-- those of the first entries after `_since`.
CREATE PROCEDURE take_chain(
    _chain text, _since bigint, INOUT _format integer = NULL, INOUT _now double precision = NULL,
    INOUT _revision bigint = NULL, INOUT _seq bigint = NULL, INOUT _signature text = NULL,
    INOUT _subjects text[] = NULL, INOUT _user_revision bigint = NULL, INOUT _user_seq bigint = NULL
) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(hashtextextended('loopx/' || _chain, 0));
    SELECT version INTO _format FROM format;
    SELECT revision, seq, signature INTO _revision, _seq, _signature FROM chains WHERE chain = _chain;
    SELECT revision, seq INTO _user_revision, _user_seq FROM chains WHERE chain = 'user';
    IF _seq > _since THEN
        SELECT array_agg(subject) INTO _subjects FROM journal
        WHERE chain = _chain AND seq > _since AND seq <= _since + 100;
    END IF;
    _now := date_part('epoch', clock_timestamp());
END $$;

-- Rows and entries come as JSON arrays of their fields, in the order of `Row` and `Entry`.
CREATE PROCEDURE put_rows(_chain text, _rows jsonb) LANGUAGE plpgsql AS $$
BEGIN
    WITH given AS (
        SELECT r->>0 AS type, r->>1 AS id, r->>2 AS goal, r->>3 AS state,
               (r->4)::double precision AS rank, (r->5)::bigint AS seq, r->>6 AS body
        FROM jsonb_array_elements(_rows) r
    ), counted AS (
        INSERT INTO counts
        SELECT _chain, g.type, move.goal, move.state, sum(move.n)
        FROM given g, LATERAL (
            SELECT g.goal, g.state, 1 AS n
            UNION ALL (
                SELECT s.goal, s.state, -1 FROM subjects s
                WHERE (s.chain, s.type, s.id) = (_chain, g.type, g.id) LIMIT 1
            )
        ) move
        GROUP BY 2, 3, 4 HAVING sum(move.n) <> 0
        ON CONFLICT (type, chain, goal, state) DO UPDATE SET n = counts.n + excluded.n
    )
    INSERT INTO subjects SELECT _chain, * FROM given
    ON CONFLICT (chain, type, id) DO UPDATE SET (goal, state, rank, seq, body) =
        (excluded.goal, excluded.state, excluded.rank, excluded.seq, excluded.body);
END $$;

-- Each item is [type, id, links].
CREATE PROCEDURE put_links(_chain text, _items jsonb) LANGUAGE plpgsql AS $$
DECLARE
    _item jsonb;
BEGIN
    FOR _item IN SELECT jsonb_array_elements(_items) LOOP
        DELETE FROM links WHERE (chain, type, id) = (_chain, _item->>0, _item->>1);
        INSERT INTO links
        SELECT _chain, _item->>0, link, _item->>1 FROM jsonb_array_elements_text(_item->2) link;
    END LOOP;
END $$;

CREATE PROCEDURE delete_row(_chain text, _type text, _id text) LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM links WHERE (chain, type, id) = (_chain, _type, _id);
    WITH gone AS (
        DELETE FROM subjects WHERE (chain, type, id) = (_chain, _type, _id) RETURNING goal, state
    )
    UPDATE counts c SET n = n - 1 FROM gone
    WHERE (c.type, c.chain, c.goal, c.state) = (_type, _chain, gone.goal, gone.state);
END $$;

CREATE PROCEDURE append_entries(_chain text, _entries jsonb) LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO journal
    SELECT _chain, (e->0)::bigint, (e->1)::bigint, (e->2)::bigint, e->>3, e->>4, e->>5, e->>6,
           e->>7, e->>8, e->>9, e->>10, e->>11, e->>12, e->>13, e->>14, e->>15
    FROM jsonb_array_elements(_entries) e;
END $$;

CREATE PROCEDURE erase_entries(_chain text, _seqs jsonb) LANGUAGE plpgsql AS $$
BEGIN
    UPDATE journal SET payload = NULL, redacted = NULL
    WHERE chain = _chain AND seq = ANY (ARRAY(SELECT jsonb_array_elements(_seqs)::bigint));
END $$;

-- The last step of a write. Listeners hear of it at the commit.
CREATE PROCEDURE move_head(_chain text, _revision bigint, _seq bigint, _signature text, _grown bool)
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO chains VALUES (_chain, _revision, _seq, _signature) ON CONFLICT (chain)
    DO UPDATE SET (revision, seq, signature) = (_revision, _seq, _signature);
    IF _grown THEN
        NOTIFY loopx;
    END IF;
END $$;
