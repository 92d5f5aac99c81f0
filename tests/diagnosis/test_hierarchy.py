"""A slash makes a hierarchy of causes."""

import pytest

from casegraph.api import compact
from casegraph.graph_model.hierarchy import groups_above


@pytest.mark.parametrize(
    ("cause", "groups"),
    [
        ("cart/memory leak", ("cart",)),
        ("shop / cart / leak", ("shop", "shop / cart")),
        ("disk/I/O error", ("disk",)),
        ("购物车/内存泄漏", ("购物车",)),
        ("I/O error", ()),
        ("TCP/IP stack", ()),
        ("disk full on /var/log", ()),
        ("wear (belt/pulley)", ()),
        ("502/504 errors", ()),
        ("https://shop/cart is down", ()),
        ("cart/", ()),
    ],
)
def test_only_a_slash_between_levels_makes_a_group(cause, groups):
    assert groups_above(cause) == groups


def test_a_diagnosis_is_sure_of_the_group_before_the_fault(embedded):
    texts = {
        "cart/memory leak": "Cart is slow",
        "cart/bad deploy": "Cart is slow",
        "Power/battery": "Will not turn on",
        "I/O error": "Disk clicks",
        "I/O timeout": "Disk clicks",
    }
    embedded.import_cases(
        {"id": f"{cause} {copy}", "text": text, "cause": cause}
        for cause, text in texts.items()
        for copy in range(8)
    )
    episode = embedded.start("Cart is slow")
    diagnosis = episode.diagnose()
    (group,) = diagnosis.groups
    assert group.name == "cart"
    assert group.probability > 0.8 > 0.6 > diagnosis.causes[0].probability
    assert compact.diagnosis(diagnosis)["groups"][0]["name"] == "cart"
    assert "causes under cart" in embedded.context(episode).text
    assert not embedded.diagnose("Will not turn on").telling_groups

    episode.rule_out("Cart")
    after = episode.diagnose()
    assert {each.cause for each in after.causes} == {"Power/battery", "I/O error", "I/O timeout"}
    assert not after.warnings
