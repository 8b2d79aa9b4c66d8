#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "cli/commands.h"
#include "cli/why/log_file.h"
#include "cli/why/site_job.h"
#include "cli/why/site_rules.h"
#include "cli/why/why_job.h"
#include "command/options.h"
#include "os/files.h"
#include "os/self.h"
#include "verdict/log/diagnosis.h"
#include "verdict/log/rule.h"

namespace muster::cli {
namespace {

using verdict::Verdict;
using verdict::log::Diagnosis;
using verdict::log::Rules;

Result<Verdict> diagnose(const Strings& operands, Rules site_rules) {
  const bool is_job = operands.size() == 1 &&
                      (is_slurm_job_id(operands[0]) || is_pbs_job_id(operands[0])) &&
                      !os::exists(operands[0]);
  auto job = is_job ? find_site_job(operands[0]) : SiteJob{.logs = operands};
  if (!job) return fail(job.error());

  Diagnosis diagnosis(std::move(site_rules));
  for (const std::string& path : job->logs) {
    if (auto read = read_log(path, diagnosis, job->notes); !read) return fail(read.error());
  }
  if (!job->record.empty()) diagnosis.add_file(job->source, job->record);
  Verdict verdict = diagnosis.reading().verdict;
  if (!job->unfinished.empty()) {
    verdict.summary =
        fmt::format("the job is still {}; so far, {}", job->unfinished, verdict.summary);
    if (verdict.cause == model::Cause::kNone) verdict.advice = "ask again when it has ended";
  }
  verdict.notes.insert(verdict.notes.end(), job->notes.begin(), job->notes.end());
  return verdict;
}

/// JSON escapes only the first 32 control characters, and the rest could reach a terminal.
Verdict made_printable(Verdict verdict) {
  for (Strings* lines : {&verdict.stack, &verdict.fallout, &verdict.notes}) {
    for (std::string& line : *lines) line = printable(line);
  }
  for (verdict::Evidence& item : verdict.evidence)
    item = {printable(item.text), printable(item.file), item.line};
  for (std::string* text : {&verdict.summary, &verdict.last_words, &verdict.advice})
    *text = printable(*text);
  return verdict;
}

}  // namespace

int why(const Strings& arguments) {
  bool as_json = false;
  Strings rule_files;
  const auto add_rules = [&](std::string_view path) -> Result<void> {
    rule_files.emplace_back(path);
    return {};
  };
  const command::Syntax syntax{
      .command = "muster why",
      .usage = "[OPTIONS] LOG... | - | JOB",
      .about =
          "Finds the root cause in the logs of one job, whichever system ran it. A log may be\n"
          "gzipped, and - is stdin. Given the id of a Muster, Slurm or PBS job, it finds the\n"
          "logs and the record. It says too why a job of Muster's still waits, and watches\n"
          "one that runs for a few seconds, to say what holds it back.",
      .options = {{"json", 0, "", "print the verdict as JSON", command::set_flag(as_json)},
                  {"rules", 0, "FILE",
                   "add rules of your own, before those in\n" + site_rules_path(), add_rules}},
      .examples =
          "muster why slurm-146557.out job.e42\nmuster why 146557\n"
          "mpirun ./solver 2>&1 | tee run.log | muster why -"};
  const auto operands = command::parse_options(syntax, arguments);
  if (!operands) return command::complain(operands.error());
  if (operands->empty()) {
    return command::complain({.cause = "muster why needs something to read",
                              .remedy = "give it a job's logs, a job id, or - for stdin"});
  }
  auto rules = load_rules(rule_files);
  if (!rules) return command::complain(rules.error());
  if (operands->size() == 1 && !os::exists(operands->front())) {
    if (const auto exit_code = why_job(operands->front(), {*rules, !rule_files.empty(), as_json}))
      return *exit_code;
  }
  const auto verdict = diagnose(*operands, std::move(*rules));
  if (!verdict) return command::complain(verdict.error());
  fmt::print("{}", as_json ? Json(verdict::to_json(made_printable(*verdict))).text()
                           : verdict::render(*verdict));
  return 0;
}

}  // namespace muster::cli
