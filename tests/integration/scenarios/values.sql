-- Values and names. Each script sends its rows twice: in the first copy, and in the stream.

-- case padded-and-decimal-columns
CREATE TABLE firms (id serial PRIMARY KEY, name char(40), trade char(8), capital numeric(12,5));
INSERT INTO firms VALUES (DEFAULT, 'Nordlicht', 'lamps', 17.25), (DEFAULT, 'Åkesson & Døtre', NULL, NULL);
INSERT INTO firms VALUES (DEFAULT, '  leading', '', -0.00001), (DEFAULT, repeat('語', 40), 'éééééééé', 0);
-- sync
INSERT INTO firms (name, trade, capital) SELECT name, trade, capital FROM firms;
UPDATE firms SET capital = -9999999.99999 WHERE id = 2;
DELETE FROM firms WHERE id = 1;

-- case text-that-looks-like-framing
CREATE TABLE notes (id serial PRIMARY KEY, body text, short varchar(20));
INSERT INTO notes (body, short) SELECT v, v FROM unnest(ARRAY[NULL, '', ' ', '  x  ', 'null', 'NULL',
  '\N', '\\N', '\.', E'\n\\.\n', '"', '""', ',', '","', '''', '\', '\\', 'a\', E'\n', E'\r', E'\r\n', E'x\r',
  E'\t', E'\x01\x1f\x7f', '|', U&'\FEFFmark', U&'\2028', U&'\FFFD', U&'\+01F600', '$1 %s %n', '\x00']) v;
-- sync
INSERT INTO notes (body, short) SELECT body, short FROM notes;
-- sync
UPDATE notes SET body = CASE WHEN body IS NULL THEN '' WHEN body <> '' THEN body END;

-- case a-single-column
CREATE TABLE words (word text PRIMARY KEY);
INSERT INTO words VALUES (''), ('\.'), ('\N'), ('"'), (E'\n');
-- sync
DELETE FROM words WHERE word IN ('', '\.');
-- sync
INSERT INTO words VALUES (''), ('\.');

-- case keys-that-differ-in-blanks-or-case
CREATE TABLE tags (tag text PRIMARY KEY, n int);
INSERT INTO tags VALUES ('k', 1), ('k ', 2), ('k  ', 3), ('K', 4), (' k', 5);
-- sync
UPDATE tags SET n = 20 WHERE tag = 'k ';
DELETE FROM tags WHERE tag = 'k';

-- case whole-and-decimal-numbers
CREATE TABLE amounts (id bigint PRIMARY KEY, s smallint, i int, wide numeric(38,0), fine numeric(38,37),
  nineteen numeric(19,0), free numeric, huge numeric(60,20), cash money);
INSERT INTO amounts VALUES
  (9223372036854775807, 32767, 2147483647, repeat('9', 38)::numeric, ('0.' || repeat('7', 37))::numeric,
   9999999999999999999, 1e-40, 1e39 + 1e-20, '92233720368547758.07'),
  (9223372036854775806, -32768, -2147483648, -1, 0, 0, 1.500, 0, -0.01),
  (-9223372036854775808, 0, 0, 0, -1, -9999999999999999999, 1e100, NULL, 1234567.89);
-- sync
UPDATE amounts SET s = s;
INSERT INTO amounts (id, free) VALUES (9007199254740992, 0.10), (9007199254740993, 0.1);

-- case floats-keep-every-bit
CREATE TABLE readings (id int PRIMARY KEY, single real, double float8);
INSERT INTO readings VALUES (1, 0.1, 0.1::float8 * 3), (2, 3.4028235e38, 1.7976931348623157e308),
  (3, 1.1754944e-38, 2.2250738585072014e-308), (4, 16777216, 9007199254740992), (5, -1e-5, 1e23);
-- sync
INSERT INTO readings SELECT id + 10, single, double FROM readings;

-- case numbers-that-are-not-finite
-- unfit: readings
CREATE TABLE readings (id int PRIMARY KEY, single real, double float8, exact numeric(6,2), free numeric);
INSERT INTO readings VALUES (1, 'NaN', 'Infinity', 'NaN', 'NaN'), (2, '-Infinity', '-0', 1, 1), (3, 1e-45, 5e-324, 0, 0);
-- sync
INSERT INTO readings SELECT id + 10, single, double, exact, free FROM readings;

-- case dates-and-times
CREATE TABLE moments (id int PRIMARY KEY, d date, t time, tz timetz, ts timestamp, tstz timestamptz,
  coarse timestamp(0), span interval, months interval year to month);
INSERT INTO moments VALUES
  (1, '2024-02-29', '23:59:59.999999', '01:02:03+05:45', '1999-12-31 23:59:59.000001',
   '2021-03-28 02:30+01', '2000-01-01 00:00:00.6', '-1 year 2 days -00:00:00.000003', '14 months'),
  (2, '9999-12-31', '00:00', '23:00-11', '1969-12-31 23:59:59.5', '1883-11-18 11:00 America/Chicago',
   NULL, '100000 hours', '0');
-- sync
INSERT INTO moments SELECT id + 10, d, t, tz, ts, tstz, coarse, span, months FROM moments;

-- case dates-at-the-ends-of-time
-- unfit: moments
CREATE TABLE moments (id int PRIMARY KEY, d date, t time, ts timestamp, tstz timestamptz);
INSERT INTO moments VALUES (1, 'infinity', '24:00', '-infinity', 'infinity'),
  (2, '0753-04-21 BC', NULL, '0001-01-01', '0100-07-12 06:00+00 BC'), (3, '20000-01-01', NULL, '0099-01-01', NULL);
-- sync
INSERT INTO moments SELECT id + 10, d, t, ts, tstz FROM moments;

-- case binary
CREATE TABLE blobs (id bytea PRIMARY KEY, data bytea);
INSERT INTO blobs VALUES ('\x00', ''), ('\x0000', NULL), ('\x5c78', '\x5c2e0a'),
  ('\xff', (SELECT decode(string_agg(lpad(to_hex(n), 2, '0'), ''), 'hex') FROM generate_series(0, 255) n));
-- sync
INSERT INTO blobs SELECT id || '\x01'::bytea, data FROM blobs;
DELETE FROM blobs WHERE id = '\x00';

-- case json
CREATE TABLE documents (id serial PRIMARY KEY, plain json, parsed jsonb);
INSERT INTO documents (plain, parsed) SELECT v::json, v::jsonb FROM unnest(ARRAY[NULL, '{}', '[]', '""', '"text"',
  'true', '12', '{"b": 1,   "a": [1.25, null, {"Q\"": "\\ \n é"}]}', '{"big": 9007199254740993}']) v;
-- sync
INSERT INTO documents (plain, parsed) SELECT plain, parsed FROM documents;

-- case json-null-is-not-null
-- only: postgres
CREATE TABLE documents (id int PRIMARY KEY, plain json, parsed jsonb);
INSERT INTO documents VALUES (1, 'null', 'null'), (2, NULL, NULL), (3, E' {"a":1,\n"a":2} ', '1.000');
-- sync
INSERT INTO documents SELECT id + 10, plain, parsed FROM documents;

-- case the-other-built-in-types
CREATE TABLE misc (id int PRIMARY KEY, a boolean, b uuid, c inet, d cidr, e macaddr, f macaddr8, g bit(3),
  h varbit, i point, j line, k lseg, l box, m path, n polygon, o circle, p tsvector, q tsquery, r xml,
  s int4range, t int8range, u numrange, v tsrange, w tstzrange, x daterange, y oid, z name, aa "char",
  ab pg_lsn, ac txid_snapshot, ad jsonpath, ae tid, af xid, ag cid, ah regtype, ai int2vector);
INSERT INTO misc VALUES (1, true, 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11',
  '2001:db8:85a3:1111:2222:8a2e:370:7334/64', '10.1/16', '08:00:2b:01:02:03', '08:00:2b:01:02:03:04:05',
  '010', '', '(0.1,2e10)', '{1,2,3}', '((0,0),(1,1))', '((0,0),(1,1))', '[(0,0),(1,2)]',
  '((0,0),(1,1),(2,0))', '<(1,1),2>', 'cat:1A ''it''''s'':2', 'a & !b', '<p a="1">x, y</p>', '[1,5)', 'empty',
  '(,1.50]', '[2020-01-01,2020-01-02)', '[2020-01-01 00:00+02,)', '[2020-01-01,infinity)', 4294967295,
  'some name', 'c', '16/B374D848', '10:20:10,14', '$.a[*] ? (@ > 1)', '(1,2)', '77', '3', 'integer', '1 2');
INSERT INTO misc (id, a, c) VALUES (2, false, '10.0.0.1'), (3, NULL, NULL);
-- sync
UPDATE misc SET id = id + 10;

-- case newer-built-in-types
-- since: 14
CREATE TABLE misc (id int PRIMARY KEY, a int4multirange, b tstzmultirange, c xid8, d pg_snapshot, e numeric);
INSERT INTO misc VALUES (1, '{[1,3),[7,9)}', '{}', '18446744073709551615', '10:20:', 'Infinity');
-- sync
UPDATE misc SET id = 2;

-- case arrays
CREATE TABLE lists (id int PRIMARY KEY, numbers int[], words text[], codes char(3)[], blobs bytea[],
  cash money[], boxes box[], docs jsonb[], times timestamptz[], short varchar(2)[]);
INSERT INTO lists VALUES (1, '[0:1][5:6]={{1,2},{NULL,4}}', ARRAY['', NULL, 'NULL', '{"}', ' ', '\'], '{a}',
  ARRAY['\x00'::bytea, ''], ARRAY[1234.5::money], '{(1,1),(0,0);(2,2),(1,1)}', ARRAY['{"a": "b"}'::jsonb],
  '{infinity,2020-01-01}', '{ab,cd,ef,gh}');
INSERT INTO lists (id, numbers, words) VALUES (2, '{}', '{""}');
-- sync
UPDATE lists SET id = id + 10;

-- case custom-types
CREATE TYPE verdict AS ENUM ('yes, but', 'NULL', '', 'say "no"');
CREATE DOMAIN code AS varchar(4) CHECK (VALUE <> 'bad');
CREATE DOMAIN strict_code AS code NOT NULL;
CREATE DOMAIN price AS numeric(8,2);
CREATE DOMAIN raw AS bytea;
CREATE TYPE address AS (street text, flat int);
CREATE TYPE floatrange AS RANGE (subtype = float8);
CREATE SCHEMA mine;
CREATE TYPE mine.int4 AS ENUM ('not a number');
CREATE TABLE own (id strict_code, v verdict, vs verdict[], p price, ps price[], r raw, a address, f floatrange,
  impostor mine.int4, PRIMARY KEY (id, v));
INSERT INTO own VALUES ('é1', '', ARRAY['NULL', NULL, 'yes, but']::verdict[], 1.5, '{1,2}', '\x00ff',
  ROW('High St, "rear"', NULL), '[0.1,0.3)', 'not a number'), ('é1', 'NULL', '{}', NULL, NULL, NULL, ROW(NULL, NULL), NULL, NULL);
-- sync
INSERT INTO own SELECT 'é2', v, vs, p, ps, r, a, f, impostor FROM own;
ALTER TYPE verdict ADD VALUE 'later';
UPDATE own SET v = 'later' WHERE id = 'é1' AND v = '';

-- case values-larger-than-redshift-holds
-- unfit: large
CREATE TABLE large (id int PRIMARY KEY, body text, data bytea);
INSERT INTO large VALUES (1, repeat('long, "quoted"' || chr(10), 400000), convert_to(repeat('ab', 900000), 'UTF8'));
-- sync
INSERT INTO large SELECT 2, body, data FROM large;
UPDATE large SET id = 3 WHERE id = 1;

-- case names-that-need-quoting
CREATE TABLE "x""y.z, w" ("from" int PRIMARY KEY, "Unit Price" int, "straße" text, "a""b" text, "it's" int, "1" int);
CREATE TABLE "order" ("timestamp" int PRIMARY KEY, "back\slash" text, "100%s" text, "semi;--colon" text, "$1" int);
CREATE TABLE "MixedCase" ("Id" int PRIMARY KEY);
CREATE TABLE "*" (id int PRIMARY KEY);
CREATE TABLE "../up/and away" (id int PRIMARY KEY);
INSERT INTO "x""y.z, w" VALUES (1, 2, 'a', 'b', 3, 4);
INSERT INTO "order" VALUES (1, 'a', 'b', 'c', 5);
-- sync
UPDATE "x""y.z, w" SET "Unit Price" = 9, "from" = 2;
UPDATE "order" SET "back\slash" = 'z';
INSERT INTO "MixedCase" VALUES (1);
INSERT INTO "*" VALUES (1);
INSERT INTO "../up/and away" VALUES (1);

-- case names-of-the-greatest-length
CREATE TABLE a23456789_123456789_123456789_123456789_123456789_123456789_one (
  c23456789_123456789_123456789_123456789_123456789_123456789_one int PRIMARY KEY,
  c23456789_123456789_123456789_123456789_123456789_123456789_two text);
CREATE TABLE a23456789_123456789_123456789_123456789_123456789_123456789_two (id int PRIMARY KEY);
INSERT INTO a23456789_123456789_123456789_123456789_123456789_123456789_one VALUES (1, 'a');
INSERT INTO a23456789_123456789_123456789_123456789_123456789_123456789_two VALUES (2);
-- sync
UPDATE a23456789_123456789_123456789_123456789_123456789_123456789_one SET c23456789_123456789_123456789_123456789_123456789_123456789_one = 5;
DELETE FROM a23456789_123456789_123456789_123456789_123456789_123456789_two;

-- case names-that-a-loader-might-use-itself
CREATE TABLE stage (id int PRIMARY KEY, op text, _op text, operation text, count int, _count int, unchanged text, t text, s text);
CREATE TABLE ledger (id int PRIMARY KEY);
CREATE TABLE s (s int PRIMARY KEY, t int);
CREATE TABLE t (t int PRIMARY KEY, s int);
INSERT INTO stage VALUES (1, 'D', 'D', 'D', -1, -1, '111', 't', 's');
INSERT INTO s VALUES (1, 1);
INSERT INTO t VALUES (1, 1);
-- sync
UPDATE stage SET count = -2;
UPDATE s SET t = 2;
UPDATE t SET t = 2;
INSERT INTO ledger VALUES (1);
