"""The ways in which a launch ends early."""


class IllegalAccess(Exception):
    """The kernel used an address that is misaligned or is not device memory."""


class UnknownInput(Exception):
    """The kernel touched memory whose values are not known."""


class DeviceAssert(Exception):
    """An assertion in the kernel failed."""


class Unsupported(Exception):
    """The kernel does something that cannot be executed faithfully on the CPU."""
