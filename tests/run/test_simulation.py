"""The roll call at a size that only the optimised build can simulate often."""

import re

from tests.harness.processes import BUILT, Process


def test_10000_ranks_on_1250_hosts_launch_with_28_dead():
    simulated = Process([BUILT / "../bench/launch-simulation", 1250, 40, 28, 1000]).check(900)
    assert int(re.match(r"1000 of 1000 launched; (\d+) parents died", simulated.out)[1]) > 1000
