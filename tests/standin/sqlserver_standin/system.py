"""The system's views, functions and procedures. Each has only the columns that are known here."""

import datetime
import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .errors import SqlError, unsupported
from .parser import Parser
from .query import Relation
from .storage import Column, getdate, now
from .values import BIT, DATETIME, DATETIME2, INT, INTEGERS, LSN, MAX, NAME, TIMES, Type

if TYPE_CHECKING:
    from .session import Session

TYPE_IDS = {
    "uniqueidentifier": 36, "date": 40, "time": 41, "datetime2": 42, "datetimeoffset": 43,
    "tinyint": 48, "smallint": 52, "int": 56, "smalldatetime": 58, "real": 59, "money": 60,
    "datetime": 61, "float": 62, "bit": 104, "decimal": 106, "numeric": 108, "smallmoney": 122,
    "hierarchyid": 128, "bigint": 127, "varbinary": 165, "varchar": 167, "binary": 173,
    "char": 175, "timestamp": 189, "nvarchar": 231, "nchar": 239, "xml": 241}
TYPE_NAMES = {number: name for name, number in TYPE_IDS.items()}
CLR_TYPE = 240


def _relation(rows: Any, **columns: Type) -> Relation:
    return Relation(list(columns.items()), list(map(tuple, rows)))


def _column_facts(column: Column) -> tuple:
    kind, number = column.type, TYPE_IDS[column.type.name]
    is_string = "char" in kind.name or "binary" in kind.name or kind.name in ("timestamp", "xml")
    doubled = kind.name in ("nchar", "nvarchar") and kind.size != MAX
    precision = 0 if is_string else 27 if kind.name in TIMES else kind.size or 10
    return (column.name, column.number, CLR_TYPE if kind.name == "hierarchyid" else number, number,
            kind.size * (1 + doubled) if is_string else INTEGERS.get(kind.name, 8), precision,
            kind.scale, int(column.formula is not None))


def view(session: "Session", name: str) -> Relation | None:
    database, capture = session.database, session.capture
    tables, instances = database.tables.values(), capture.instances.values()
    if name in ("sys.tables", "sys.objects"):
        return _relation(((table.id, table.name, table.modified) for table in tables),
                         object_id=INT, name=NAME, modify_date=DATETIME)
    if name == "sys.columns":
        return _relation(
            ((table.id, *_column_facts(column)) for table in tables for column in table.columns),
            object_id=INT, name=NAME, column_id=INT, system_type_id=INT, user_type_id=INT,
            max_length=INT, precision=INT, scale=INT, is_computed=BIT)
    if name == "sys.databases":
        return _relation([(database.name, int(database.allows_snapshots), int(capture.enabled))],
                         name=NAME, snapshot_isolation_state=Type("tinyint"), is_cdc_enabled=BIT)
    if name == "sys.dm_cdc_log_scan_sessions":
        if session.user != "sa":
            raise SqlError(262, "VIEW DATABASE STATE permission denied in database.")
        return _relation([(0, getdate(), getdate(), 0, 0), *capture.scans], session_id=INT,
                         start_time=DATETIME, end_time=DATETIME, tran_count=INT, error_count=INT)
    if not capture.enabled:
        return None
    if name == "cdc.change_tables":
        return _relation(((i.table.id, i.source.id, i.name, i.start, i.created) for i in instances),
                         object_id=INT, source_object_id=INT, capture_instance=NAME, start_lsn=LSN,
                         create_date=DATETIME)
    if name == "cdc.captured_columns":
        return _relation(((i.table.id, c.name, c.number) for i in instances for c in i.columns),
                         object_id=INT, column_name=NAME, column_id=INT)
    if name == "cdc.lsn_time_mapping":
        return _relation(capture.commits.items(), start_lsn=LSN, tran_end_time=DATETIME)
    return None


def function(session: "Session", name: str) -> tuple[Type, Callable]:
    database, capture = session.database, session.capture
    functions = {
        "@@spid": (Type("smallint"), lambda: 51),
        "nchar": (Type("nvarchar", 2), chr),
        "db_name": (NAME, lambda: database.name),
        "schema_name": (NAME, lambda: "dbo"),
        "type_name": (NAME, TYPE_NAMES.get),
        "object_id": (INT, lambda text: getattr(database.find(Parser(text).dotted_name()), "id",
                                                None)),
        "getdate": (DATETIME, getdate),
        "sysdatetime": (DATETIME2, now),
        "sysutcdatetime": (DATETIME2, lambda: now(datetime.UTC)),
        "min_active_rowversion": (Type("binary", 8), database.least_active_version),
        "sys.fn_cdc_get_max_lsn": (LSN, lambda: max(capture.commits, default=None)),
        "sys.fn_cdc_map_lsn_to_time": (DATETIME, capture.commits.get),
    }
    if name not in functions:
        raise SqlError(195, f"'{name}' is not a recognized built-in function name.")
    return functions[name]


def _catalog_call(session: "Session", name: str, arguments: dict[str, Any]) -> Relation | None:
    database = session.database
    if name == "sp_tables":
        own = ((database.name, table.schema, table.name, "TABLE", None)
               for table in database.tables.values())
        return _relation(itertools.chain(own, [(database.name, "sys", "tables", "VIEW", None)]),
                         TABLE_QUALIFIER=NAME, TABLE_OWNER=NAME, TABLE_NAME=NAME, TABLE_TYPE=NAME,
                         REMARKS=NAME)
    if name == "sp_pkeys":
        table = database.table([arguments["@table_owner"], arguments["@table_name"]])
        return _relation(((database.name, table.schema, table.name, column.name, place, "PK")
                          for place, column in enumerate(table.key, 1)),
                         TABLE_QUALIFIER=NAME, TABLE_OWNER=NAME, TABLE_NAME=NAME, COLUMN_NAME=NAME,
                         KEY_SEQ=Type("smallint"), PK_NAME=NAME)
    raise unsupported(f"the procedure {name}")


def procedure(session: "Session", name: str, arguments: dict[str, Any]) -> Relation | None:
    name, capture = name.lower().rpartition(".")[2], session.capture
    instance = arguments.get("@capture_instance")
    if name == "sp_cdc_enable_db":
        capture.enabled = True
    elif name == "sp_cdc_enable_table":
        table = session.database.table([arguments["@source_schema"], arguments["@source_name"]])
        capture.enable(table, instance or f"{table.schema}_{table.name}")
    elif name == "sp_cdc_disable_table":
        capture.disable(instance)
    elif name == "sp_cdc_cleanup_change_table":
        capture.clean_up(instance, arguments["@low_water_mark"])
    elif name in ("sp_cdc_start_job", "sp_cdc_stop_job"):
        capture.running = name == "sp_cdc_start_job"
    else:
        return _catalog_call(session, name, arguments)
    return None
