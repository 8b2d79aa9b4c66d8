#include "health/check_fixture.h"

namespace muster::health {
namespace {

class HostSetup : public Checks {
 protected:
  HostSetup() { system.files = {{"/proc/cgroups", "memory 0 9 1\n"}, {"/run/systemd/system", ""}}; }

  /// Empty if there is nothing to say.
  std::string advice() {
    const Reading reading = run_check("host-setup");
    return reading.status == Status::kOk ? "" : reading.message;
  }
};

TEST_F(HostSetup, NamesTheSettingOfLogindThatWouldHarmAJob) {
  system.files["says busctl"] = "b false\n";
  EXPECT_EQ(advice(), "");
  system.files["says busctl KillUserProcesses"] = "b true\n";
  EXPECT_EQ(advice(), "");
  role.personal_user = "ada";
  EXPECT_THAT(advice(), testing::HasSubstr("loginctl enable-linger ada"));
  system.files["/var/lib/systemd/linger/ada"] = "";
  EXPECT_EQ(advice(), "");
  system.files["says busctl RemoveIPC"] = "b true\n";
  EXPECT_THAT(advice(), testing::HasSubstr("RemoveIPC=no"));
}

TEST_F(HostSetup, NamesWhatTheKernelAndTheMountsLack) {
  system.files["/proc/cgroups"] = "#subsys_name hierarchy num_cgroups enabled\nmemory 0 9 0\n";
  system.files["/proc/self/mountinfo"] = "2 1 0:40 / /home rw - nfs4 server:/home rw,soft\n";
  system.files["/sys/class/infiniband/mlx5_0/board_id"] = "";
  system.files["/etc/security/limits.d/a.conf"] = "* hard memlock 64\n";
  for (const char* remedy : {"cgroup_enable=memory", "mount with hard", "mount debugfs", "memlock"})
    EXPECT_THAT(advice(), testing::HasSubstr(remedy));
}

TEST_F(HostSetup, SeesThatThePamLinesAreSafeAndComeLast) {
  const std::string ours = "session [success=ok module_unknown=ignore default=die] pam_muster.so\n";
  system.files["/etc/pam.d/sshd"] = "@include common-session\n" + ours;
  EXPECT_EQ(advice(), "");
  system.files["/etc/pam.d/sshd"] = ours + "session include password-auth\n";
  EXPECT_THAT(advice(), testing::HasSubstr("not kept in their jobs"));
  system.files["/etc/pam.d/sshd"] = "account required pam_muster.so\n" + ours;
  EXPECT_THAT(advice(), testing::HasSubstr("lock everybody out"));
}

}  // namespace
}  // namespace muster::health
