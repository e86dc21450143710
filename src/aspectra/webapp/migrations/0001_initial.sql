-- A column that has no comment on its format holds JSON, as defined in records.py.
CREATE TABLE projects (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    revision INTEGER NOT NULL DEFAULT 0,
    name TEXT NOT NULL, -- plain text
    files TEXT NOT NULL DEFAULT '[]',
    summary TEXT NOT NULL DEFAULT 'null',
    columns TEXT NOT NULL DEFAULT 'null',
    aspects TEXT NOT NULL DEFAULT '[]',
    report_options TEXT NOT NULL DEFAULT '{}',
    result TEXT NOT NULL DEFAULT 'null'
);

CREATE TABLE jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    project_id INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
    kind TEXT NOT NULL, -- a JobKind
    status TEXT NOT NULL DEFAULT 'queued', -- a JobStatus
    created_at REAL NOT NULL, -- seconds since the Unix epoch
    progress TEXT NOT NULL DEFAULT '{}',
    error TEXT -- plain text
);
CREATE INDEX jobs_by_project ON jobs (project_id);
CREATE UNIQUE INDEX one_active_job ON jobs (project_id) WHERE status IN ('queued', 'running');

-- A log, in which the last row for a sentence applies. Undo deletes a row.
CREATE TABLE corrections (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    project_id INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
    text TEXT NOT NULL, -- plain text
    opinions TEXT NOT NULL
);
CREATE INDEX corrections_by_project ON corrections (project_id);

-- The edits that the project's result does not include yet.
CREATE TABLE theme_edits (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    project_id INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
    edit TEXT NOT NULL
);
