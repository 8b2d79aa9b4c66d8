#pragma once

#include "agent/meter/order.h"

namespace muster::agent {

/// Carries out an order that has a probe, and gives what is to be printed. It takes some seconds.
std::string carry_out_probe(const MeterOrder& order);

}  // namespace muster::agent
