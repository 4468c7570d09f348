<?xml version="1.0" encoding="utf-8"?>
<testsuites name="torchfarm" tests="9" failures="1" errors="0" skipped="5">
<testsuite name="py3.11-core1.0" tests="2" failures="1" errors="0" skipped="1"><properties><property name="verdict" value="broken"></property><property name="evidence" value="CPU"></property></properties>
<testcase classname="py3.11-core1.0.stuck" name="test_repro" time="0.010"><skipped message="repro reproduced: OSError: queue 7 is stuck"></skipped></testcase>
<testcase classname="py3.11-core1.0.stuck" name="test_mine" time="0.020"><failure message="check failed: AssertionError: assert &#x27;1.0.1&#x27; != &#x27;1.0.1&#x27; + where &#x27;1.0.1&#x27; = version(&#x27;core&#x27;)">Traceback (most recent call last):
  File &quot;&lt;workspace&gt;/tests-1/suites/stuck/test_stuck.py&quot;, line 10, in test_mine
    assert version(&quot;core&quot;) != &quot;1.0.1&quot;
AssertionError: assert &#x27;1.0.1&#x27; != &#x27;1.0.1&#x27;
 +  where &#x27;1.0.1&#x27; = version(&#x27;core&#x27;)
</failure></testcase></testsuite>
<testsuite name="py3.11-core-latest" tests="2" failures="0" errors="0" skipped="0"><properties><property name="verdict" value="works"></property><property name="evidence" value="CPU"></property></properties>
<testcase classname="py3.11-core-latest.stuck" name="test_repro" time="0.030"></testcase>
<testcase classname="py3.11-core-latest.stuck" name="test_mine" time="0.020"></testcase></testsuite>
<testsuite name="py3.11-addon0.0.2-core1.0.0" tests="1" failures="0" errors="0" skipped="1"><properties><property name="verdict" value="not-installable"></property><property name="evidence" value="none"></property></properties>
<testcase classname="py3.11-addon0.0.2-core1.0.0" name="environment"><skipped message="⊘ not installable: addon 0.0.2 needs core==2.0.0, but the cell has core==1.0.0">error: No solution found when resolving dependencies
  cause: Because all versions of addon depend on core==2.0.0 and you require addon==0.0.2, we can conclude that you require core==2.0.0.
         And because you require core==1.0.0, we can conclude that your requirements are unsatisfiable.
</skipped></testcase></testsuite>
<testsuite name="py3.11-addon0.0.2-core1.0.0-forced" tests="2" failures="0" errors="0" skipped="1"><properties><property name="verdict" value="broken"></property><property name="evidence" value="CPU"></property></properties>
<testcase classname="py3.11-addon0.0.2-core1.0.0-forced.stuck" name="test_repro" time="0.020"><skipped message="repro reproduced: OSError: queue 7 is stuck"></skipped></testcase>
<testcase classname="py3.11-addon0.0.2-core1.0.0-forced.stuck" name="test_mine" time="0.020"></testcase></testsuite>
<testsuite name="py3.11-old-latest" tests="1" failures="0" errors="0" skipped="1"><properties><property name="verdict" value="not-installable"></property><property name="evidence" value="none"></property></properties>
<testcase classname="py3.11-old-latest" name="environment"><skipped message="⊘ not installable: old 1.0.0 has no wheel for Python 3.11">error: No solution found when resolving dependencies
  cause: Because old==1.0.0 has no wheels with a matching Python ABI tag (e.g., `cp311`) and you require old==1.0.0, we can conclude that your requirements are unsatisfiable.

hint: You require CPython 3.11 (`cp311`), but we only found wheels for `old` (v1.0.0) with the following Python ABI tag: `cp36m`
</skipped></testcase></testsuite>
<testsuite name="py3.11-core2.0.0-asof20210101" tests="1" failures="0" errors="0" skipped="1"><properties><property name="verdict" value="not-installable"></property><property name="evidence" value="none"></property></properties>
<testcase classname="py3.11-core2.0.0-asof20210101" name="environment"><skipped message="⊘ not installable: core 2.0.0 was not yet released on 2021-01-01">error: No solution found when resolving dependencies
  cause: Because there is no version of core==2.0.0 and you require core==2.0.0, we can conclude that your requirements are unsatisfiable.

hint: `core` was filtered by `exclude-newer` to only include packages uploaded before 2021-01-01T23:59:59Z. The requested version, v2.0.0, was published at 2024-06-01T12:00:00Z. Consider using `exclude-newer-package` to override the cutoff for this package.
</skipped></testcase></testsuite></testsuites>
