import pytest
from scripted import analysis, change, conclusion, purpose_of


@pytest.fixture
def shop():
    """The files of a project with one bug."""
    return {
        "shop.py": "def total(prices):\n    return sum(prices) + 1\n",
        "test_shop.py": "from shop import total\n\n\ndef test_total():\n    assert total([1, 2]) == 3\n",
    }


@pytest.fixture
def fixer():
    """Answers every request as a model that mends that bug would."""
    edit = change("shop.py", "    return sum(prices) + 1", "    return sum(prices)")
    replies = {"analyze": analysis(), "change": edit, "conclude": conclusion()}
    return lambda request: replies[purpose_of(request)]
