#include "verdict/verdict.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace muster::verdict {
namespace {

struct CauseFacts {
  Cause cause;
  std::string_view label;
  Blame blame;
};

constexpr auto kCauses = std::to_array<CauseFacts>({
    {Cause::kNone, "none", Blame::kNobody},
    {Cause::kUnknown, "unknown", Blame::kUnknown},
    {Cause::kAppCrash, "app-crash", Blame::kProgram},
    {Cause::kAppAbort, "app-abort", Blame::kProgram},
    {Cause::kAppExit, "app-exit", Blame::kProgram},
    {Cause::kIllegalInstruction, "illegal-instruction", Blame::kProgram},
    {Cause::kOutOfMemory, "out-of-memory", Blame::kRequest},
    {Cause::kTimeLimit, "time-limit", Blame::kRequest},
    {Cause::kCancelled, "cancelled", Blame::kNobody},
    {Cause::kPreempted, "preempted", Blame::kNobody},
    {Cause::kNodeFailure, "node-failure", Blame::kMachine},
    {Cause::kLaunchConnect, "launch-connect", Blame::kMachine},
    {Cause::kMissingLibrary, "missing-library", Blame::kRequest},
    {Cause::kMissingProgram, "missing-program", Blame::kRequest},
    {Cause::kMpiMismatch, "mpi-mismatch", Blame::kRequest},
    {Cause::kTooFewSlots, "too-few-slots", Blame::kRequest},
    {Cause::kFabric, "fabric", Blame::kMachine},
    {Cause::kSharedMemory, "shared-memory", Blame::kMachine},
    {Cause::kResourceLimit, "resource-limit", Blame::kMachine},
    {Cause::kDiskFull, "disk-full", Blame::kMachine},
    {Cause::kFilesystem, "filesystem", Blame::kMachine},
    {Cause::kGpu, "gpu", Blame::kUnknown},
    {Cause::kHang, "hang", Blame::kProgram},
});

const CauseFacts& facts_of(Cause cause) {
  return *std::ranges::find(kCauses, cause, &CauseFacts::cause);
}

/// "app-crash, the program's fault".
std::string tag(const Verdict& verdict) {
  const Blame blame = blame_of(verdict);
  if (blame == Blame::kNobody || blame == Blame::kUnknown) return std::string(label(verdict.cause));
  return fmt::format("{}, the {}'s fault", label(verdict.cause), label(blame));
}

std::string with_place(const Evidence& evidence) {
  if (evidence.line == 0) return evidence.text;
  return fmt::format("{}:{}: {}", evidence.file, evidence.line, evidence.text);
}

void append_section(std::string& text, std::string_view heading, const Strings& lines) {
  for (const std::string& line : lines) {
    text += fmt::format("  {:<10}{}\n", heading, printable(line));
    heading = "";
  }
}

}  // namespace

Blame blame_of(const Verdict& verdict) {
  return verdict.blame.value_or(usual_blame(verdict.cause));
}

Strings hosts_at_fault(const Verdict& verdict) {
  return verdict.hosts.empty() && verdict.host ? Strings{*verdict.host} : verdict.hosts;
}

std::string_view label(Cause cause) { return facts_of(cause).label; }

std::string_view label(Blame blame) {
  constexpr std::array kLabels{"nobody", "unknown", "program", "request", "machine"};
  return kLabels.at(static_cast<std::size_t>(blame));
}

std::optional<Cause> parse_cause(std::string_view label) {
  const auto* found = std::ranges::find(kCauses, label, &CauseFacts::label);
  return found == kCauses.end() ? std::nullopt : std::optional(found->cause);
}

Blame usual_blame(Cause cause) { return facts_of(cause).blame; }

std::string render(const Verdict& verdict) {
  std::string text = fmt::format("muster: {} [{}]\n", printable(verdict.summary), tag(verdict));
  Strings evidence;
  for (const Evidence& item : verdict.evidence) evidence.push_back(with_place(item));
  append_section(text, "stack:", verdict.stack);
  append_section(text, "evidence:", evidence);
  append_section(text, "fallout:", verdict.fallout);
  append_section(text, "note:", verdict.notes);
  if (!verdict.advice.empty()) append_section(text, "next:", {verdict.advice});
  return text;
}

Json::Object to_json(const Verdict& verdict) {
  Json::Array evidence;
  for (const Evidence& item : verdict.evidence) {
    const bool from_log = item.line != 0;
    evidence.emplace_back(Json::Object{{"text", item.text},
                                       {"file", from_log ? Json(item.file) : Json()},
                                       {"line", from_log ? Json(item.line) : Json()}});
  }
  Strings replaced;
  Json::Object reasons;
  for (const auto& [host, reason] : verdict.replaced_hosts) {
    replaced.push_back(host);
    reasons.emplace_back(host, reason);
  }
  return {
      {"cause", label(verdict.cause)},
      {"blame", label(blame_of(verdict))},
      {"rank", verdict.rank},
      {"host", verdict.host},
      {"hosts", hosts_at_fault(verdict)},
      {"summary", verdict.summary},
      {"advice", verdict.advice},
      {"evidence", evidence},
      {"stack", verdict.stack},
      {"fallout", verdict.fallout},
      {"notes", verdict.notes},
      {"replaced_hosts", replaced},
      {"replaced_because", reasons},
  };
}

}  // namespace muster::verdict
