<?xml version="1.0" encoding="utf-8" standalone="no"?>
<!--Results-->
<test-results name="D:\a\Shop.Tests.dll" total="4" errors="1" failures="1" not-run="1" invalid="0">
  <test-suite type="Assembly" name="D:\a\Shop.Tests.dll" executed="True" result="Failure" success="False">
    <results>
      <test-suite type="TestFixture" name="CartTests" executed="True" result="Failure" success="False">
        <results>
          <test-case name="Shop.CartTests.Adds" executed="True" result="Success" success="True" time="1.500" />
          <test-case name="Shop.CartTests.Mean" executed="True" result="Error" success="False">
            <failure>
              <message><![CDATA[System.DivideByZeroException : Attempted to divide by zero.]]></message>
              <stack-trace><![CDATA[   at Shop.Cart.Mean(Int32[] prices) in D:\a\my shop\src\Cart.cs:line 9
   at Shop.CartTests.Mean() in D:\a\my shop\tests\CartTests.cs:line 21]]></stack-trace>
            </failure>
          </test-case>
          <test-case name="Shop.CartTests.Rounds(1.5)" executed="True" success="False">
            <failure><message><![CDATA[  Expected: 2 €]]></message></failure>
          </test-case>
          <test-case name="Shop.CartTests.Rounds(2)" executed="True" success="True" />
          <test-case name="Shop.CartTests.Later" executed="False" result="Ignored" />
        </results>
      </test-suite>
    </results>
  </test-suite>
</test-results>
