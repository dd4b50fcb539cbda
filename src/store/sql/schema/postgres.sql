CREATE TABLE IF NOT EXISTS {prefix}jobs (
    id           BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    priority     BIGINT NOT NULL,
    due_at       BIGINT NOT NULL,
    created_at   BIGINT NOT NULL,
    attempts     BIGINT NOT NULL DEFAULT 0,
    lost_leases  BIGINT NOT NULL DEFAULT 0,
    lease        BIGINT,
    declined_at  BIGINT,
    started_at   BIGINT,
    expires_at   BIGINT,
    waited       BIGINT,
    ttr          BIGINT,
    delay        BIGINT,
    reserves     BIGINT,
    buries       BIGINT,
    kicks        BIGINT,
    state        SMALLINT NOT NULL,
    kind         SMALLINT NOT NULL DEFAULT 0,
    pass         SMALLINT,
    func         TEXT COLLATE "C" NOT NULL,
    tube         TEXT COLLATE "C" NOT NULL,
    owner        TEXT COLLATE "C",
    cancellation TEXT,
    call_keys    TEXT,
    arguments    TEXT NOT NULL,
    metadata     TEXT,
    errors       TEXT,
    body         BYTEA
) WITH (
    autovacuum_vacuum_scale_factor = 0.01,
    autovacuum_vacuum_cost_delay = 0,
    vacuum_index_cleanup = on,
    vacuum_truncate = off
);
ALTER TABLE {prefix}jobs ALTER arguments SET STORAGE EXTERNAL, ALTER body SET STORAGE EXTERNAL;
CREATE INDEX IF NOT EXISTS {prefix}jobs_ready ON {prefix}jobs (kind, func, tube, priority, id) WHERE state = 1;
CREATE INDEX IF NOT EXISTS {prefix}jobs_timed ON {prefix}jobs (kind, state, due_at) WHERE state <> 1;
CREATE INDEX IF NOT EXISTS {prefix}jobs_plain ON {prefix}jobs (tube, state, due_at, id) WHERE func = '';
CREATE INDEX IF NOT EXISTS {prefix}jobs_resting ON {prefix}jobs (state, kind, func, tube, priority, id)
WHERE state <> 1 AND (state <> 2 OR kind = 2);
CREATE INDEX IF NOT EXISTS {prefix}jobs_expiring ON {prefix}jobs (expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX IF NOT EXISTS {prefix}jobs_owned ON {prefix}jobs (owner, state, kind, func, tube, priority, id)
WHERE owner IS NOT NULL;

CREATE TABLE IF NOT EXISTS {prefix}history (
    id           BIGINT PRIMARY KEY,
    priority     BIGINT NOT NULL,
    created_at   BIGINT NOT NULL,
    ended_at     BIGINT NOT NULL,
    attempts     BIGINT NOT NULL,
    started_at   BIGINT,
    state        SMALLINT NOT NULL,
    kind         SMALLINT NOT NULL DEFAULT 0,
    func         TEXT COLLATE "C" NOT NULL,
    tube         TEXT COLLATE "C" NOT NULL,
    owner        TEXT COLLATE "C",
    cancellation TEXT,
    arguments    TEXT NOT NULL,
    metadata     TEXT,
    errors       TEXT,
    result       TEXT,
    body         BYTEA
);
ALTER TABLE {prefix}history ALTER arguments SET STORAGE EXTERNAL, ALTER result SET STORAGE EXTERNAL,
    ALTER body SET STORAGE EXTERNAL;
CREATE INDEX IF NOT EXISTS {prefix}history_ended ON {prefix}history (state, kind, func, tube, ended_at)
WHERE state > 3;
CREATE INDEX IF NOT EXISTS {prefix}history_owned ON {prefix}history (owner, state, kind, func, tube, ended_at, id)
WHERE owner IS NOT NULL;

CREATE TABLE IF NOT EXISTS {prefix}tracks (
    job       BIGINT NOT NULL PRIMARY KEY,
    last_id   BIGINT NOT NULL,
    messages  BIGINT NOT NULL,
    bytes     BIGINT NOT NULL,
    status_id BIGINT NOT NULL,
    status_at BIGINT,
    status    TEXT
) WITH (fillfactor = 50);

CREATE TABLE IF NOT EXISTS {prefix}messages (
    job       BIGINT NOT NULL,
    id        BIGINT NOT NULL,
    posted_at BIGINT NOT NULL,
    channel   TEXT COLLATE "C" NOT NULL,
    value     TEXT NOT NULL,
    PRIMARY KEY (job, id)
);
CREATE INDEX IF NOT EXISTS {prefix}messages_channel ON {prefix}messages (job, channel, id);

CREATE TABLE IF NOT EXISTS {prefix}pauses (
    tube    TEXT COLLATE "C" NOT NULL PRIMARY KEY,
    length  BIGINT NOT NULL,
    ends_at BIGINT NOT NULL
);

CREATE TABLE IF NOT EXISTS {prefix}keys (
    name        TEXT COLLATE "C" NOT NULL PRIMARY KEY,
    job         BIGINT NOT NULL,
    is_restored BIGINT NOT NULL
) WITH (
    autovacuum_vacuum_scale_factor = 0.01,
    autovacuum_vacuum_cost_delay = 0,
    vacuum_truncate = off
);
CREATE INDEX IF NOT EXISTS {prefix}keys_job ON {prefix}keys (job);

CREATE TABLE IF NOT EXISTS {prefix}places (
    job         BIGINT NOT NULL,
    has_quota   BIGINT NOT NULL,
    stage       BIGINT NOT NULL,
    priority    BIGINT NOT NULL,
    max_running BIGINT,
    max_starts  BIGINT,
    span        BIGINT,
    name        TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (job, has_quota)
) WITH (
    autovacuum_vacuum_scale_factor = 0.01,
    autovacuum_vacuum_cost_delay = 0,
    vacuum_truncate = off
);
CREATE INDEX IF NOT EXISTS {prefix}places_line ON {prefix}places (name, stage, priority, job);

CREATE TABLE IF NOT EXISTS {prefix}nudges (
    id     BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    job    BIGINT NOT NULL,
    due_at BIGINT NOT NULL,
    starts BIGINT NOT NULL,
    name   TEXT COLLATE "C" NOT NULL
) WITH (
    autovacuum_vacuum_scale_factor = 0.01,
    autovacuum_vacuum_cost_delay = 0,
    vacuum_truncate = off
);
CREATE INDEX IF NOT EXISTS {prefix}nudges_due ON {prefix}nudges (due_at);
CREATE INDEX IF NOT EXISTS {prefix}nudges_of ON {prefix}nudges (name, job);

CREATE TABLE IF NOT EXISTS {prefix}schedules (
    name    TEXT COLLATE "C" NOT NULL PRIMARY KEY,
    func    TEXT COLLATE "C" NOT NULL,
    timing  TEXT COLLATE "C" NOT NULL,
    last_at BIGINT NOT NULL,
    next_at BIGINT NOT NULL
);

CREATE TABLE IF NOT EXISTS {prefix}activity (
    id       BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    began    BIGINT NOT NULL,
    started  BIGINT NOT NULL,
    waited   BIGINT NOT NULL,
    finished BIGINT NOT NULL,
    failed   BIGINT NOT NULL
);
CREATE INDEX IF NOT EXISTS {prefix}activity_began ON {prefix}activity (began);

CREATE TABLE IF NOT EXISTS {prefix}locks (
    id BIGINT NOT NULL PRIMARY KEY
);
INSERT INTO {prefix}locks (id) VALUES (1), (2) ON CONFLICT DO NOTHING;

CREATE TABLE IF NOT EXISTS {prefix}meta (
    id      SMALLINT PRIMARY KEY,
    version BIGINT NOT NULL,
    origin  BIGINT NOT NULL
);
INSERT INTO {prefix}meta (id, version, origin)
VALUES (1, 1, ('x' || left(md5(gen_random_uuid()::text), 16))::bit(64)::bigint)
ON CONFLICT DO NOTHING;
