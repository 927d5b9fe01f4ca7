<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="jest tests" tests="5" failures="3" errors="1" time="0.725">
  <testsuite name="undefined" errors="0" failures="3" skipped="1" timestamp="2026-12-25T13:25:43" time="0.453" tests="5">
    <testcase classname=" passes" name=" passes" time="0.005">
    </testcase>
    <testcase classname="cart first of nothing" name="cart first of nothing" time="0.001">
      <failure>TypeError: Cannot read properties of undefined (reading &apos;name&apos;)
    at name (/ci/shop/src/cart.js:2:19)
    at Object.first (/ci/shop/test/cart.test.js:6:12)
    at Promise.finally.completed (/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:1834:28)
    at new Promise (&lt;anonymous&gt;)
    at callAsyncCircusFn (/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:1774:10)
    at _callCircusTest (/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:1167:40)
    at _runTestInContext (/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:1103:3)
    at runTestWithContext (/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:996:5)
    at _runTestsForDescribeBlockOnce (/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:1008:11)
    at _runTestsForDescribeBlock (/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:824:5)
    at _runTestsForDescribeBlockOnce (/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:1003:11)
    at _runTestsForDescribeBlock (/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:824:5)
    at run (/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:789:3)
    at runAndTransformResultsToJestFormat (/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:2300:21)
    at jestAdapter (/ci/shop/node_modules/jest-circus/build/runner.js:111:19)
    at runTestInternal (/ci/shop/node_modules/jest-runner/build/index.js:247:16)
    at runTest (/ci/shop/node_modules/jest-runner/build/index.js:315:7)</failure>
    </testcase>
    <testcase classname="cart adds up" name="cart adds up" time="0.004">
      <failure>Error: expect(received).toBe(expected) // Object.is equality

Expected: 3
Received: 4
    at Object.toBe (/ci/shop/test/cart.test.js:9:27)
    at Promise.finally.completed (/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:1834:28)
    at new Promise (&lt;anonymous&gt;)
    at callAsyncCircusFn (/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:1774:10)
    at _callCircusTest (/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:1167:40)
    at _runTestInContext (/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:1103:3)
    at runTestWithContext (/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:996:5)
    at _runTestsForDescribeBlockOnce (/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:1008:11)
    at _runTestsForDescribeBlock (/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:824:5)
    at _runTestsForDescribeBlockOnce (/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:1003:11)
    at _runTestsForDescribeBlock (/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:824:5)
    at run (/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:789:3)
    at runAndTransformResultsToJestFormat (/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:2300:21)
    at jestAdapter (/ci/shop/node_modules/jest-circus/build/runner.js:111:19)
    at runTestInternal (/ci/shop/node_modules/jest-runner/build/index.js:247:16)
    at runTest (/ci/shop/node_modules/jest-runner/build/index.js:315:7)</failure>
    </testcase>
    <testcase classname="cart later" name="cart later" time="0">
      <skipped/>
    </testcase>
    <testcase classname="cart slow" name="cart slow" time="0.013">
      <failure>Error: thrown: &quot;Exceeded timeout of 10 ms for a test.
Add a timeout value to this test to increase the timeout, if this is a long-running test. See https://jestjs.io/docs/api#testname-fn-timeout.&quot;
    at _getError (/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:1985:12)
    at Array.map (&lt;anonymous&gt;)
    at makeSingleTestResult (/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:1915:38)
    at makeTestResults (/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:1945:26)
    at makeRunResult (/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:1876:18)
    at run (/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:797:35)
    at runAndTransformResultsToJestFormat (/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:2300:21)
    at jestAdapter (/ci/shop/node_modules/jest-circus/build/runner.js:111:19)
    at runTestInternal (/ci/shop/node_modules/jest-runner/build/index.js:247:16)
    at runTest (/ci/shop/node_modules/jest-runner/build/index.js:315:7)

[cause]: Error: thrown: &quot;Exceeded timeout of 10 ms for a test.
Add a timeout value to this test to increase the timeout, if this is a long-running test. See https://jestjs.io/docs/api#testname-fn-timeout.&quot;
    at test (/ci/shop/test/cart.test.js:12:3)
    at _dispatchDescribe (/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:626:26)
    at describe (/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:594:44)
    at Object.describe (/ci/shop/test/cart.test.js:4:1)
    at ModuleExecutor.exec (/ci/shop/node_modules/jest-runtime/build/index.js:3055:26)
    at CjsLoader.loadModule (/ci/shop/node_modules/jest-runtime/build/index.js:440:36)
    at CjsLoader.requireModule (/ci/shop/node_modules/jest-runtime/build/index.js:335:12)
    at Runtime.requireModule (/ci/shop/node_modules/jest-runtime/build/index.js:4981:27)
    at jestAdapter (/ci/shop/node_modules/jest-circus/build/runner.js:96:13)
    at runTestInternal (/ci/shop/node_modules/jest-runner/build/index.js:247:16)
    at runTest (/ci/shop/node_modules/jest-runner/build/index.js:315:7)</failure>
    </testcase>
  </testsuite>
  <testsuite name="test/export.test.js" errors="1" failures="0" skipped="0" timestamp="1970-01-01T00:00:00" time="0" tests="0">
    <testcase classname="Test suite failed to run" name="test/export.test.js" time="0">
      <error>  ● Test suite failed to run

    Cannot find module &apos;../src/missing&apos; from &apos;test/export.test.js&apos;

    &gt; 1 | require(&quot;../src/missing&quot;);
        | ^
      2 |

      at Resolver._throwModNotFoundError (node_modules/jest-resolve/build/index.js:1031:11)
      at Object.require (test/export.test.js:1:1)
</error>
    </testcase>
    <testcase classname="Test suite failed to run" name="test/export.test.js" time="0">
      <failure>{&quot;code&quot;:&quot;MODULE_NOT_FOUND&quot;,&quot;hint&quot;:&quot;&quot;,&quot;requireStack&quot;:[&quot;/ci/shop/test/export.test.js&quot;],&quot;siblingWithSimilarExtensionFound&quot;:false,&quot;moduleName&quot;:&quot;../src/missing&quot;,&quot;_originalMessage&quot;:&quot;Cannot find module &apos;../src/missing&apos; from &apos;test/export.test.js&apos;&quot;}</failure>
    </testcase>
  </testsuite>
</testsuites>