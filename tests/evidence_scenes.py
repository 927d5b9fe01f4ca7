"""Small projects with a known fault, run for real, for the tests of agent/evidence."""

from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

from debugloop.agent.domain.suspects import Lookup
from debugloop.agent.evidence.gather import gather
from debugloop.agent.evidence.locate import locate
from debugloop.agent.evidence.pack import pack
from debugloop.agent.frameworks.runner import Runner
from debugloop.agent.host.masking import Masker
from debugloop.agent.host.settings import Settings
from debugloop.agent.llm.prompts import Prompts
from debugloop.agent.project import Project
from debugloop.agent.workspace.copy import Workspace

SHOP = {
    "shop/__init__.py": "",
    "shop/cart.py": """
        from .prices import discount, tax


        class Cart:
            def __init__(self, prices):
                self.prices = prices

            def total(self, code=None):
                amount = sum(self.prices)
                return tax(amount - discount(amount, code))
        """,
    "shop/prices.py": '''
        RATE = 2


        def tax(amount):
            return amount + RATE


        def discount(amount, code):
            """What comes off the amount."""
            if code == "HALF":
                return amount / 2
            if code == "TEN":
                saved = amount / 100
                return saved
            return 0


        def refund(amount):
            return -amount
        ''',
    "tests/test_cart.py": """
        from shop.cart import Cart


        def test_plain():
            assert Cart([10]).total() == 12


        def test_half():
            assert Cart([10]).total("HALF") == 7


        def test_voucher():
            cart = Cart([60, 40])
            assert cart.total("TEN") == 92
        """,
}


@dataclass
class Scene:
    workspace: Workspace
    runner: Runner
    settings: Settings
    masker: Masker

    @cached_property
    def run(self):
        return self.runner.run()

    @property
    def targets(self):
        return self.run.having("failed")

    @cached_property
    def evidence(self):
        change = self.workspace.previous_change()
        return locate(self.runner, self.run, self.targets, change)

    @property
    def ranking(self):
        return [suspect.function for suspect in self.evidence.suspects]

    def pack(self, tokens=1700, **more):
        failures = {test: self.run.failure_of(test) for test in self.targets}
        return pack(self.workspace, self.evidence, failures, self.masker, tokens=tokens, **more)

    def text(self, variant="default", **more):
        return Prompts.load(variant).render("evidence", dossier=self.pack(**more))

    def ask(self, kind, target, **more):
        request = Lookup(kind=kind, target=target)
        return gather(request, self.runner, self.targets, **more)


@contextmanager
def scene_of(project, **settings):
    with Project(project.path, Settings(**settings)) as opened:
        yield Scene(opened.workspace, opened.runner, opened.settings, opened.masker)
