<?xml version="1.0" encoding="UTF-8" ?>
<testsuites name="vitest tests" tests="6" failures="4" errors="0" time="0.024343696">
    <testsuite name="test/cart.test.js" timestamp="2026-12-25T13:25:45.191Z" hostname="ci" tests="5" failures="3" errors="0" skipped="1" time="0.024343696">
        <testcase classname="test/cart.test.js" name="passes" time="0.002174901">
        </testcase>
        <testcase classname="test/cart.test.js" name="cart &gt; first of nothing" time="0.003630325">
            <failure message="Cannot read properties of undefined (reading &apos;name&apos;)" type="TypeError">
TypeError: Cannot read properties of undefined (reading &apos;name&apos;)
 ❯ first src/cart.js:2:19
 ❯ test/cart.test.js:6:12
            </failure>
        </testcase>
        <testcase classname="test/cart.test.js" name="cart &gt; adds up" time="0.00434872">
            <failure message="expected 4 to be 3 // Object.is equality" type="AssertionError">
AssertionError: expected 4 to be 3 // Object.is equality

- Expected
+ Received

- 3
+ 4

 ❯ test/cart.test.js:9:27
            </failure>
        </testcase>
        <testcase classname="test/cart.test.js" name="cart &gt; later" time="0">
            <skipped/>
        </testcase>
        <testcase classname="test/cart.test.js" name="cart &gt; slow" time="0.012283943">
            <failure message="Test timed out in 10ms.
If this is a long-running test, pass a timeout value as the last argument or configure it globally with &quot;testTimeout&quot;." type="Error">
Error: Test timed out in 10ms.
If this is a long-running test, pass a timeout value as the last argument or configure it globally with &quot;testTimeout&quot;.
 ❯ test/cart.test.js:12:3
            </failure>
        </testcase>
    </testsuite>
    <testsuite name="test/export.test.js" timestamp="2026-12-25T13:25:45.205Z" hostname="ci" tests="1" failures="1" errors="0" skipped="0" time="0">
        <testcase classname="test/export.test.js" name="test/export.test.js" time="0">
            <failure message="Cannot find module &apos;../src/missing&apos;
Require stack:
- /ci/shop/test/export.test.js" type="Error">
Error: Cannot find module &apos;../src/missing&apos;
Require stack:
- /ci/shop/test/export.test.js
 ❯ test/export.test.js:1:1

⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯
Serialized Error: { code: &apos;MODULE_NOT_FOUND&apos;, requireStack: [ &apos;/ci/shop/test/export.test.js&apos; ] }
            </failure>
        </testcase>
    </testsuite>
</testsuites>
