"""The code that runs inside a cell (Python 3.8+, pytest only), and what a suite's tests can tell it.

PYTEST_DONT_REWRITE
"""

from torchfarm_cell.notes import blocked, needs_gpu, record_kernel, stand_in
from torchfarm_cell.simulator.library import is_simulated
from torchfarm_cell.simulator.shapes import checks_shapes_only

__all__ = ["blocked", "checks_shapes_only", "is_simulated", "needs_gpu", "record_kernel", "stand_in"]
