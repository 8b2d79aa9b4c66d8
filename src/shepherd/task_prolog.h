#pragma once

#include "os/process.h"

/// A task prolog may set its task's variables, and is told its process id. So the task starts as a
/// copy of the shepherd's program, which runs the prolog and then becomes the task.
namespace muster::shepherd {

inline constexpr std::string_view kTaskPrologFlag = "--task-prolog";

void put_prolog_before(os::Process& task, const std::string& prolog);

/// Takes the arguments that put_prolog_before made. Returns only if it fails.
Error run_task_after_prolog(const Strings& arguments);

}  // namespace muster::shepherd
