#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <variant>
#include <vector>

#include "base/ids.h"
#include "base/units.h"

namespace muster::farm {

/// One job that the farm submits to get nodes.
enum class AllocationId : std::uint32_t {};

/// Decides when to submit an allocation, when to cancel one, and when to stop trying. It does no
/// I/O and reads no clock. Late and repeated events change nothing.
class AllocationPolicy {
 public:
  /// So many allocations in a row may be refused, or end without finishing a task.
  static constexpr std::uint32_t kMaxFailures = 5;
  static constexpr Duration kIdleLimit = 10s;

  struct Submit {
    AllocationId id;
  };
  struct Cancel {
    AllocationId id;
  };
  using Effect = std::variant<Submit, Cancel>;

  explicit AllocationPolicy(std::uint32_t most_at_once) : most_at_once_(most_at_once) {}

  void on_accepted(AllocationId id);
  void on_refused(AllocationId id);
  void on_node_joined(AllocationId id, std::uint32_t slots);
  void on_task_ended(AllocationId id);

  /// It has left the queue, or its last node has gone. Says whether it counts as a failure.
  bool on_ended(AllocationId id);

  /// `waiting_slots` is the work that has no host, and `busy` the allocations that have some.
  [[nodiscard]] std::vector<Effect> advance(Duration now, std::uint64_t waiting_slots,
                                            const std::set<AllocationId>& busy);

  bool has_stopped() const { return failures_ >= kMaxFailures; }

  /// It has stopped, and has nothing left that could bring a node.
  bool is_hopeless() const { return has_stopped() && live_.empty(); }

 private:
  enum class State : std::uint8_t { kSubmitting, kQueued, kRunning };

  struct Allocation {
    State state = State::kSubmitting;
    std::uint64_t slots = 0;
    bool was_of_use = false;
    Duration last_busy{};
  };

  void back_off();

  std::uint32_t most_at_once_;
  std::map<AllocationId, Allocation> live_;
  std::uint32_t submitted_ = 0;
  std::uint64_t usual_slots_ = 1;
  std::uint32_t failures_ = 0;
  std::uint32_t setbacks_ = 0;  ///< Failures, and refusals that may only mean a full queue.
  bool has_ever_worked_ = false;
  Duration now_{};
  Duration next_submission_{};
};

}  // namespace muster::farm
