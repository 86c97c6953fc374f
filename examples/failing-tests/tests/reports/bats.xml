<?xml version="1.0" encoding="UTF-8"?>
<testsuites time="0.028">
<testsuite name="./data.bats" tests="1" failures="1" errors="0" skipped="0" time="0.010" timestamp="2026-12-31T11:58:19" hostname="ci">
    <testcase classname="./data.bats" name="rolls back" time="0.010">
        <failure type="failure">(in test file ./data.bats, line 1)
  `@test &quot;rolls back&quot; { echo &quot;no backup&quot;; false; }&#39; failed
no backup</failure>
    </testcase>

</testsuite>
<testsuite name="./deploy.bats" tests="3" failures="1" errors="0" skipped="1" time="0.018" timestamp="2026-12-31T11:58:19" hostname="ci">
    <testcase classname="./deploy.bats" name="starts" time="0.009" />
    <testcase classname="./deploy.bats" name="rolls back" time="0.009">
        <failure type="failure">(in test file ./deploy.bats, line 2)
  `@test &quot;rolls back&quot; { printf &#39;\033[31mthe old version is gone\033[0m\n&#39;; false; }&#39; failed
&#27;[31mthe old version is gone&#27;[0m</failure>
    </testcase>
    <testcase classname="./deploy.bats" name="later" time="0">
        <skipped></skipped>
    </testcase>

</testsuite>
</testsuites>
