<?xml version="1.0" encoding="utf-8" standalone="no"?>
<test-run id="0" result="Failed" total="5" passed="2" failed="2" skipped="1">
  <test-suite type="Assembly" name="Shop.Tests.dll" fullname="D:/a/Shop.Tests.dll" result="Failed" site="Child">
    <failure><message>One or more child tests had errors</message></failure>
    <test-suite type="TestFixture" name="CartTests" fullname="Shop.CartTests" result="Failed" site="Child">
      <test-case name="Adds" fullname="Shop.CartTests.Adds" classname="Shop.CartTests" result="Passed" duration="1.5" />
      <test-case name="Mean" fullname="Shop.CartTests.Mean" classname="Shop.CartTests" result="Failed" label="Error">
        <failure>
          <message><![CDATA[System.DivideByZeroException : Attempted to divide by zero.]]></message>
          <stack-trace><![CDATA[   at Shop.Cart.Mean(Int32[] prices) in D:\a\my shop\src\Cart.cs:line 9
   at Shop.CartTests.Mean() in D:\a\my shop\tests\CartTests.cs:line 21]]></stack-trace>
        </failure>
      </test-case>
      <test-suite type="ParameterizedMethod" name="Rounds" fullname="Shop.CartTests.Rounds" result="Failed" site="Child">
        <test-case name="Rounds(1.5)" fullname="Shop.CartTests.Rounds(1.5)" result="Failed">
          <failure><message><![CDATA[  Expected: 2 €]]></message></failure>
        </test-case>
        <test-case name="Rounds(2)" fullname="Shop.CartTests.Rounds(2)" result="Passed" />
      </test-suite>
      <test-case name="Later" fullname="Shop.CartTests.Later" result="Skipped" label="Ignored" />
    </test-suite>
  </test-suite>
</test-run>
