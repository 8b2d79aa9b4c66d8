#pragma once

#include "base/text.h"

/// The commands that are about the site's policy. Each takes the arguments that follow its name,
/// and returns the exit code.
namespace muster::cli {

int book(const Strings& arguments);
int usage(const Strings& arguments);
int simulate(const Strings& arguments);

}  // namespace muster::cli
