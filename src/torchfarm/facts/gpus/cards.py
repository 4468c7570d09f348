"""NVIDIA's cards, each with its compute capability."""

# A row is a capability, what its names begin with, and how they go on. See https://developer.nvidia.com/cuda-gpus.
# The names that drivers print are listed in https://github.com/NVIDIA/open-gpu-kernel-modules#compatible-gpus.
_ROWS = (
    ("6.0", "", "P100, Quadro GP100"),
    ("6.1", "GTX", "10, 1050, 1050 Ti, 1060, 1070, 1070 Ti, 1080, 1080 Ti"),
    ("6.1", "Quadro", "P400, P500, P520, P600, P620, P1000, P2000, P2200, P3000, P3200"),
    ("6.1", "Quadro", "P4000, P4200, P5000, P5200, P6000"),
    ("6.1", "", "P4, P6, P40, Titan X Pascal, Titan Xp, GT 1030, MX150, MX230, MX250, MX330, MX350"),
    ("7.0", "", "V100, V100S, Titan V, Quadro GV100"),
    ("7.5", "GTX", "16, 1630, 1650, 1650 Ti, 1650 Super, 1660, 1660 Ti, 1660 Super"),
    ("7.5", "RTX", "20, 2060, 2060 Super, 2070, 2070 Super, 2080, 2080 Super, 2080 Ti"),
    ("7.5", "Quadro", "RTX 3000, RTX 4000, RTX 5000, RTX 6000, RTX 8000, T400, T500, T550, T600, T1000, T1200, T2000"),
    ("7.5", "", "T4, T4G, T10, T400E, Titan RTX, MX450, MX550, CMP 30HX, CMP 40HX, CMP 50HX"),
    ("8.0", "", "A30, A100, A800, AX800, PG506 232, PG509 210, CMP 170HX"),
    ("8.6", "RTX", "30, 3050, 3050 Ti, 3060, 3060 Ti, 3070, 3070 Ti, 3080, 3080 Ti, 3090, 3090 Ti"),
    ("8.6", "RTX", "A400, A500, A1000, A2000, A3000, A4000, A4000H, A4500, A5000, A5500, A6000"),
    ("8.6", "", "A2, A10, A10G, A10M, A16, A40, MX570, MX570 A, CMP 70HX, CMP 90HX"),
    ("8.6", "RTX", "2050"),  # An Ampere chip, despite its number.
    ("8.9", "RTX", "40, 4050, 4060, 4060 Ti, 4070, 4070 Super, 4070 Ti, 4070 Ti Super, 4080, 4080 Super, 4090, 4090 D"),
    ("8.9", "RTX", "500 Ada, 1000 Ada, 2000 Ada, 3000 Ada, 3500 Ada, 4000 Ada, 4500 Ada, 5000 Ada, 5880 Ada, 6000 Ada"),
    ("8.9", "RTX", "2000E Ada"),
    ("8.9", "RTX", "3050 A"),  # An Ada chip, despite its number.
    ("8.9", "", "L2, L4, L20, L40, L40G, L40S"),
    ("9.0", "", "H20, H100, H200, H800, GH200"),
    ("10.0", "", "B100, B200, GB200"),
    ("10.3", "", "B300, GB300"),
    ("12.0", "RTX", "50, 5050, 5060, 5060 Ti, 5070, 5070 Ti, 5080, 5090, 5090 D, 5090 D v2, 6000D"),
    ("12.0", "RTX PRO", "500 Blackwell, 1000 Blackwell, 2000 Blackwell, 3000 Blackwell"),
    ("12.0", "RTX PRO", "4000 Blackwell, 4500 Blackwell, 5000 Blackwell, 6000 Blackwell"),
    ("12.1", "", "GB10, DGX Spark"),
    # These cannot be simulated. They are here so that none is mistaken for a card with a like name.
    ("3.0", "", "GTX 660, GTX 670, GTX 680, GTX 760, GTX 770, K10"),
    ("3.5", "", "GTX 780, GTX 780 Ti, GTX Titan, GTX Titan Black, GTX Titan Z, K20, K20c, K20m, K40, K40c, K40m"),
    ("3.7", "", "K80"),
    ("5.0", "", "GTX 750, GTX 750 Ti, GTX 950M, GTX 960M, 930MX, 940M, 940MX, MX110, MX130, M10"),
    ("5.0", "Quadro", "K620, K1200, K2200, M1000M, M1200, M2000M"),
    ("5.2", "GTX", "950, 960, 970, 970M, 980, 980M, 980 Ti, Titan X"),
    ("5.2", "", "M40, M60, Quadro M2000, Quadro M4000, Quadro M5000, Quadro M6000"),
    ("5.3", "Jetson", "Nano, TX1"),
    ("6.2", "Jetson", "TX2"),
    ("7.2", "Jetson", "Xavier, AGX Xavier, Xavier NX"),
    ("8.7", "Jetson", "Orin, AGX Orin, Orin NX, Orin Nano, Orin Nano Super"),
    ("11.0", "Jetson", "Thor, AGX Thor"),
)


JETSONS = ("5.3", "6.2", "7.2", "8.7")
"""The capabilities of the Jetsons whose torch comes from NVIDIA. Upstream's own builds serve the Thor, 11.0."""

CARDS = {
    f"{beginning} {ending}".strip(): capability
    for capability, beginning, endings in _ROWS
    for ending in endings.split(", ")
}
"""The capability, by the card's name. A series of one architecture, such as "RTX 50", counts as a card."""
