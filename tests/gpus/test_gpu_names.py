import pytest

from torchfarm.facts.gpus.architectures import ARCHITECTURES
from torchfarm.facts.gpus.card_names import architecture_of, capability_of, maker_of
from torchfarm.facts.gpus.cards import CARDS

NAMES = {
    "sm_60": ["Tesla P100-PCIE-16GB", "Quadro GP100"],
    "sm_61": ["NVIDIA GeForce GTX 1060 6GB", "1080ti", "TITAN X (Pascal)", "NVIDIA TITAN Xp", "GeForce MX150", "P40"],
    "sm_70": ["Tesla V100-PCIE-16GB", "Tesla V100S-PCIE-32GB", "Tesla V100-SXM2-32GB-LS", "NVIDIA TITAN V", "7.0+PTX"],
    "sm_75": [
        *("sm75", "7.5", "Tesla T4", "GRID T4-16Q", "GTX 1660 Ti", "Quadro RTX 6000", "TITAN RTX", "GeForce MX450"),
        *("NVIDIA GeForce RTX 2070 with Max-Q Design", "NVIDIA T1000 8GB", "RTX 8000"),
    ],
    "sm_80": ["NVIDIA A100-SXM4-40GB", "NVIDIA A100 80GB PCIe MIG 1g.10gb", "A100-80G", "A30"],
    "sm_86": [
        *("compute_86", "compute capability 8.6", "RTX 3060 Laptop GPU", "A10G", "NVIDIA A10-24Q", "RTX A6000"),
        *("a6000", "RTX 2050", "NVIDIA GeForce MX570 A", "RTX 3060 12 GB"),
        "GPU 0: NVIDIA GeForce RTX 3090 (UUID: GPU-5a1f-77)",
    ],
    "sm_89": [
        *("4090", "RTX 4070 Ti SUPER", "L40S", "RTX 6000 Ada Generation", "RTX 5000 Ada", "RTX 4090D"),
        *("NVIDIA RTX 4000 SFF Ada Generation", "NVIDIA® GeForce RTX™ 4090", "NVIDIA(R) GeForce RTX(TM) 4060"),
        "NVIDIA GeForce RTX 3050 A Laptop GPU",
    ],
    "sm_90": ["SM_90a", "9.0a", "NVIDIA H100 80GB HBM3", "NVIDIA H100 NVL", "NVIDIA GH200 144G HBM3e", "H20-3e"],
    "sm_100": ["NVIDIA B200", "GB200 NVL72", "sm_100f", "10.0"],
    "sm_103": ["NVIDIA B300 SXM6", "sm_103a"],
    "sm_121": ["NVIDIA GB10", "DGX Spark", "sm_121a"],
    "sm_120": [
        *("RTX 5090", "rtx5090", "rtx-5070-ti", "RTX\N{NO-BREAK SPACE}5090", " RTX 5090\n", "RTX 50 series", "12.0"),
        *("RTX PRO 6000", "NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition"),
    ],
}


# From NVIDIA's lists of products and of virtual GPUs, and as nvidia-smi's table cuts them short.
PRINTED = {
    "7.0": ["Tesla V100-SXM2...", "Tesla V100-FHHL-16GB"],
    "7.5": ["NVIDIA CMP 40HX", "NVIDIA T400E", "GeForce RTX 208...", "NVIDIA GeForce GTX 1660 ..."],
    "8.0": [
        *("NVIDIA A100-PG509-200", "NVIDIA PG506-232", "NVIDIA A800 40GB Active", "NVIDIA A800 80GB PCIe LC"),
        *("GRID A100X-20C", "GRID A100DX-3-40C", "GRID A100-1-5CME", "NVIDIA A100-SXM...", "NVIDIA A100 80G..."),
    ],
    "8.6": ["NVIDIA A10M", "NVIDIA RTX A4000H", "NVIDIA RTX A2000 Embedded GPU", "NVIDIA GeForce RTX 3050 ..."],
    "8.9": [
        *("NVIDIA RTX 2000E Ada Generation", "NVIDIA RTX 3500 Ada Generation Embedded GPU", "NVIDIA L40S-48Q"),
        *("NVIDIA RTX6000-Ada-48Q", "NVIDIA RTX 6000 Ada Gene...", "NVIDIA GeForce RTX 4060 Lap..."),
    ],
    "9.0": ["NVIDIA H100L-1-12C", "NVIDIA H100XM-80C", "NVIDIA H200X-141C", "NVIDIA H20-96C", "NVIDIA GH200L-144C"],
    "10.3": ["NVIDIA B300 SXM6 AC", "NVIDIA B300X-269C", "NVIDIA GB300"],
    "12.0": [
        *("NVIDIA RTX 6000D", "NVIDIA RTX PRO 4000 Blackwell SFF Edition", "NVIDIA RTX PRO 6000 Blac..."),
        *("NVIDIA RTX PRO 5000 Blackwell Embedded GPU", "NVIDIA RTX Pro 6000 Blackwell DC-2-48Q"),
    ],
    "12.1": ["NVIDIA GB10"],
}
MAKERS = {
    "amd": ["Radeon RX 7900 XTX", "RX 6800", "rx6800xt", "7900 XTX", "MI300X", "gfx1100", "AMD Radeon(TM) Graphics"],
    "intel": ["Arc A770", "Intel Arc B580", "B580", "Intel(R) UHD Graphics 630"],
    "apple": ["M3 Max", "Apple M1", "m4", "Apple A16"],
    "nvidia": ["Tesla M4", "RTX 9090", "NVIDIA Graphics Device", "RTX 6000", "sm_86", "4090", *CARDS],
    None: ["", "cpu", "Adreno 740"],
}


@pytest.mark.parametrize("expected", PRINTED)
def test_names_as_drivers_print_them(expected):
    assert {name: capability_of(name) for name in PRINTED[expected]} == dict.fromkeys(PRINTED[expected], expected)


@pytest.mark.parametrize(
    "name", ["NVIDIA GeForce ...", "NVIDIA GeForce RTX...", "NVIDIA RTX 5000 ...", "NVIDIA A10..."]
)
def test_a_name_that_is_cut_too_short_is_refused(name):
    refusal(name)


@pytest.mark.parametrize("expected", MAKERS)
def test_a_name_tells_its_maker(expected):
    assert {name: maker_of(name) for name in MAKERS[expected]} == dict.fromkeys(MAKERS[expected], expected)


def refusal(name):
    with pytest.raises(ValueError) as caught:
        architecture_of(name)
    assert f"'{name}'" in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize("expected", ARCHITECTURES)
def test_names_as_people_write_them(expected):
    found = {name: architecture_of(name).name for name in NAMES[expected]}
    assert found == dict.fromkeys(NAMES[expected], expected)


@pytest.mark.parametrize("architecture", ARCHITECTURES.values(), ids=ARCHITECTURES)
def test_every_name_that_the_farm_shows_is_understood(architecture):
    shown = [architecture.name, architecture.capability, architecture.simulated_name, *architecture.cards.split(", ")]
    for name in shown:
        assert architecture_of(name) == architecture


def test_no_card_is_hidden_by_another():
    simulated = {architecture.capability for architecture in ARCHITECTURES.values()}
    for card, capability in CARDS.items():
        if capability in simulated:
            assert architecture_of(card).capability == capability
        else:
            assert f"capability {capability}, which cannot be simulated" in refusal(card)


@pytest.mark.parametrize(
    ("name", "capability", "nearest"),
    [
        ("GeForce GTX 970", "5.2", "sm_61"),
        ("GeForce GTX TITAN X", "5.2", "sm_61"),
        ("Tesla K80", "3.7", "sm_61"),
        ("Orin", "8.7", "sm_86"),
        ("Jetson TX2", "6.2", "sm_61"),
    ],
)
def test_another_architecture_is_named_and_refused(name, capability, nearest):
    message = refusal(name)
    assert f"capability {capability}, which cannot be simulated" in message
    assert f"'{nearest}'" in message


@pytest.mark.parametrize(
    ("name", "cards"),
    [
        ("RTX 6000", ["Quadro RTX 6000", "RTX 6000 Ada", "RTX PRO 6000 Blackwell"]),
        ("Titan X", ["Titan X Pascal", "GTX Titan X"]),
    ],
)
def test_an_ambiguous_name_lists_what_it_could_be(name, cards):
    message = refusal(name)
    for card in cards:
        assert f"'{card}'" in message


@pytest.mark.parametrize(
    ("name", "nearest"),
    [
        ("RTX 5095", "RTX 5090"),
        ("RTX 9090", "RTX 5090"),
        ("NVIDIA GeForce RXT 4090", "RTX 4090"),
        ("GTX 3090", "RTX 3090"),
        ("Tesla V1000", "V100"),
        ("ms_86", "sm_86"),
        ("86", "sm_86"),
    ],
)
def test_an_unknown_name_is_refused_with_the_nearest(name, nearest):
    assert f"Did you mean '{nearest}'?" in refusal(name)


@pytest.mark.parametrize("name", ["", "NVIDIA", "RTX", "50", "RTX 5090 Ti", "RTX 3090, RTX 4090", "sm_8", "显卡"])
def test_nothing_is_guessed(name):
    assert "is not a GPU that torchfarm knows" in refusal(name)


@pytest.mark.parametrize("name", ["AMD Radeon RX 7900 XTX", "MI300X", "Apple A16", "M2 Max", "Intel(R) Arc(TM) A770"])
def test_another_maker_is_refused_plainly(name):
    assert "is not an NVIDIA GPU" in refusal(name)
