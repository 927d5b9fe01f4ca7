<?xml version="1.0" encoding="utf-8"?>
<assemblies>
  <assembly name="D:\a\Shop.Tests.dll" total="5" passed="2" failed="2" skipped="1" errors="0">
    <errors />
    <collection name="Test collection for Shop.CartTests">
      <test name="Shop.CartTests.Adds" type="Shop.CartTests" method="Adds" time="1.5" result="Pass" />
      <test name="Shop.CartTests.Mean" type="Shop.CartTests" method="Mean" result="Fail">
        <failure exception-type="System.DivideByZeroException">
          <message><![CDATA[System.DivideByZeroException : Attempted to divide by zero.]]></message>
          <stack-trace><![CDATA[   at Shop.Cart.Mean(Int32[] prices) in D:\a\my shop\src\Cart.cs:line 9
   at Shop.CartTests.Mean() in D:\a\my shop\tests\CartTests.cs:line 21]]></stack-trace>
        </failure>
      </test>
      <test name="Shop.CartTests.Rounds(1.5)" type="Shop.CartTests" method="Rounds" result="Fail">
        <failure><message><![CDATA[Assert.Equal() Failure: 2 €]]></message></failure>
      </test>
      <test name="Shop.CartTests.Rounds(2)" type="Shop.CartTests" method="Rounds" result="Pass" />
      <test name="Shop.CartTests.Later" type="Shop.CartTests" method="Later" result="Skip" />
    </collection>
  </assembly>
</assemblies>
