"""Training: datasets, losses, teachers, the shared training loop, calibration and export."""

import os

# GNU OpenMP reads this once, when PyTorch loads. By default a waiting thread spins 300,000 times. If another program
# occupies a core and two threads share one, that spinning slows training by a factor of more than 50.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")
