<?xml version="1.0" encoding="utf-8"?>
<testsuites>
	<testsuite name="parent" time="0.012646" disabled="0" errors="0" tests="1" failures="0" skipped="0" hostname="ci">
		<testcase name="child" time="0.000940" classname="test"/>
	</testsuite>
	<!-- tests 2 -->
	<!-- suites 0 -->
	<!-- pass 1 -->
	<!-- fail 1 -->
	<!-- cancelled 0 -->
	<!-- skipped 0 -->
	<!-- todo 0 -->
	<!-- duration_ms 219.098605 -->
</testsuites>
