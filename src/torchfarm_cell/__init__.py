"""The code that runs inside a cell (Python 3.8+, pytest only), and what a suite's tests can tell it.

PYTEST_DONT_REWRITE
"""

from torchfarm_cell.notes import blocked, needs_gpu, record_kernel, stand_in

__all__ = ["blocked", "needs_gpu", "record_kernel", "stand_in"]
