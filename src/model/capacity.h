#pragma once

#include <cstdint>

#include "base/fields.h"
#include "base/instant.h"

namespace muster::model {

/// Resources, times the seconds for which they were held or on offer.
struct ResourceTime {
  double cpus = 0;
  double memory_mib = 0;
  double gpus = 0;

  ResourceTime& operator+=(const ResourceTime& more) {
    cpus += more.cpus;
    memory_mib += more.memory_mib;
    gpus += more.gpus;
    return *this;
  }

  MUSTER_FIELDS({1, cpus}, {2, memory_mib}, {3, gpus})
};

/// What the cluster had to offer in some period, which in the database is an hour.
struct CapacityRecord {
  Instant from;
  Duration length{};  ///< How much of the period it covers.
  ResourceTime total;
  ResourceTime down;          ///< On idle nodes that were drained, unhealthy or silent.
  ResourceTime planned_down;  ///< On idle nodes that were asleep or under maintenance.
  ResourceTime wanted;        ///< Free on the other nodes, as far as queued jobs asked for it.

  void add(const CapacityRecord& more) {
    length += more.length;
    total += more.total;
    down += more.down;
    planned_down += more.planned_down;
    wanted += more.wanted;
  }

  MUSTER_FIELDS({1, from}, {2, length}, {3, total}, {4, down}, {5, planned_down}, {6, wanted})
};

}  // namespace muster::model
