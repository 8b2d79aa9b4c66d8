#include "cli/why/why_job.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/cluster/commands.h"
#include "cli/why/log_file.h"
#include "client/json.h"
#include "command/session.h"
#include "model/spec_text.h"
#include "os/files.h"
#include "os/self.h"
#include "verdict/log/diagnosis.h"

namespace muster::cli {
namespace {

using model::Cause;
using model::Job;
using verdict::Verdict;

bool explains(const Verdict& verdict) {
  return verdict.cause != Cause::kNone && verdict.cause != Cause::kUnknown;
}

/// A pipe would hang us. A missing file counts as safe, since opening it gives the error.
bool is_safe_to_open(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) != 0 || S_ISREG(status.st_mode);
}

std::string advice_for(const Job& job) {
  const std::string name = format_job_name(job.name);
  const model::ShortVerdict& seen = observed_verdict(job);
  // A node's checks have added what they found.
  const bool has_clue = contains(seen.summary, "; ");
  switch (seen.cause) {
    case Cause::kTimeLimit:
      if (has_clue) return "that may have held it up; if so: muster requeue " + name;
      return "ask for more --time, or save the work at the signal of --warn";
    case Cause::kResourceLimit:
      return "start fewer processes and threads, or ask for more CPUs, which raises that limit";
    case Cause::kOutOfMemory:
      if (resources_of(job.attempt()).memory_mib == 0)
        return "ask for what it needs with --mem: a job that asks for none is the first to be "
               "killed";
      return "ask for more --mem, or spread it over more nodes";
    case Cause::kNodeFailure:
      return "the job is not to blame: muster requeue " + name;
    case Cause::kFilesystem:
      if (has_clue) return "the job may not be to blame: muster requeue " + name;
      return "work in a directory that the nodes share";
    case Cause::kCancelled:
    case Cause::kNone:
      return "";
    default:
      return "read its output: muster logs " + name;
  }
}

std::string tail_of(const std::string& path) {
  constexpr off_t kTailBytes = 256 * kKiB;
  const auto file = is_safe_to_open(path) ? os::open_file(path, O_RDONLY) : Result<os::Fd>();
  if (!file || !*file) return "";
  if (lseek(file->get(), -kTailBytes, SEEK_END) < 0) lseek(file->get(), 0, SEEK_SET);
  std::string tail;
  while (tail.size() < kTailBytes && os::read_some(file->get(), tail) == os::ReadStatus::kData) {
  }
  return tail;
}

/// One part, such as "stack:", of what `muster run` printed under this verdict. No rule for logs
/// reads those lines.
Strings part_under(std::string_view summary, std::string_view part, std::string_view log) {
  constexpr std::size_t kCompared = 60;  // A summary from a log may have been cut short.
  const std::size_t at = log.rfind(fmt::format("muster: {}", summary.substr(0, kCompared)));
  if (at == std::string_view::npos) return {};
  const std::string first = fmt::format("  {:<10}", part);
  const std::string indent(first.size(), ' ');
  Strings lines;
  for (const std::string_view line : split(cut(log.substr(at), '\n').second, '\n')) {
    if (line.starts_with(lines.empty() ? first : indent)) {
      lines.push_back(printable(line.substr(first.size())));
    } else if (!lines.empty() || !line.starts_with("  ")) {
      break;
    }
  }
  return lines;
}

/// Muster's own verdict is used, unless it says only how the script exited.
Verdict judge_ended(const Job& job, const verdict::log::Rules& site_rules) {
  const model::ShortVerdict& best = best_verdict(job);
  Verdict own{.cause = best.cause, .summary = best.summary, .advice = advice_for(job)};
  const Cause seen = observed_verdict(job).cause;
  if (seen != Cause::kAppExit && seen != Cause::kAppCrash && seen != Cause::kIllegalInstruction)
    return own;

  verdict::log::Diagnosis diagnosis(site_rules);
  for (const std::string& path : client::output_files_of(job)) {
    const auto read = is_safe_to_open(path) ? read_log(path, diagnosis, own.notes) : Result<void>();
    if (!read) own.notes.push_back(read.error().text());
  }
  Verdict from_log = diagnosis.verdict();
  if (!explains(from_log)) return own;
  const std::string tail = tail_of(client::output_files_of(job).back());
  from_log.stack = part_under(from_log.summary, "stack:", tail);
  if (const Strings advice = part_under(from_log.summary, "next:", tail); !advice.empty())
    from_log.advice = join(advice, " ");
  from_log.notes.insert(from_log.notes.end(), own.notes.begin(), own.notes.end());
  return from_log;
}

std::string list_of(const model::JobNames& names) {
  constexpr std::size_t kMostNamed = 12;
  Strings texts;
  for (const model::JobName& name : std::span(names).first(std::min(names.size(), kMostNamed))) {
    texts.push_back(format_job_name(name));
  }
  return join(texts, ", ") +
         (names.size() > kMostNamed ? fmt::format(" and {} more", names.size() - kMostNamed) : "");
}

Verdict judge(const protocol::Explanation& explanation, const verdict::log::Rules& site_rules) {
  const Job& job = explanation.view.job;
  Verdict verdict = is_over(job.state) ? judge_ended(job, site_rules)
                                       : Verdict{.summary = explanation.view.reason};
  verdict.summary = client::headline(job, verdict.summary);
  verdict.evidence.push_back(
      {format_local(job.submitted) + " submitted by " + client::name_of(job.user)});
  for (const protocol::HistoryLine& event : explanation.history)
    verdict.evidence.push_back({format_local(event.at) + " " + event.text});
  if (const auto& names = explanation.waits_for; !names.empty()) {
    verdict.notes.push_back(
        fmt::format("it waits for job{} {}", names.size() == 1 ? "" : "s", list_of(names)));
  }
  if (const auto start = explanation.expected_start) {
    const Duration left =
        std::chrono::ceil<std::chrono::seconds>(std::max(*start - os::now(), 0ms));
    verdict.notes.push_back(fmt::format("it is expected to start at {}, in {}",
                                        format_local(*start), format_duration(left)));
  }
  verdict.notes.insert(verdict.notes.end(), explanation.details.begin(), explanation.details.end());
  return verdict;
}

}  // namespace

std::optional<int> why_job(const std::string& operand, const verdict::log::Rules& site_rules,
                           bool as_json) {
  const auto name = command::parse_job_operand(operand);
  if (!name) return std::nullopt;
  auto cluster = command::open_cluster();
  if (!cluster || !cluster->exists()) return std::nullopt;
  const auto explanation = cluster->call(protocol::Explain{*name});
  if (!explanation && cluster->location().is_personal()) return std::nullopt;
  if (!explanation) return command::give_up(*cluster, explanation.error());

  const Verdict verdict = judge(*explanation, site_rules);
  if (!as_json) {
    std::string text = render(verdict);
    constexpr std::string_view kNoCause = " [none]\n";
    if (verdict.cause == Cause::kNone) text.replace(text.find(kNoCause), kNoCause.size(), "\n");
    fmt::print("{}", text);
    return 0;
  }
  Json::Object json = to_json(verdict);
  json.emplace_back("expected_start", time_or_null(explanation->expected_start));
  json.emplace_back("waits_for", client::names_of(explanation->waits_for));
  json.emplace_back("job", client::to_json(explanation->view, os::now()));
  fmt::print("{}", Json(std::move(json)).text());
  return 0;
}

/// Prints the cause and the summary, for a keeper, if the ends of the files give one.
int cluster_read_log(const Strings& paths) {
  std::string text;
  for (const std::string& path : paths) text += tail_of(path) + "\n";
  if (trim(text).empty()) return 0;
  const Verdict verdict = verdict::log::diagnose_text(text);
  if (explains(verdict)) fmt::print("{} {}\n", label(verdict.cause), printable(verdict.summary));
  return 0;
}

}  // namespace muster::cli
