import os
import subprocess
import sys

PACK = """
import numpy as np
from numba import njit
from sweep.metrics.kernel.lanes import WIDTH, pack, positions

pack_from_100 = njit(lambda into, mask: pack(into, 1, positions(100), mask))
for mask in [0, 2**WIDTH - 1, *np.random.default_rng(0).integers(2**WIDTH, size=500).tolist()]:
    into = np.zeros(WIDTH + 2, np.uint32)
    pack_from_100(into, mask)
    expected = [100 + lane for lane in range(WIDTH) if mask >> lane & 1]
    assert into[1 : 1 + len(expected)].tolist() == expected and into[0] == into[-1] == 0
"""


def test_lanes_are_packed_on_a_processor_without_avx512():
    plainest = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    subprocess.run([sys.executable, "-c", PACK], env=os.environ | plainest, check=True)
