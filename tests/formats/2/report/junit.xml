<?xml version="1.0" encoding="utf-8"?>
<testsuites name="mine" tests="14" failures="3" errors="0" skipped="7">
<testsuite name="py3.11-core1.0.0" tests="4" failures="1" errors="0" skipped="2"><properties><property name="verdict" value="broken"></property><property name="evidence" value="CPU"></property><property name="target" value="cpu"></property><property name="method" value="real"></property></properties>
<testcase classname="py3.11-core1.0.0.basic" name="test_a" time="0.000"></testcase>
<testcase classname="py3.11-core1.0.0.basic" name="test_b" time="0.000"><failure message="check failed: AssertionError: assert 1 == 2">Traceback (most recent call last):
  File &quot;&lt;workspace&gt;/tests-1/suites/basic/test_basic.py&quot;, line 8, in test_b
    assert 1 == 2
AssertionError: assert 1 == 2
</failure><system-out>--- Captured stdout call ---
loading

rerun: torchfarm shell py3.11-core1.0.0 --backend venv -c &#x27;pytest suites/basic/test_basic.py::test_b&#x27;</system-out></testcase>
<testcase classname="py3.11-core1.0.0.basic" name="test_c" time="0.000"><skipped message="check skipped: no data"></skipped></testcase>
<testcase classname="py3.11-core1.0.0.stuck" name="test_repro" time="0.000"><skipped message="repro reproduced: OSError: queue 7 is stuck"></skipped></testcase></testsuite>
<testsuite name="py3.11-core1.0.0@Simulated RTX 3090" tests="5" failures="1" errors="0" skipped="3"><properties><property name="verdict" value="broken"></property><property name="evidence" value="Simulated RTX 3090"></property><property name="target" value="sm_86"></property><property name="method" value="simulated"></property></properties>
<testcase classname="py3.11-core1.0.0@Simulated RTX 3090.no-kernel-image" name="test_repro" time="0.020"><skipped message="repro skipped: torch is not installed"></skipped></testcase>
<testcase classname="py3.11-core1.0.0@Simulated RTX 3090.no-kernel-image" name="test_probe_torch_can_use_the_gpu" time="0.020"><skipped message="probe skipped: torch is not installed"></skipped></testcase>
<testcase classname="py3.11-core1.0.0@Simulated RTX 3090.basic" name="test_a" time="0.000"></testcase>
<testcase classname="py3.11-core1.0.0@Simulated RTX 3090.basic" name="test_b" time="0.000"><failure message="check failed: AssertionError: assert 1 == 2">Traceback (most recent call last):
  File &quot;&lt;workspace&gt;/tests-1/suites/basic/test_basic.py&quot;, line 8, in test_b
    assert 1 == 2
AssertionError: assert 1 == 2
</failure><system-out>--- Captured stdout call ---
loading

rerun: torchfarm shell py3.11-core1.0.0 --backend venv --simulate-gpu sm_86 -c &#x27;pytest suites/basic/test_basic.py::test_b&#x27;</system-out></testcase>
<testcase classname="py3.11-core1.0.0@Simulated RTX 3090.basic" name="test_c" time="0.000"><skipped message="check skipped: no data"></skipped></testcase></testsuite>
<testsuite name="py3.11-core-latest-torchaudio0.1.0-audio" tests="4" failures="1" errors="0" skipped="1"><properties><property name="verdict" value="broken"></property><property name="evidence" value="CPU"></property><property name="target" value="cpu"></property><property name="method" value="real"></property></properties>
<testcase classname="py3.11-core-latest-torchaudio0.1.0-audio.basic" name="test_a" time="0.000"></testcase>
<testcase classname="py3.11-core-latest-torchaudio0.1.0-audio.basic" name="test_b" time="0.000"><failure message="check failed: AssertionError: assert 1 == 2">Traceback (most recent call last):
  File &quot;&lt;workspace&gt;/tests-1/suites/basic/test_basic.py&quot;, line 8, in test_b
    assert 1 == 2
AssertionError: assert 1 == 2
</failure><system-out>--- Captured stdout call ---
loading

rerun: torchfarm shell py3.11-core-latest-torchaudio0.1.0-audio --backend venv -c &#x27;pytest suites/basic/test_basic.py::test_b&#x27;</system-out></testcase>
<testcase classname="py3.11-core-latest-torchaudio0.1.0-audio.basic" name="test_c" time="0.000"><skipped message="check skipped: no data"></skipped></testcase>
<testcase classname="py3.11-core-latest-torchaudio0.1.0-audio.stuck" name="test_repro" time="0.000"></testcase></testsuite>
<testsuite name="py3.11-core9.0.0" tests="1" failures="0" errors="0" skipped="1"><properties><property name="verdict" value="not-installable"></property><property name="evidence" value="none"></property><property name="target" value="cpu"></property><property name="method" value="resolved"></property></properties>
<testcase classname="py3.11-core9.0.0" name="environment"><skipped message="⊘ not installable: core has no release 9.0.0">error: No solution found when resolving dependencies
  cause: Because there is no version of core==9.0.0 and you require core==9.0.0, we can conclude that your requirements are unsatisfiable.
</skipped></testcase></testsuite></testsuites>
