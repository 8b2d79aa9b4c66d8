#include "model/variables.h"

#include <gtest/gtest.h>

namespace muster::model {
namespace {

TEST(Variables, OnlyThoseOfLaunchersAndOfThisHostAreHeldBack) {
  const Environment kept{{"LD_LIBRARY_PATH", "/x"}, {"OMPI_MCA_btl", "tcp"},
                         {"PBS_JOBID", "7"},        {"SLURM_ARRAY_TASK_ID", "3"},
                         {"SLURM_JOB_ID", "7"},     {"SLURM_TMPDIR", "/scratch"}};
  Environment caller{{"SLURM_NTASKS", "7"},
                     {"SLURM_STEP_ID", "0"},
                     {"PMI_FD", "3"},
                     {"OMPI_MCA_ess", "pmi"},
                     {"CUDA_VISIBLE_DEVICES", "1"}};
  override_with(caller, kept);
  EXPECT_EQ(variables_for_all_hosts(caller), kept);
  EXPECT_EQ(variables_of_this_host(caller), (Environment{{"CUDA_VISIBLE_DEVICES", "1"}}));
}

}  // namespace
}  // namespace muster::model
