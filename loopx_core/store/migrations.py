"""SQLite's schema. Entry N takes a store from version N to N + 1; released ones never change."""

APPLICATION_ID = int.from_bytes(b"LpXc")

MIGRATIONS: list[tuple[str, ...]] = [
    (
        """CREATE TABLE journal (
            chain TEXT NOT NULL, seq INTEGER NOT NULL, batch INTEGER NOT NULL,
            at_ms INTEGER NOT NULL, kind TEXT NOT NULL, actor TEXT NOT NULL,
            capability TEXT NOT NULL, subject TEXT NOT NULL, goal TEXT NOT NULL,
            todo TEXT NOT NULL, lineage TEXT NOT NULL, key TEXT NOT NULL, digest TEXT NOT NULL,
            public_digest TEXT NOT NULL, signature TEXT NOT NULL, payload TEXT, redacted TEXT,
            UNIQUE (chain, seq))""",
        "CREATE UNIQUE INDEX journal_key ON journal (chain, key) WHERE key <> ''",
        "CREATE INDEX journal_kind ON journal (chain, kind, seq)",
        "CREATE INDEX journal_goal ON journal (chain, goal, seq) WHERE goal <> ''",
        "CREATE INDEX journal_subject ON journal (chain, subject, seq) WHERE subject <> ''",
        """CREATE TABLE subjects (
            chain TEXT NOT NULL, type TEXT NOT NULL, id TEXT NOT NULL, goal TEXT NOT NULL,
            state TEXT NOT NULL, rank REAL NOT NULL, seq INTEGER NOT NULL, body TEXT NOT NULL,
            UNIQUE (chain, type, id))""",
        "CREATE INDEX subjects_group ON subjects (chain, type, goal, state, rank, id)",
        "CREATE INDEX subjects_seq ON subjects (chain, type, seq, id)",
        """CREATE TABLE links (
            chain TEXT NOT NULL, type TEXT NOT NULL, link TEXT NOT NULL, id TEXT NOT NULL,
            PRIMARY KEY (chain, type, link, id)) WITHOUT ROWID""",
        "CREATE INDEX links_owner ON links (chain, type, id)",
        """CREATE TABLE counts (
            chain TEXT NOT NULL, type TEXT NOT NULL, goal TEXT NOT NULL, state TEXT NOT NULL,
            n INTEGER NOT NULL CHECK (n >= 0),
            PRIMARY KEY (type, chain, goal, state)) WITHOUT ROWID""",
        """CREATE TRIGGER count_added AFTER INSERT ON subjects BEGIN
            INSERT INTO counts VALUES (new.chain, new.type, new.goal, new.state, 1)
                ON CONFLICT (type, chain, goal, state) DO UPDATE SET n = n + 1;
        END""",
        """CREATE TRIGGER count_moved AFTER UPDATE ON subjects
        WHEN (old.goal, old.state) <> (new.goal, new.state) BEGIN
            UPDATE counts SET n = n - 1
                WHERE (chain, type, goal, state) = (old.chain, old.type, old.goal, old.state);
            INSERT INTO counts VALUES (new.chain, new.type, new.goal, new.state, 1)
                ON CONFLICT (type, chain, goal, state) DO UPDATE SET n = n + 1;
        END""",
        """CREATE TRIGGER count_deleted AFTER DELETE ON subjects BEGIN
            UPDATE counts SET n = n - 1
                WHERE (chain, type, goal, state) = (old.chain, old.type, old.goal, old.state);
            DELETE FROM links WHERE (chain, type, id) = (old.chain, old.type, old.id);
        END""",
    ),
]
