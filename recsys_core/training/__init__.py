"""What fitting is given, the one torch loop, samplers and losses."""

import os

# Idle torch threads spin by default, on the very cores that our kernels need next. Torch reads this when it loads.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
# Where the system has huge pages, they spare each step of a large model half its time in page faults.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
