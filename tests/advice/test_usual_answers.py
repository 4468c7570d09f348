"""Each usual kind of trouble, through the commands, with the published results and the shipped catalog."""

import json
import re

import pytest
from advice_samples import call, traceback

from torchfarm.facts.libraries.catalog import shipped_catalog

pytestmark = pytest.mark.usefixtures("read_once")

NO_KERNEL = "RuntimeError: CUDA error: no kernel image is available for execution on the device"
PORTABLE = (
    'Traceback (most recent call last):\n  File "D:\\art\\python_embeded\\Lib\\site-packages\\lamp\\a.py", line 2\n'
)


def own(error, source="go()"):
    return f'Traceback (most recent call last):\n  File "tune.py", line 4, in <module>\n    {source}\n{error}\n'


def inside(path, error, versions=""):
    """On Linux, with Python 3.10."""
    return "\n".join(versions.split()) + "\n" + traceback(error, (path, "<module>", "go()"))


def report(system, gpu, versions, driver="580.95.05"):
    lines = [f"OS: {system}", "Python version: 3.12.3", *(f"[pip3] {each}" for each in versions.split())]
    return "\n".join([*lines, *([f"GPU 0: {gpu}", f"Nvidia driver version: {driver}"] if gpu else []), ""])


# The text, what the answer says, and a pattern for its command. None stands for no command.
DIAGNOSES = {
    "a name that a library removed": (
        own("ImportError: cannot import name 'AdamW' from 'transformers'"),
        "dropped in 4.50.0",
        r'install "transformers<4\.50"$',
    ),
    "a library that is too old": (
        inside("transformers/a.py", "ImportError: cannot import name 'is_offline_mode' from 'huggingface_hub'"),
        "too old for transformers",
        r"install huggingface-hub==1\.",
    ),
    "a library that is too new for another": (
        inside(
            "diffusers/a.py",
            "ImportError: cannot import name 'cached_download' from 'huggingface_hub'",
            "diffusers==0.25.0 huggingface_hub==0.30.2",
        ),
        "dropped in 0.26.0",
        r'install "huggingface-hub<0\.26"$',
    ),
    "a library that is built for numpy 1": (
        inside(
            "pandas/a.py",
            "ValueError: numpy.dtype size changed, may indicate binary incompatibility. Expected 96 from C header",
        ),
        "pandas is built for the other one",
        r'install "numpy<2"$',
    ),
    "a library that takes an array for a number": (
        inside("lamp/a.py", "TypeError: only 0-dimensional arrays can be converted to Python scalars"),
        "too new for lamp",
        r'install "numpy<2\.3"$',  # the last for Python 3.10
    ),
    "a library whose import needs a newer torch": (
        inside(
            "transformers/utils/generic.py",
            "AttributeError: module 'torch.utils._pytree' has no attribute 'register_pytree_node'",
            "torch==2.1.2 transformers==4.57.6",
        ),
        "too old for transformers",
        r'"transformers<4\.5\d"$',
    ),
    "a parameter": (
        own("TypeError: TranscriptionOptions.__new__() got an unexpected keyword argument 'hotwords'"),
        "faster-whisper is too old",
        r"install faster-whisper==1\.",
    ),
    "a base class": (
        own("AttributeError: 'LampLanguageModel' object has no attribute 'generate'"),
        "PreTrainedModel.generate",
        r'install "transformers<4\.52"$',
    ),
    "a package that a portable Python lacks": (
        f"{PORTABLE}ModuleNotFoundError: No module named 'cv2'",
        "the folder that holds python_embeded",
        r"^\.\\python_embeded\\python\.exe -m pip install opencv-python$",
    ),
    "a Python that a package refuses": (
        "ERROR: Ignored the following versions that require a different python version: 0.22.0 Requires-Python "
        ">=3.9.0,<3.12\nERROR: Could not find a version that satisfies the requirement TTS (from versions: none)",
        "does not allow this Python",
        r"install coqui-tts$",
    ),
    "a build on its makers' page": (
        "ERROR: No matching distribution found for torch-scatter==2.1.2+pt22cu121",
        "not on the package index",
        r"--find-links https://data\.pyg\.org/whl/torch-2\.2\.0\+cu121\.html$",
    ),
    "a program of the system": (
        own("FileNotFoundError: [Errno 2] No such file or directory: 'ffprobe'"),
        "FFmpeg",
        None,
    ),
    "an extension for another torch": (
        inside(
            "torchcodec/a.py",
            "OSError: /srv/libtorchcodec_core6.so: undefined symbol: torch_dtype_float4_e2m1fn_x2",
            "torch==2.10.0 torchcodec==0.11.0",
        ),
        "torchcodec was built for another torch",
        r"install torchcodec==0\.10\.\d$",
    ),
    "a new GPU on an unknown system": (
        "UserWarning: NVIDIA GeForce RTX 5060 with CUDA capability sm_120 is not compatible with the current PyTorch",
        "no kernels for the NVIDIA GeForce RTX 5060",
        r"torch==\S+\+(cu128|cu13\d) torchvision==\S+\+\1 torchaudio==\S+\+\1 --extra-index-url \S+/\1$",
    ),
    "a new GPU with a portable Python": (
        f"torch 2.4.1+cu124\nDevice: cuda:0 NVIDIA GeForce RTX 5070 : native\n{PORTABLE}{NO_KERNEL}",
        "no kernels",
        r"^\.\\python_embeded\\python\.exe -m pip install torch==\S+\+cu1\d\d torchvision\S+ torchaudio",
    ),
    "anyattn for a portable Python": (
        f"torch 2.8.0+cu128\n{PORTABLE}ModuleNotFoundError: No module named 'torch._six'",
        "torch._six",
        r"pip install hatchling\n.* --no-build-isolation ",
    ),
    "a container's image": (
        "nvidia-container-cli: requirement error: unsatisfied condition: cuda>=12.8, please update your driver",
        "driver to 570 or later",
        None,
    ),
    "triton for Windows": (
        "torch==2.6.0+cu124\ntriton-windows==3.4.0.post20\n"
        + own("ImportError: cannot import name 'AttrsDescriptor' from 'triton.compiler.compiler'"),
        "AttrsDescriptor",
        r'install "?triton-windows\S*(<3\.3"|==3\.2\.\S+)$',
    ),
    "a library that refuses torch": (
        "Disabling PyTorch because PyTorch >= 2.6 is required but found 2.4.1\n"
        + inside("transformers/a.py", "NameError: name 'nn' is not defined", "torch==2.4.1 transformers==5.27.1"),
        "needs torch 2.6 or later",
        r'install (torch==2\.6\.0 torchvision|"transformers<5)',
    ),
    "xformers without mslk": (
        report("Ubuntu 24.04", "NVIDIA L4", "torch==2.16.0 xformers==0.0.36")
        + own("AttributeError: module 'xformers.ops' has no attribute 'memory_efficient_attention'"),
        "mslk",
        r"torch==2\.1\d\.|anyattn --enable",
    ),
    "a submodule that was not imported": (
        inside("peft/a.py", "AttributeError: module 'torch.distributed' has no attribute 'tensor'", "torch==2.6.0"),
        "Add `import torch.distributed.tensor`",
        None,
    ),
    "an xformers that is too new": (
        inside("xformers/a.py", "TypeError: a schema is wrong", "torch==2.4.1 xformers==0.0.35"),
        "xformers was made for another torch",
        r"install torch==2\.4\.1 xformers==0\.0\.28",
    ),
    "xformers for another torch on Windows": (
        report("Microsoft Windows 11", "NVIDIA GeForce RTX 3080", "torch==2.5.1+cu124 xformers==0.0.30")
        + "WARNING[XFORMERS]: xFormers can't load C++/CUDA extensions. xFormers was built for:\n"
        "  PyTorch 2.7.0+cu126 with CUDA 1206 (you have 2.5.1+cu124)",
        "xformers",
        r"torch==2\.5\.1\+cu124 xformers==0\.0\.29\.post1 --extra-index-url \S+/cu124$",
    ),
    "a GPU that torch's compiler lacks": (
        report("Ubuntu 24.04", "NVIDIA B300", "torch==2.9.1+cu128")
        + own("RuntimeError: nvrtc: error: invalid value for --gpu-architecture (-arch)"),
        "does not know the NVIDIA B300",
        r"install torch==2\.9\.1\+cu1(29|3\d) ",
    ),
    "triton on a T4": (
        report("Ubuntu 22.04", "Tesla T4", "torch==2.7.0 triton==3.3.0")
        + "error: Unsupported conversion from f16 to f16",
        "cannot compile a half-precision matrix product",
        r"install torch==2\.[68]\.0 .*triton==3\.[24]\.0$",
    ),
}

# The text, the options, and a pattern for the command. None stands for no change.
RECOMMENDATIONS = {
    "unpinned requirements": (
        "torch\ntorchaudio\ntorchvision\neinops\n",
        ["--gpu", "RTX 5080", "--os", "windows"],
        r"torch==\S+\+(cu1\d\d) torchvision==\S+\+\1 torchaudio==\S+\+\1 ",
    ),
    "ranges": (
        "torch>=2.0,<2.2\nxformers<0.0.23\nnumpy\ntransformers>=4.30\n",
        ["--gpu", "T4", "--os", "linux"],
        r'torch==2\.[01]\.\d xformers==0\.0\.2[012]\S* "numpy<2" .*"transformers>=4\.30,<4\.\d+"',
    ),
    "libraries from before numpy 2": (
        "accelerate==0.33.0\npytorch-lightning==1.9.5\ntorch\n",
        ["--gpu", "RTX 5090", "--os", "linux"],
        r'(?=.*"numpy<2")(?=.*"setuptools<82")',
    ),
    "a freeze whose libraries refuse its torch": (
        "torch==2.4.1\ntorchvision==0.19.1\ntransformers==5.27.1\ndiffusers==0.44.0\n",
        ["--gpu", "RTX 3070", "--os", "linux"],
        r'torch==2\.4\.1 (?=.*"transformers<)(?=.*"diffusers<)',
    ),
    "an old macOS": (report("macOS 13.4 (arm64)", None, "numpy==2.2.0"), [], r"torch==2\.11\.0 "),
    "Linux on Arm": (report("Ubuntu 24.04 (aarch64)", "NVIDIA GH200", "torch==2.9.1+cu130"), [], None),
    "an mslk that is there": (
        report("Ubuntu 24.04", "NVIDIA L4", "torch==2.13.0+cu130 xformers==0.0.36 mslk==1.3.0+cu130"),
        [],
        None,
    ),
}


def answered(*arguments, text):
    """Gives the words and the JSON, and checks what holds for every usual answer."""
    printed = call(*arguments, "--offline", text=text)
    assert printed.exit_code == 0
    assert len(printed.stdout.splitlines()) <= 15
    assert call(*arguments, "--offline", text=text.replace(" ", "\xa0")).stdout == printed.stdout
    said = json.loads(call(*arguments, "--offline", "--json", text=text).stdout)
    return " ".join(printed.stdout.split()), said


@pytest.mark.parametrize("kind", DIAGNOSES)
def test_diagnose_gives_the_cause_and_the_command(kind):
    text, cause, command = DIAGNOSES[kind]
    words, said = answered("diagnose", "-", text=text)
    assert cause in words
    assert re.search(command, said["command"]) if command else said["command"] is None
    assert re.split(" && |\n", said["command"] or "")[0] in words


@pytest.mark.parametrize("kind", RECOMMENDATIONS)
def test_recommend_gives_the_command(kind):
    text, options, command = RECOMMENDATIONS[kind]
    words, said = answered("recommend", "--from", "-", *options, text=text)
    assert re.search(command, said["command"]) if command else words.startswith("No change is needed")
    assert ("xformers" in words) == ("xformers" in text)


def test_numpy_is_not_blamed_where_their_own_code_takes_an_array_for_a_number():
    text = own("TypeError: only 0-dimensional arrays can be converted to Python scalars")
    assert "No known failure" in call("diagnose", "-", "--offline", text=text).stdout


def test_each_system_gets_its_own_line_where_it_is_unknown():
    printed = call("recommend", "--gpu", "RTX 4070", "--keep", "torch==2.8.0", "--offline").stdout
    commands = dict(re.findall(r"On (\w+):\n  (.*)", printed))
    assert ("+cu" in commands["Linux"], "+cu" in commands["Windows"]) == (False, True)


def test_the_python_is_a_series_that_the_ecosystem_has_reached():
    said = json.loads(call("recommend", "--gpu", "T4", "--json", "--offline").stdout)
    assert re.fullmatch(r"3\.1[0-4]", said["cells"][0]["python"])


POETRY_LOCK = """[[package]]
name = "torch"
version = "2.3.1"

[[package]]
name = "lamp"
version = "0.1"

[package.extras]
gpu = ["torch (==2.0.1)"]
"""
UV_LOCK = """[[package]]
name = "torch"
version = "2.4.1+cu118"
wheels = [{ url = "https://download.pytorch.org/whl/cu118/torch-2.4.1%2Bcu118-cp311-cp311-linux_x86_64.whl" }]
"""


@pytest.mark.parametrize(
    ("name", "text", "wanted"),
    [
        ("r.txt", "torch==2.4.1\n# torch==1.13.1\n", "torch==2.4.1"),
        ("r.txt", 'torch==2.4.1; os_name == "posix"\ntorch==2.2.2; os_name == "nt"\n', "torch==2.4.1"),
        ("poetry.lock", POETRY_LOCK, "torch==2.3.1"),
        ("r.txt", "torch[optree]==2.3.1\n", "torch==2.3.1"),
        ("r.txt", "-r base.txt\nnumpy==1.26.4\n", "torch==2.1.2"),
        ("r.txt", "torch~=2.4.0\n", r"torch==2\.4\."),
        ("pyproject.toml", '[project]\ndependencies = ["torch>=2.2,<2.5"]\n', r"torch==2\.[234]\."),
        ("pyproject.toml", '[tool.poetry.dependencies]\ntorch = {version = "2.3.1+cu118"}\n', r"torch==2.3.1\+cu118"),
        ("uv.lock", UV_LOCK, r"torch==2.4.1\+cu118"),
        ("r.txt", "--extra-index-url https://download.pytorch.org/whl/cu118\ntorch==2.3.1\n", r"torch==2.3.1\+cu118"),
    ],
)
def test_a_file_of_requirements_is_read_as_what_it_is(name, text, wanted, tmp_path):
    (tmp_path / "base.txt").write_text("torch==2.1.2\n")
    (tmp_path / name).write_text(text)
    printed = call("recommend", "--from", str(tmp_path / name), "--os", "linux", "--offline").stdout
    assert re.search(f"pip install .*{wanted}", printed)


def recommended(*arguments):
    return json.loads(call("recommend", "--json", "--os", "linux", *arguments).stdout)


@pytest.mark.parametrize("gpu", ["RTX 5090", "GTX 1080"])
def test_a_file_that_names_every_library_gets_an_answer(tmp_path, gpu):
    names = set(shipped_catalog().shipped) - {"torchtext"}
    (tmp_path / "requirements.txt").write_text("\n".join(sorted(names)))
    answer = recommended("--from", str(tmp_path / "requirements.txt"), "--gpu", gpu)
    assert {"torch", "torchvision", "xformers"} <= answer["cells"][0]["packages"].keys()
    assert "requirements.txt" in answer["command"]


def test_torchtexts_last_release_is_not_put_beside_a_later_torch(tmp_path):
    (tmp_path / "requirements.txt").write_text("torchvision\ntorchtext\ntransformers\n")
    answer = recommended("--from", str(tmp_path / "requirements.txt"), "--gpu", "RTX 5090")
    assert not answer["cells"][0]["packages"]["torchtext"].startswith("0.18")


def test_a_name_alone_keeps_their_release_or_asks_for_any(tmp_path):
    assert "xformers" in recommended("--gpu", "T4", "--keep", "xformers")["cells"][0]["packages"]
    (tmp_path / "env.txt").write_text(report("Ubuntu 22.04", None, "torch==2.5.1"))
    answer = recommended("--from", str(tmp_path / "env.txt"), "--gpu", "RTX 5090", "--keep", "torch")
    assert answer["cells"] == [] and answer["nearest"][0]["gives_up"] == ["torch==2.5.1"]


@pytest.mark.parametrize("torch", ["2.1.2", "2.4.1", "2.6.0"])
def test_the_cuda_libraries_of_their_torch_do_not_change_the_cure(torch):
    catalog = shipped_catalog()
    release = next(each for each in catalog.releases("torch") if str(each.version) == torch)
    pins = [f"{each.name}{each.specifier}" for each in catalog.requirements(release).declared if "nvidia" in each.name]

    def cure(*others):
        text = report("Ubuntu 22.04", "NVIDIA GeForce RTX 5090", " ".join([f"torch=={torch}", *others])) + NO_KERNEL
        return json.loads(call("diagnose", "-", "--json", text=text.replace("3.12.3", "3.11.9")).stdout)["command"]

    assert pins and "torch==" in cure() and cure(*pins) == cure()


def test_a_frozen_list_is_not_held_to_its_cuda_libraries(tmp_path):
    def offer(text):
        (tmp_path / "requirements.txt").write_text(text)
        return recommended("--from", str(tmp_path / "requirements.txt"), "--gpu", "RTX 5090")["command"]

    assert offer("torch==2.4.1\nnvidia-cublas-cu12==12.1.3.1\n") == offer("torch==2.4.1\n")


def diagnosed(text):
    return json.loads(call("diagnose", "-", "--json", text=text).stdout)


@pytest.mark.parametrize(("temporary", "system"), [("/tmp", None), ("/private/var/folders/ab/cd/T", "macos")])
@pytest.mark.parametrize("package", ["xformers", "detectron2"])
def test_a_build_that_cannot_see_torch_gets_no_new_torch(package, temporary, system):
    script = f"{temporary}/pip-install-abc/{package}_{'0' * 32}/setup.py"
    answer = diagnosed(own("ModuleNotFoundError: No module named 'torch'", "import torch").replace("tune.py", script))
    assert answer["matches"][0]["suite"] == "build-lacks-torch" and "torch==" not in (answer["command"] or "")
    assert (answer["machine"]["os"] == "macos") is (system == "macos")


def test_a_build_that_its_own_index_does_not_offer_is_not_asked_for_again():
    answer = diagnosed(
        "Looking in indexes: https://example.com/simple, https://download.pytorch.org/whl/cu118\n"
        "ERROR: Could not find a version that satisfies the requirement torch==2.0.1+cu118 (from versions: 2.0.1)"
    )
    assert "for this system" in answer["matches"][0]["title"] and answer["command"] is None


def test_a_typo_in_the_case_of_letters_finds_its_name():
    answer = diagnosed(own("AttributeError: module 'transformers' has no attribute 'CLIPTOKENIZER'"))
    assert "transformers.CLIPTokenizer" in answer["matches"][0]["remedy"]
