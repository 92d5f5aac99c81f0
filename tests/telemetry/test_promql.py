"""Placeholders, scopes and the settings that hold them. No server is asked."""

import pytest

from casegraph import Memory
from casegraph.errors import InvalidInputError, QueryError
from casegraph.telemetry.prometheus.promql import Template

LABELS = {"job": ['a"b\\\n'], "app": ["web.v2"], "service": ["cart", "w|b"]}
TABLE = {"url": "http://127.0.0.1:9090", "series": {"up": "up"}}


def filled(query, **scope):
    return Template(query, scope).filled(lambda name: LABELS.get(name, []))


@pytest.mark.parametrize(
    ("query", "sent"),
    [
        ('up{job="${job}"}', r'up{job="a\"b\\\n"}'),
        ("up{job!='$job',}", r'up{job!="a\"b\\\n"}'),
        (r"up{pod=~`${app}-\d+$`}", r'up{pod=~"(?:web\\.v2)-\\d+$"}'),
        ('up{service="x.${service}"}', r'up{service=~"x\\.(?:cart|w\\|b)"}'),
        ('up{service!="${service}"}', r'up{service!~"(?:cart|w\\|b)"}'),
        ('label_replace(up, "a", "${app}", "b", "(?P<app>.{2})")', None),
        ("up # $job isn't {here", None),
    ],
)
def test_a_label_is_only_ever_the_text_of_a_matcher(query, sent):
    assert filled(query) == (sent or query)


def test_a_missing_label_does_not_widen_the_query():
    with pytest.raises(QueryError, match="needs the label 'zone'"):
        filled('up{zone=~"${zone}.*"}')


@pytest.mark.parametrize(
    "query",
    [
        "sum by (job, le) (rate(a:b_totalS[5m:1m] offset -1h)) / 1e3",
        "sum without(pod)(aS) > bool on (job) group_left (x) bS @ start()",
        "aS AND ignoring(x) bS or S unless (cS atan2 Inf)",
        'histogram_quantile(0.9, sum(aS) by (le)) * label_join(bS, "up", "{}", "c")',
    ],
)
def test_the_scope_reaches_every_selector_and_nothing_else(query):
    scope = '{team="a"}'
    bare = query.replace("or S", 'or {x="1"}').replace("S", "")
    expected = query.replace("or S", 'or  {team="a", x="1"}').replace("S", scope)
    assert filled(bare, team="a").split() == expected.split()


@pytest.mark.parametrize(
    ("tables", "said"),
    [
        ([TABLE | {"series": {"x": "rate(${metric}[5m])"}}], "query 'x'.*quotes of a matcher"),
        ([TABLE | {"series": {"x": "up{job=${job}}"}}], "quotes of a matcher"),
        ([TABLE | {"series": {"x": '{__name__="${metric}"}'}}], "cannot choose the metric"),
        ([TABLE | {"series": {"x": r'up{job="\${job}"}'}}], "bad escape"),
        ([TABLE | {"url": "file:///tmp"}], "table 1, url: give an address"),
        ([TABLE | {"url": "http://me:hunter2@127.0.0.1"}], "give the address alone"),
        ([TABLE | {"scene": "shop"}], "no setting 'scene' under prometheus. Did you mean 'scenes'"),
        ([TABLE | {"token": "hunter2", "user": "me", "password": "hunter2"}], "only one of"),
        ([TABLE | {"step_seconds": 0.1}], "Raise step_seconds"),
        (TABLE, r"headed \[\[prometheus\]\]"),
        ([TABLE | {"scenes": ["Shop"]}, TABLE | {"scenes": ["shop"]}], "two tables serve scene"),
        ([TABLE, TABLE | {"tenant": "b"}], "tenants 'default' and 'b' share"),
        ([TABLE | {"isolated": True}, TABLE | {"tenant": "b"}], "share"),
        ([TABLE | {"scope": {"x": "1"}}, TABLE | {"tenant": "b", "scope": {"y": "2"}}], "share"),
    ],
)
def test_bad_settings_are_refused_at_once_without_their_secrets(tables, said, tmp_path):
    with pytest.raises(InvalidInputError, match=said) as refusal:
        Memory(tmp_path, embedder="none", prometheus=tables)
    assert "hunter2" not in str(refusal.value)
