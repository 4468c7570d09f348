"""Runs a job's tests in a cell, and reports typed events.

`supervisor` orders the job's work. For each pytest session a `driver` starts a `pytest_process`, holds it to its
limits, starts another after a crash, and judges how it ended. Inside, `reporter` passes pytest's reports on.

PYTEST_DONT_REWRITE
"""
