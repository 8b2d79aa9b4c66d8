#pragma once

#include "base/text.h"

/// The commands of TORQUE and PBS. Each takes the arguments that follow its name, and returns the
/// exit code.
namespace muster::pbs {

int qsub(const Strings& arguments);
int qstat(const Strings& arguments);
int qselect(const Strings& arguments);
int qdel(const Strings& arguments);
int qrun(const Strings& arguments);
int qhold(const Strings& arguments);
int qrls(const Strings& arguments);
int qalter(const Strings& arguments);
int qsig(const Strings& arguments);
int pbsnodes(const Strings& arguments);
int pbsdsh(const Strings& arguments);

}  // namespace muster::pbs
