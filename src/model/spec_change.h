#pragma once

#include "model/spec.h"

namespace muster::model {

/// New values for some parts of a job's spec.
struct SpecChange {
  enum class Part : std::uint8_t {
    kName,
    kQueue,
    kAccount,
    kComment,
    kNodes,
    kTasks,
    kTasksPerNode,
    kCpusPerTask,
    kMemory,
    kGpus,
    kFeatures,
    kOnlyNodes,
    kExcludedNodes,
    kExclusive,
    kTimeLimit,
    kBegin,
    kDependencies,
    kBooking,
    kArrayLimit,
    kNice,
    kRequeue,
    kLicences,
    kTmp,
    kQos,
  };

  JobSpec values;  ///< Only `parts` of it count.
  std::vector<Part> parts;

  /// Changes each part that is set in `stated`. A part that is to be emptied must be added by name.
  static SpecChange of(const JobSpec& stated) { return between({}, stated); }

  /// What turns `before` into `after`, as far as a change can.
  static SpecChange between(const JobSpec& before, const JobSpec& after);

  bool has(Part part) const;
  void add(Part part);

  void apply_to(JobSpec& spec) const;

  /// Merges `later` into this change. Where both set a part, `later` wins.
  void append(const SpecChange& later);

  friend bool operator==(const SpecChange&, const SpecChange&) = default;
  MUSTER_FIELDS({1, values}, {2, parts})
};

// A job's history shows these labels.
MUSTER_LABELS(SpecChange::Part, {kName, "name"}, {kQueue, "queue"}, {kAccount, "account"},
              {kComment, "comment"}, {kNodes, "nodes"}, {kTasks, "tasks"},
              {kTasksPerNode, "tasks per node"}, {kCpusPerTask, "CPUs"}, {kMemory, "memory"},
              {kGpus, "GPUs"}, {kFeatures, "features"}, {kOnlyNodes, "node list"},
              {kExcludedNodes, "excluded nodes"}, {kExclusive, "exclusive use"},
              {kTimeLimit, "time limit"}, {kBegin, "start time"}, {kDependencies, "dependencies"},
              {kBooking, "booking"}, {kArrayLimit, "array limit"}, {kNice, "priority"},
              {kRequeue, "requeueing"}, {kLicences, "licences"}, {kTmp, "disk space"},
              {kQos, "QOS"})

}  // namespace muster::model
