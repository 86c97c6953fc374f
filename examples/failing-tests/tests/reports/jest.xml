<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="jest tests" tests="5" failures="3" errors="1" time="0.911">
  <testsuite name="undefined" errors="0" failures="2" skipped="1" timestamp="2026-12-31T11:58:17" time="0.484" tests="4">
    <testcase classname=" adds" name=" adds" time="0.009">
      <failure>Error: expect(received).toBe(expected) // Object.is equality

Expected: 10
Received: 9
    at Object.toBe (/shop/cart.test.js:1:30)
    at new Promise (&lt;anonymous&gt;)
    at runTest (/shop/node_modules/jest-runner/build/index.js:315:7)</failure>
    </testcase>
    <testcase classname="cart is empty" name="cart is empty" time="0.001">
      <failure>Error: expect(received).toBe(expected) // Object.is equality

Expected: 0
Received: 1
    at Object.toBe (/shop/cart.test.js:2:59)
    at new Promise (&lt;anonymous&gt;)
    at runTest (/shop/node_modules/jest-runner/build/index.js:315:7)</failure>
    </testcase>
    <testcase classname="cart passes" name="cart passes" time="0">
    </testcase>
    <testcase classname="cart later" name="cart later" time="0">
      <skipped/>
    </testcase>
    <testcase classname="cart some day" name="cart some day" time="0">
    </testcase>
  </testsuite>
  <testsuite name="undefined" errors="0" failures="1" skipped="0" timestamp="2026-12-31T11:58:17" time="0.119" tests="1">
    <testcase classname=" adds" name=" adds" time="0.006">
      <failure>Error: no tax
    at Object.&lt;anonymous&gt; (/shop/tax.test.js:1:28)
    at new Promise (&lt;anonymous&gt;)
    at runTest (/shop/node_modules/jest-runner/build/index.js:315:7)</failure>
    </testcase>
  </testsuite>
  <testsuite name="broken.test.js" errors="1" failures="0" skipped="0" timestamp="1970-01-01T00:00:00" time="0" tests="0">
    <testcase classname="Test suite failed to run" name="broken.test.js" time="0">
      <error>  ● Test suite failed to run

    Cannot find module &apos;./missing&apos; from &apos;broken.test.js&apos;
</error>
    </testcase>
    <testcase classname="Test suite failed to run" name="broken.test.js" time="0">
      <failure>{&quot;code&quot;:&quot;MODULE_NOT_FOUND&quot;,&quot;hint&quot;:&quot;&quot;,&quot;requireStack&quot;:[&quot;/shop/broken.test.js&quot;],&quot;siblingWithSimilarExtensionFound&quot;:false,&quot;moduleName&quot;:&quot;./missing&quot;,&quot;_originalMessage&quot;:&quot;Cannot find module &apos;./missing&apos; from &apos;broken.test.js&apos;&quot;}</failure>
    </testcase>
  </testsuite>
</testsuites>