import json

FRAME = "│ /srv/lib/python3.8/site-packages/torch/nn/modu… │\n│ in forward │\n│ │\n│ ❱ 164 │ │ │ {} │\n│ │\n"


def diagnosed(project, content, code):
    (project.folder / "error.txt").write_bytes(content)
    return json.loads(project.call("diagnose", "--json", "--offline", "error.txt", code=code).stdout)


def test_versions_that_powershell_appended_to_a_log_are_read(project):
    content = b"TypeError: Got unsupported ScalarType BFloat16\r\n" + "torch==2.3.1\r\n".encode("utf-16-le")
    assert diagnosed(project, content, 0)["environment"] == {"torch": "2.3.1"}


def test_a_long_boxed_traceback_is_matched_after_a_code_page_lost_its_box(project):
    frames = FRAME.format("return self.model(x)") * 80 + FRAME.format("attn = torch.baddbmm(attn_mask, q,")
    text = f"╭─── Traceback (most recent call last) ───╮\n{frames}╰───────╯\n"
    text += "RuntimeError: expected scalar type Float but found\nHalf\n"
    matches = diagnosed(project, text.replace("\n", "\r\n").encode("cp1252", "replace"), 0)["matches"]
    assert [match["suite"] for match in matches] == ["mask-dtype-mismatch"]


def test_a_dll_of_xformers_flash_attention_is_an_xformers_for_another_torch(project):
    text = (
        "Traceback (most recent call last):\n"
        '  File "C:\\ComfyUI\\venv\\Lib\\site-packages\\xformers\\ops\\fmha\\flash3.py", line 110, in <module>\n'
        "    from ...flash_attn_3 import _C  # type: ignore[attr-defined]  # noqa: F401\n"
        "ImportError: DLL load failed while importing _C: The specified module could not be found.\n"
    )
    matches = diagnosed(project, text.encode(), 0)["matches"]
    assert [match["suite"] for match in matches] == ["xformers-extension-not-loaded"]
