<?xml version="1.0" encoding="utf-8"?>
<testsuites>
	<testcase name="passes" time="0.001567" classname="test"/>
	<testsuite name="cart" time="0.003284" disabled="0" errors="0" tests="4" failures="3" skipped="2" hostname="ci">
		<testsuite name="first" time="0.000764" disabled="0" errors="0" tests="1" failures="1" skipped="0" hostname="ci">
			<testcase name="of nothing" time="0.000431" classname="test" failure="Cannot read properties of undefined (reading 'name')">
				<failure type="testCodeFailure" message="Cannot read properties of undefined (reading 'name')">
Error [ERR_TEST_FAILURE]: Cannot read properties of undefined (reading 'name')
    at new Promise (&lt;anonymous>)
    at Array.map (&lt;anonymous>) {
  code: 'ERR_TEST_FAILURE',
  failureType: 'testCodeFailure',
  cause: TypeError [Error]: Cannot read properties of undefined (reading 'name')
      at first (/ci/shop/src/cart.js:2:19)
      at TestContext.&lt;anonymous> (/ci/shop/test/cart.test.js:9:20)
      at Test.runInAsyncScope (node:async_hooks:206:9)
      at Test.run (node:internal/test_runner/test:796:25)
      at Test.start (node:internal/test_runner/test:702:17)
      at node:internal/test_runner/test:1133:71
      at node:internal/per_context/primordials:482:82
      at new Promise (&lt;anonymous>)
      at new SafePromise (node:internal/per_context/primordials:450:29)
      at node:internal/per_context/primordials:482:9
}
				</failure>
			</testcase>
		</testsuite>
		<testcase name="adds up" time="0.001440" classname="test" failure="Expected values to be strictly equal:4 !== 3">
			<failure type="testCodeFailure" message="Expected values to be strictly equal:4 !== 3">
Error [ERR_TEST_FAILURE]: Expected values to be strictly equal:

4 !== 3

    at async Promise.all (index 0) {
  code: 'ERR_TEST_FAILURE',
  failureType: 'testCodeFailure',
  cause: AssertionError [ERR_ASSERTION]: Expected values to be strictly equal:
  
  4 !== 3
  
      at TestContext.&lt;anonymous> (/ci/shop/test/cart.test.js:13:12)
      at Test.runInAsyncScope (node:async_hooks:206:9)
      at Test.run (node:internal/test_runner/test:796:25)
      at Suite.processPendingSubtests (node:internal/test_runner/test:526:18)
      at Suite.postRun (node:internal/test_runner/test:889:19)
      at Suite.run (node:internal/test_runner/test:1150:10)
      at async Promise.all (index 0)
      at async Suite.run (node:internal/test_runner/test:1135:7)
      at async Test.processPendingSubtests (node:internal/test_runner/test:526:7) {
    generatedMessage: true,
    code: 'ERR_ASSERTION',
    actual: 4,
    expected: 3,
    operator: 'strictEqual'
  }
}
			</failure>
		</testcase>
		<testcase name="later" time="0.000141" classname="test">
			<skipped type="skipped" message="true"/>
		</testcase>
		<testcase name="planned" time="0.000159" classname="test" failure="not yet">
			<skipped type="todo" message="true"/>
			<failure type="testCodeFailure" message="not yet">
[Error [ERR_TEST_FAILURE]: not yet] {
  code: 'ERR_TEST_FAILURE',
  failureType: 'testCodeFailure',
  cause: Error: not yet
      at TestContext.&lt;anonymous> (/ci/shop/test/cart.test.js:16:49)
      at Test.runInAsyncScope (node:async_hooks:206:9)
      at Test.run (node:internal/test_runner/test:796:25)
      at Suite.processPendingSubtests (node:internal/test_runner/test:526:18)
      at Test.postRun (node:internal/test_runner/test:889:19)
      at Test.run (node:internal/test_runner/test:835:12)
      at async Suite.processPendingSubtests (node:internal/test_runner/test:526:7)
}
			</failure>
		</testcase>
	</testsuite>
	<testsuite name="parent" time="0.000675" disabled="0" errors="0" tests="1" failures="0" skipped="0" hostname="ci">
		<testcase name="child" time="0.000185" classname="test"/>
	</testsuite>
	<testcase name="slow" time="0.029598" classname="test" failure="test timed out after 10ms">
		<failure type="testTimeoutFailure" message="test timed out after 10ms">
[Error [ERR_TEST_FAILURE]: test timed out after 10ms] { code: 'ERR_TEST_FAILURE', failureType: 'testTimeoutFailure', cause: 'test timed out after 10ms' }
		</failure>
	</testcase>
	<testcase name="/ci/shop/test/export.test.js" time="0.187796" classname="test" failure="test failed">
		<failure type="testCodeFailure" message="test failed">
[Error: test failed] { code: 'ERR_TEST_FAILURE', failureType: 'testCodeFailure', cause: 'test failed', exitCode: 1, signal: null }
		</failure>
	</testcase>
	<!-- tests 9 -->
	<!-- suites 2 -->
	<!-- pass 2 -->
	<!-- fail 4 -->
	<!-- cancelled 1 -->
	<!-- skipped 1 -->
	<!-- todo 1 -->
	<!-- duration_ms 481.954506 -->
</testsuites>
