"""Wordings that name no fix or no cause, beside real ones that share their words."""

import pytest

from casegraph.core.placeholders import names_no_cause, names_no_fix


def listed(text):
    return [each.strip() for line in text.strip().splitlines() for each in line.split("|")]


STATUSES = listed("""
    none | N/A | n.a. | - | ??? | No action taken | No further actions required | 无 | 无需处理
    Resolved | FIXED. | Done! | ok | Closed, see notes | Closed - Resolved
    Closed/Resolved by Caller
    Issue resolved | The problem has been fixed | Fixed the issue | Fixed it | Resolved and closed
    Solved (Permanently) | Solved Remotely (Work Around) | Not Solved (Not Reproducible)
    Closed Complete | closed_complete | Auto-resolved | Resolved itself | Marked as resolved
    Won't Fix | Won’t do | Cannot Reproduce | Works as designed | Duplicate | Duplicate of INC-12
    See above | Please see work notes for details | User confirmed working, closing ticket
    Resolved on 2024-03-01 | Working now, thanks | Solution provided | 已解决 | 问题已修复，已关闭
""")
FIXES = listed("""
    Fixed the cron job | Closed the valve | Resolved by restarting nginx | Fixed by reboot
    Resolved, renewed the certificate | Closed idle connections | Completed the migration
    Cancelled the request | Fixed duplicates | Fixed the alert | Fixed in 2.3 | Close | Restart
    Restored from backup | Resolve DNS again | Removed the duplicate | Fixed permissions
    Done: rolled back | Empty the bin | Replaced | 关闭阀门 | 已修复定时任务 | Перезапуск | 42
""")
NOT_KNOWN = listed("""
    Unknown | UNKNOWN. | (unknown) | TBD | tbc | N/A | NA | None | ? | - | Undetermined | Not known
    Root cause unknown | Unknown cause | Root cause: TBD | No root cause found | Not yet identified
    To be determined | Under investigation | RCA pending | Other/Unknown | Unknown - resolved itself
    Root cause not found | Unknown, see notes | not_determined | 未知 | 原因不明 | 待查 | Unbekannt
""")
CAUSES = listed("""
    Not found | Unknown host | Null pointer | Pending pods | Other | No fault found
    No power | Missing | Empty | Duplicate | Invalid | Unknown device, driver missing
    Undefined variable | cart/unknown route | 0 | 404 | A | C++ | 未知设备
""")


def test_a_status_names_no_fix_and_a_fix_with_its_words_does():
    assert [each for each in STATUSES if not names_no_fix(each)] == []
    assert [each for each in FIXES if names_no_fix(each)] == []


def test_not_knowing_is_no_cause_and_a_cause_with_its_words_is_one():
    assert [each for each in NOT_KNOWN if not names_no_cause(each)] == []
    assert [each for each in CAUSES if names_no_cause(each)] == []


@pytest.mark.parametrize("between", [", ", " - ", ". ", " and ", "/"])
def test_one_real_clause_makes_a_fix(between):
    for status in STATUSES:
        assert not names_no_fix(f"{status}{between}replaced the fuse")
        assert not names_no_fix(f"Replaced the fuse{between}{status}")
