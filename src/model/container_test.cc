#include "model/container.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "os/self.h"

namespace muster::model {
namespace {

TEST(Container, AnImageIsAPathAUriOrNone) {
  EXPECT_EQ(parse_image("./a.sif"), *os::working_directory() + "/a.sif");
  EXPECT_EQ(parse_image("/images/a"), "/images/a");
  EXPECT_EQ(parse_image("oras://host/a:1"), "oras://host/a:1");
  EXPECT_EQ(parse_image("none"), "");
  EXPECT_FALSE(parse_image(""));
}

TEST(Container, PyxisNamesAreThoseOfARegistry) {
  EXPECT_EQ(parse_pyxis_image("debian:12"), "docker://debian:12");
  EXPECT_EQ(parse_pyxis_image("me@host#team/a:1"), "docker://host/team/a:1");
  EXPECT_EQ(parse_pyxis_image("docker://host#a@sha256:00"), "docker://host/a@sha256:00");
  EXPECT_EQ(parse_pyxis_image("a.sqsh"), *os::working_directory() + "/a.sqsh");
}

TEST(Container, MountsKeepOnlyTheFlagThatApptainerKnows) {
  EXPECT_EQ(parse_mounts("/a, /b:/c:ro+rprivate,/d:/e:rw,"), "/a:/a,/b:/c:ro,/d:/e");
  for (const char* bad : {"/a:b", ":/b", "/a:/b:ro:x"}) EXPECT_FALSE(parse_mounts(bad)) << bad;
}

RC_GTEST_PROP(Container, MountsThatWereReadAreReadTheSameAgain, ()) {
  const auto text = *rc::gen::container<std::string>(
      rc::gen::element('/', '/', '/', ':', ',', '+', 'r', 'o', '.', '~'));
  if (const auto mounts = parse_mounts(text)) RC_ASSERT(*parse_mounts(*mounts) == *mounts);
}

TEST(Container, ALauncherCountsWhereverAScriptNamesIt) {
  EXPECT_EQ(launcher_in("cd x&&time srun a"), "srun");
  EXPECT_EQ(launcher_in("RUN=\"mpirun -n 2\"\n$RUN a"), "mpirun");
  EXPECT_EQ(launcher_in("n=$(/opt/bin/muster run a)"), "muster run");
  EXPECT_EQ(launcher_in("#!/bin/sh\n# srun a\n./a srun.log # mpirun"), "");
  EXPECT_EQ(launcher_in("/opt/mpi/bin/mpirun a"), "");  // It is the image's own.
}

}  // namespace
}  // namespace muster::model
