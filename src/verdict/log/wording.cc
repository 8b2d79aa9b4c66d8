#include "verdict/log/wording.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "base/host_list.h"

namespace muster::verdict::log {
namespace {

constexpr std::size_t kMaxListBytes = 48;
constexpr std::string_view kDigits = "0123456789";

std::string folded(const std::set<std::string>& hosts) {
  return fold_hosts(Strings(hosts.begin(), hosts.end()));
}

/// The folded list, or where that is too long, the span of it: "node1-[002-127]-...".
std::string outline(const std::set<std::string>& hosts) {
  std::string list = folded(hosts);
  if (hosts.size() == 1 || list.size() <= kMaxListBytes) return list;
  const std::string& first = *hosts.begin();
  const std::string& last = *hosts.rbegin();
  const auto shared =
      static_cast<std::size_t>(std::ranges::mismatch(first, last).in1 - first.begin());
  const std::size_t stem = first.substr(0, shared).find_last_not_of(kDigits) + 1;
  const std::size_t end = std::min(first.find_first_not_of(kDigits, stem), first.size());
  const bool is_numbered =
      end > stem && std::ranges::all_of(hosts, [&](const std::string& host) {
        return std::min(host.find_first_not_of(kDigits, stem), host.size()) == end;
      });
  if (!is_numbered) return fmt::format("{} and {} more", first, hosts.size() - 1);
  const std::string span =
      fmt::format("{}[{}-{}]", first.substr(0, stem), first.substr(stem, end - stem),
                  last.substr(stem, end - stem));
  return end == first.size() ? "some of " + span : fmt::format("{}{}...", span, first[end]);
}

std::string where(const RanksAndHosts& involved) {
  return involved.hosts.empty() ? "" : " on " + outline(involved.hosts);
}

std::string who(const Finding& finding, const RanksAndHosts& involved) {
  const std::size_t hosts = involved.hosts.size();
  const std::string& subject = finding.rule->subject;
  if (subject == "host") {
    if (hosts < 2) return hosts == 0 ? "a node" : *involved.hosts.begin();
    return fmt::format("{} nodes ({})", hosts, outline(involved.hosts));
  }
  if (!subject.empty()) {
    if (hosts < 2)
      return fmt::format("{} {}{}", hosts == 0 ? "a" : "the", subject, where(involved));
    const std::string plural =
        subject.ends_with('y') ? subject.substr(0, subject.size() - 1) + "ies" : subject + "s";
    return fmt::format("{} {}{}", hosts, plural, where(involved));
  }
  const std::size_t ranks = involved.ranks.size();
  if (ranks == 0) return (hosts > 1 ? "processes" : "a process") + where(involved);
  const std::string list =
      fold_numbers(std::vector<std::uint32_t>(involved.ranks.begin(), involved.ranks.end()));
  if (ranks == 1) return fmt::format("rank {}{}", list, where(involved));
  if (list.size() > kMaxListBytes / 3) return fmt::format("{} ranks{}", ranks, where(involved));
  return fmt::format("ranks {}{}", list, where(involved));
}

std::string_view usual_advice(Cause cause) {
  switch (cause) {
    case Cause::kNone:
      return "";
    case Cause::kUnknown:
      return "the cause is not in this text; collect the job's whole stdout and stderr, its "
             "accounting record (sacct -j, qstat -xf or bjobs -l) and dmesg from its nodes, or "
             "run it under muster run, which records which rank failed first";
    case Cause::kAppCrash:
      return "build with -g and -fsanitize=address (-fcheck=all for Fortran), and run it again";
    case Cause::kAppAbort:
    case Cause::kAppExit:
      return kAdviceOnSilence;
    case Cause::kIllegalInstruction:
      return "rebuild for the oldest CPU that the job can land on (no -march=native or -xHost on a "
             "login node), or ask for nodes of the kind that it was built on";
    case Cause::kOutOfMemory:
      return "ask for more memory, or run fewer ranks on each node";
    case Cause::kTimeLimit:
      return "ask for more time, or write checkpoints and restart; if the output had long stopped, "
             "look for a hang";
    case Cause::kCancelled:
      return "if you did not cancel it, the accounting record says who did";
    case Cause::kPreempted:
      return "submit it again, with checkpoints, or to a queue that is not preempted";
    case Cause::kNodeFailure:
      return "submit it again without that node, and tell the administrators";
    case Cause::kLaunchConnect:
      return "check names, firewalls and password-free log-in between the hosts, or run it with "
             "spares (muster run --spares K), which replaces hosts that do not answer";
    case Cause::kMissingLibrary:
      return "load in the job the modules that the program was built with, and check with ldd on a "
             "compute node";
    case Cause::kMissingProgram:
      return "check the path, its permissions and its #! line, and that the compute nodes see it";
    case Cause::kMpiMismatch:
      return "start the program with the launcher of the MPI that it was built with, or give srun "
             "the matching --mpi= (see srun --mpi=list)";
    case Cause::kTooFewSlots:
      return "start fewer ranks, or ask the scheduler for as many as you start";
    case Cause::kFabric:
      return "run it again on other nodes; if it recurs, send the administrators these lines and "
             "the job's node list";
    case Cause::kSharedMemory:
      return "check df /dev/shm and ipcs on the node for space and for what dead jobs left; in a "
             "container, raise --shm-size";
    case Cause::kResourceLimit:
      return "print ulimit -a inside a job, and raise that limit or ask the administrators to";
    case Cause::kDiskFull:
      return "free some space or write elsewhere; check quotas on both bytes and files";
    case Cause::kFilesystem:
      return "run it again, and give the administrators the time, the node and the path";
    case Cause::kGpu:
      return "run it again on another node: if the error follows the program, try "
             "compute-sanitizer; if it stays with the GPU, tell the administrators";
    case Cause::kHang:
      return "look for the rank that never reached the collective; muster run --hang-after shows "
             "where each rank waits";
  }
  return "";
}

}  // namespace

bool abridges_hosts(const RanksAndHosts& involved) {
  return involved.hosts.size() > 1 && folded(involved.hosts).size() > kMaxListBytes;
}

std::string fill_in(std::string_view sentence, const Finding& finding,
                    const RanksAndHosts& involved) {
  std::string text(sentence);
  // A clause in <angle brackets> is there only for the sake of {what}.
  if (const std::size_t open = text.find('<'), close = text.find('>', open); close != text.npos) {
    const std::string clause = text.substr(open + 1, close - open - 1);
    if (contains(clause, "{what}"))
      text.replace(open, clause.size() + 2, finding.what.empty() ? "" : clause);
  }
  replace_all(text, "{who}", who(finding, involved));
  replace_all(text, "{where}", where(involved));
  replace_all(text, "{what}", finding.what);
  return text;
}

std::string describe(const Finding& finding, const RanksAndHosts& involved) {
  if (!finding.status) return fill_in(finding.rule->says, finding, involved);
  std::string text = fmt::format("{} {}", who(finding, involved), finding.status->text());
  const bool is_plural = involved.ranks.size() > 1 || involved.hosts.size() > 1;
  if (is_plural) replace_all(text, " was ", " were ");
  if (finding.cause == Cause::kMissingProgram)
    text += ", a shell's code for a command that cannot be run";
  return text;
}

std::string advise_on(const LastWords& words) {
  if (words.alarm == Alarm::kNone) return kAdviceOnSilence;
  if (!words.raised_at.empty()) return "it was raised at " + words.raised_at;
  return "the program reported this itself, so check the input, options or files that it names";
}

std::string advise(const Finding& finding, const RanksAndHosts& involved, const LogFile& file) {
  const bool is_signal = finding.cause == Cause::kAppCrash && finding.rule->advice.empty();
  if (is_signal && file.names_interpreter) return kAdviceUnderInterpreter;
  if (finding.role == Role::kKilled) {
    return "SIGKILL comes from the kernel when memory runs out, from the scheduler, or from a "
           "launcher that saw another rank leave: collect the job's accounting record "
           "(sacct -j ID -o State,MaxRSS,ReqMem) and dmesg from the node";
  }
  if (finding.status && finding.status->signal == SIGBUS) {
    return "SIGBUS also comes when /dev/shm is full, or the program's file changes while it runs; "
           "rule those out, then build with -g and run it again";
  }
  if (finding.rule->advice.empty()) {
    return fmt::format(
        "{}{}", is_signal && file.has_stack_trace ? "find the line from the stack trace, or " : "",
        usual_advice(finding.cause));
  }
  return fill_in(finding.rule->advice, finding, involved);
}

}  // namespace muster::verdict::log
