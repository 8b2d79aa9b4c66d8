#pragma once

#include <cstdint>

namespace muster::store {

inline constexpr std::int64_t kFormat = 2;

/// docs/database.md describes each column.
inline constexpr const char* kSchema = R"(
  CREATE TABLE jobs (
    id INTEGER PRIMARY KEY, submission INTEGER NOT NULL, array_index INTEGER, user INTEGER NOT NULL,
    name TEXT NOT NULL, queue TEXT NOT NULL, account TEXT NOT NULL, time_limit INTEGER,
    state TEXT NOT NULL, submitted INTEGER NOT NULL, ended INTEGER, hold TEXT NOT NULL,
    not_before INTEGER, queued INTEGER, is_forced INTEGER NOT NULL, has_begun INTEGER NOT NULL,
    cause TEXT NOT NULL, summary TEXT NOT NULL, failed_starts INTEGER NOT NULL,
    restarts INTEGER NOT NULL, node_losses INTEGER NOT NULL, continuations INTEGER NOT NULL,
    event_count INTEGER NOT NULL, last_attempt INTEGER NOT NULL, unmet BLOB, avoided_nodes BLOB,
    changes BLOB);
  CREATE INDEX imported_elements ON jobs (submission, array_index)
    WHERE array_index IS NOT NULL AND ended IS NOT NULL AND event_count = 0;
  CREATE INDEX live_jobs ON jobs (submission) WHERE ended IS NULL;
  CREATE INDEX ended_jobs ON jobs (ended, user) WHERE ended IS NOT NULL;

  CREATE TABLE attempts (
    job INTEGER, number INTEGER, started INTEGER, ended INTEGER, nodes TEXT NOT NULL,
    cpus INTEGER NOT NULL, memory_mib INTEGER NOT NULL, gpus INTEGER NOT NULL,
    charged_to TEXT NOT NULL, cut_limit INTEGER, is_launched INTEGER NOT NULL,
    is_cancelled INTEGER NOT NULL, was_requeued INTEGER NOT NULL,
    outlives_nodes INTEGER NOT NULL, is_suspended INTEGER NOT NULL, preemption_deadline INTEGER,
    suspend_at INTEGER, lends_cpus INTEGER NOT NULL,
    stop_reason TEXT NOT NULL, exit_code INTEGER, exit_signal INTEGER, cause TEXT NOT NULL,
    summary TEXT NOT NULL, log_cause TEXT NOT NULL, log_summary TEXT NOT NULL,
    has_clue INTEGER NOT NULL, first_failure BLOB,
    cpu_time INTEGER NOT NULL, system_time INTEGER NOT NULL, peak_memory_bytes INTEGER NOT NULL,
    read_bytes INTEGER NOT NULL, written_bytes INTEGER NOT NULL, gpu_time INTEGER, pace TEXT NOT NULL,
    pace_reason TEXT NOT NULL, pace_since INTEGER NOT NULL, time_given_back INTEGER NOT NULL,
    allocation BLOB, PRIMARY KEY (job, number)) WITHOUT ROWID;

  CREATE TABLE steps (
    job INTEGER, attempt INTEGER, number INTEGER, name TEXT NOT NULL, nodes TEXT NOT NULL,
    node_count INTEGER NOT NULL, tasks INTEGER NOT NULL, cpus INTEGER NOT NULL,
    memory_mib INTEGER NOT NULL, gpus INTEGER NOT NULL, started INTEGER NOT NULL, ended INTEGER,
    exit_code INTEGER NOT NULL, exit_signal INTEGER NOT NULL, named_resources BLOB,
    measured_tasks INTEGER NOT NULL, cpu_time INTEGER NOT NULL, system_time INTEGER NOT NULL,
    peak_memory_bytes INTEGER NOT NULL, read_bytes INTEGER NOT NULL, written_bytes INTEGER NOT NULL,
    gpu_time INTEGER, extremes BLOB, PRIMARY KEY (job, attempt, number)) WITHOUT ROWID;

  CREATE TABLE profiles (job INTEGER, attempt INTEGER, record BLOB, PRIMARY KEY (job, attempt));

  CREATE TABLE events (
    job INTEGER, number INTEGER, at INTEGER NOT NULL, kind TEXT NOT NULL, details BLOB,
    PRIMARY KEY (job, number)) WITHOUT ROWID;

  CREATE TABLE usage (
    month TEXT, charged_to TEXT, user INTEGER, cpu_seconds REAL NOT NULL, jobs INTEGER NOT NULL,
    decayed_cpu_seconds REAL NOT NULL, decayed_at INTEGER NOT NULL, billed_seconds REAL NOT NULL,
    PRIMARY KEY (month, charged_to, user)) WITHOUT ROWID;

  CREATE TABLE arrays (
    id INTEGER PRIMARY KEY, size INTEGER NOT NULL, unfinished INTEGER NOT NULL,
    unsuccessful INTEGER NOT NULL, begun INTEGER NOT NULL, has_started INTEGER NOT NULL);

  CREATE TABLE specs (submission INTEGER PRIMARY KEY, record BLOB NOT NULL);
  CREATE TABLE payloads (
    submission INTEGER PRIMARY KEY, user INTEGER NOT NULL, token TEXT NOT NULL, at INTEGER NOT NULL,
    record BLOB);
  CREATE INDEX payloads_by_token ON payloads (user, token);
  CREATE INDEX payloads_by_age ON payloads (at);

  CREATE TABLE cluster (id INTEGER PRIMARY KEY CHECK (id = 1), record BLOB);
  CREATE TABLE nodes (name TEXT PRIMARY KEY, record BLOB);
  CREATE TABLE users (user INTEGER PRIMARY KEY, record BLOB);
  CREATE TABLE bookings (id INTEGER PRIMARY KEY, live INTEGER NOT NULL, record BLOB);
  CREATE TABLE savings (month TEXT PRIMARY KEY, record BLOB);
  CREATE TABLE capacity (hour INTEGER PRIMARY KEY, record BLOB);
  CREATE TABLE mail (id TEXT UNIQUE, record BLOB);
  CREATE TABLE log (id INTEGER PRIMARY KEY, at INTEGER NOT NULL, kept INTEGER NOT NULL, record BLOB);
  CREATE INDEX passing_log ON log (id) WHERE NOT kept;
  CREATE INDEX log_by_time ON log (at);

  PRAGMA user_version = 2;)";

}  // namespace muster::store
