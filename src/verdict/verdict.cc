#include "verdict/verdict.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace muster::verdict {
namespace {

struct CauseFacts {
  Cause cause;

  Blame blame;
};

constexpr auto kCauses = std::to_array<CauseFacts>({
    {Cause::kNone, Blame::kNobody},
    {Cause::kUnknown, Blame::kUnknown},
    {Cause::kAppCrash, Blame::kProgram},
    {Cause::kAppAbort, Blame::kProgram},
    {Cause::kAppExit, Blame::kProgram},
    {Cause::kIllegalInstruction, Blame::kProgram},
    {Cause::kOutOfMemory, Blame::kRequest},
    {Cause::kTimeLimit, Blame::kRequest},
    {Cause::kCancelled, Blame::kNobody},
    {Cause::kPreempted, Blame::kNobody},
    {Cause::kNodeFailure, Blame::kMachine},
    {Cause::kLaunchConnect, Blame::kMachine},
    {Cause::kMissingLibrary, Blame::kRequest},
    {Cause::kMissingProgram, Blame::kRequest},
    {Cause::kMpiMismatch, Blame::kRequest},
    {Cause::kTooFewSlots, Blame::kRequest},
    {Cause::kFabric, Blame::kMachine},
    {Cause::kSharedMemory, Blame::kMachine},
    {Cause::kResourceLimit, Blame::kMachine},
    {Cause::kDiskFull, Blame::kMachine},
    {Cause::kFilesystem, Blame::kMachine},
    {Cause::kGpu, Blame::kUnknown},
    {Cause::kHang, Blame::kProgram},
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

std::string_view label(Blame blame) {
  switch (blame) {
    case Blame::kNobody:
      return "nobody";
    case Blame::kUnknown:
      return "unknown";
    case Blame::kProgram:
      return "program";
    case Blame::kRequest:
      return "request";
    case Blame::kMachine:
      return "machine";
  }
  return "unknown";
}

std::vector<Cause> all_causes() {
  std::vector<Cause> causes;
  causes.reserve(kCauses.size());
  for (const CauseFacts& facts : kCauses) causes.push_back(facts.cause);
  return causes;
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
