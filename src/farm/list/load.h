#pragma once

#include "farm/list/task_list.h"
#include "farm/request.h"

namespace muster::farm {

/// Reads the whole list, and stops at the first thing wrong with it.
Result<TaskList> load_tasks(const Source& source, const NeedOptions& need_options);

}  // namespace muster::farm
