"""A GPU on which the real libraries make their real choices and meet its limits, while the CPU computes."""
