import pytest

from torchfarm.farm.search.same_error import same_error

REMOVED = "AttributeError: `np.float_` was removed in the NumPy 2.0 release. Use `np.float64` instead."
MISSING = "AttributeError: module 'numpy' has no attribute 'float'"

SAME = [
    (REMOVED, f"{REMOVED}. Did you mean: 'float16'?"),
    (MISSING, f"{MISSING}. Did you mean: 'cfloat'?"),
    (f"{MISSING}. Did you mean: 'floor'?", f"{MISSING}. Did you mean: 'cfloat'?"),
    (MISSING, f"{MISSING}.\n`np.float` was a deprecated alias for the builtin `float`."),
    ("TypeError: f() got no 'dim'", "TypeError: f() got no 'dim' (did you mean 'dims'?)"),
    ("ValueError: mode is gone", "ValueError: mode is gone, use kind instead"),
    ("ValueError: mode is gone. Use kind.", "ValueError: mode is gone. Please pass style; see https://example.org/a."),
    ("ValueError: mode is gone", "ValueError: mode is gone. It was deprecated long ago."),
    ("TypeError: <Box at 0x7f3a9c> is odd", "TypeError: <Box at 0x55AB01> is odd"),
    ("ImportError: no 'x' in 'a' (/one/a/__init__.py)", "ImportError: no 'x' in 'a' (unknown location)"),
    ("OSError: /one/lib.so: no symbol f", "OSError: /two/three/lib.so: no symbol f"),
    ("RuntimeError: torch 2.5.1+cu121 is too new", "RuntimeError: torch v2.10.0rc1 is too new"),
    ("AssertionError: off by 1e-05 at line 7", "AssertionError: off by -0.25 at line 1122"),
    ("KeyError: `a`", "KeyError: 'a'"),
    ("", ""),
]
DIFFERENT = [
    (REMOVED, REMOVED.replace("float_", "complex_")),
    (MISSING, MISSING.replace("AttributeError", "ImportError")),
    (f"{MISSING}. Did you mean: 'x'?", MISSING.replace("float", "int") + ". Did you mean: 'x'?"),
    ("AttributeError: no conv1d", "AttributeError: no conv2d"),
    ("TypeError: got float16", "TypeError: got float32"),
    ("ImportError: No module named 'a'", "ImportError: No module named 'a.b'"),
    ("RuntimeError: Failed. The device is busy.", "RuntimeError: Failed. The shape is wrong."),
    ("ValueError: Use a list", "ValueError: Use a dict"),
    ("AssertionError", "AssertionError: shapes differ"),
    ("AssertionError: \nArrays are not equal", "AssertionError: \nItems are not close"),
    ('  File "a.py", line 1\n    x y\nSyntaxError: invalid syntax', '  File "a.py", line 1\n    (\nSyntaxError: open'),
    ("", MISSING),
]


@pytest.mark.parametrize(("one", "other"), SAME)
def test_one_error_in_other_words(one, other):
    assert same_error(one, other) and same_error(other, one)


@pytest.mark.parametrize(("one", "other"), DIFFERENT)
def test_different_errors(one, other):
    assert not same_error(one, other) and not same_error(other, one)
