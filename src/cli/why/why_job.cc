#include "cli/why/why_job.h"

#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>

#include "cli/why/log_file.h"
#include "client/json.h"
#include "client/profile.h"
#include "command/session.h"
#include "model/script_end.h"
#include "model/spec_text.h"
#include "model/usage_advice.h"
#include "os/files.h"
#include "os/self.h"
#include "verdict/judge_job.h"
#include "verdict/log/diagnosis.h"

namespace muster::cli {
namespace {

using model::Cause;
using model::Job;
using verdict::Verdict;

std::string advice_for(const Job& job) {
  const std::string name = format_job_name(job.name);
  const model::ShortVerdict& seen = observed_verdict(job);
  const bool has_clue = job.attempt().has_clue;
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
    case Cause::kUnknown:
      return "ask who or what kills processes on its nodes";
    case Cause::kAppCrash:
    case Cause::kIllegalInstruction:
      return "start the program with muster run, which shows the stack of a crash";
    case Cause::kAppExit:
    case Cause::kCancelled:
    case Cause::kNone:
      return "";
    default:
      return "the job may not be to blame: muster requeue " + name;
  }
}

/// Nothing if a file may hold another job's lines: it was appended to, or has been written since.
std::optional<verdict::Reading> read_output(const Job& job, const verdict::log::Rules& rules,
                                            verdict::End end) {
  constexpr Duration kSlack = 2s;  // The keeper may add a line, and clocks differ.
  if (job.spec().append || job.restarts != 0 || job.name.index) return std::nullopt;
  verdict::log::Diagnosis diagnosis(rules);
  bool has_line_numbers = true;
  for (const std::string& path : client::output_files_of(job)) {
    std::error_code unused;
    if (!std::filesystem::is_regular_file(path, unused)) continue;
    if (os::modified_at(path) > job.ended.value_or(Instant{}) + kSlack) return std::nullopt;
    has_line_numbers &= read_job_output(path, 0, diagnosis);
  }
  verdict::Reading reading = diagnosis.reading(end);
  if (!has_line_numbers) drop_line_numbers(reading.verdict);
  return reading;
}

/// A script's status hides a program's failure behind `| tee`, or behind the command that follows.
std::optional<Verdict> error_in_completed(const Job& job, const verdict::log::Rules& rules) {
  const auto output = read_output(job, rules, verdict::End::kUnknown);
  if (!output || output->verdict.cause == Cause::kNone ||
      (output->verdict.cause == Cause::kUnknown && output->alarm != verdict::Alarm::kError))
    return std::nullopt;
  return Verdict{.cause = Cause::kNone,
                 .summary = fmt::format("{}its output shows: {}", model::kCompletedThough,
                                        output->verdict.headline()),
                 .advice = "if the job should fail then, begin its script with set -eo pipefail",
                 .evidence = output->verdict.evidence};
}

/// The verdict that was stored when the job ended, with all its parts.
Verdict judge_ended(const protocol::Explanation& explanation, const WhyOptions& options) {
  const Job& job = explanation.view.job;
  const model::ShortVerdict& observed = observed_verdict(job);
  std::optional<model::FirstFailure> failure = explanation.first_failure;
  model::ShortVerdict best = best_verdict(job);
  const bool is_own = number(job.user) == getuid() || getuid() == 0;
  if (is_own && !failure && best.cause == Cause::kNone &&
      job.state == model::JobState::kCompleted) {
    if (auto hidden = error_in_completed(job, options.rules)) return *hidden;
  }
  if (is_own && verdict::is_generic(observed.cause) && (!failure || options.has_own_rules)) {
    if (const auto output = read_output(job, options.rules, verdict::End::kFailed);
        output && output->verdict.cause != Cause::kUnknown) {
      const bool is_of_step = failure && failure->is_of_launch;
      failure = bounded(first_failure_of(observed, is_of_step ? failure : std::nullopt, *output));
      best = judge_by_first_failure(observed, *failure);
    }
  }
  Verdict verdict = failure ? failure->verdict : Verdict{};
  const std::string line = verdict.headline();
  const bool is_told =
      failure && contains(best.summary, verdict.last_words.empty() ? line : verdict.last_words);
  if (failure && !is_told) verdict.evidence.insert(verdict.evidence.begin(), {failure->text()});
  if (verdict.cause != best.cause) verdict.blame = verdict::blame_for_limit(best.cause);
  if (verdict.cause == Cause::kHang && failure->was_hung) verdict.blame = model::Blame::kUnknown;
  if (!is_told || verdict.advice.empty() || job.attempt().has_clue ||
      observed.cause == Cause::kOutOfMemory) {
    if (std::string own = advice_for(job); !own.empty()) verdict.advice = std::move(own);
  }
  if (is_told && failure->is_of_launch && !failure->was_hung && observed.cause == Cause::kTimeLimit)
    verdict.advice += "; if that step does not matter, " + advice_for(job);
  verdict.cause = best.cause;
  verdict.summary = best.summary;
  verdict.last_words.clear();
  return verdict;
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

/// Nothing unless the job is running, and is ours to look into.
std::optional<verdict::Assessment> look_into(client::Client& cluster, const Job& job) {
  if (job.state != model::JobState::kRunning || !job.attempt().is_launched) return std::nullopt;
  auto found = client::assess_job(cluster, job.id);
  if (found) return std::move(*found);
  if (found.error().kind == Error::Kind::kNotAllowed) return std::nullopt;
  return verdict::Assessment{
      .bottleneck = verdict::Bottleneck::kUnknown,
      .verdict = {.notes = {"it could not be sampled: " + found.error().text()}}};
}

Verdict judge_unfinished(const protocol::JobView& view,
                         const std::optional<verdict::Assessment>& found) {
  constexpr Duration kTimeToSettle = 20s;
  if (!found) return {.summary = view.reason};
  Verdict verdict = bounded(found->verdict);
  if (!view.reason.empty())
    verdict.summary = view.reason + (verdict.summary.empty() ? "" : "; " + verdict.summary);
  if (!verdict.advice.empty() && elapsed(view.job.attempt(), os::now()) < kTimeToSettle)
    verdict.notes.emplace_back("it has only just started, and may still be setting up");
  return verdict;
}

Verdict judge(const protocol::Explanation& explanation,
              const std::optional<verdict::Assessment>& found, const WhyOptions& options) {
  const Job& job = explanation.view.job;
  Verdict verdict = is_over(job.state) ? judge_ended(explanation, options)
                                       : judge_unfinished(explanation.view, found);
  if (const std::string used = usage_line(job, os::now()); !used.empty())
    verdict.notes.push_back("it " + used);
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

std::optional<int> why_job(const std::string& operand, const WhyOptions& options) {
  const auto name = command::parse_job_operand(operand);
  if (!name) return std::nullopt;
  auto cluster = command::open_cluster();
  if (!cluster || !cluster->exists()) return std::nullopt;
  const auto explanation = cluster->call(protocol::Explain{*name});
  if (!explanation && cluster->location().is_personal()) return std::nullopt;
  if (!explanation) return command::give_up(*cluster, explanation.error());

  const auto found = look_into(*cluster, explanation->view.job);
  const Verdict verdict = judge(*explanation, found, options);
  if (!options.as_json) {
    std::string text = verdict::render(verdict);
    constexpr std::string_view kNoCause = " [none]\n";
    if (verdict.cause == Cause::kNone) text.replace(text.find(kNoCause), kNoCause.size(), "\n");
    fmt::print("{}", text);
    return 0;
  }
  Json::Object json = verdict::to_json(verdict);
  json.emplace_back("bottleneck", found ? Json(label(found->bottleneck)) : Json());
  json.emplace_back("ranks", found ? found->ranks : std::vector<std::uint32_t>{});
  json.emplace_back("expected_start", time_or_null(explanation->expected_start));
  json.emplace_back("waits_for", client::names_of(explanation->waits_for));
  json.emplace_back("job", client::to_json(explanation->view, os::now()));
  fmt::print("{}", Json(std::move(json)).text());
  return 0;
}

}  // namespace muster::cli
