import json

import pytest

import verdict_analytics as va
from tests.display.browser import chromium
from tests.display.shop import SHOP, order, shop_archive


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """Ten orders of 1 to 10 kg, a day apart, and one with no weight. Read-only."""
    orders = [order(kg, day=kg) for kg in range(1, 11)] + [order(None, day=11)]
    return shop_archive(tmp_path_factory.mktemp("shop"), orders)


@pytest.fixture(scope="session")
def candidate(tmp_path_factory):
    """The shop's model with light parcels up to 4 kg, not 2, which turns the 3 and 4 kg orders from van to post."""
    path = tmp_path_factory.mktemp("candidate") / "shop-2.vdj"
    path.write_text(json.dumps(SHOP).replace("<= 2", "<= 4").replace("(2..8]", "(4..8]"))
    return path


@pytest.fixture(scope="session")
def demo(demo_lake):
    """Read-only."""
    return va.Archive(demo_lake)


@pytest.fixture(scope="module")
def browser():
    """Not for the session: Playwright keeps an event loop running, which would break later tests that start one."""
    with chromium() as started:
        yield started
