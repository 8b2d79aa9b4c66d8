#pragma once

#include <compare>
#include <cstdint>
#include <type_traits>

#include "base/fields.h"

namespace muster {

/// A host's position in the list that a launch was given.
enum class HostId : std::uint32_t {};

/// One attempt to start a shepherd. A host that is retried has several, of which one at most lives.
enum class ShepherdId : std::uint32_t {};

/// An MPI_COMM_WORLD. The launch makes world 0, and each MPI_Comm_spawn another.
enum class WorldId : std::uint32_t {};

/// A task's position in a farm's list.
enum class TaskId : std::uint32_t {};

enum class Rank : std::uint32_t {};

/// Names a batch job or a whole array. An array's elements have the ids that follow its own.
enum class JobId : std::uint64_t {};

enum class UserId : std::uint32_t {};

/// Stands for all the ranks of a world.
inline constexpr Rank kEveryRank{UINT32_MAX};

struct ProcessId {
  WorldId world{};
  Rank rank{};
  friend auto operator<=>(const ProcessId&, const ProcessId&) = default;
  MUSTER_FIELDS({1, world}, {2, rank})
};

template <class Id>
requires std::is_enum_v<Id>
constexpr auto number(Id id) { return static_cast<std::underlying_type_t<Id>>(id); }

constexpr JobId next(JobId id) { return JobId{number(id) + 1}; }
constexpr JobId previous(JobId id) { return JobId{number(id) - 1}; }

/// The id at a position in a container.
template <class Id>
requires std::is_enum_v<Id>
constexpr Id id_at(std::size_t index) { return static_cast<Id>(index); }

}  // namespace muster
