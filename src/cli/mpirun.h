#pragma once

#include "base/environment.h"
#include "model/launch.h"

namespace muster::cli {

struct Translation {
  model::Launch launch;
  Strings warnings;  ///< One for each flag that was understood, and has no effect here.
};

/// Reads a command line that was written for the mpirun or mpiexec of MPICH, Intel MPI or Open MPI.
Result<Translation> translate_mpirun(const Strings& arguments, const Environment& caller);

}  // namespace muster::cli
