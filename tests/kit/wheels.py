import io
import tarfile
import zipfile
from functools import cache
from importlib import metadata

PYTEST_AND_ITS_NEEDS = ("pytest", "pluggy", "iniconfig", "packaging", "pygments")


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def wheel(name, version, code="", requires=(), tag="py3-none-any", files=None, extras=()):
    """Returns the file's name and its bytes."""
    info = f"{name}-{version}.dist-info"
    fields = [f"Requires-Dist: {each}" for each in requires] + [f"Provides-Extra: {each}" for each in extras]
    contents = {
        f"{name}/__init__.py": f"__version__ = {version!r}\n{code}",
        f"{info}/METADATA": "\n".join(["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}", *fields, ""]),
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nGenerator: tests\nRoot-Is-Purelib: true\nTag: {tag}\n",
        **{path.replace("INFO", info): content for path, content in (files or {}).items()},
    }
    contents[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*contents, f"{info}/RECORD"])
    return f"{name}-{version}-{tag}.whl", zipped(contents)


def project_files(name, version, requires=(), build_code="extra = ''", extras=None, build_requires=()):
    """A project that is its own build backend. `build_code` runs in the build, and sets code to append."""
    needs = [*requires, *(f"{need}; extra == '{extra}'" for extra, each in (extras or {}).items() for need in each)]
    fields = [f"Requires-Dist: {need}" for need in needs] + [f"Provides-Extra: {extra}" for extra in extras or ()]
    described = "\n".join(["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}", *fields, ""])
    backend = f"""
import pathlib, zipfile

def build_wheel(folder, *_, **__):
    {build_code}
    info = "{name}-{version}.dist-info"
    files = {{str(path): path.read_text() + extra for path in pathlib.Path("{name}").glob("*.py")}}
    files[info + "/METADATA"] = {described!r}
    files[info + "/WHEEL"] = "Wheel-Version: 1.0\\nGenerator: tests\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n"
    files[info + "/RECORD"] = "".join(path + ",,\\n" for path in [*files, info + "/RECORD"])
    with zipfile.ZipFile(folder + "/{name}-{version}-py3-none-any.whl", "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    return "{name}-{version}-py3-none-any.whl"

build_editable = build_wheel
"""
    optional = "".join(f"{extra} = {needs!r}\n" for extra, needs in (extras or {}).items())
    return {
        "backend.py": backend,
        f"{name}/__init__.py": f"__version__ = {version!r}\n",
        "pyproject.toml": f"[build-system]\nrequires = {list(build_requires)}\n"
        'build-backend = "backend"\nbackend-path = ["."]\n'
        f'[project]\nname = "{name}"\nversion = "{version}"\ndependencies = {list(requires)!r}\n'
        f"[project.optional-dependencies]\n{optional}",
    }


def sdist(name, version, **options):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for path, text in project_files(name, version, **options).items():
            member = tarfile.TarInfo(f"{name}-{version}/{path}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return f"{name}-{version}.tar.gz", buffer.getvalue()


@cache
def repacked(name):
    """An installed package as a wheel again, so that cells get the real pytest without a network."""
    distribution = metadata.distribution(name)
    paths = [path for path in distribution.files if path.parts[0] != ".." and path.suffix != ".pyc"]
    # Most of pygments is languages that pytest never highlights.
    paths = [p for p in paths if p.parts[1:2] != ("lexers",) or p.stem in ("__init__", "_mapping", "python", "diff")]
    files = {str(path): path.read_binary() for path in paths if path.name not in ("INSTALLER", "REQUESTED")}
    record = next(path for path in files if path.endswith(".dist-info/RECORD"))
    files[record] = "".join(f"{path},,\n" for path in files)
    return f"{name.replace('-', '_')}-{distribution.version}-py3-none-any.whl", zipped(files)
