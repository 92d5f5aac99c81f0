"""The words in which people say that something is faulty or sound. Chosen by judgement.

Each line's words count as its first. Chinese and a few German and Dutch words stand beside the
English, so that a finding in one language can be about a cause's name in another.
"""

from casegraph.curation.english import stem

ANY_FAULT = "fail"
ALL_IS_WELL = "fine"
NOT = "not"
YES = "yes"
SEEN = "found"
SINCE_CHANGED = "now"
BARELY = "slight"

_FAULTS = """
    fail failure fault faulty defect defective broken broke dead bad malfunction damage problem
    + issue error abnormal anomaly wrong trouble culprit destroyed unhealthy defekt kaputt kapot
    + 故障 损坏 坏 异常 失效 失败 问题 不良 错误
    clog block blockage obstruct obstruction plugged choke foul dirty debris gunk sludge
    + verstopt verstopft 堵塞 阻塞 堵 结垢 脏
    leak leakage leaky drip seep weeping 泄漏 泄露 渗漏 漏
    wear worn pitted spalled 磨损
    drift miscalibrated uncalibrated 漂移
    corrode corrosion rust rusty 腐蚀 生锈 锈蚀
    crack fracture rupture torn snapped 破裂 裂纹 开裂 断裂
    stuck stick jam seize 卡住 卡死 卡涩
    loose loosened 松动 松脱
    expire expiry expiration lapsed 过期
    exhaust exhaustion full saturate deplete maxed 耗尽 满
    burn burnt blown melted scorched 烧毁 烧坏
    overheat 过热
    cavitate 气蚀 汽蚀
    corrupt
    crash 崩溃
    misalign misalignment 不对中
    misconfigure misconfiguration
    slow sluggish 缓慢 慢
    timeout 超时
    missing 缺失 丢失
    down offline unreachable unavailable outage 宕机
    high elevated excessive spike 过高 偏高 升高
    low insufficient 过低 偏低 不足
"""
_SOUND = """
    fine ok okay good normal healthy nominal intact sound works working pass correct perfect
    + functional operational 正常 良好 完好
    clean clear unblocked unclogged unobstructed spotless 干净 清洁 通畅 畅通
    tight secure 紧固
    dry sealed
    valid 有效
    accurate calibrated 准确
    stable steady flat 稳定 平稳
    fast quick
    reachable online
"""
_OPPOSITES = {
    "clean": "clog",
    "tight": "loose leak",
    "dry": "leak",
    "valid": "expire corrupt misconfigure",
    "accurate": "drift",
    "stable": "drift leak crash high",
    "fast": "slow timeout",
    "reachable": "down",
    "high": "low",
    "low": "high exhaust",
}
_OTHERS = """
    not no never without none nothing neither nor non false negative absent nicht kein keine niet
    + geen pas 没有 没 未 无法 无 不是 不 并非 否 排除
    yes true positive 是的
    found finds saw see seen heard noticed observed detected discovered confirmed confirms verified
    + shows showed shown revealed reveals present evidence sign signs 发现 显示 表明 看到 听到
    + 存在 出现 确认 证实 迹象
    now again 现在 恢复
    slight slightly somewhat marginally minor little bit 轻微 有点 略
    database db 数据库
    certificate cert 证书
    deploy deployment release rollout
    config configuration
    memory mem
    tls ssl
"""
_FILLERS = """
    the a an is was were are be been being has have had got do does did it its this that these
    those they them there here we i you he she our my their his her very too quite really also
    still just already completely totally fully badly heavily severely clearly indeed any some all
    both and or as s t looks look looked seems seem seemed appears appear appeared turned out up
    what when where which who than more much can could result status state condition check checked
    inspect inspected inspection test tested whether if case
    的 了 已经 已 被 很 严重 完全 都 也 是 有 均 检查 是否 结果 状态
"""
_LINKS = """
    in into on onto at to from by with for through across after before during near inside behind
    under over since due
"""


def _concepts(lines: str) -> dict[str, str]:
    """Each word's stem, with the first word of its line. A line with a plus goes on the last."""
    groups = [line.split() for line in lines.replace("\n    +", "").strip().splitlines()]
    return {stem(word): group[0] for group in groups for word in group}


CONCEPTS = _concepts(_FAULTS) | _concepts(_SOUND) | _concepts(_OTHERS)
FAULTS = frozenset(_concepts(_FAULTS).values())
SOUND = frozenset(_concepts(_SOUND).values())
DENIES = {word: frozenset(faults.split()) for word, faults in _OPPOSITES.items()}
"""The faults that each word rules out."""
FILLERS = frozenset(_FILLERS.split()) | {"of"}
LINKS = frozenset(_LINKS.split())
"""They end a negation's reach, as in "no flow through the clogged strainer"."""
PHRASES = {
    r"n't\b|\bcannot\b|\b(?:doesnt|didnt|isnt|wont|cant)\b|\bfree (?:of|from)\b": " not ",
    r"\bruled out\b|\bexcluded\b|\bfail\w* to\b|\brather than\b": " not ",
    r"\bnot only\b|\b(?:no|without a?) ?doubt\b": " ",
    r"\bno longer\b|不再": " now not ",
    r"\bout of (?:calibration|cal|tolerance)\b": " drift ",
    r"\bout of (?:spec|order|range)\b": " fail ",
    r"\b(?:(?:ran|run|running) )?out of\b": " exhaust ",
    r"\b(?:with)?in (?:calibration|tolerance|spec|limits|range|order)\b|\bchecks? out\b": " fine ",
    r"\b(?:as|like) new\b": " fine ",
    r"\b(?:full of|packed with)\b": " clog ",
    r"\btim(?:e[ds]?|ing)[ -]out\b": " timeout ",
}
"""Patterns, and the words that they come to."""
