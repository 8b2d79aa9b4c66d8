#pragma once

#include "cli/slurm/layout.h"
#include "cli/slurm/selection.h"

namespace muster::cli::slurm {

/// How sacct writes a size.
struct Units {
  std::optional<char> chosen;  ///< One of KMGTP.
  bool converts = true;
};

/// A row of sacct: a job, its script, or one of its steps.
struct Account {
  const Listed* listed = nullptr;
  Instant now;
  std::string_view cluster;
  Units units;
  std::optional<store::Step> step;
  bool is_script = false;

  const store::JobRecord& job() const { return listed->view->job; }
  std::string step_name() const { return is_script ? "batch" : std::to_string(step->number); }
};

/// The job's own row, then those of its script and its steps.
std::vector<Account> accounts_of(const Account& job);

const Fields<Account>& account_fields();

}  // namespace muster::cli::slurm
