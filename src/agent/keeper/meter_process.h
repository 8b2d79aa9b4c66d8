#pragma once

#include "agent/attempt_file.h"
#include "agent/meter/order.h"
#include "os/process.h"

namespace muster::agent {

MeterOrder meter_order(const Assignment& assignment);

/// muster-meter, with `order` on its stdin. It is not the keeper's child, so neither its CPU time
/// nor its failure to end is taken for the job's.
os::Process meter_process(const os::Fd& order);

}  // namespace muster::agent
