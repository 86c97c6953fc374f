<?xml version="1.0" encoding="utf-8"?>
<testsuites>
	<testcase name="/shop/broken.test.mjs" time="0.186400" classname="test" failure="test failed">
		<failure type="testCodeFailure" message="test failed">
[Error: test failed] { code: 'ERR_TEST_FAILURE', failureType: 'testCodeFailure', cause: 'test failed', exitCode: 1, signal: null }
		</failure>
	</testcase>
	<testsuite name="database" time="0.002463" disabled="0" errors="0" tests="1" failures="1" skipped="0" hostname="ci">
		<testcase name="reads" time="0.000000" classname="test" failure="test did not finish before its parent and was cancelled">
			<failure type="cancelledByParent" message="test did not finish before its parent and was cancelled">
[Error [ERR_TEST_FAILURE]: test did not finish before its parent and was cancelled] { code: 'ERR_TEST_FAILURE', failureType: 'cancelledByParent', cause: 'test did not finish before its parent and was cancelled' }
			</failure>
		</testcase>
	</testsuite>
	<testsuite name="cleanup" time="0.001193" disabled="0" errors="0" tests="1" failures="0" skipped="0" hostname="ci">
		<testcase name="works" time="0.000377" classname="test"/>
	</testsuite>
	<testcase name="rounds prices" time="0.001573" classname="test" failure="9 is not 10">
		<failure type="testCodeFailure" message="9 is not 10">
[Error [ERR_TEST_FAILURE]: 9 is not 10] {
  code: 'ERR_TEST_FAILURE',
  failureType: 'testCodeFailure',
  cause: Error: 9 is not 10
      at TestContext.&lt;anonymous> (file:///shop/price.test.mjs:2:37)
}
		</failure>
	</testcase>
	<testcase name="passes" time="0.000207" classname="test"/>
	<testcase name="not yet" time="0.000152" classname="test" failure="to do">
		<skipped type="todo" message="true"/>
		<failure type="testCodeFailure" message="to do">
[Error [ERR_TEST_FAILURE]: to do] {
  code: 'ERR_TEST_FAILURE',
  failureType: 'testCodeFailure',
  cause: Error: to do
      at TestContext.&lt;anonymous> (file:///shop/price.test.mjs:4:47)
}
		</failure>
	</testcase>
	<testcase name="later" time="0.000174" classname="test">
		<skipped type="skipped" message="true"/>
	</testcase>
	<testsuite name="parser" time="0.002162" disabled="0" errors="0" tests="1" failures="1" skipped="0" hostname="ci">
		<testsuite name="input" time="0.000400" disabled="0" errors="0" tests="1" failures="1" skipped="0" hostname="ci">
			<testcase name="rejects bad input" time="0.000221" classname="test" failure="the parser accepted it">
				<failure type="testCodeFailure" message="the parser accepted it">
[Error [ERR_TEST_FAILURE]: the parser accepted it] {
  code: 'ERR_TEST_FAILURE',
  failureType: 'testCodeFailure',
  cause: Error: the parser accepted it
      at TestContext.&lt;anonymous> (file:///shop/price.test.mjs:8:43)
}
				</failure>
			</testcase>
		</testsuite>
	</testsuite>
	<testsuite name="uploader" time="0.000714" disabled="0" errors="0" tests="1" failures="1" skipped="0" hostname="ci">
		<testsuite name="input" time="0.000429" disabled="0" errors="0" tests="1" failures="1" skipped="0" hostname="ci">
			<testcase name="rejects bad input" time="0.000148" classname="test" failure="the uploader accepted it">
				<failure type="testCodeFailure" message="the uploader accepted it">
[Error [ERR_TEST_FAILURE]: the uploader accepted it] {
  code: 'ERR_TEST_FAILURE',
  failureType: 'testCodeFailure',
  cause: Error: the uploader accepted it
      at TestContext.&lt;anonymous> (file:///shop/price.test.mjs:8:43)
}
				</failure>
			</testcase>
		</testsuite>
	</testsuite>
	<testsuite name="checkout" time="0.000749" disabled="0" errors="0" tests="1" failures="1" skipped="0" hostname="ci">
		<testcase name="pays" time="0.000260" classname="test" failure="[31m&amp;quot;card&amp;quot; &lt;declined>[0m">
			<failure type="testCodeFailure" message="[31m&amp;quot;card&amp;quot; &lt;declined>[0m">
[Error [ERR_TEST_FAILURE]: [31m"card" &lt;declined>[0m] {
  code: 'ERR_TEST_FAILURE',
  failureType: 'testCodeFailure',
  cause: Error: [31m"card" &lt;declined>[0m
      at TestContext.&lt;anonymous> (file:///shop/price.test.mjs:10:68)
}
			</failure>
		</testcase>
	</testsuite>
	<testsuite name="store" time="0.000773" disabled="0" errors="0" tests="2" failures="1" skipped="0" hostname="ci">
		<testcase name="saves" time="0.000326" classname="test" failure="first">
			<failure type="testCodeFailure" message="first">
[Error [ERR_TEST_FAILURE]: first] {
  code: 'ERR_TEST_FAILURE',
  failureType: 'testCodeFailure',
  cause: Error: first
      at TestContext.&lt;anonymous> (file:///shop/price.test.mjs:11:53)
}
			</failure>
		</testcase>
		<testcase name="saves" time="0.000208" classname="test"/>
	</testsuite>
	<testcase name="rounds prices" time="0.002275" classname="test" failure="1.1 is not 1.2">
		<failure type="testCodeFailure" message="1.1 is not 1.2">
[Error [ERR_TEST_FAILURE]: 1.1 is not 1.2] {
  code: 'ERR_TEST_FAILURE',
  failureType: 'testCodeFailure',
  cause: Error: 1.1 is not 1.2
      at TestContext.&lt;anonymous> (file:///shop/tax.test.mjs:2:37)
}
		</failure>
	</testcase>
	<!-- tests 14 -->
	<!-- suites 7 -->
	<!-- pass 3 -->
	<!-- fail 8 -->
	<!-- cancelled 1 -->
	<!-- skipped 1 -->
	<!-- todo 1 -->
	<!-- duration_ms 817.13433 -->
</testsuites>
