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

constexpr std::size_t kIndent = 12;  // Of the text beside a heading.

void append_section(std::string& text, std::string_view heading, const Strings& lines) {
  for (const std::string& line : lines) {
    text += fmt::format("  {:<{}}{}\n", heading, kIndent - 2, printable(line));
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

std::vector<Cause> all_causes() {
  std::vector<Cause> causes;
  causes.reserve(kCauses.size());
  for (const CauseFacts& facts : kCauses) causes.push_back(facts.cause);
  return causes;
}

bool is_generic(Cause cause) {
  return cause == Cause::kAppExit || cause == Cause::kAppAbort || cause == Cause::kAppCrash;
}

std::optional<Blame> blame_for_limit(Cause cause) {
  if (cause == Cause::kResourceLimit) return Blame::kRequest;
  if (cause == Cause::kDiskFull || cause == Cause::kSharedMemory) return Blame::kUnknown;
  return std::nullopt;
}

Blame usual_blame(Cause cause) { return facts_of(cause).blame; }

std::string render(const Verdict& verdict) {
  std::string text = fmt::format("muster: {} [{}]\n", printable(verdict.headline()), tag(verdict));
  Strings evidence;
  for (const Evidence& item : verdict.evidence) evidence.push_back(with_place(item));
  append_section(text, "stack:", verdict.stack);
  append_section(text, "evidence:", evidence);
  append_section(text, "fallout:", verdict.fallout);
  append_section(text, "note:", verdict.notes);
  if (!verdict.advice.empty()) append_section(text, "next:", {verdict.advice});
  return text;
}

std::optional<Verdict> parse_rendered(std::string_view text) {
  constexpr std::string_view kPrefix = "muster: ";
  const auto [first, rest] = cut(text, '\n');
  const std::size_t open = first.rfind(" [");
  if (!first.starts_with(kPrefix) || open == first.npos || open < kPrefix.size())
    return std::nullopt;
  const auto [cause_label, fault] = cut(cut(first.substr(open + 2), ']').first, ',');
  const auto cause = from_label<Cause>(cause_label);
  if (!cause) return std::nullopt;

  Verdict verdict{.cause = *cause,
                  .summary = std::string(first.substr(kPrefix.size(), open - kPrefix.size()))};
  const Blame blame =
      from_label<Blame>(cut(cut(trim(fault), ' ').second, '\'').first).value_or(Blame::kUnknown);
  if (usual_blame(*cause) != blame && usual_blame(*cause) != Blame::kNobody) verdict.blame = blame;
  // A summary of how a program ended has no colon of its own.
  if (const std::size_t colon = verdict.summary.find(": ");
      is_generic(*cause) && colon != text.npos) {
    verdict.last_words = verdict.summary.substr(colon + 2);
    verdict.summary.resize(colon);
  }
  std::string_view heading;
  for (const std::string_view line : split(rest, '\n')) {
    if (!line.starts_with("  ") || line.size() <= kIndent) break;
    if (const std::string_view own = trim(line.substr(0, kIndent)); !own.empty()) heading = own;
    std::string item(trim(line.substr(kIndent)));
    if (heading == "stack:") verdict.stack.push_back(item);
    if (heading == "evidence:") verdict.evidence.push_back({item});
    if (heading == "fallout:") verdict.fallout.push_back(item);
    if (heading == "note:") verdict.notes.push_back(item);
    if (heading == "next:") verdict.advice = item;
  }
  return verdict;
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
      {"summary", verdict.headline()},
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
