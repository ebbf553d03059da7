Hazards of the modes that read tables instead of the log. In cursor cases an older row comes first,
so that the cursor has settled and a run no longer reads the whole table.

-- case late-commit-of-an-earlier-time
-- tables: ( { name = "public.t"; mode = "timestamp"; cursor = "at"; } )
-- copies: none
CREATE TABLE t (id int PRIMARY KEY, at timestamptz DEFAULT now());
INSERT INTO t VALUES (1, '2020-01-01');
-- sync
BEGIN;
INSERT INTO t VALUES (2), (3);
UPDATE t SET at = '2021-01-01' WHERE id = 3;
-- on b
INSERT INTO t VALUES (4);
-- sync
INSERT INTO t VALUES (5);
-- sync
-- on a
COMMIT;

-- case writer-that-has-written-nothing-yet
-- tables: ( { name = "public.t"; mode = "version"; cursor = "v"; } )
-- copies: none
CREATE TABLE t (id int PRIMARY KEY, v bigint);
BEGIN;
-- on b
INSERT INTO t VALUES (1, 20);
-- sync
INSERT INTO t VALUES (2, 21);
-- sync
-- on a
INSERT INTO t VALUES (3, 19);
COMMIT;

-- case ties-nulls-and-the-future
-- tables: ( { name = "public.ti*"; mode = "timestamp"; cursor = "c"; }, { name = "public.v*"; mode = "version"; cursor = "c"; } )
-- copies: none
CREATE TABLE versions (id int PRIMARY KEY, c bigint, v text);
CREATE TABLE ti_days (id int PRIMARY KEY, c date, v text);
CREATE TABLE ti_zoned (id int PRIMARY KEY, c timestamptz, v text);
CREATE TABLE ti_western (id int PRIMARY KEY, c timestamp, v text);
INSERT INTO versions VALUES (1, 9007199254740992), (2, 9007199254740993), (3, NULL);
INSERT INTO ti_days VALUES (1, '2020-01-01'), (2, current_date), (3, NULL), (4, '2999-01-01');
INSERT INTO ti_zoned VALUES (1, '2020-01-01'), (2, '2020-02-02'), (3, NULL), (4, '2999-01-01');
INSERT INTO ti_western VALUES (1, '2020-01-01'), (2, localtimestamp - interval '1 hour');
-- sync
INSERT INTO versions VALUES (5, 9007199254740993), (6, NULL);
UPDATE versions SET v = 'same version' WHERE id IN (2, 3);
INSERT INTO ti_days VALUES (5, current_date), (6, NULL);
UPDATE ti_days SET v = 'same day' WHERE id IN (2, 3, 4);
INSERT INTO ti_zoned VALUES (5, '2020-02-02'), (6, '2020-03-03');
UPDATE ti_zoned SET v = 'same time' WHERE id IN (2, 3);
INSERT INTO ti_western VALUES (3, now() AT TIME ZONE 'America/Los_Angeles');
-- sync
UPDATE ti_zoned SET c = now(), v = 'corrected' WHERE id IN (3, 4);
UPDATE versions SET c = NULL WHERE id = 1;

-- case hash-tells-borders-and-nulls-apart
-- tables: ( { name = "public.t"; mode = "hash"; } )
-- copies: none
CREATE TABLE t (k text, n int, a text, b text, PRIMARY KEY (n, k));
INSERT INTO t VALUES ('', 1, 'ab', 'c'), ('', 2, 'x', NULL), ('', 3, NULL, ''), ('', 4, '\N', 'y'),
    ('', 5, 'a,b', 'c'), (E'"q",\n', 6, 'goes', ''), ('\N', 6, 'goes', ''), ('k', 7, 'moves', '');
-- sync
UPDATE t SET a = 'a', b = 'bc' WHERE n = 1;
UPDATE t SET a = b, b = a WHERE n IN (2, 3);
UPDATE t SET a = NULL WHERE n = 4;
UPDATE t SET a = 'a', b = 'b,c' WHERE n = 5;
DELETE FROM t WHERE n = 6;
UPDATE t SET k = 'k ' WHERE n = 7;
-- sync
TRUNCATE t;
-- sync
INSERT INTO t VALUES ('', 1, 'a', 'bc');

-- case values-change-with-no-row-written
-- tables: ( { name = "public.*"; mode = "hash"; }, { name = "public.c"; mode = "version"; cursor = "id"; } )
CREATE TYPE mood AS ENUM ('sad');
CREATE TABLE h (id int PRIMARY KEY, m mood, n int);
CREATE TABLE h_keyless (LIKE h);
CREATE TABLE c (id int PRIMARY KEY, n int);
INSERT INTO h VALUES (1, 'sad', 1), (2, NULL, 2);
INSERT INTO h_keyless TABLE h UNION ALL TABLE h;
INSERT INTO c SELECT id, n FROM h;
-- sync
ALTER TYPE mood RENAME VALUE 'sad' TO 'glad';
-- sync
ALTER TABLE h_keyless DROP n, ADD n int DEFAULT 7;
ALTER TABLE h DROP n, ADD n int DEFAULT 7;
ALTER TABLE c DROP n, ADD n int DEFAULT 7;
-- sync
ALTER TABLE h_keyless ALTER n TYPE int USING n + 1;
ALTER TABLE h ADD extra text DEFAULT 'new';

-- case partitions-come-and-go
-- tables: ( { name = "public.p"; mode = "hash"; } )
-- copies: none
CREATE TABLE p (id int PRIMARY KEY) PARTITION BY LIST (id);
-- sync
CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1);
CREATE TABLE p2 PARTITION OF p FOR VALUES IN (2);
INSERT INTO p VALUES (1), (2);
-- sync
DROP TABLE p1;
