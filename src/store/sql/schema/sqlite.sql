CREATE TABLE IF NOT EXISTS {prefix}jobs (
    id           INTEGER PRIMARY KEY AUTOINCREMENT,
    priority     INTEGER NOT NULL,
    due_at       INTEGER NOT NULL,
    created_at   INTEGER NOT NULL,
    attempts     INTEGER NOT NULL DEFAULT 0,
    lost_leases  INTEGER NOT NULL DEFAULT 0,
    lease        INTEGER,
    declined_at  INTEGER,
    started_at   INTEGER,
    expires_at   INTEGER,
    waited       INTEGER,
    ttr          INTEGER,
    delay        INTEGER,
    reserves     INTEGER,
    buries       INTEGER,
    kicks        INTEGER,
    state        INTEGER NOT NULL,
    kind         INTEGER NOT NULL DEFAULT 0,
    pass         INTEGER,
    func         TEXT NOT NULL,
    tube         TEXT NOT NULL,
    owner        TEXT,
    cancellation TEXT,
    call_keys    TEXT,
    arguments    TEXT NOT NULL,
    metadata     TEXT,
    errors       TEXT,
    body         BLOB
);
INSERT INTO sqlite_sequence (name, seq)
SELECT '{prefix}jobs', 0 WHERE NOT EXISTS (SELECT 1 FROM sqlite_sequence WHERE name = '{prefix}jobs');
CREATE INDEX IF NOT EXISTS {prefix}jobs_ready ON {prefix}jobs (kind, func, tube, priority) WHERE state = 1;
CREATE INDEX IF NOT EXISTS {prefix}jobs_timed ON {prefix}jobs (kind, state, due_at) WHERE state <> 1;
CREATE INDEX IF NOT EXISTS {prefix}jobs_plain ON {prefix}jobs (tube, state, due_at) WHERE func = '';
CREATE INDEX IF NOT EXISTS {prefix}jobs_resting ON {prefix}jobs (state, kind, func, tube, priority)
WHERE state <> 1 AND (state <> 2 OR kind = 2);
CREATE INDEX IF NOT EXISTS {prefix}jobs_expiring ON {prefix}jobs (expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX IF NOT EXISTS {prefix}jobs_owned ON {prefix}jobs (owner, state, kind, func, tube, priority)
WHERE owner IS NOT NULL;

CREATE TABLE IF NOT EXISTS {prefix}history (
    id           INTEGER PRIMARY KEY,
    priority     INTEGER NOT NULL,
    created_at   INTEGER NOT NULL,
    ended_at     INTEGER NOT NULL,
    attempts     INTEGER NOT NULL,
    started_at   INTEGER,
    state        INTEGER NOT NULL,
    kind         INTEGER NOT NULL DEFAULT 0,
    func         TEXT NOT NULL,
    tube         TEXT NOT NULL,
    owner        TEXT,
    cancellation TEXT,
    arguments    TEXT NOT NULL,
    metadata     TEXT,
    errors       TEXT,
    result       TEXT,
    body         BLOB
);
CREATE INDEX IF NOT EXISTS {prefix}history_ended ON {prefix}history (state, kind, func, tube, ended_at);
CREATE INDEX IF NOT EXISTS {prefix}history_owned ON {prefix}history (owner, state, kind, func, tube, ended_at)
WHERE owner IS NOT NULL;

CREATE TABLE IF NOT EXISTS {prefix}tracks (
    job       INTEGER NOT NULL PRIMARY KEY,
    last_id   INTEGER NOT NULL,
    messages  INTEGER NOT NULL,
    bytes     INTEGER NOT NULL,
    status_id INTEGER NOT NULL,
    status_at INTEGER,
    status    TEXT
);

CREATE TABLE IF NOT EXISTS {prefix}messages (
    job       INTEGER NOT NULL,
    id        INTEGER NOT NULL,
    posted_at INTEGER NOT NULL,
    channel   TEXT NOT NULL,
    value     TEXT NOT NULL,
    PRIMARY KEY (job, id)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS {prefix}messages_channel ON {prefix}messages (job, channel, id);

CREATE TABLE IF NOT EXISTS {prefix}pauses (
    tube    TEXT NOT NULL PRIMARY KEY,
    length  INTEGER NOT NULL,
    ends_at INTEGER NOT NULL
);

CREATE TABLE IF NOT EXISTS {prefix}keys (
    name        TEXT NOT NULL PRIMARY KEY,
    job         INTEGER NOT NULL,
    is_restored INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS {prefix}keys_job ON {prefix}keys (job);

CREATE TABLE IF NOT EXISTS {prefix}places (
    job         INTEGER NOT NULL,
    has_quota   INTEGER NOT NULL,
    stage       INTEGER NOT NULL,
    priority    INTEGER NOT NULL,
    max_running INTEGER,
    max_starts  INTEGER,
    span        INTEGER,
    name        TEXT NOT NULL,
    PRIMARY KEY (job, has_quota)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS {prefix}places_line ON {prefix}places (name, stage, priority, job);

CREATE TABLE IF NOT EXISTS {prefix}nudges (
    id     INTEGER PRIMARY KEY,
    job    INTEGER NOT NULL,
    due_at INTEGER NOT NULL,
    starts INTEGER NOT NULL,
    name   TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS {prefix}nudges_due ON {prefix}nudges (due_at);
CREATE INDEX IF NOT EXISTS {prefix}nudges_of ON {prefix}nudges (name, job);

CREATE TABLE IF NOT EXISTS {prefix}schedules (
    name    TEXT NOT NULL PRIMARY KEY,
    func    TEXT NOT NULL,
    timing  TEXT NOT NULL,
    last_at INTEGER NOT NULL,
    next_at INTEGER NOT NULL
);

CREATE TABLE IF NOT EXISTS {prefix}activity (
    id       INTEGER PRIMARY KEY,
    began    INTEGER NOT NULL,
    started  INTEGER NOT NULL,
    waited   INTEGER NOT NULL,
    finished INTEGER NOT NULL,
    failed   INTEGER NOT NULL
);
CREATE INDEX IF NOT EXISTS {prefix}activity_began ON {prefix}activity (began);

CREATE TABLE IF NOT EXISTS {prefix}locks (
    id INTEGER NOT NULL PRIMARY KEY
);
INSERT OR IGNORE INTO {prefix}locks (id) VALUES (1), (2);

CREATE TABLE IF NOT EXISTS {prefix}meta (
    id      INTEGER PRIMARY KEY,
    version INTEGER NOT NULL,
    origin  INTEGER NOT NULL
);
INSERT OR IGNORE INTO {prefix}meta (id, version, origin) VALUES (1, 1, random());
