"""The table of ways in which text carries a secret. To teach casegraph another, add a row."""

from casegraph.core.secrets import judges, regions
from casegraph.core.secrets.matching import QUOTE, QUOTED_VALUE, SecretForm
from casegraph.core.secrets.names import NAME_HINT
from casegraph.core.secrets.values import is_literal, looks_random

# The pieces of the patterns.

_NAME = (
    r"(?<![\w.-])(?<!://)(?!key\b)"
    r"(?P<name>(?:(?:api|access|secret|private|license|client|auth) )?"
    rf"(?=[\w.-]{{0,100}}?(?:{NAME_HINT}))[\w.-]{{1,120}}+)"
)
_NAME_HINT = rf"(?:{NAME_HINT})[\w.-]*"
_GAP = r"[ \t]{0,40}+"
_ASSIGN = rf"(?:{QUOTE})?(?:\]|\*\*)?{_GAP}(?P<sign>=>|:=|=(?!=)|:(?!:)(?:\*\*(?= ))?){_GAP}"
_ARGUMENTS = r"(?:[^\n|;&]|(?<=\\)\r?\n){0,300}?"
"""Those of one command, which a backslash may continue on the next line."""
_ARGUMENT = r"""(?:"[^"\n]{0,200}"|'[^'\n]{0,200}'|[^\s"',]{1,200}+)"""
_LONG_OPTION = rf"(?<!\S)(?=-)(?!--(?:no|ask|skip|use|with)-){_NAME}"
_NOT_AN_OPTION = r"(?![-=:])"

_PEM_LABEL = r"[A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
_LINE_BREAK = r"(?:\s|\\++[nr])"
_BASE64 = r"[A-Za-z0-9+/=]"
_PEM_HEADER = r"(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]*+"
_PEM_BODIES = (
    rf"(?:(?!-----)[\s\S])*+-----END {_PEM_LABEL}",
    # Cut short: take what still looks like a key, and leave the prose after it.
    rf"(?:{_LINE_BREAK}*+(?:{_PEM_HEADER}|{_BASE64}{{16,}}+))++"
    rf"""(?:{_LINE_BREAK}++{_BASE64}++(?=["'…]|\.\.\.|\Z))?""",
    rf"{_LINE_BREAK}*+(?-i:MI|b3Bl){_BASE64}*+",
)


# Rows that differ only in a few details.


def _option(programs: str, option: str, example: str) -> SecretForm:
    """A short option that takes a password. To other programs it means something else."""
    return SecretForm(
        name=f"an option of {example.split()[0]}",
        example=example,
        hint=rf"\b(?:{programs})\b",
        lead=rf"\b(?:{programs})\b{_ARGUMENTS}(?<=\s)(?-i:{option}){_NOT_AN_OPTION}",
    )


def _shape(name: str, start: str, rest: str, example: str) -> SecretForm:
    """A key that its issuer made recognisable."""
    return SecretForm(
        name=name,
        example=f"«{example}»",
        hint=f"(?-i:{start})",
        lead=rf"(?<![A-Za-z0-9])(?=(?-i:{start}))",
        value=rf"(?P<secret>(?-i:(?:{start}){rest}))",
        judge=judges.always,
    )


_CONFIGURATION = (
    SecretForm(
        name="an assignment",
        example="export DB_PASS=«swordfish»",
        hint=rf"""{_NAME_HINT}[\\"'`\]* \t]*[:=]""",
        lead=_NAME + _ASSIGN,
        judge=judges.after_a_sign,
    ),
    SecretForm(
        name="an ODBC password in braces",
        example="UID=sa;PWD=«{sword;fish}»;",
        hint=r";\s?(?:pwd|password)=\{",
        lead="; ?(?:pwd|password)=",
        value=r"(?P<secret>\{[^{}\n]++\})",
        judge=lambda candidate: not candidate.value[1:-1].replace("_", "").isalpha(),
    ),
    SecretForm(
        name="a user and password as one value",
        example="NEO4J_AUTH=neo4j/«swordfish»",
        hint=r"(?:auth|user.?info|creds|credentials?|userpwd)\W{1,4}[\w.@-]+[:/]",
        lead=r"(?:[_.]auth|user.?info|userpwd|creds|credentials?)"
        rf"{_ASSIGN}(?:{QUOTE})?(?:neo4j/|[\w.@-]{{1,60}}+:(?![/:]))",
    ),
    SecretForm(
        name="a login in prose",
        example="the login is admin / «Tr0ub4dor»",
        hint=r"(?:login|credentials|creds|password)(?: is| are|:| with| as) \S+ ?/",
        lead=r"(?:login|credentials|creds|password)(?: is| are|:| with| as) [\w.@-]{1,60}+ ?/ ?",
        judge=lambda candidate: "/" not in candidate.value and judges.no_word_or_name(candidate),
    ),
    SecretForm(
        name="a name, a space and a value",
        example="the admin password is «Tr0ub4dor»",
        hint=rf"{_NAME_HINT}[ \t]",
        lead=rf"{_NAME}(?: for [\w@.-]{{1,60}}(?= is | was |: ):?)?"
        r"(?: (?:is|was|set|changed|reset|to|now):?){0,3}[ \t]{1,40}+(?![-=:(\[{<])",
        judge=judges.after_a_space,
    ),
    SecretForm(
        name="a password in another language",
        example="数据库密码：«Tr0ub4dor»",
        hint="密码|密钥|口令|パスワード|비밀번호|пароль|contraseña|senha|mot de passe",
        lead="(?:密码|密钥|口令|パスワード|비밀번호|[Пп]ароль|contraseña|senha|mot de passe)"
        " ?[:=：是为] ?",
        value=r"(?P<secret>[!-~]++)",
        judge=judges.no_word,
    ),
    SecretForm(
        name="a directive",
        example="requirepass «swordfish»",
        hint=r"requirepass|masterauth|rootpw|bindpw|auth_pass|ENV |configure set|config set"
        r"|login \S+\s+password|(?:enable|username \S+.*) (?:secret|password)|server community",
        lead=r"(?:(?:^[ \t]{0,20}|config set |--)(?:requirepass|masterauth|rootpw|bindpw|auth_pass)"
        r"|\b(?:machine \S{1,200}|default)\s{1,20}login \S{1,100}\s{1,20}password"
        r"|^(?:enable|username \S{1,60}(?: privilege \d\d?)?) (?:secret|password)(?: \d(?= ))?+"
        r"|snmp-server community)[ \t]++",
    ),
    SecretForm(
        name="a setting given to a command",
        example="aws configure set aws_secret_access_key «swordfish»",
        hint="(?-i:ENV|setenv|setx| set) ",
        lead=rf"(?-i:\bENV|\bsetenv|\bsetx|\bconfig(?:ure)? set) {_NAME}[ \t]++",
        judge=judges.assigned,
    ),
    SecretForm(
        name="YAML with spaces in the value",
        example="db:\n  password: «horse battery staple»",
        hint=rf"{_NAME_HINT}: ",
        lead=rf"^[ ]{{1,40}}{_NAME}: ",
        value=r"(?P<secret>\w++(?: \w++){1,10}+)\r?$",
        judge=judges.no_sentence,
    ),
    SecretForm(
        name="a YAML block",
        example="password: |\n  «swordfish»\nport: 1",
        hint=rf"{_NAME_HINT}: [|>]",
        lead=rf"{_NAME}: [|>][+-]?\r?\n ++(?!-----)",
        value=rf"(?P<secret>[^\r\n]++(?:\r?\n ++{_BASE64}++(?=\r?$))*+)",
        judge=judges.assigned,
    ),
    SecretForm(
        name="a name and value pair",
        example="- name: DB_PASSWORD\n  value: «swordfish»",
        hint=rf"""{_NAME_HINT}[\\"',\sn]+(?:parameter|--)?value""",
        lead=rf"(?:name|key)(?:{QUOTE})?(?: ?[:=] ?| )(?:{QUOTE})?(?:/[\w/-]{{0,100}}/)?{_NAME}"
        rf"(?:{QUOTE})?,?(?:\s|\\n){{0,60}}+(?:{QUOTE})?(?:parameter|--)?value(?:{QUOTE})?"
        r"(?: ?[:=] ?| )",
        judge=judges.assigned,
    ),
    SecretForm(
        name="a value and name pair",
        example='{"value": "«swordfish»", "name": "DB_PASSWORD"}',
        hint=rf"""(?:name|key)["']? ?[:=] ?["']?[\w.-]*(?:{NAME_HINT})""",
        lead=r"""(?:- |[{<]|<add )\s{0,40}+["']?value["']? ?[:=] ?"""
        rf"""(?={_ARGUMENT}\s{{0,60}}+,?\s{{0,60}}+["']?(?:name|key)["']? ?[:=] ?["']?{_NAME})""",
        judge=judges.assigned,
    ),
    SecretForm(
        name="a quoted name and value as arguments",
        example="define('DB_PASSWORD', '«swordfish»');",
        hint=rf"""{_NAME_HINT}\\*["'],""",
        lead=rf"(?:(?:define|set\w{{0,20}}|put|option)\( ?{QUOTE}|{QUOTE}(?=--)){_NAME}{QUOTE}"
        r""",\s{0,40}+(?!\\*["']-)""",
        value=QUOTED_VALUE,
        judge=judges.assigned,
    ),
    SecretForm(
        name="a login as arguments",
        example='driver(url, auth=("neo4j", "«swordfish»"))',
        hint=r"auth ?= ?\(|(?:auth|credentials?|basic|login|getConnection)\(",
        lead=r"(?:(?:auth ?= ?|auth|credentials?|basic|login)\("
        rf"|getConnection\({_ARGUMENT}, ?){_ARGUMENT}, ?",
        value=QUOTED_VALUE,
    ),
    SecretForm(
        name="an XML element",
        example="<password>«swordfish»</password>",
        hint=rf"""{_NAME_HINT}(?:["']?>|</| [^<>]*>)""",
        lead=rf"""(?:<(?:\w{{1,20}}:)?|(?:name|key)=["']|<(?:name|key)>){_NAME}"""
        r"""(?:["']?>| [^<>]{0,200}+(?<!/)>|</\w{3,4}>\s{0,60}+<(?:value|string)>)"""
        r"\s{0,60}+(?:<!\[CDATA\[)?",
        value=r"(?P<secret>[^<\n]{1,4000}?)\s{0,60}+(?:\]\]>)?</",
        judge=judges.assigned,
    ),
    SecretForm(
        name="the data of a Kubernetes Secret",
        example="kind: Secret\ndata:\n  dsn: «c3dvcmRmaXNo»",
        hint=r'kind"?: ?"?Secret',
        within=regions.kubernetes_secret_data,
        lead=r'(?<![\w.-])[\w.-]++"?: ?(?!\{)',
    ),
    SecretForm(
        name="a line of .pgpass",
        example="db.example:5432:shop:app:«swordfish»",
        hint=r":(?:[56]43\d|\*):",
        lead=r"(?<![^\s\"'])[\w.*-]{1,200}+:(?:[56]43\d|\*):[a-z_*][\w*-]{0,63}+:[\w*-]{1,63}+:",
    ),
)

_ADDRESSES = (
    SecretForm(
        name="a password in a URL",
        example="postgres://app:«swordfish»@db/shop",
        hint=r"://\S*@",
        # Digits and then a path are a port.
        lead=r"""://[^\s:/"\[]*+:(?!\d++[/?#,;])""",
        value=r"""(?P<secret>(?:(?!://)[^\s@"])++(?:@[^\s@/",]*+(?=@))*+)@(?!sha256:)""",
        judge=lambda candidate: candidate.value.isalnum() or is_literal(candidate.value),
    ),
    SecretForm(
        name="a token as a URL's user",
        example="https://«9f2c41d07be3a6f58c1d»@git.example/shop",
        hint=r"://\S*@",
        lead="https?://",
        value=r"(?P<secret>[\w.~+=%!$*-]++)(?::|:x-oauth-basic|:\[secret\])?@(?P<host>[\w.-]*+)",
        judge=judges.url_user,
    ),
    SecretForm(
        name="a key or signature in a query",
        example="https://files.example/a?sv=2024&sig=«9f2c41d07be3a6f58c1d»",
        hint=r"[?&;](?:key|sig|code|sid)=|signature=|session=",
        lead=r"(?:[?&;](?:key|sig|code|sid)|(?:[?&;-]|, ?)signature|\bsession)=",
        value=r"(?P<secret>[\w.~+/=%-]++)",
        judge=judges.random,
    ),
    SecretForm(
        name="a Go data source",
        example="app:«swordfish»@tcp(db:3306)/shop",
        hint=r"@(?:tcp|unix)\(",
        lead=r"(?<![\w.-])[\w.-]{1,64}+:",
        value=r"(?P<secret>\S{1,100}?)@(?:tcp|unix)\(",
    ),
    SecretForm(
        name="an Oracle login",
        example="sqlplus scott/«tiger»@orcl",
        hint=r"sqlplus|sqlldr|expdp|impdp|rman |jdbc:oracle|conn(?:ect)? \w+/",
        lead=r"(?:\b(?:sqlplus|sqlldr|expdp|impdp|rman)(?: -\w{1,9}| target)* (?:userid=)?[\"']?"
        r"|jdbc:oracle:\w{3,4}:|\bconn(?:ect)? (?=\S{1,100}@))\w{1,30}/\"?",
        value=r"""(?P<secret>[^\s@"']++)""",
    ),
    SecretForm(
        name="a webhook",
        example="https://hooks.slack.com/services/«T000/B000/q7ZkP2vXq7ZkP2vX»",
        hint=r"hooks\.slack|/api/webhooks/|webhook\.office|telegram\.org/bot",
        lead=r"hooks\.slack\.com/(?:services|workflows|triggers)/|discord(?:app)?\.com/api/webhooks/"
        r"|webhook\.office\.com/webhookb2/|api\.telegram\.org/bot",
        value=r"(?P<secret>(?<=bot)[\w:-]{20,}+|[\w/@-]{20,}+)",
    ),
)

_HEADERS = (
    SecretForm(
        name="an Authorization header",
        example="Authorization: Token «abc123»",
        hint="authorization",
        lead=rf"authorization{_ASSIGN}\[?(?:{QUOTE})?{judges.SCHEME}(?:token=)?+",
        value=r"""(?P<secret>"[^"\s]++"|[^\s"'`\\,;\]]++)""",
        judge=judges.header_credential,
    ),
    SecretForm(
        name="a bearer token",
        example="sent Bearer «q7ZkP2vX» twice",
        hint=r"bearer[ \t]",
        lead=r"\bbearer[ \t]++(?!\w++=[^=\s])",
        value=r"(?P<secret>[\w.~+/=-]++)",
        judge=judges.no_word_or_name,
    ),
    SecretForm(
        name="basic credentials",
        example="sent Basic «YWxpY2U6c3dvcmRmaXNo» twice",
        hint=r"basic[ \t]",
        lead=r"\bbasic[ \t]++",
        value=r"(?P<secret>[A-Za-z0-9+/]{6,}+={0,2})(?![\w-])",
        judge=lambda candidate: candidate.value.endswith("=") or looks_random(candidate.value),
    ),
    SecretForm(
        name="a cookie",
        example="Cookie: theme=dark; session=«swordfish»",
        hint=r"cookie| -b ",
        within=regions.cookie_headers,
        lead=r"(?<![\w.%-])(?P<cookie>[\w.%-]++)=\"?",
        value=r"""(?P<secret>[^\s;"]++)""",
        judge=judges.cookie,
    ),
)

_SQL = (
    SecretForm(
        name="IDENTIFIED BY",
        example="CREATE USER app IDENTIFIED BY «swordfish»;",
        hint=r"identified\s+(?:by|with)",
        lead=r"\b(?:create|alter|grant)\s[^;]{1,200}?\s"
        r"identified\s{1,20}(?:with \S{1,40} )?(?:by|as)\s{1,20}(?:password |values )?+",
    ),
    SecretForm(
        name="a quoted password",
        example="ALTER ROLE app WITH PASSWORD '«swordfish»';",
        hint=r"""password(?: ?\(| [EN]?["']| for )""",
        lead=r"password(?: ?\( ?| for \S{1,200} ?= ?| [EN]?)",
        value=QUOTED_VALUE,
    ),
    SecretForm(
        name="Redis's AUTH",
        example="AUTH default «Tr0ub4dor»",
        hint=r"(?-i:AUTH)|setuser",
        lead=r"""(?-i:\bAUTH)"? (?:"?[a-z]{1,30}"? )?|\bsetuser [^\n>]{1,100}>""",
        judge=judges.no_word_or_name,
    ),
)

_COMMANDS = (
    SecretForm(
        name="a long option",
        example="kubeadm join --token «q7ZkP2vX»",
        hint=rf"-[\w-]*{_NAME_HINT}[ \t]",
        lead=rf"{_LONG_OPTION}[ \t]++{_NOT_AN_OPTION}",
        judge=judges.after_an_option,
    ),
    SecretForm(
        name="a long option whose value is on the next line",
        example="kubeadm join --token\n  «q7ZkP2vX»",
        hint=rf"-[\w-]*{_NAME_HINT}=?[ \t\r]*\n",
        lead=rf"{_LONG_OPTION}=?[ \t\r]*+\n[ \t]*+{_NOT_AN_OPTION}",
        judge=judges.on_the_next_line,
    ),
    SecretForm(
        name="a user and password as one argument",
        example="curl -u admin:«swordfish» https://shop.example",
        hint=r"curl|wget|smbclient|rpcclient|etcdctl|lftp|https? -a|--auth",
        lead=rf"(?:\b(?:curl|wget|smbclient|rpcclient|etcdctl|lftp)\b{_ARGUMENTS}"
        r"(?<=\s)(?:-[a-z]{0,5}u ?|--(?:proxy-)?user[ =])|\bhttps? -a |--auth[ =])"
        r"""["']?[\w.@\\/${}+-]{0,100}+[:%,](?!//)""",
        value=r"""(?P<secret>[^\s"'`]++)""",
    ),
    SecretForm(
        name="a key as the user",
        example="curl -u «9f2c41d07be3a6f58c1d»: https://shop.example",
        hint="curl",
        lead=r"""(?<=\s)(?:-u|--user) ["']?""",
        value=r"(?P<secret>[\w-]++):(?![\w$])",
        judge=judges.random,
    ),
    _option(r"mysql\w*|mariadb[\w-]*|7za?|unrar", "-p(?!ort)", "mysql -u root -p«swordfish» shop"),
    _option(
        r"(?:docker|podman|buildah|skopeo|registry|az|oc|cf) login"
        r"|mongo(?:sh|dump|restore|export|import)?|cqlsh|cypher-shell|rabbitmqadmin",
        "-p ",
        "docker login -u ci -p «swordfish»",
    ),
    SecretForm(
        name="-p after a user, for any program",
        example="psexec -u admin -p «Tr0ub4dor» cmd",
        hint=r" [-/](?:u|-user|-username)[ :]\S+ [-/]p[ :]",
        lead=r" [-/](?:u|-user|-username)[ :][^\s:]{1,100}+ [-/]p[ :](?![-\d]{1,5}\b)",
        judge=judges.no_word_or_name,
    ),
    SecretForm(
        name="a key as an argument",
        example="vault operator unseal «q7ZkP2vXq7ZkP2vX»",
        hint=r"unseal |-encrypt|--key[ =]",
        lead=r"\bunseal |-encrypt[ =]|--key[ =]",
        judge=judges.random,
    ),
    _option("gh secret set", "--body |-b ", "gh secret set NAME --body «swordfish»"),
    SecretForm(
        name="an option of sshpass",
        example="sshpass -p «swordfish» ssh -p 2222 db",
        hint="sshpass",
        lead="sshpass -p ?",
    ),
    _option("redis-cli|valkey-cli|redis-benchmark", "-a ", "redis-cli -a «swordfish» ping"),
    _option("sqlcmd|bcp|isql|ipmitool|mosquitto_[ps]ub|zip|unzip", "-P ?", "sqlcmd -P «swordfish»"),
    _option("ldap(?:search|add|modify|delete|whoami|passwd)", "-w ", "ldapsearch -w «swordfish»"),
    _option("snmp(?:bulk)?(?:walk|get|set)", "-[cA] ", "snmpwalk -v2c -c «swordfish» switch"),
    _option("snmp(?:bulk)?(?:walk|get|set)", "-X ", "snmpget -v3 -X «swordfish» switch"),
    _option("openssl", r"-k |pass:|-pass(?:in|out) pass:", "openssl rsa -passin pass:«swordfish»"),
    _option("ssh-keygen", "-[NP] ", "ssh-keygen -N «swordfish»"),
    SecretForm(
        name="a password as a plain argument",
        example="rabbitmqctl add_user app «swordfish»",
        hint=r"rabbitmqctl|htpasswd|net use|vault login|mysqladmin|admin-password|SecureString"
        r"|mc alias set",
        lead=r"(?:rabbitmqctl (?:add_user|change_password|authenticate_user) \S{1,100}"
        r"|htpasswd -(?=\w{0,3}n)(?=\w{0,3}b)\w{2,4} \S{1,100}"
        r"|htpasswd -[a-mo-z]{0,3}b[a-mo-z]{0,3}(?: -\w)* \S{1,200} \S{1,100}"
        r"|\bnet user \S{1,100}(?= \S{1,100} /| \S{0,100}\d)|\bnet use [^\n]{0,200}?/user:\S{1,100}"
        r"|vault login(?= \S{0,20}[\d.]\S)|mysqladmin [^\n]{0,100}?(?<= )password"
        r"|mc alias set \S{1,100} \S{1,200} \S{1,100}"
        r"|reset-admin-password|ConvertTo-SecureString(?: -String)?) (?![-/])",
    ),
    SecretForm(
        name="a password on standard input",
        example="echo «swordfish» | docker login --password-stdin",
        hint=r"-stdin|chpasswd|sudo -S",
        lead=rf"\b(?:echo|printf) (?:-n )?(?={_ARGUMENT} ?\| ?"
        r"(?:[^\n|]{0,200}?--(?:password-)?stdin|(?:sudo )?chpasswd|sudo (?-i:-S)))"
        r"""["']?(?:\w{1,32}:)?""",
        value=r"""(?P<secret>[^\s"'|]++)""",
    ),
)

_SHAPES = (
    SecretForm(
        name="a private key",
        example="«-----BEGIN PRIVATE KEY-----\nMIIEv»",
        hint="private key",
        lead="(?=-----BEGIN )",
        value=rf"(?P<secret>-----BEGIN {_PEM_LABEL}(?:{'|'.join(_PEM_BODIES)}))",
        judge=judges.always,
    ),
    SecretForm(
        name="a JSON web token",
        example="«eyJhbGciOiJub25lIn0.e30.»",
        hint="(?-i:eyJ)",
        lead=r"(?<![\w-])(?=(?-i:eyJ))",
        value=r"(?P<secret>[\w-]{11,}+\.[\w-]{2,}+(?:\.[\w-]*+)++)",
        judge=judges.always,
    ),
    SecretForm(
        name="a key of OpenAI, Anthropic and others",
        example="«sk-proj-q7ZkP2vXq7ZkP2vX»",
        hint=r"\bsk-",
        lead=r"(?<![A-Za-z0-9])(?=(?-i:sk-))",
        value=r"(?=[\w-]{0,60}?[A-Za-z0-9]{16})(?P<secret>[\w-]{23,}+)",
        judge=judges.random,
    ),
    _shape("casegraph's own token", "cg_", r"(?=[\w-]{0,42}[A-Z])[\w-]{43,}+", "cg_" + "X" * 43),
    _shape("an AWS key's id", "AKIA|ASIA", r"[A-Z0-9]{16}(?![A-Za-z0-9])", "AKIA" + "X" * 16),
    _shape("a Slack token", "xox[abceprs]-|xapp-", r"\d[A-Za-z0-9-]{10,}+", "xoxb-1" + "X" * 10),
    _shape(
        "a password's hash",
        r"\$(?:2[aby]|[156y]|apr1|argon2id?)\$",
        r"[\w./$=,+]{20,}+",
        "$6$" + "X" * 20,
    ),
    _shape(
        "a prefix and random letters",
        "gh[pousr]_|[sr]k_(?:live|test)_|whsec_|hf_|npm_|gsk_|do[opr]_v1_|shp(?:at|ss|ca)_"
        "|dapi|lin_api_|NRAK-|xai-|AGE-SECRET-KEY-",
        r"(?=[a-z]{0,40}+[A-Z0-9])[A-Za-z0-9]{16,}+",
        "ghp_" + "X" * 36,
    ),
    _shape(
        "a prefix and base64",
        r"github_pat_|gl(?:pat|rt|dt|ptt)-|gl(?:sa|c)_|AIza|GOCSPX-|ya29\.|pypi-AgE|hv[sbr]\."
        r"|dckr_pat_|ATATT|sntry[su]_|sq[apu]_|tskey-|PMAK-|SG\.[\w-]{22}\.|sha256~",
        r"(?=[a-z_-]{0,40}+[A-Z0-9])[\w=-]{20,}+",
        "glpat-" + "X" * 20,
    ),
)

FORMS = (*_CONFIGURATION, *_ADDRESSES, *_HEADERS, *_SQL, *_COMMANDS, *_SHAPES)

HINT_IN_A_MANIFEST = "|".join(
    (
        r"""kind"?: ?["']?Secret["']?,?\s*$""",
        r"""(?:data|stringData)"?:(?: \{)?\s*$""",
        rf"[\w./-]*{_NAME_HINT}: (?:[|>][+-]?|\w+(?: \w+)+)\s*$",
        rf"""(?:name|key)"?: ["']?[\w./-]*{_NAME_HINT}["']?,?\s*$""",
    )
)
"""An RE2 pattern for a line, from its key on, whose indent or neighbours may reveal a secret."""
