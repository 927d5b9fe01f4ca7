<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"><testsuite name="pytest" errors="2" failures="6" skipped="2" tests="13" time="0.246" timestamp="2026-12-25T13:24:36.925107+00:00" hostname="ci"><testcase classname="" name="tests.test_export" time="0.000"><error message="collection failure">ImportError while importing test module '/ci/shop/tests/test_export.py'.
Hint: make sure your test modules/packages have valid Python names.
Traceback:
/usr/lib/python3.11/importlib/__init__.py:126: in import_module
    return _bootstrap._gcd_import(name[level:], package, level)
           ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
tests/test_export.py:1: in &lt;module&gt;
    import yaml_reader
E   ModuleNotFoundError: No module named 'yaml_reader'</error></testcase><testcase classname="tests.test_cart" name="test_passes" time="0.001" /><testcase classname="tests.test_cart" name="test_first" time="0.001"><failure message="IndexError: list index out of range">def test_first():
&gt;       assert first([]) is None
               ^^^^^^^^^

tests/test_cart.py:15: 
_ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ 

items = []

    def first(items):
&gt;       return items[0]
               ^^^^^^^^
E       IndexError: list index out of range

shop/cart.py:2: IndexError</failure></testcase><testcase classname="tests.test_cart.TestTotal" name="test_one[1.5]" time="0.002"><failure message="assert 2.5 == 1.5&#10; +  where 2.5 = total([1.5])">self = &lt;test_cart.TestTotal object at 0x7f7c52918fd0&gt;, price = 1.5

    @pytest.mark.parametrize("price", [1.5, 2])
    def test_one(self, price):
&gt;       assert total([price]) == price
E       assert 2.5 == 1.5
E        +  where 2.5 = total([1.5])

tests/test_cart.py:21: AssertionError</failure></testcase><testcase classname="tests.test_cart.TestTotal" name="test_one[2]" time="0.001"><failure message="assert 3 == 2&#10; +  where 3 = total([2])">self = &lt;test_cart.TestTotal object at 0x7f7c5291a690&gt;, price = 2

    @pytest.mark.parametrize("price", [1.5, 2])
    def test_one(self, price):
&gt;       assert total([price]) == price
E       assert 3 == 2
E        +  where 3 = total([2])

tests/test_cart.py:21: AssertionError</failure></testcase><testcase classname="tests.test_cart" name="test_label" time="0.001"><failure message="ValueError: no label for a café without items">items = []

    def label(items):
        try:
&gt;           return first(items).title()
                   ^^^^^^^^^^^^

shop/cart.py:11: 
_ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ 

items = []

    def first(items):
&gt;       return items[0]
               ^^^^^^^^
E       IndexError: list index out of range

shop/cart.py:2: IndexError

The above exception was the direct cause of the following exception:

    def test_label():
&gt;       assert label([]) == ""
               ^^^^^^^^^

tests/test_cart.py:25: 
_ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ 

items = []

    def label(items):
        try:
            return first(items).title()
        except IndexError as error:
&gt;           raise ValueError("no label for a café without items") from error
E           ValueError: no label for a café without items

shop/cart.py:13: ValueError</failure></testcase><testcase classname="tests.test_cart" name="test_with_basket" time="0.002"><error message="failed on setup with &quot;IndexError: list index out of range&quot;">@pytest.fixture
    def basket():
&gt;       return first([])
               ^^^^^^^^^

tests/test_cart.py:30: 
_ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ 

items = []

    def first(items):
&gt;       return items[0]
               ^^^^^^^^
E       IndexError: list index out of range

shop/cart.py:2: IndexError</error></testcase><testcase classname="tests.test_cart" name="test_skipped" time="0.000"><skipped type="pytest.skip" message="later">/ci/shop/tests/test_cart.py:37: later</skipped></testcase><testcase classname="tests.test_cart" name="test_expected" time="0.001"><skipped type="pytest.xfail" message="" /></testcase><testcase classname="tests.test_cart" name="test_retried" time="0.002" /><testcase classname="tests.test_cart" name="test_retried" time="0.001" /><testcase classname="tests.test_cart.Sums" name="test_each" time="0.014"><failure message="AssertionError: 2 != 1">self = &lt;test_cart.Sums testMethod=test_each&gt;

    def test_each(self):
        for price in (1, 2):
            with self.subTest(price=price):
&gt;               self.assertEqual(total([price]), price)
E               AssertionError: 2 != 1

tests/test_cart.py:57: AssertionError</failure><failure message="AssertionError: 3 != 2">self = &lt;test_cart.Sums testMethod=test_each&gt;

    def test_each(self):
        for price in (1, 2):
            with self.subTest(price=price):
&gt;               self.assertEqual(total([price]), price)
E               AssertionError: 3 != 2

tests/test_cart.py:57: AssertionError</failure></testcase></testsuite></testsuites>