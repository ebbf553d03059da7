-- rule: a backslash always escapes
SELECT 'a\nb' = 'a' || CHR(10) || 'b', LEN('\\'), 'it\'s' = 'it''s', '\101';  -- t|1|t|A
SELECT 'a_b' LIKE 'a\\_b', 'axb' LIKE 'a\\_b', 'axb' LIKE 'a\_b';  -- t|f|t
SELECT 'a\';  -- error 42601

-- rule: there are no E strings
SELECT E'a';  -- error 42704 type "e" does not exist

-- rule: PostgreSQL's settings are unknown
SHOW standard_conforming_strings;  -- error 42704
SET standard_conforming_strings = on;  -- error 42704
SET lock_timeout = 1;  -- error 42704
SET idle_in_transaction_session_timeout = 1;  -- error 42704
SET synchronous_commit = off;  -- error 42704
SELECT current_setting('server_version_num');  -- error 42704

-- rule: extra_float_digits stops at 2
SHOW extra_float_digits;  -- 0
SELECT 0.1::float8 + 0.2::float8;  -- 0.3
SET extra_float_digits = 3;  -- error 22023
SET extra_float_digits = 2;

-- rule: statement_timeout cancels
CREATE TABLE t (id int);
other: BEGIN;
other: LOCK t;
SET statement_timeout TO 20;
SELECT * FROM t;  -- error 57014

-- rule: names fold even in quotes, unless a setting keeps them
CREATE TABLE t ("Id" int, "id" int);  -- error 42701
CREATE TABLE "T" ("Id" int, "É" int);
SELECT id, "É" FROM t;  -- none
SET enable_case_sensitive_identifier TO true;
SHOW enable_case_sensitive_identifier;  -- on
SELECT name FROM pg_settings WHERE name = 'enable_case_sensitive_identifier';  -- none
SELECT "Id" FROM t;  -- error 42703
CREATE TABLE u ("Id" int, "id" int);

-- rule: system column names are forbidden
CREATE TABLE t ("oid" int);  -- error 42701
CREATE TABLE t ("xmin" int);  -- error 42701
CREATE TABLE t (insertxid int);  -- error 42701
CREATE TABLE t (id int);
ALTER TABLE t ADD deletexid int;  -- error 42701
ALTER TABLE t RENAME id TO tableoid;  -- error 42701
SELECT ctid FROM t;  -- error 0A000

-- rule: more words are reserved
CREATE TABLE t (tag int);  -- error 42601
CREATE TABLE snapshot (id int);  -- error 42601
CREATE TABLE t ("tag" int, "timestamp" int, "partition" int, "top" int);
SELECT tag FROM t;  -- error 42601
SELECT "tag", "timestamp", "partition", "top" FROM t;  -- none

-- rule: PostgreSQL's later syntax is absent
CREATE TABLE t (a int, b int);
SELECT * FROM t WHERE a IS DISTINCT FROM b;  -- error 42601
SELECT * FROM t WHERE a IS NOT DISTINCT FROM b;  -- error 42601
SELECT DISTINCT ON (a) * FROM t;  -- error 42601
SELECT COUNT(*) FILTER (WHERE a > 0) FROM t;  -- error 42601
SELECT * FROM t, LATERAL (SELECT a) x;  -- error 42601
SELECT * FROM (VALUES (1)) v (a);  -- error 42601
SELECT * FROM t WHERE (a, b) = (1, 2);  -- error 0A000
SELECT * FROM t WHERE (a, b) IN ((1, 2));  -- error 0A000
SELECT ROW(a, b) FROM t;  -- error 42883
SELECT * FROM t FOR UPDATE;  -- error 42601
SELECT * FROM t WHERE a = ANY (ARRAY[1]);  -- error 42601
SELECT * FROM t WHERE a = ANY ('{1}'::int[]);  -- error 0A000
DO $$ BEGIN END $$;  -- error 42601
CREATE INDEX i ON t (a);  -- error 0A000
CREATE SEQUENCE s;  -- error 0A000
CREATE TRIGGER g AFTER INSERT ON t EXECUTE FUNCTION f();  -- error 0A000
COPY t FROM STDIN;  -- error 42601
COPY t TO STDOUT;  -- error 42601

-- rule: PostgreSQL's later functions are absent
SELECT string_agg('a', ',');  -- error 42883
SELECT array_agg(1);  -- error 42883
SELECT encode('a', 'hex');  -- error 42883
SELECT convert_to('a', 'UTF8');  -- error 42883
SELECT format('%s', 1);  -- error 42883
SELECT quote_nullable('a');  -- error 42883
SELECT clock_timestamp();  -- error 42883
SELECT pg_sleep(0);  -- error 42883
SELECT txid_current();  -- error 42883
SELECT nextval('s');  -- error 42883
SELECT concat_ws(',', 'a');  -- error 42883
SELECT to_regclass('t');  -- error 42883
SELECT pg_advisory_lock(1);  -- error 42883
SELECT pg_export_snapshot();  -- error 42883
SELECT 'x00'::bit(64);  -- error 42704

-- rule: leader-only functions cannot meet a table
CREATE TABLE t (a int);
SELECT now() IS NOT NULL, current_schema(), has_table_privilege('t', 'select');  -- t|public|t
SELECT now() FROM t;  -- error 0A000
SELECT version() FROM t;  -- error 0A000
SELECT current_timestamp FROM t;  -- error 0A000
SELECT current_schema() FROM stv_slices;  -- error 0A000
SELECT substr('a', 1) FROM t;  -- error 0A000
INSERT INTO t SELECT generate_series(1, 2);  -- error 0A000
SELECT * FROM t JOIN pg_class ON relname = 'x';  -- error 0A000
SELECT GETDATE(), SYSDATE, CURRENT_DATE, CURRENT_USER FROM t;  -- none

-- rule: concatenation with NULL is NULL
SELECT 'a' || NULL, CONCAT('a', NULL), CONCAT('a', 'b'), 'a' || 1;  -- NULL|NULL|ab|a1
SELECT CONCAT('a', 'b', 'c');  -- error 42883

-- rule: IS TRUE is no select-list value
CREATE TABLE t (f boolean);
SELECT f IS TRUE FROM t;  -- error 0A000
SELECT f = true, CASE WHEN f IS TRUE THEN 1 END FROM t WHERE f IS NOT FALSE;  -- none

-- rule: hashes
SELECT MD5('a'), LEN(SHA2('a', 256));  -- 0cc175b9c0f1b6a831c399e269772661|64
SELECT STRTOL('fffffffffffffff', 16), STRTOL('-101', 2);  -- 1152921504606846975|-5
SELECT STRTOL('ffffffffffffffff', 16);  -- error 22003
SELECT FNV_HASH(1), FNV_HASH('Amazon Redshift');  -- -5968735742475085980|7783490368944507294
SELECT FNV_HASH(1) = FNV_HASH(1::bigint), FNV_HASH('a') = FNV_HASH('a ');  -- f|f

-- rule: SUM of BIGINT overflows
CREATE TABLE t (a bigint);
INSERT INTO t VALUES (9223372036854775807), (1);
SELECT SUM(a) FROM t;  -- error 22003
SELECT SUM(a::decimal(38, 0)) FROM t;  -- 9223372036854775808

-- rule: ordinary functions work
SELECT NVL(NULL, 1), NVL2(1, 'a', 'b'), DECODE(2, 1, 'a', 2, 'b'), NULLIF(1, 1);  -- 1|a|b|NULL
SELECT SUBSTRING('abcd', 2, 2), SUBSTRING('abcd' FROM 2 FOR 1), LEFT('ab', 1);  -- bc|b|a
SELECT TRIM(BOTH 'x' FROM 'xax'), POSITION('b' IN 'ab'), CHARINDEX('b', 'ab');  -- a|2|2
SELECT REGEXP_REPLACE('a1b2', '[0-9]', ''), REGEXP_COUNT('a1b2', '[0-9]'), 'a' ~ '^a';  -- ab|2|t
SELECT TO_CHAR(TIMESTAMP '2024-02-29 01:02:03', 'YYYY-MM-DD HH24');  -- 2024-02-29 01
SELECT DATEADD(day, 1, '2024-02-28'), DATEDIFF(hour, '2024-01-01', '2024-01-02');  -- 2024-02-29 00:00:00|24
SELECT EXTRACT(epoch FROM TIMESTAMP '1970-01-02'), DATE_PART(y, DATE '2024-01-01');  -- 86400|2024
SELECT TIMESTAMP 'epoch' + 60 * INTERVAL '1 second';  -- 1970-01-01 00:01:00
SELECT '2024-01-01 00:00+02'::timestamptz AT TIME ZONE 'UTC';  -- 2023-12-31 22:00:00
SELECT DATEDIFF(microsecond, '1970-01-01'::timestamp, '1970-01-01 00:00:01.5'::timestamp);  -- 1500000
SELECT MOD(7, 4), 7 % 4, 7 / 2, 6 & 3, ABS(-1), TRUNC(1.59, 1), CONVERT(int, '1');  -- 3|3|3|2|1|1.5|1
SELECT TO_HEX(255), FROM_VARBYTE(TO_VARBYTE('a', 'utf8'), 'hex'), MD5(1);  -- ff|61|c4ca4238a0b923820dcc509a6f75849b

-- rule: ordinary queries work
CREATE TABLE t (k varchar(5), n int);
INSERT INTO t (k, n) VALUES ('a', 1), ('a', 2), ('b', 4);
SELECT k, n FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY n DESC) AS r FROM t) x
    WHERE r = 1 ORDER BY 1;  -- a|2 / b|4
SELECT LEAD(n) OVER (ORDER BY n), SUM(n) OVER (ORDER BY n ROWS UNBOUNDED PRECEDING) FROM t
    ORDER BY 2;  -- 2|1 / 4|3 / NULL|7
SELECT LISTAGG(n, '-') WITHIN GROUP (ORDER BY n DESC), AVG(n), COUNT(DISTINCT k) FROM t;  -- 4-2-1|2|2
SELECT MEDIAN(n) FROM t;  -- 2
WITH a (x) AS (SELECT n FROM t), b AS (SELECT 1 AS x) SELECT x FROM a MINUS SELECT x FROM b
    ORDER BY 1;  -- 2 / 4
WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 3)
    SELECT MAX(n) FROM r;  -- 3
SELECT TOP 1 n FROM t ORDER BY n DESC NULLS LAST;  -- 4
SELECT n FROM t a WHERE NOT EXISTS (SELECT 1 FROM t b WHERE b.n > a.n) LIMIT 1 OFFSET 0;  -- 4
SELECT COUNT(*) FROM t WHERE (k, n) IN (SELECT k, MAX(n) FROM t GROUP BY k);  -- 2
SELECT COUNT(*) FROM t a LEFT JOIN (SELECT k FROM t) b USING (k) CROSS JOIN t c;  -- 15
SELECT COUNT(*) FROM t a JOIN t b ON LEFT(a.k, 1) = b.k AND a.n IN (1, 4), public.t c;  -- 9
(SELECT n FROM t WHERE n = 1) UNION ALL (SELECT n FROM t WHERE n = 2) ORDER BY 1;  -- 1 / 2

-- rule: QUALIFY needs an alias after FROM
CREATE TABLE t (k varchar(5), n int);
INSERT INTO t VALUES ('a', 1), ('a', 2), ('b', 4);
SELECT * FROM t QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY n) = 1;  -- error 42601
SELECT * FROM t x QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY n) = 1 ORDER BY n;  -- a|1 / b|4
SELECT n, RANK() OVER (ORDER BY n DESC) AS r FROM t WHERE k = 'a' QUALIFY r = 1;  -- 2|1
INSERT INTO t SELECT k, n FROM t x QUALIFY RANK() OVER (ORDER BY x.n) = 1;
SELECT COUNT(*) FROM t;  -- 4
