"""Any character may stand in the name of a folder."""

import pytest
from kit import wheels
from kit.project import outcomes

ODD = "a#1 %41?[x]; &$HOME ${HOME}'\"é,"
TESTS = "def test_imports():\n    import built, linked, listed, mine, own, plain\n"


def put_wheel(folder, name):
    filename, content = wheels.wheel(name, "1.0")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / filename).write_bytes(content)
    return filename


@pytest.mark.parametrize("odd", ["project", "home"])
def test_every_kind_of_package_installs(project, index, odd):
    if odd == "project":
        project.folder = project.folder.rename(project.top / f"{ODD}:p")
    else:
        project.env |= {"TORCHFARM_HOME": str(project.top / ODD), "UV_CACHE_DIR": str(project.top / f"{ODD}uv")}
    index.add("tool", "1.0", "2.0")
    index.publish(*wheels.sdist("built", "1.0"))
    inner = "b#2 %41[y]:;"
    mine = wheels.project_files(
        "mine", "1.0", build_code="import tool; extra = f'tool = {tool.__version__}'", build_requires=["tool"]
    )
    project.write({f"{inner}/mine[z]/{name}": text for name, text in mine.items()})
    project.write({f"own/{name}": text for name, text in wheels.project_files("own", "1.0").items()})
    put_wheel(project.folder / inner / "links", "linked")
    project.write({f"{inner}/r.txt": "-r s.txt\n-f links", f"{inner}/s.txt": "linked"})
    project.write({"r.txt": "./c#3/" + put_wheel(project.folder / "c#3", "listed")})
    packages = [f"./{inner}/{put_wheel(project.folder / inner, 'plain')}", f"-r {inner}/r.txt", "r.txt", "built"]
    packages += [f"./{inner}/mine[z]", "./own"]
    top = f"packages: {packages}\nbuild_constraints: tool<2"
    project.matrix("from_source: [own, built]", top=top, tests=TESTS + "    assert mine.tool == 1.0\n")
    (cell,) = project.run().values()
    assert outcomes(cell) == {"test_imports": "passed"}


def test_what_cannot_work_names_its_cause(project):
    project.write({f"a#1/{name}": text for name, text in wheels.project_files("own", "1.0").items()})
    project.matrix("from_source: [own]", top="packages: ['./a#1']")
    assert "a path with # in it" in project.call("run", code=2).stderr

    project.matrix("name: x", top="packages: ['./a#1']")
    project.env["UV_CACHE_DIR"] = str(project.top / "a:b")
    assert "cache whose path has a colon" in project.call("run", code=3).stderr

    project.matrix("name: x")
    project.env["TORCHFARM_HOME"] = str(project.top / "12:30")
    assert "has a colon" in project.call("run", code=2).stderr
    project.env["TORCHFARM_HOME"] = str(project.top / "a;b")
    assert "has a semicolon" in project.call("run", "--simulate-gpu", "T4", code=2).stderr
