// `muster cluster read-log`: a keeper has this run, as the job's owner, when a job has failed.

#include <unistd.h>

#include <algorithm>

#include "cli/cluster/commands.h"
#include "cli/why/log_file.h"
#include "cli/why/site_rules.h"
#include "model/script_end.h"
#include "os/files.h"
#include "os/fresh_files.h"
#include "os/self.h"
#include "protocol/keeper_calls.h"
#include "verdict/judge_job.h"
#include "verdict/log/diagnosis.h"
#include "wire/codec.h"

namespace muster::cli {
namespace {

using verdict::log::Diagnosis;

/// A script often sends a program's output to a file of its own.
void look_in_files(const protocol::EndedJob& job, Diagnosis& diagnosis, verdict::Reading& reading) {
  const os::FileSearch search{.folder = os::read_link("/proc/self/cwd"),
                              .started = job.started,
                              .ended = job.ended,
                              .command = job.script,
                              .passed_over = job.output_files,
                              .own_numbers = job.numbers};
  std::vector<verdict::Tail> files;
  for (os::FreshFile& file : os::find_fresh_files(search))
    files.push_back({std::move(file.path), std::move(file.tail), !file.is_own});
  const auto read = [&](std::span<const verdict::Tail> tails, verdict::End end) {
    return diagnosis.read_tails(tails, end);
  };
  if (auto written = reading_of_files(files, reading, read)) {
    reading = std::move(*written);
    drop_line_numbers(reading.verdict);
  }
}

}  // namespace

int cluster_read_log(const Strings& /*arguments*/) {
  const auto job = wire::decode<protocol::EndedJob>(os::read_or_empty("/dev/stdin"));
  if (!job) return 1;
  Diagnosis diagnosis(load_rules({}).value_or(verdict::log::Rules{}));
  bool has_line_numbers = true;
  for (std::size_t i = 0; i < job->output_files.size(); ++i) {
    if (i < job->output_starts.size() && job->output_starts[i])
      has_line_numbers &= read_job_output(job->output_files[i], *job->output_starts[i], diagnosis);
  }
  const model::ShortVerdict observed = model::judge_status("its script", job->status);
  const bool chose_its_end = observed.cause == model::Cause::kAppExit && !job->ran_out_of_time;
  verdict::Reading reading =
      diagnosis.reading(chose_its_end ? verdict::End::kFailed : verdict::End::kUnknown);
  if (!has_line_numbers) drop_line_numbers(reading.verdict);
  if (!job->failed_step && !job->ran_out_of_time && !reading.is_of_launch &&
      leaves_room_for_files(reading)) {
    look_in_files(*job, diagnosis, reading);
  }
  auto failure = job->ran_out_of_time
                     ? verdict::error_before_time_limit(reading)
                     : verdict::first_failure_of(observed, job->failed_step, reading);
  const bool is_shared = std::ranges::any_of(job->output_starts, [](auto start) { return !start; });
  if (failure && is_shared && !failure->is_of_launch && failure->verdict.last_words.empty())
    failure->verdict.advice =
        "put %a in the name of its output file, so that its own lines can be told from the rest of "
        "the array's";
  return !failure || os::write_all(STDOUT_FILENO, wire::encode(*failure)) ? 0 : 1;
}

}  // namespace muster::cli
