<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="5" failures="3" errors="0" time="14.691012">
	<testsuite tests="5" failures="3" time="0.005000" name="example.com/shop/cart" timestamp="2026-12-25T13:25:26Z">
		<properties>
			<property name="go.version" value="go1.26.3 linux/amd64"></property>
		</properties>
		<testcase classname="example.com/shop/cart" name="TestTotal/small" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestTotal/small&#xA;    cart_test.go:12: got 4, want 3&#xA;--- FAIL: TestTotal/small (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="example.com/shop/cart" name="TestTotal" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestTotal&#xA;--- FAIL: TestTotal (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="example.com/shop/cart" name="TestFirst" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestFirst&#xA;--- FAIL: TestFirst (0.00s)&#xA;panic: runtime error: index out of range [0] with length 0 [recovered, repanicked]&#xA;&#xA;goroutine 22 [running]:&#xA;testing.tRunner.func1.2({0x574440, 0x27e800ade030})&#xA;&#x9;/usr/local/go/src/testing/testing.go:1974 +0x232&#xA;testing.tRunner.func1()&#xA;&#x9;/usr/local/go/src/testing/testing.go:1977 +0x349&#xA;panic({0x574440?, 0x27e800ade030?})&#xA;&#x9;/usr/local/go/src/runtime/panic.go:860 +0x13a&#xA;example.com/shop/cart.First(...)&#xA;&#x9;/ci/shop/cart/cart.go:4&#xA;example.com/shop/cart.TestFirst(0x27e800ad6b48?)&#xA;&#x9;/ci/shop/cart/cart_test.go:18 +0xa&#xA;testing.tRunner(0x27e800ad6b48, 0x592e60)&#xA;&#x9;/usr/local/go/src/testing/testing.go:2036 +0xea&#xA;created by testing.(*T).Run in goroutine 1&#xA;&#x9;/usr/local/go/src/testing/testing.go:2101 +0x4c5&#xA;</failure>
		</testcase>
		<testcase classname="example.com/shop/cart" name="TestLater" time="0.000000">
			<skipped message="=== RUN   TestLater&#xA;    cart_test.go:7: later&#xA;--- SKIP: TestLater (0.00s)&#xA;"></skipped>
		</testcase>
		<testcase classname="example.com/shop/cart" name="TestPasses" time="0.000000"></testcase>
	</testsuite>
</testsuites>