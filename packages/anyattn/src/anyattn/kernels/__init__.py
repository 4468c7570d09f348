"""The kernels. Each module has a `NAME`, `refusal(call)` (why it cannot run the call, or None) and `run(call)`."""
