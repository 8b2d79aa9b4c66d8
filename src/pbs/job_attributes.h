#pragma once

#include "pbs/listed_jobs.h"
#include "pbs/records.h"

namespace muster::pbs {

enum class Form { kText, kXml, kProJson };

/// What qstat -f shows of a job. In JSON, which only PBS Pro has, the names and states are its.
Record attributes_of(const Server& server, const Row& row, Form form, Instant now);

/// "n1/0-3+n2/0-3".
std::string exec_host_of(const model::Job& job);

}  // namespace muster::pbs
