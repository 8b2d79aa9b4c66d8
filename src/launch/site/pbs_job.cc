#include <fmt/core.h>
#include <sys/stat.h>

#include <ctime>

#include "launch/site/enclosing_job.h"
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
      return model::parse_host_file(text, node_file_, model::BareLine::kOneSlot);
    });
    if (!hosts && hosts.error().place.empty()) {
      hosts.error().remedy = "PBS_NODEFILE names it; unset that outside a PBS job";
    }
    return hosts.map([](const model::Hosts& all) { return Allocation{all, all}; });
  }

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
  Environment environment_;
  std::string node_file_;
};

}  // namespace

std::unique_ptr<EnclosingJob> pbs_job(Environment environment) {
  return std::make_unique<PbsJob>(std::move(environment));
}

}  // namespace muster::launch
