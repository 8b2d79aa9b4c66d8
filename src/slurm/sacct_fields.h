#pragma once

#include "slurm/layout.h"
#include "slurm/selection.h"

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

/// For each attempt that was listed, its own row, then those of its script and its steps.
std::vector<SacctRow> sacct_rows_of(const SacctRow& job);

const Fields<SacctRow>& sacct_fields();

}  // namespace muster::slurm
