import os
import subprocess
import sys

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="PyTorch uses GNU OpenMP only on Linux")
@pytest.mark.parametrize(("user_variables", "expected_count"), [({}, 1000), ({"OMP_WAIT_POLICY": "passive"}, 0)])
def test_import_limits_spin_count_unless_wait_policy_is_set(user_variables, expected_count):
    environment = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    environment |= {"OMP_DISPLAY_ENV": "verbose", **user_variables}
    command = [sys.executable, "-c", "import aspectra.training.loop"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert f"GOMP_SPINCOUNT = '{expected_count}'" in result.stderr
