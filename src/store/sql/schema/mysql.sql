CREATE TABLE IF NOT EXISTS {prefix}jobs (
    id           BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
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
    func         VARBINARY(200) NOT NULL,
    tube         VARBINARY(200) NOT NULL,
    owner        VARBINARY(64),
    cancellation MEDIUMBLOB,
    call_keys    MEDIUMBLOB,
    arguments    LONGBLOB NOT NULL,
    metadata     MEDIUMBLOB,
    errors       MEDIUMBLOB,
    body         LONGBLOB,
    INDEX {prefix}jobs_ready (state, kind, func, tube, priority, id),
    INDEX {prefix}jobs_timed (state, kind, due_at, id),
    INDEX {prefix}jobs_plain (func, tube, state, due_at, id),
    INDEX {prefix}jobs_expiring (expires_at),
    INDEX {prefix}jobs_owned (owner, state, kind, func, tube, priority, id)
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS {prefix}history (
    id           BIGINT NOT NULL PRIMARY KEY,
    priority     BIGINT NOT NULL,
    created_at   BIGINT NOT NULL,
    ended_at     BIGINT NOT NULL,
    attempts     BIGINT NOT NULL,
    started_at   BIGINT,
    state        SMALLINT NOT NULL,
    kind         SMALLINT NOT NULL DEFAULT 0,
    func         VARBINARY(200) NOT NULL,
    tube         VARBINARY(200) NOT NULL,
    owner        VARBINARY(64),
    cancellation MEDIUMBLOB,
    arguments    LONGBLOB NOT NULL,
    metadata     MEDIUMBLOB,
    errors       MEDIUMBLOB,
    result       LONGBLOB,
    body         LONGBLOB,
    INDEX {prefix}history_ended (state, kind, func, tube, ended_at, id),
    INDEX {prefix}history_owned (owner, state, kind, func, tube, ended_at, id)
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS {prefix}tracks (
    job       BIGINT NOT NULL PRIMARY KEY,
    last_id   BIGINT NOT NULL,
    messages  BIGINT NOT NULL,
    bytes     BIGINT NOT NULL,
    status_id BIGINT NOT NULL,
    status_at BIGINT,
    status    MEDIUMBLOB
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS {prefix}messages (
    job       BIGINT NOT NULL,
    id        BIGINT NOT NULL,
    posted_at BIGINT NOT NULL,
    channel   VARBINARY(200) NOT NULL,
    value     MEDIUMBLOB NOT NULL,
    PRIMARY KEY (job, id),
    INDEX {prefix}messages_channel (job, channel, id)
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS {prefix}pauses (
    tube    VARBINARY(200) NOT NULL PRIMARY KEY,
    length  BIGINT NOT NULL,
    ends_at BIGINT NOT NULL
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS {prefix}keys (
    name        VARBINARY(768) NOT NULL PRIMARY KEY,
    job         BIGINT NOT NULL,
    is_restored BIGINT NOT NULL,
    INDEX {prefix}keys_job (job)
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS {prefix}places (
    job         BIGINT NOT NULL,
    has_quota   BIGINT NOT NULL,
    stage       BIGINT NOT NULL,
    priority    BIGINT NOT NULL,
    max_running BIGINT,
    max_starts  BIGINT,
    span        BIGINT,
    name        VARBINARY(768) NOT NULL,
    PRIMARY KEY (job, has_quota),
    INDEX {prefix}places_line (name, stage, priority, job)
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS {prefix}nudges (
    id     BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
    job    BIGINT NOT NULL,
    due_at BIGINT NOT NULL,
    starts BIGINT NOT NULL,
    name   VARBINARY(768) NOT NULL,
    INDEX {prefix}nudges_due (due_at),
    INDEX {prefix}nudges_of (name, job)
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS {prefix}schedules (
    name    VARBINARY(768) NOT NULL PRIMARY KEY,
    func    VARBINARY(768) NOT NULL,
    timing  VARBINARY(768) NOT NULL,
    last_at BIGINT NOT NULL,
    next_at BIGINT NOT NULL
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS {prefix}activity (
    id       BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
    began    BIGINT NOT NULL,
    started  BIGINT NOT NULL,
    waited   BIGINT NOT NULL,
    finished BIGINT NOT NULL,
    failed   BIGINT NOT NULL,
    INDEX {prefix}activity_began (began)
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS {prefix}locks (
    id BIGINT NOT NULL PRIMARY KEY
) ENGINE = InnoDB;
INSERT IGNORE INTO {prefix}locks (id) VALUES (1), (2);

CREATE TABLE IF NOT EXISTS {prefix}meta (
    id      SMALLINT NOT NULL PRIMARY KEY,
    version BIGINT NOT NULL,
    origin  BIGINT NOT NULL
) ENGINE = InnoDB;
INSERT IGNORE INTO {prefix}meta (id, version, origin)
VALUES (1, 1, CAST(CONV(LEFT(SHA2(UUID(), 256), 15), 16, 10) AS SIGNED));
