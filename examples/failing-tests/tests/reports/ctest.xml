<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="(empty)"
	tests="7"
	failures="3"
	disabled="1"
	skipped="2"
	hostname=""
	time="0"
	timestamp="2026-12-31T11:58:19"
	>
	<testcase name="passes" classname="passes" time="0.00280722" status="run">
		<system-out></system-out>
	</testcase>
	<testcase name="totals" classname="totals" time="0.00224696" status="fail">
		<failure message=""/>
		<system-out>[NON-XML-CHAR-0x1B][31mtotals.c:12: expected 10, got 9[NON-XML-CHAR-0x1B][0m
</system-out>
	</testcase>
	<testcase name="hangs" classname="hangs" time="0.202718" status="fail">
		<failure message=""/>
		<system-out></system-out>
	</testcase>
	<testcase name="crashes" classname="crashes" time="0.00259367" status="fail">
		<failure message=""/>
		<system-out></system-out>
	</testcase>
	<testcase name="unbuilt" classname="unbuilt" time="0" status="notrun">
		<skipped message="Unable to find executable"/>
		<system-out>Unable to find executable: ./missing</system-out>
	</testcase>
	<testcase name="later" classname="later" time="0.00202425" status="notrun">
		<skipped message="SKIP_RETURN_CODE=7"/>
		<system-out></system-out>
	</testcase>
	<testcase name="off" classname="off" time="0" status="disabled">
		<system-out>Disabled</system-out>
	</testcase>
</testsuite>
