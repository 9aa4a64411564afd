"""`sql: read_only`: one query, which calls only functions that are known to change nothing."""

import logging
from collections.abc import Sequence
from itertools import pairwise

import sqlglot
from sqlglot import exp
from sqlglot.tokens import Token

from hermes_agent.router.checks import Violation, sql_text

SQL_CHARACTERS = 32_768
DIALECTS = ("postgres", "mysql", "sqlite", "tsql")
NODES_PER_TOKEN = 8  # that the parser may build, counting those that it throws away
SPARE_NODES = 1000

_TOO_INTRICATE = "must be simpler SQL, with less nesting and an ON for each JOIN"

logging.getLogger("sqlglot").setLevel(logging.CRITICAL)  # its warnings quote the query


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


# SQL Server needs no semicolon between statements, and a lenient parser takes the next one's first word for an alias.
_ACTING_WORDS = _set("""
    insert update delete merge drop alter create grant revoke deny exec execute into shutdown kill dbcc waitfor
    reconfigure checkpoint setuser writetext updatetext nextval setval lo_import lo_export lo_unlink read_csv
    read_parquet to_file updlock xlock tablockx
""")
_ACTING_PAIRS = {
    *((verb, noun) for verb in ("backup", "restore", "dump", "load") for noun in ("database", "log", "certificate")),
    *((verb, "trigger") for verb in ("disable", "enable")),
    *((verb, noun) for verb in ("begin", "commit", "rollback", "save") for noun in ("tran", "transaction")),
    ("truncate", "table"),
    ("next", "value"),
}
# Harmless, and unknown to the parser.
_PURE_FUNCTIONS = _set("""
    age julianday unixepoch time timediff total printf quote zeroblob randomblob likely unlikely json json_array
    json_array_length json_each json_tree json_valid json_quote json_unquote json_contains json_length json_search
    jsonb json_build_object json_build_array jsonb_build_object jsonb_build_array jsonb_agg json_typeof jsonb_typeof
    jsonb_array_length json_array_elements jsonb_array_elements json_array_elements_text jsonb_array_elements_text
    json_each_text jsonb_each jsonb_each_text json_object_keys jsonb_object_keys jsonb_extract_path jsonb_pretty
    jsonb_extract_path_text jsonb_path_query to_json to_jsonb row_to_json array_to_json row all any some octet_length
    regexp_match regexp_matches regexp_split_to_array regexp_split_to_table array_upper array_lower to_tsvector
    to_tsquery plainto_tsquery websearch_to_tsquery ts_rank similarity timezone clock_timestamp statement_timestamp
    isfinite num_nulls num_nonnulls gcd lcm scale pg_typeof unix_timestamp adddate subdate addtime subtime weekday
    yearweek sysdate from_days time_format time_to_sec sec_to_time makedate microsecond period_diff field strcmp conv
    crc32 bin oct getutcdate sysutcdatetime isdate isnumeric patindex datalength choose str string_split try_parse
""")


class ReadOnlySql:
    """Parsing takes milliseconds, so call it in a thread."""

    def __init__(self, more_functions: Sequence[str]) -> None:
        parsers = [sqlglot.Dialect.get_or_raise(dialect).parser_class for dialect in DIALECTS]
        known = {name for parser in parsers for name in (*parser.FUNCTIONS, *parser.FUNCTION_PARSERS)}
        self._functions = _PURE_FUNCTIONS | {name.lower() for name in (*known, *more_functions)}

    def __call__(self, value: object) -> None:
        if not isinstance(value, str) or len(value) > SQL_CHARACTERS:
            raise Violation(f"must be SQL text of at most {SQL_CHARACTERS:,} characters")
        words = sql_text.words(value)
        if next((word for word in words if word != "("), "") not in ("select", "with", "values") or ";" in words[:-1]:
            raise Violation("must be a single SELECT statement")
        pairs = (" ".join(pair) for pair in pairwise(words) if pair in _ACTING_PAIRS)
        if acting := next((word for word in words if word in _ACTING_WORDS), None) or next(pairs, None):
            raise Violation(f"must only read, and has {acting.upper()}. If that is a name, put it in quotes")
        # Every dialect that can read it must find it harmless.
        readings = [reading for dialect in DIALECTS if (reading := _parse(value, dialect))]
        if not readings:
            raise Violation("must be SQL that can be parsed")
        for _, statements in readings:
            if len(statements) > 1 or not isinstance(statements[0], exp.Query | exp.Values):
                raise Violation("must be a single SELECT statement")
            for node in statements[0].walk():
                self._inspect(node)

    def _inspect(self, node: exp.Expr) -> None:
        if isinstance(node, exp.DML | exp.DDL | exp.Command | exp.Into | exp.Lock):
            raise Violation("must only read, and neither change nor lock rows")
        if isinstance(node, exp.Func) and ((schema := _qualifier(node)) or isinstance(node, exp.Anonymous)):
            own = node.name if isinstance(node, exp.Anonymous) else node.sql_name()
            if (name := f"{schema}.{own}".lstrip(".").lower()) not in self._functions:
                raise Violation(f"must call only functions that are known to change nothing, unlike {name[:80]}")
        # PostgreSQL also calls f(x) when it is written x.f
        field = isinstance(node, exp.Dot) or (isinstance(node, exp.Column) and node.table)
        if field and node.name.lower().startswith(("pg_", "dblink")) and node.name.lower() not in self._functions:
            raise Violation("must call only functions that are known to change nothing")


def _qualifier(function: exp.Expr) -> str:
    """The schema in `schema.function()`, whose function may be anyone's, whatever it is called."""
    parent = function.parent
    if isinstance(parent, exp.Table):
        return parent.db
    return str(parent.this.sql()) if isinstance(parent, exp.Dot) and function.arg_key == "expression" else ""


def _parse(sql: str, dialect: str) -> tuple[list[Token], list[exp.Expr]] | None:
    """None if it is not in this dialect. The parser backtracks, so some nestings double its work at each level."""
    reader = sqlglot.Dialect.get_or_raise(dialect)
    parser = reader.parser(max_nodes=SPARE_NODES)
    try:
        tokens = reader.tokenize(sql)
        parser.max_nodes += NODES_PER_TOKEN * len(tokens)
        parsed = parser.parse(tokens, sql)
    except RecursionError:
        raise Violation(_TOO_INTRICATE) from None
    except Exception:  # it lets out more than its own errors on odd input
        parsed = []
    if parser._node_count > parser.max_nodes:
        raise Violation(_TOO_INTRICATE)
    statements = [each for each in parsed if each is not None and not isinstance(each, exp.Semicolon)]
    return (tokens, statements) if statements else None
