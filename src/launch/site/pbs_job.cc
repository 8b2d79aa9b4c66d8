#include <fmt/core.h>
#include <sys/stat.h>

#include <ctime>

#include "base/host_list.h"
#include "launch/site/enclosing_job.h"
#include "os/command.h"
#include "os/files.h"

namespace muster::launch {
namespace {

/// The node file is written a little before the job's clock starts, and a prologue may run between.
constexpr std::time_t kClockSlackSeconds = 5;

class PbsJob final : public EnclosingJob {
 public:
  explicit PbsJob(Environment environment)
      : environment_(std::move(environment)), node_file_(value_of(environment_, "PBS_NODEFILE")) {}

  std::string name() const override {
    return std::string(trim(fmt::format("PBS job {}", value_of(environment_, "PBS_JOBID"))));
  }

  Result<Allocation> allocation() const override {
    auto hosts = os::read_file(node_file_).and_then([this](const std::string& text) {
      return model::mentions_in_file(text, node_file_);
    });
    if (!hosts && hosts.error().place.empty()) {
      hosts.error().remedy = "PBS_NODEFILE names it; unset that outside a PBS job";
    }
    if (!hosts) return fail(hosts.error());
    for (model::Host& line : *hosts) line.slots = std::max(line.slots, 1U);
    Allocation found{*hosts, merge_repeats(*hosts, model::BareLine::kOneSlot)};
    // Without mpiprocs, the node file has a line for each chunk, however many CPUs that has.
    const auto threads = parse_integer<std::uint16_t>(value_of(environment_, "NCPUS"));
    if (threads <= 1) return found;
    const auto granted = granted_cpus();
    for (model::Host& host : found.cpus) {
      // Where the server cannot be asked, each line is taken to be like the first.
      const auto own = granted.find(std::string(short_host_name(host.name)));
      host.slots = std::clamp(own != granted.end() ? own->second : host.slots * *threads,
                              host.slots, model::kMaxSlotsPerHost);
    }
    found.has_idle_cpus = found.cpus.size() == hosts->size();
    return found;
  }

  bool tracks_by_session() const override { return true; }

  std::unique_ptr<Bootstrap> bootstrap() const override {
    if (!os::find_program("pbsdsh", search_path_of(environment_))) return nullptr;
    const std::string text = as_plain_text(os::read_or_empty(node_file_));
    const auto lines = words(text);
    return pbsdsh({lines.begin(), lines.end()}, environment_);
  }

  std::optional<verdict::Cause> reason_for_end() const override {
    // Only TORQUE tells a job its limit.
    const auto limit = parse_integer<std::time_t>(value_of(environment_, "PBS_WALLTIME"));
    struct stat status {};
    const bool is_over = limit && stat(node_file_.c_str(), &status) == 0 &&
                         std::time(nullptr) + kClockSlackSeconds >= status.st_mtime + *limit;
    return is_over ? std::optional(verdict::Cause::kTimeLimit) : std::nullopt;
  }

  Result<void> requeue_without(const Strings&, std::uint32_t) const override {
    return fail({.cause = "PBS lets no ordinary user requeue a job away from given nodes"});
  }

 private:
  /// By short host name, from the server's "exec_host = n1/0*32+n2/0*32". Empty if it does not say.
  std::map<std::string, std::uint32_t> granted_cpus() const {
    const auto result = os::run_command(
        {.arguments = {"qstat", "-f", std::string(value_of(environment_, "PBS_JOBID"))},
         .environment = environment_},
        3s);
    std::string record = result ? result->output : "";
    replace_all(record, "\n\t", "");
    constexpr std::string_view kKey = " exec_host = ";
    const std::size_t at = record.find(kKey);
    if (at == std::string::npos) return {};
    std::map<std::string, std::uint32_t> cpus;
    for (const auto chunk :
         split(cut(std::string_view(record).substr(at + kKey.size()), '\n').first, '+')) {
      cpus[std::string(short_host_name(cut(chunk, '/').first))] +=
          parse_integer<std::uint32_t>(cut(chunk, '*').second).value_or(1);
    }
    return cpus;
  }

  Environment environment_;
  std::string node_file_;
};

}  // namespace

std::unique_ptr<EnclosingJob> pbs_job(Environment environment) {
  return std::make_unique<PbsJob>(std::move(environment));
}

}  // namespace muster::launch
