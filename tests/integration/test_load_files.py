"""`redferry-import load`: files as people save them. The reading is the same for both targets."""

import gzip
from datetime import date
from decimal import Decimal

import pytest
from support.loading import Loader

COLUMNS = "id int, full_name varchar(12), price numeric(8,2), day date, ok boolean"
CLEAN = ('id,full_name,price,day,ok\n1,Zoë,1234.50,2024-04-03,true\n'
         '2,"a, ""b""",-0.25,2024-12-25,false\n3,,,,\n')
ROWS = [(1, "Zoë", Decimal("1234.50"), date(2024, 4, 3), True),
        (2, 'a, "b"', Decimal("-0.25"), date(2024, 12, 25), False), (3, None, None, None, None)]


@pytest.fixture
def loader(pg_pipeline):
    return Loader(pg_pipeline)


def changed(*pairs):
    text = CLEAN
    for old, new in zip(pairs[::2], pairs[1::2]):
        assert old in text
        text = text.replace(old, new)
    return text


def dated(first, second):
    return changed("2024-04-03", first, "2024-12-25", second)


SAME_AS_CLEAN = [
    [CLEAN],
    ["\ufeff" + changed("\n", "\r\n")],
    [changed("\n", "\r").rstrip()],
    [changed(",", "\t", "a\t", "a,")],
    [changed(",", "~", "a~", "a,"), "--delimiter", "~"],
    ["sep=;\n" + changed(",", ";", "a;", "a,", "1234.50", "1.234,50", "0.25", "0,25")],
    ['Sales "2024",,,,\nAs of,today\n\n' + changed("\n2", "\n,,,,\n \n2") + "\n\n"],
    [changed("id,full_name", " ID ,Full Name")],
    [changed("\n", ",,\n")],
    ['"id","full_name","price","day","ok"\n"1","Zoë","1234.5","2024-04-03","t"\n'
     '"2","a, ""b""","0.25-","2024-12-25","f"\n"3","","","",""\n'],
    [changed(",", ", ", "a,  ", "a, ")],
    [changed("\n3", "\n\ufeffid,full_name,price,day,ok\n3")],
    [changed("1234.50", '"$1,234.50"', "-0.25", "($0.25)", "true", "Yes", "false", "N")],
    [changed("1234.50", "1\u00a0234.5", "-0.25", "\u22122.5E-1", "\n1,", "\n1.0,")],
    [dated("03/04/2024", "25/12/2024")],
    [dated("4/3/2024", "12/25/2024 12:00 AM")],
    [dated("3.4.2024", "20241225")],
    [dated('"April 3rd, 2024"', "25-Dec-2024")],
    [dated("2024/04/03", "2024-12-25T00:00:00Z")],
    [dated("04/03/24", "12/25/24"), "--date-format", "%m/%d/%y"],
    [changed("3,,,,", "3,NA,NA,-,"), "--null", "NA", "--null", "-"],
    [changed("\n", ",x\n"), "--ignore", "x"],
    [CLEAN.encode("cp1252"), "--encoding", "windows-1252"],
    [gzip.compress(CLEAN.encode("utf-16")), "--encoding", "utf-16"],
    ['\ufeff{"ID": 1, "full_name": "Zo\\u00eb", "price": "1,234.5", "day": "2024-04-03", "ok": 1}'
     '\r\n\r\n{"ok": false, "id": "2", "full_name": "a, \\"b\\"", "price": -25e-2,'
     ' "day": "25 Dec 2024"}\r\n {"id": 3, "price": null}'],
]

REFUSED = [
    ('line 2, column "day".*ambiguous.*--date-format', dated("03/04/2024", "05/06/2024")),
    ('line 3, column "day".*another order', dated("13/04/2024", "12/25/2024")),
    ("four-digit year.*--date-format", dated("13/04/24", "")),
    ('line 2, column "price".*ambiguous.*--decimal', 'id,price\n1,"1,230"\n'),
    ("ambiguous.*--decimal", "id;price\n1;1.230\n"),
    ("line 3.*another decimal mark", "id;price\n1;1.5\n2;1,5\n"),
    ('line 4, column "id".*not a number.*--null', 'id,full_name\r\n1,"a\r\nb"\r\nn/a,c\r\n'),
    ('no column "prize"; the nearest is "price".*--ignore', changed("price", "prize")),
    ('names column "id" twice', "id,ID\n1,2\n"),
    ("no header.*--delimiter", CLEAN.partition("\n")[2]),
    ("data above the header", "9,x,1,2024-01-01,true\n" + CLEAN),
    ("line 5: the row has 2 fields", CLEAN + "Total,3\n"),
    ("line 2: the row has 6 fields", changed("1234.50", "1234,50")),
    ("line 3: a quote is never closed", 'id,full_name\n1,a\n2,"b\n3,c\n'),
    ("line 2: text follows", 'id,full_name\n1,"a"b\n'),
    ("line 2 is not UTF-8.*--encoding", CLEAN.encode("cp1252")),
    ("line 1 is not UTF-8.*--encoding", CLEAN.encode("utf-16")),
    ("line 2 .*NUL", "full_name\na\0b\n"),
    ("cut short", gzip.compress(CLEAN.encode())[:-4]),
    ("spreadsheet", b"PK\3\4\0\0"),
    ("is empty", ""),
    ("JSON array", '[{"id": 1}]'),
    ("line 2: invalid JSON", '{"id": 1}\n{"id": 01}\n'),
    ("line 1: .*does not end", '{\n  "id": 1\n}\n'),
    ('line 2: .*no column "x"', '{"id": 1}\n{"id": 2, "x": 1}\n'),
    ("line 1: .*twice", '{"id": 1, "ID": 2}\n'),
    ("line 1: invalid JSON", '{"full_name": "a\\u0000b"}\n'),
    ('line 3, column "id".*this is a key', "id,price\n1,1\n,2\n", "--key", "id"),
    ("lacks the key", "price\n1\n", "--key", "id"),
    ('file.*only some of the files have column "price"', ["id\n1\n", "id,price\n2,2\n"]),
]

# Type, text, and either the value as PostgreSQL prints it or the refusal.
VALUES = [
    ("smallint", "-32768", "-32768"), ("smallint", "32768", ValueError("out of range")),
    ("bigint", "9223372036854775808", ValueError("out of range")),
    ("bigint", "1.23457E+15", ValueError("scientific notation")),
    ("int", "1,234", "1234"), ("int", "1.5", ValueError("not a whole number")),
    ("int", "12%", ValueError("not a number")), ("text", "00123", "00123"),
    ("numeric", "1.10", "1.10"), ("numeric", "1,00,000.5", "100000.5"),
    ("numeric(4,2)", "1.2300", "1.23"), ("numeric(4,2)", "0.125", ValueError("decimal places")),
    ("numeric(4,2)", "100", ValueError("too many digits")),
    ("numeric(4,2)[]", "{1.005}", ValueError("more decimals")),
    ("numeric(4,2)[]", "{5e-3}", ValueError("more decimals")),
    ("numeric(4,2)[]", "{1.2500}", "{1.25}"), ("numeric(4,2)[]", "{1.005}", "{1.01}", "--round"),
    ("time(0)[]", "{10:00:00.5}", ValueError("more decimals")),
    ("numeric(4,2)", "-9.9951", "-10.00", "--round"), ("int", "0.5", "1", "--round"),
    ("numeric(4,2)", "99.9951", ValueError("too many digits"), "--round"),
    ("real", "3.1415927", "3.1415927"), ("real", "16777217", ValueError("more digits")),
    ("real", "16777217", "1.6777216e+07", "--round"), ("real", "1e39", ValueError("out of range")),
    ("float8", "9007199254740993", ValueError("more digits")), ("float8", "-inf", "-Infinity"),
    ("float8", "1.000000000000000056e-01", "0.1"), ("float8", "1e-400", ValueError("out of range")),
    ("float8", "1.7976931348623157e308", "1.7976931348623157e+308"),
    ("money", "$1,000.50", "$1,000.50"), ("money", "0.125", ValueError("decimal places")),
    ("varchar(3)", "ééé", "ééé"), ("varchar(3)", "abc ", ValueError("too long")),
    ("boolean", "maybe", ValueError("neither")), ("jsonb", "{a}", ValueError("not valid JSON")),
    ("date", "2023-02-29", ValueError("no date")), ("date", "45000", ValueError("not a date")),
    ("date", "2024-01-01 10:00", ValueError("time of day")),
    ("timestamp", "1 Jan 2024 2:30 PM", "2024-01-01 14:30:00"),
    ("timestamp", "2024-01-01T00:30:00+01:00", "2023-12-31 23:30:00"),
    ("timestamp", "2024-01-01 00:00:00.1234567", ValueError("finer fractions")),
    ("timestamp", "2024-01-01 00:00:00.1234567", "2024-01-01 00:00:00.123456", "--round"),
    ("timestamp(0)", "2024-01-01 00:00:00.5", ValueError("finer fractions")),
    ("timestamptz", "2024-01-01 10:00 CST", ValueError("zone")),
    ("time", "12:05 am", "00:05:00"), ("bytea", "xyz", ValueError("hexadecimal")),
]


def test_files_that_mean_the_same(loader):
    loader.create(COLUMNS)
    for case in SAME_AS_CLEAN:
        loader.target.sql("DELETE FROM t")
        loader.load(*case)
        assert loader.rows() == ROWS, case


def test_files_that_are_refused(loader):
    loader.create(COLUMNS)
    for says, *case in REFUSED:
        loader.refuse(*case, says=says)


def test_a_value_is_kept_or_refused(loader):
    for type_, text, expected, *flags in VALUES:
        loader.target.sql("DROP TABLE IF EXISTS t")
        loader.create(f"v {type_}")
        if isinstance(expected, ValueError):
            loader.refuse(f'v\n"{text}"\n', *flags, says=f'line 2, column "v".*{expected}')
        else:
            loader.load(f'v\n"{text}"\n', *flags)
            assert loader.target.text_rows("SELECT v FROM t") == [(expected,)], (type_, text)


def test_empty_strings_and_pythons_nan(loader):
    loader.create("id int, name text, ratio float8")
    loader.load(['id,name,ratio\n1,"",\n2,,\n', '"id","name","ratio"\n"3","",\n',
                 '{"id": 4, "name": "", "ratio": -Infinity}\n'])
    loader.load('{"id": 5, "name": NaN, "ratio": NaN}\n', "--null", "NaN")
    assert loader.rows() == [(1, "", None), (2, None, None), (3, "", None),
                             (4, "", float("-inf")), (5, None, None)]


def test_a_late_value_settles_the_early_ones(loader):
    loader.create("id int, day date, price numeric")
    days = {0: "01/02/2024", 3000: "02/13/2024"}
    prices = {9000: "1.234", 19999: "0,5"}
    lines = (f"{i};{days.get(i, '')};{prices.get(i, '')}\n" for i in range(20000))
    assert loader.load("id;day;price\n" + "".join(lines), "--key", "id") == (20000, 0, 0, 0)
    assert [row for row in loader.rows() if row[1] or row[2]] == [
        (0, date(2024, 1, 2), None), (3000, date(2024, 2, 13), None),
        (9000, None, Decimal(1234)), (19999, None, Decimal("0.5"))]
