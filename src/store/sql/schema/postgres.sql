CREATE TABLE IF NOT EXISTS {prefix}jobs (
    id          BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    priority    BIGINT NOT NULL,
    due_at      BIGINT NOT NULL,
    created_at  BIGINT NOT NULL,
    attempts    BIGINT NOT NULL DEFAULT 0,
    lost_leases BIGINT NOT NULL DEFAULT 0,
    lease       BIGINT,
    declined_at BIGINT,
    ttr         BIGINT,
    delay       BIGINT,
    reserves    BIGINT,
    buries      BIGINT,
    kicks       BIGINT,
    state       SMALLINT NOT NULL,
    kind        SMALLINT NOT NULL DEFAULT 0,
    func        TEXT COLLATE "C" NOT NULL,
    tube        TEXT COLLATE "C" NOT NULL,
    arguments   TEXT NOT NULL,
    metadata    TEXT,
    errors      TEXT,
    body        BYTEA
) WITH (
    autovacuum_vacuum_scale_factor = 0.01,
    autovacuum_vacuum_cost_delay = 0,
    vacuum_index_cleanup = on,
    vacuum_truncate = off
);
ALTER TABLE {prefix}jobs ALTER body SET STORAGE EXTERNAL;
CREATE INDEX IF NOT EXISTS {prefix}jobs_ready ON {prefix}jobs (kind, func, tube, priority, id) WHERE state = 1;
CREATE INDEX IF NOT EXISTS {prefix}jobs_timed ON {prefix}jobs (kind, state, due_at) WHERE state <> 1;
CREATE INDEX IF NOT EXISTS {prefix}jobs_plain ON {prefix}jobs (tube, state, due_at, id) WHERE func = '';

CREATE TABLE IF NOT EXISTS {prefix}history (
    id         BIGINT PRIMARY KEY,
    priority   BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    ended_at   BIGINT NOT NULL,
    attempts   BIGINT NOT NULL,
    state      SMALLINT NOT NULL,
    func       TEXT COLLATE "C" NOT NULL,
    tube       TEXT COLLATE "C" NOT NULL,
    arguments  TEXT NOT NULL,
    metadata   TEXT,
    errors     TEXT,
    result     TEXT
);
CREATE INDEX IF NOT EXISTS {prefix}history_ended ON {prefix}history (ended_at);

CREATE TABLE IF NOT EXISTS {prefix}pauses (
    tube    TEXT COLLATE "C" NOT NULL PRIMARY KEY,
    length  BIGINT NOT NULL,
    ends_at BIGINT NOT NULL
);

CREATE TABLE IF NOT EXISTS {prefix}meta (
    id      SMALLINT PRIMARY KEY,
    version BIGINT NOT NULL,
    origin  BIGINT NOT NULL
);
INSERT INTO {prefix}meta (id, version, origin)
VALUES (1, 1, ('x' || left(md5(gen_random_uuid()::text), 16))::bit(64)::bigint)
ON CONFLICT DO NOTHING;
