"""What Oracle 19c refuses or silently changes, though Mirror lets it through.

Each check yields its complaints.
"""

import re
from contextlib import contextmanager
from datetime import datetime

import sqlalchemy as sa
from sqlalchemy.dialects import oracle
from sqlalchemy.sql import elements, functions, operators, visitors

DIALECT = oracle.dialect()
_RESERVED_WORDS = """
    access add all alter and any as asc audit between by char check cluster column column_value
    comment compress connect create current date decimal default delete desc distinct drop else
    exclusive exists file float for from grant group having identified immediate in increment index
    initial insert integer intersect into is level like lock long maxextents minus mlslabel mode
    modify nested_table_id noaudit nocompress not nowait null number of offline on online option or
    order pctfree prior public raw rename resource revoke row rowid rownum rows select session set
    share size smallint start successful synonym sysdate table then to trigger uid union unique
    update user validate values varchar varchar2 view whenever where with
"""
RESERVED = set(_RESERVED_WORDS.split())
_BAD_TYPES = {
    r"DATE$": "DATE loses fractions of a second",
    r".*TIME ZONE": "offsets are dropped on bind",
    r"FLOAT|DOUBLE|REAL": "Float is a decimal NUMBER; use BINARY_DOUBLE",
    r"VECTOR": "VECTOR needs 23ai",
}
_BAD_SQL = {
    r"\bVALUES\s*\(\)\s*,\s*\(": "multi-row VALUES",
    r"^\s*SELECT\b(?!.*\bFROM\b)": "SELECT without FROM",
    r"\bSELECT\s+(NOT\s+)?EXISTS\b": "SELECT EXISTS",
    r"\bFETCH\s+(FIRST|NEXT)\b.*\bFOR\s+UPDATE\b": "FETCH FIRST with FOR UPDATE",
    r"\b(TRUE|FALSE|BOOLEAN)\b": "no BOOLEAN before 23ai",
    r"\bLIMIT\s+[:\d]|\bON\s+CONFLICT\b|\bIF\s+(NOT\s+)?EXISTS\b": "syntax that 19c lacks",
    r"\bVECTOR(_DISTANCE)?\s*\(": "VECTOR needs 23ai",
}
_DICTIONARY = re.compile(
    r"\b(all|user)_(tables|views|objects|tab_cols|indexes|ind_columns|constraints)\b", re.I
)


def check_metadata(metadata):
    for table in metadata.tables.values():
        keys = [
            each
            for each in table.constraints
            if isinstance(each, sa.PrimaryKeyConstraint | sa.UniqueConstraint)
        ]
        keys = [*keys, *table.indexes]
        for item in (table, *table.columns, *keys):
            yield from _check_name(item.name)
        for column in table.columns:
            yield from (f"{column}: {problem}" for problem in _check_type(column.type))
            if "" in (
                getattr(column.default, "arg", None),
                getattr(column.server_default, "arg", None),
            ):
                yield f"{column}: the default '' is NULL"
        if not _true_ones_come_last([_is_lob(column) for column in table.columns]):
            yield f"{table}: LOB columns must come last"
        for key in keys:
            yield from (f"{table} {key.columns.keys()}: {problem}" for problem in _check_key(key))
        if len({tuple(key.columns.keys()) for key in keys}) < len(keys):
            yield f"{table}: the same columns are indexed twice"


def check_sql(sql):
    if "''" in re.findall(r"'(?:[^']|'')*'", sql):
        yield "'' is NULL"
    sql = re.sub(r"'(?:[^']|'')*'|\"[^\"]*\"", "x", sql)
    for name in re.findall(r"[A-Za-z_][\w$#]{30,}", sql):
        yield f"{name} is longer than 30 characters"
    for name in re.findall(r"(?:[.:]|\bAS )(\w+)", sql):
        if name.islower() and name in RESERVED:
            yield f"{name} is a reserved word"
    for before, level in _levels(sql):
        yield from (
            problem
            for pattern, problem in _BAD_SQL.items()
            if re.search(pattern, level, re.I | re.S)
        )
        if re.search(r"\bIN\s*$", before, re.I) and level.count(",") >= 1000:
            yield "more than 1,000 items in IN"


def check_binds(binds, lobs=()):
    """`binds` are in the statement's order, and `lobs` names those bound to a LOB column."""
    large = []
    for name, value in binds.items():
        data = value.encode(errors="replace") if isinstance(value, str) else value
        size = len(data) if isinstance(data, bytes | bytearray | memoryview) else None
        if size == 0:
            yield f":{name} is empty, and '' is NULL"
        if (size or 0) > (4000 if isinstance(value, str) else 2000) and name not in lobs:
            yield f":{name} is too long for anything but a LOB"
        if isinstance(value, bool):
            yield f":{name} is a bool, and there is no BOOLEAN before 23ai"
        if isinstance(value, datetime) and value.utcoffset():
            yield f":{name} has an offset, and offsets are dropped on bind"
        large.append(name in lobs)
    if not _true_ones_come_last(large):
        yield "LOB binds must come last"


def check_statement(statement):
    for node in visitors.iterate(statement):
        if isinstance(node, sa.TextClause):
            yield "raw SQL"
        elif isinstance(node, sa.BinaryExpression):
            if node.operator not in (operators.is_, operators.is_not) and (
                _is_lob(node.left) or _is_lob(node.right)
            ):
                yield "a LOB is compared"
        elif isinstance(node, functions.Function):
            if node.name.lower() in ("min", "max", "count") and any(map(_is_lob, node.clauses)):
                yield "a LOB is aggregated"
        elif isinstance(node, sa.Select | sa.CompoundSelect):
            yield from _check_select(node)


@contextmanager
def watching():
    """Collects complaints about all that any thread sends to Oracle. An error could be caught."""
    violations = []

    def check(connection, cursor, sql, parameters, context, many):
        if connection.dialect.name == "oracle" and not _DICTIONARY.search(sql):
            found = _check_execution(
                sql, parameters if isinstance(parameters, list) else [parameters], context
            )
            violations.extend(f"{problem}, in: {sql[:300]}" for problem in found)

    sa.event.listen(sa.Engine, "before_cursor_execute", check)
    try:
        yield violations
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", check)


def _check_execution(sql, rows, context):
    yield from check_sql(sql)
    compiled = context.compiled
    if compiled is None:
        yield "raw SQL"
    elif not context.isddl:
        yield from check_statement(compiled.statement)
        lobs = {name for name, bind in compiled.binds.items() if _is_lob(bind)}
        # Only the values to be stored must end with the LOBs: a WHERE clause must come after them.
        names = re.findall(r':"?(\w+)', sql)
        stored = re.findall(r':"?(\w+)', re.split(r"\b(?:WHERE|RETURNING)\b", sql)[0])
        for row in rows:
            row = {name.strip('"'): value for name, value in (row or {}).items()}
            yield from check_binds({name: row.get(name) for name in stored}, lobs)
            yield from check_binds({name: row.get(name) for name in names if name not in stored})


def _check_select(select):
    ordered = [*select._order_by_clauses, *select._group_by_clauses]
    if isinstance(select, sa.CompoundSelect):
        whole_rows = select.keyword.value != "UNION ALL"
    else:
        whole_rows = select._distinct
        for column in select.selected_columns:
            if isinstance(_bare(column), sa.Exists) or operators.is_comparison(
                getattr(_bare(column), "operator", None)
            ):
                yield "a condition is selected, and there is no BOOLEAN before 23ai"
    if any(
        _is_lob(_bare(each))
        for each in (*ordered, *(select.selected_columns if whole_rows else ()))
    ):
        yield "a LOB is sorted, grouped or made distinct"
    if select._for_update_arg is not None and select._has_row_limiting_clause:
        yield "FETCH FIRST with FOR UPDATE"


def _check_name(name):
    if isinstance(name, str) and name.lower() in RESERVED:
        yield f"{name} is a reserved word"
    if isinstance(name, str) and len(name) > 30:
        yield f"{name} is longer than 30 characters"


def _check_type(kind):
    kind = kind.dialect_impl(DIALECT)
    if isinstance(kind, sa.Boolean):
        yield "no BOOLEAN before 23ai"
    elif isinstance(kind, sa.JSON):
        yield "native JSON returns Decimal"
    elif isinstance(kind, sa.String) and not isinstance(kind, sa.Text):
        if not 0 < (kind.length or 0) <= 1000:
            yield "a String needs a length of at most 1,000"
    else:
        yield from (
            problem
            for pattern, problem in _BAD_TYPES.items()
            if re.match(pattern, kind.compile(DIALECT))
        )


def _check_key(key):
    columns = list(key.columns)
    if any(map(_is_lob, columns)):
        yield "a LOB is indexed"
    if sum(4 * (getattr(column.type, "length", None) or 6) + 3 for column in columns) > 6398:
        yield "the index key may pass 6,398 bytes"
    if any(
        name.endswith("_where") and value is not None for name, value in key.dialect_kwargs.items()
    ):
        yield "no partial index"
    if (
        getattr(key, "unique", True)
        and len(columns) > 1
        and any(column.nullable for column in columns)
    ):
        yield "NULLs collide in a composite unique key"


def _levels(sql):
    """The text just before each bracket, and its content with inner brackets emptied.

    The statement itself comes last.
    """
    stack = [""]
    for token in re.split(r"([()])", sql):
        if token == "(":
            stack.append("")
        elif token == ")":
            inner = stack.pop()
            yield stack[-1][-10:], inner
            stack[-1] += "()"
        else:
            stack[-1] += token
    yield "", stack[0]


def _bare(element):
    wrappers = (
        elements.Label | elements.Grouping | elements.UnaryExpression | elements._label_reference
    )
    while isinstance(element, wrappers) and not isinstance(element, sa.Exists):
        element = element.element
    return element


def _is_lob(element):
    kind = getattr(element, "type", None)
    return kind is not None and isinstance(kind.dialect_impl(DIALECT), sa.Text | sa.LargeBinary)


def _true_ones_come_last(flags):
    return flags == sorted(flags)
