#pragma once

#include "base/json.h"
#include "slurm/layout.h"
#include "slurm/selection.h"
#include "slurm/spelling.h"

namespace muster::slurm {

/// How sacct writes a size.
struct Units {
  std::optional<char> chosen;  ///< One of KMGTP.
  bool converts = true;
};

/// A row of sacct: an attempt of a job, its script, or one of its steps.
struct SacctRow {
  const Listed* listed = nullptr;
  Instant now;
  std::string_view cluster;
  Units units;
  const model::Attempt* earlier = nullptr;  ///< Null for the current attempt.
  std::optional<model::Step> step;
  bool is_script = false;

  const model::Job& job() const { return listed->view->job; }
  const model::Attempt& attempt() const { return earlier != nullptr ? *earlier : job().attempt(); }
  std::string step_name() const { return is_script ? "batch" : std::to_string(step->number); }
};

std::string state_text(const SacctRow& row);
ExitStatus status_in(const SacctRow& row);
int highest_step_code(const model::Attempt& attempt);
std::optional<Instant> start_in(const SacctRow& row);
std::optional<Instant> end_in(const SacctRow& row);
Duration elapsed_in(const SacctRow& row);
Duration suspended_in(const SacctRow& row);  ///< The time that was added to its limit.
Size size_in(const SacctRow& row);
const model::Usage& usage_in(const SacctRow& row);
bool has_disk_usage(const SacctRow& row);
Duration user_time(const model::Usage& used);

/// For each attempt that was listed, its own row, then those of its script and its steps.
std::vector<SacctRow> sacct_rows_of(const SacctRow& job);

const Fields<SacctRow>& sacct_fields();

/// An attempt's own row, with those of its script and its steps.
Json sacct_json(const SacctRow& row, const std::vector<SacctRow>& steps);

}  // namespace muster::slurm
