-- rule: VARCHAR counts bytes
CREATE TABLE t (v varchar(3));
INSERT INTO t VALUES ('éé');  -- error 22001
INSERT INTO t VALUES ('abcd');  -- error 22001
INSERT INTO t VALUES ('ab     '), ('abc ');
SELECT OCTET_LENGTH(v) FROM t;  -- 3 / 3

-- rule: an explicit cast cuts silently
SELECT 'abcd'::varchar(2), CAST('éé' AS varchar(3)), 'ab'::char;  -- ab|é|a
SELECT LEN(REPEAT('x', 300)::text), LEN(REPEAT('x', 300)::varchar(max));  -- 300|300

-- rule: types have their own default sizes
CREATE TABLE t (a text, b varchar, c bpchar, d numeric, e varchar(max), f varbyte, g char);
SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = 't'::regclass
    AND attnum BETWEEN 1 AND 3 ORDER BY attnum;  -- character varying(256) / character varying(256) / character(256)
SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = 't'::regclass
    AND attnum > 3 ORDER BY attnum;  -- numeric(18,0) / character varying(65535) / binary varying(64000) / character(1)
SELECT 1.5::numeric;  -- 2

-- rule: sizes have limits
CREATE TABLE t (v varchar(65536));  -- error 22023
CREATE TABLE t (v char(4097));  -- error 22023
CREATE TABLE t (v numeric(39));  -- error 22023
CREATE TABLE t (v numeric(38, 38));  -- error 22023
CREATE TABLE t (v numeric(3, 5));  -- error 22023
CREATE TABLE t (v numeric(3, -1));  -- error 42601
CREATE TABLE t (v varbyte(16777217));  -- error 22023
CREATE TABLE t (v varbyte(16777216), w numeric(38, 37));

-- rule: a string result has at most 65,535 bytes
CREATE TABLE t (v varchar(max));
INSERT INTO t VALUES (REPEAT('x', 40000));
SELECT MD5(v || v) FROM t;  -- error XX000 65535
SELECT TO_HEX(v::varbyte) FROM t;  -- error XX000 65535
SELECT LEN(v || 'x') FROM t;  -- 40001

-- rule: CHAR holds only ASCII
CREATE TABLE t (c char(4));
INSERT INTO t VALUES ('é');  -- error XX000 ASCII
INSERT INTO t VALUES ('a');
SELECT c, LEN(c) FROM t;  -- a   |1

-- rule: trailing blanks do not count in comparisons
CREATE TABLE t (v varchar(5));
INSERT INTO t VALUES ('a'), ('a ');
SELECT 'a' = 'a ', COUNT(*), COUNT(DISTINCT v), MAX(LENGTH(v)) FROM t WHERE v = 'a';  -- t|2|1|2
SELECT COUNT(*) FROM t a JOIN t b ON a.v = b.v;  -- 4
SELECT COUNT(*) FROM t GROUP BY v;  -- 2
SELECT COUNT(*) FROM t GROUP BY COALESCE(v, '');  -- 2
SELECT COUNT(*) FROM t GROUP BY LOWER(v);  -- 2
SELECT COUNT(*) FROM (SELECT v FROM t UNION SELECT v FROM t) x;  -- 1
SELECT MAX(r) FROM (SELECT ROW_NUMBER() OVER (PARTITION BY v) AS r FROM t) x;  -- 2
SELECT COUNT(*) FROM t WHERE v IN ('a', 'b') AND v IN (SELECT 'a  '::varchar);  -- 2
SELECT COUNT(*) FROM t a JOIN t b ON a.v = b.v AND OCTET_LENGTH(a.v) = OCTET_LENGTH(b.v);  -- 2
SELECT COUNT(DISTINCT v || '.'), COUNT(DISTINCT MD5(v)) FROM t;  -- 2|2

-- rule: strings sort by their bytes
CREATE TABLE t (v varchar(5));
INSERT INTO t VALUES ('é'), ('a'), ('Z');
SELECT v FROM t ORDER BY v;  -- Z / a / é

-- rule: a case-insensitive column merges more keys
CREATE TABLE t (v varchar(5) COLLATE CASE_INSENSITIVE);
INSERT INTO t VALUES ('a'), ('A');
SELECT COUNT(*), COUNT(DISTINCT v), db_collation() FROM t WHERE v = 'a';  -- 2|1|case_sensitive
SELECT COUNT(*) FROM t WHERE COLLATE(v, 'case_sensitive') = 'a';  -- 1

-- rule: DECIMAL has no NaN, and 19 digits live in 64 bits
CREATE TABLE t (a numeric(19), b numeric(20));
INSERT INTO t (a) VALUES (9223372036854775808);  -- error 22003
INSERT INTO t (b) VALUES ('NaN');  -- error 22003
INSERT INTO t VALUES (9223372036854775807, 9223372036854775808);

-- rule: INSERT rounds, and a cast of a column does not
CREATE TABLE t (a numeric(5, 2));
INSERT INTO t VALUES (1.259);
SELECT a, a::numeric(5, 1) FROM t;  -- 1.26|1.2

-- rule: a stored NaN equals nothing
CREATE TABLE t (a float8, b float4);
INSERT INTO t VALUES ('NaN', 'NaN'), ('Infinity', '-Infinity');
SELECT a, b FROM t WHERE a = a OR b = b;  -- Infinity|-Infinity
SELECT COUNT(*) FROM t x JOIN t y ON x.a = y.a;  -- 1
SELECT a::varchar, b::varchar FROM t WHERE a <> a;  -- NaN|NaN

-- rule: dates are finite, and zones become UTC
CREATE TABLE t (d date, s timestamp, z timestamptz, c time);
INSERT INTO t (d) VALUES ('infinity');  -- error 22008
INSERT INTO t (s) VALUES ('-infinity');  -- error 22008
INSERT INTO t (d) VALUES ('294277-01-01');  -- error 22008
INSERT INTO t VALUES ('0044-03-15 BC', '2024-01-01 10:00+02', '2024-01-01 10:00+02', '24:00');
SELECT * FROM t;  -- 0044-03-15 BC|2024-01-01 10:00:00|2024-01-01 08:00:00+00|24:00:00

-- rule: times take no precision, and intervals are of two kinds
CREATE TABLE t (v timestamp(3));  -- error 0A000
CREATE TABLE t (v interval);  -- error 0A000
CREATE TABLE t (a interval year to month, b interval day to second);
CREATE TABLE u (LIKE t);
SELECT atttypid FROM pg_attribute WHERE attrelid = 'u'::regclass AND attnum > 0 ORDER BY attnum;  -- 1188 / 1190

-- rule: PostgreSQL's other types are absent
CREATE TABLE t (v int[]);  -- error 42601
CREATE TABLE t (v bytea);  -- error 42704
CREATE TABLE t (v json);  -- error 42704
CREATE TABLE t (v jsonb);  -- error 42704
CREATE TABLE t (v uuid);  -- error 42704
CREATE TABLE t (v xml);  -- error 42704
CREATE TABLE t (v money);  -- error 42704
CREATE TABLE t (v inet);  -- error 42704
CREATE TABLE t (v serial);  -- error 42704
CREATE TABLE t (v oid);  -- error 42704
CREATE TYPE e AS ENUM ('a');  -- error 0A000

-- rule: some casts are refused
CREATE TABLE t (f boolean, v varchar(5), n numeric(5, 2), d date, b varbyte);
SELECT f::varchar FROM t;  -- error 42846
INSERT INTO t (v) SELECT f FROM t;  -- error 42804
SELECT f || 'a' FROM t;  -- error 42846
SELECT v::boolean FROM t;  -- error 42846
SELECT n::boolean FROM t;  -- error 42883
SELECT d::super FROM t;  -- error 42883
INSERT INTO t (b) SELECT v FROM t;  -- error 42804
SELECT * FROM t WHERE b = v;  -- error 42883
SELECT f::int, v::int, v::date, v::float8, v::numeric(5, 1), v::varbyte, d::varchar FROM t;  -- none

-- rule: NULL casts to any type
SELECT NULL::super, NULL::varbyte(5), NULL::boolean, CAST(NULL AS numeric(5, 1)), NULL::char(2),
    NULL::geometry, NULL::timetz;  -- NULL|NULL|NULL|NULL|NULL|NULL|NULL

-- rule: a number meets a string column as a string
CREATE TABLE t (v varchar(5), n int);
INSERT INTO t VALUES ('01', 1), ('1', 1);
SELECT v FROM t WHERE v = n;  -- 1

-- rule: a VARCHAR assigned to SUPER is a string
CREATE TABLE t (n int, s super);
INSERT INTO t SELECT 1, '{"a": 1}'::varchar;
INSERT INTO t VALUES (2, JSON_PARSE('{"a": 1}')), (3, JSON_PARSE('"x"'));
SELECT JSON_TYPEOF(s), s::varchar, JSON_SERIALIZE(s) FROM t WHERE n > 1 ORDER BY n;  -- object|NULL|{"a":1} / string|x|"x"
SELECT JSON_TYPEOF(s) FROM t WHERE n = 1;  -- string
SELECT JSON_PARSE('{');  -- error 22P02

-- rule: SUPER is no dist or sort key
CREATE TABLE t (s super DISTKEY);  -- error 0A000
CREATE TABLE t (s super) SORTKEY (s);  -- error 0A000

-- rule: SUPER cannot pass a right or full join
CREATE TABLE t (id int, s super);
SELECT a.s FROM t a FULL JOIN t b ON a.id = b.id;  -- error 0A000
SELECT b.* FROM t a RIGHT OUTER JOIN t b ON a.id = b.id;  -- error 0A000
SELECT COUNT(*) FROM t a FULL JOIN t b ON a.id = b.id;  -- 0
SELECT a.s FROM t a LEFT JOIN t b ON a.id = b.id;  -- none

-- rule: VARBYTE and GEOMETRY show as bare hex
CREATE TABLE t (b varbyte(2), g geometry);
INSERT INTO t VALUES (FROM_HEX('00ff'), ST_GeomFromText('POINT(1 2)'));
SELECT b, LEN(b), g FROM t;  -- 00ff|2|0101000000000000000000F03F0000000000000040
SELECT ST_GeomFromEWKB(ST_AsEWKB(g)) FROM t;  -- 0101000000000000000000F03F0000000000000040
INSERT INTO t (b) VALUES (FROM_HEX('000000'));  -- error 22001
SELECT MD5(b) FROM t;  -- error 42883
SELECT * FROM t WHERE g = g;  -- error 42883
