"""What fitting is given, the one torch loop, samplers and losses."""

import ctypes
import os
import platform

# Idle torch threads spin by default, on the very cores that our kernels need next. Torch reads this when it loads.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
# Where the system has huge pages, they spare each step of a large model half its time in page faults.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
# Products on a GPU repeat only with this.
os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
# Every step frees and allocates the same tensors. Glibc would hand them back to the system, which zeroes them anew.
if platform.libc_ver()[0] == "glibc":
    _TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3
    ctypes.CDLL(None).mallopt(_MMAP_THRESHOLD, 32 << 20)
    ctypes.CDLL(None).mallopt(_TRIM_THRESHOLD, 256 << 20)
