"""The words in which people say that something is faulty or sound. Chosen by judgement.

Each line's words count as its first. Chinese and a few German and Dutch words stand beside the
English. A word counts in any inflection, unless it is listed in one: "plugged" is not "plug".
"""

from casegraph.curation.english import stem

ANY_FAULT = "fail"
ALL_IS_WELL = "fine"
NOT = "not"
YES = "yes"
SEEN = "found"
SINCE_CHANGED = "now"
BARELY = "slight"
IT = "it"

_FAULTS = """
    fail failure fault faulty defect defective broken broke dead bad malfunction damage problem
    + issue error abnormal anomaly wrong trouble destroyed unhealthy noisy
    + defekt kaputt kapot
    + 故障 损坏 坏 异常 失效 失败 问题 不良 错误
    clog block blockage obstruct obstruction plugged choke foul dirty debris gunk sludge
    + mud silt verstopt verstopft 堵塞 阻塞 堵 结垢 脏
    leak leakage leaky drip seep weeping 泄漏 泄露 渗漏 漏
    wear worn pitted spalled 磨损
    drift miscalibrated uncalibrated 漂移
    corrode corrosion rust rusty 腐蚀 生锈 锈蚀
    crack fracture rupture torn snapped 破裂 裂纹 开裂 断裂
    stuck sticking sticky jam seize 卡住 卡死 卡涩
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
    fine ok okay good normal healthy nominal intact work worked working passed correct perfect
    + functional operational 正常 良好 完好
    clean clear unblocked unclogged unobstructed spotless 干净 清洁 通畅 畅通
    tight secure 紧固
    dry sealed
    valid 有效
    accurate calibrated agrees matches 准确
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
    yes true positive 是的
    found find saw see seen heard notice observe detect discover confirm verified
    + show shown reveal present visible evidence sign 发现 显示 表明 看到 听到
    + 存在 出现 确认 证实 迹象
    it they 里面 内部 它
    now again 现在 恢复
    slight slightly somewhat marginally minor little bit seem appear apparently
    + 轻微 有点 略
    database db 数据库
    certificate cert 证书
    deploy deployment release rollout
    config configuration
    memory mem
    tls ssl
"""
_NEGATIONS = """
    not no never without none nothing nobody neither nor non false negative absent nicht kein keine
    niet geen pas 没有 没 未见 未 无法 无 不是 不 并非 否 排除了 排除
"""
_FILLERS = """
    the a an is was were are be been being has have had got do does did its this that these
    those them there here we i you he she our my their his her very too quite really also
    still just already completely totally fully badly heavily severely clearly indeed any some all
    both and or as s t looks look looked turned out up
    what when where which who than more much can could result status state condition check checked
    inspect inspected inspection test tested whether if of lot lots
    的 了 已经 已 被 很 严重 完全 都 也 是 有 均 检查 是否 结果 状态 拆开 打开
"""
_LINKS = """
    in into on onto at to from by with for through across after before during near inside behind
    under over since due
"""


def _concepts(lines: str) -> dict[str, str]:
    """Each word, with the first word of its line. A line with a plus goes on the last."""
    groups = [line.split() for line in lines.replace("\n    +", "").strip().splitlines()]
    return {_key(word): group[0] for group in groups for word in group}


def _key(word: str) -> str:
    return word if word.endswith(("ed", "ing", "s")) else stem(word)


def concept_of(word: str) -> str:
    """Its stem, if it is not listed."""
    if word in _NEGATING:
        return NOT
    stemmed = stem(word)
    concept = _CONCEPTS.get(stemmed, stemmed)
    # "Noted" is no negation, and what had to be "cleaned" was not clean.
    is_false_friend = concept == NOT or (concept in SOUND and word.endswith(("ed", "ing")))
    return _CONCEPTS.get(word, word if is_false_friend else concept)


_NEGATING = frozenset(_NEGATIONS.split())
_CONCEPTS = _concepts(_FAULTS) | _concepts(_SOUND) | _concepts(_OTHERS)
FAULTS = frozenset(_concepts(_FAULTS).values())
SOUND = frozenset(_concepts(_SOUND).values())
DENIES = {word: frozenset(faults.split()) for word, faults in _OPPOSITES.items()}
"""The faults that each word rules out."""
FILLERS = frozenset(_FILLERS.split())
LISTED = frozenset({*_CONCEPTS, *_NEGATING, *FILLERS})
LINKS = frozenset(_LINKS.split())
"""They end a negation's reach, as in "no flow through the clogged strainer"."""
PHRASES = {
    r"\b(?:\w+n't|not|fail\w* to) (?=(?:start|run|turn|spin|charg|respond|boot))": " fail not ",
    r"\bno (?=(?:power|signal|response|display|suction)\b(?! fail| fault))": " fail not ",
    r"\bdoet het niet\b|\b(?:werkt niet|geht nicht|funktioniert nicht)\b": " fail ",
    r"\bno (?:free )?space\b": " exhaust ",
    r"\bflat battery\b|\bbattery (?:is |was )?flat\b": " battery fail ",
    r"\b\w+n't\b|\bcannot\b|\b(?:doesnt|didnt|isnt|wont|cant)\b|\bfree (?:of|from)\b": " not ",
    r"\bruled out\b|\bexcluded\b|\bfail\w* to\b|\brather than\b": " not ",
    r"\b(?:eliminated|disproved|refuted|far from|nowhere near)\b": " not ",
    r"^(?:0(?:\.0+)? ?%?$|(?:0|zero) (?=[a-z]))": " not ",
    r"\bplenty of (?:free )?(?:space|room|headroom)\b": " not exhaust ",
    r"\bnot only\b|\b(?:no|without a?) ?doubt\b": " ",
    r"\bno longer\b|不再": " now not ",
    r"\bout of (?:calibration|cal|tolerance)\b": " drift ",
    r"\bout of (?:spec|order|range)\b": " fail ",
    r"\b(?:(?:ran|run|running) )?out of\b(?! (?:the|it)\b)": " exhaust ",
    r"\b(?:with)?in (?:calibration|tolerance|spec|limits|range|order)\b|\bchecks? out\b": " fine ",
    r"\b(?:as|like) new\b": " fine ",
    r"\b(?:full of|packed with)\b": " clog ",
    r"\btim(?:e[ds]?|ing)[ -]out\b": " timeout ",
}
"""Patterns, and the words that they come to."""
