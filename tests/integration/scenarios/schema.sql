-- Schema changes.

-- setup
CREATE TABLE items (id int PRIMARY KEY, v text, n int);
INSERT INTO items VALUES (1, 'one', 1), (2, 'two', 2);
-- sync

-- case column-added-with-no-later-change
-- copies: none
-- setup
ALTER TABLE items ADD extra text;

-- case columns-come-and-go-in-one-transaction
-- setup
BEGIN;
INSERT INTO items VALUES (3, 'three', 3);
ALTER TABLE items ADD extra text;
UPDATE items SET extra = 'x' WHERE id = 1;
ALTER TABLE items DROP v;
INSERT INTO items VALUES (4, 4, 'y');
COMMIT;

-- case column-that-lived-only-in-the-backlog
-- setup
ALTER TABLE items ADD brief int DEFAULT 1;
INSERT INTO items VALUES (3, 'three', 3, 9);
ALTER TABLE items DROP brief;
INSERT INTO items VALUES (4, 'four', 4);

-- case default-changes-after-the-column-is-added
-- setup
ALTER TABLE items ADD grade int NOT NULL DEFAULT 40;
ALTER TABLE items ALTER grade SET DEFAULT 50;
INSERT INTO items VALUES (3, 'three', 3);

-- case default-is-set-only-afterwards
-- setup
ALTER TABLE items ADD grade int;
ALTER TABLE items ALTER grade SET DEFAULT 50;
INSERT INTO items VALUES (3, 'three', 3);

-- case awkward-defaults
-- setup
ALTER TABLE items ADD a text DEFAULT E'it''s \\ "x", {y}\n', ADD b text DEFAULT '', ADD c int[] DEFAULT '{1,NULL}',
  ADD d bytea DEFAULT '\x00ff', ADD e timestamptz DEFAULT now(), ADD f jsonb DEFAULT '{"k": [1]}',
  ADD g boolean DEFAULT true, ADD h money DEFAULT 1234.5, ADD i text DEFAULT 'NULL', ADD j char(4) DEFAULT 'x',
  ADD k float8 DEFAULT 0.1::float8 * 3;

-- case default-differs-for-each-row
-- setup
ALTER TABLE items ADD luck float8 DEFAULT random(), ADD serial_number serial;

-- case default-is-forgotten-by-a-rewrite
-- setup
ALTER TABLE items ADD grade int DEFAULT 40;
ALTER TABLE items ALTER grade DROP DEFAULT;
VACUUM FULL items;

-- case column-added-while-batches-wait
-- setup
UPDATE items SET n = 10;
-- export
ALTER TABLE items ADD grade int DEFAULT 40;
UPDATE items SET grade = 41 WHERE id = 1;
-- export
ALTER TABLE items RENAME grade TO mark;
INSERT INTO items VALUES (3, 'three', 3, 42);

-- case values-rewritten-in-the-same-type
-- setup
ALTER TABLE items ALTER n TYPE int USING n * 1000;

-- case values-rewritten-into-a-wider-type
-- setup
ALTER TABLE items ALTER n TYPE bigint USING n + 5000000000;
INSERT INTO items VALUES (3, 'three', 3);

-- case type-changes-altogether
-- setup
ALTER TABLE items ALTER v TYPE int USING length(v), ALTER n TYPE text USING 'no. ' || n;
INSERT INTO items VALUES (3, 5, 'three');

-- case rewrite-hidden-behind-a-truncate
-- setup
TRUNCATE items;
INSERT INTO items VALUES (3, 'three', 3);
ALTER TABLE items ALTER n TYPE int USING -n;

-- case rewrite-hidden-behind-a-vacuum
-- setup
ALTER TABLE items ALTER n TYPE int USING -n;
VACUUM FULL items;

-- case types-widen-in-place
-- copies: none
CREATE TABLE codes (id int PRIMARY KEY, code varchar(2), amount numeric(4,2));
INSERT INTO codes VALUES (1, 'ab', 1.25);
-- sync
ALTER TABLE codes ALTER code TYPE varchar(30), ALTER amount TYPE numeric(12,2);
INSERT INTO codes VALUES (2, repeat('é', 30), 1234567890.12);
-- sync
ALTER TABLE codes ALTER code TYPE text;
INSERT INTO codes VALUES (3, repeat('x', 500), 0);

-- case key-widens
CREATE TABLE codes (code varchar(2) PRIMARY KEY);
CREATE TABLE counters (id int PRIMARY KEY);
INSERT INTO codes VALUES ('ab'); INSERT INTO counters VALUES (1);
-- sync
ALTER TABLE codes ALTER code TYPE varchar(30);
ALTER TABLE counters ALTER id TYPE bigint;
INSERT INTO codes VALUES (repeat('x', 30)); INSERT INTO counters VALUES (5000000000);

-- case column-renamed
-- copies: none
-- setup
ALTER TABLE items RENAME v TO label;
UPDATE items SET label = 'deux' WHERE id = 2;

-- case key-column-renamed
-- setup
ALTER TABLE items RENAME id TO item_id;
DELETE FROM items WHERE item_id = 1;

-- case columns-swap-names
-- setup
ALTER TABLE items ADD w text DEFAULT 'w';
-- sync
ALTER TABLE items RENAME v TO spare; ALTER TABLE items RENAME w TO v; ALTER TABLE items RENAME spare TO w;
UPDATE items SET n = 5 WHERE id = 1;

-- case column-renamed-and-its-name-reused
-- setup
ALTER TABLE items RENAME v TO old_v;
ALTER TABLE items ADD v text;
INSERT INTO items VALUES (3, 'old', 3, 'new');

-- case column-takes-the-name-of-a-dropped-one
-- setup
ALTER TABLE items DROP v;
-- sync
ALTER TABLE items RENAME n TO v;
INSERT INTO items VALUES (3, 3);

-- case last-column-dropped-and-added-again
-- setup
ALTER TABLE items DROP n;
ALTER TABLE items ADD n int;

-- case column-returns-after-a-while
-- setup
ALTER TABLE items DROP v;
INSERT INTO items VALUES (3, 3);
-- sync
ALTER TABLE items ADD v text;

-- case required-column-dropped-or-relaxed
CREATE TABLE strict (id int PRIMARY KEY, a int NOT NULL, b int NOT NULL);
INSERT INTO strict VALUES (1, 1, 1);
-- sync
ALTER TABLE strict DROP a, ALTER b DROP NOT NULL;
INSERT INTO strict VALUES (2, NULL);

-- case enum-label-renamed
CREATE TYPE colour AS ENUM ('red', 'green');
CREATE TABLE paints (id int PRIMARY KEY, c colour);
INSERT INTO paints VALUES (1, 'red');
-- sync
ALTER TYPE colour RENAME VALUE 'red' TO 'crimson';

-- case enum-label-added-used-and-renamed
CREATE TYPE colour AS ENUM ('red');
CREATE TYPE coat AS (c colour, n int);
CREATE TABLE plain (id int PRIMARY KEY, c colour);
CREATE TABLE several (id int PRIMARY KEY, c colour[]);
CREATE TABLE inside (id int PRIMARY KEY, c coat);
-- sync
ALTER TYPE colour ADD VALUE 'teal';
INSERT INTO plain VALUES (1, 'teal');
INSERT INTO several VALUES (1, '{red,teal}');
INSERT INTO inside VALUES (1, '(teal,1)');
ALTER TYPE colour RENAME VALUE 'teal' TO 'cyan';
-- sync
ALTER TYPE colour RENAME VALUE 'red' TO 'rose';
INSERT INTO plain VALUES (2, 'rose');
ALTER TYPE colour RENAME VALUE 'rose' TO 'red';

-- case enum-labels-added
-- copies: none
CREATE TYPE colour AS ENUM ('red');
CREATE DOMAIN tint AS colour;
CREATE TABLE paints (id serial PRIMARY KEY, c colour, t tint, several colour[]);
CREATE TYPE size AS ENUM ('small');
CREATE TABLE tins (id int PRIMARY KEY, sizes size[]);
-- sync
ALTER TYPE colour ADD VALUE 'a "b", {c}\' BEFORE 'red';
ALTER TYPE colour ADD VALUE 'NULL';
ALTER TYPE colour ADD VALUE '';
INSERT INTO paints (c, t, several) SELECT c, c, ARRAY[[c, NULL], ['red', c]]
    FROM unnest(enum_range(NULL::colour)) c;
INSERT INTO paints (several) VALUES ('{}'), ('[3:4]={red,red}');
INSERT INTO tins VALUES (1, '{small,NULL}');

-- case table-renamed
-- setup
UPDATE items SET n = 10 WHERE id = 1;
ALTER TABLE items RENAME TO goods;
INSERT INTO goods VALUES (3, 'three', 3);

-- case table-renamed-and-its-name-reused
-- setup
ALTER TABLE items RENAME TO items_old;
CREATE TABLE items (LIKE items_old INCLUDING ALL);
INSERT INTO items VALUES (7, 'seven', 7);
UPDATE items_old SET n = 0;

-- case tables-swap-names
CREATE TABLE blue (id int PRIMARY KEY, v text);
CREATE TABLE green (id int PRIMARY KEY, v text);
INSERT INTO blue VALUES (1, 'blue'); INSERT INTO green VALUES (2, 'green');
-- sync
ALTER TABLE blue RENAME TO spare; ALTER TABLE green RENAME TO blue; ALTER TABLE spare RENAME TO green;
INSERT INTO blue VALUES (3, 'late');

-- case table-replaced-by-a-rebuilt-one
-- tables: ( { name = "public.items"; } )
-- setup
CREATE TABLE rebuilt (id int PRIMARY KEY, v text, n int);
INSERT INTO rebuilt VALUES (2, 'rebuilt', 0);
DROP TABLE items; ALTER TABLE rebuilt RENAME TO items;
-- sync
UPDATE items SET n = 1;

-- case table-dropped-and-made-again
-- setup
UPDATE items SET n = 0;
DROP TABLE items;
CREATE TABLE items (code text PRIMARY KEY, n date);
INSERT INTO items VALUES ('x', '2020-01-01');
-- sync
UPDATE items SET code = 'y';

-- case table-leaves-the-schema-and-returns
-- setup
CREATE SCHEMA attic;
ALTER TABLE items SET SCHEMA attic;
UPDATE attic.items SET n = 0;
ALTER TABLE attic.items SET SCHEMA public;

-- case table-leaves-the-publication-for-a-while
-- setup
ALTER PUBLICATION redferry_shop DROP TABLE items;
UPDATE items SET n = 0;
ALTER PUBLICATION redferry_shop ADD TABLE items;

-- case unlogged-for-a-while
-- setup
ALTER PUBLICATION redferry_shop DROP TABLE items;
ALTER TABLE items SET UNLOGGED;
DELETE FROM items WHERE id = 1;
ALTER TABLE items SET LOGGED;

-- case key-moves-to-other-columns
-- setup
ALTER TABLE items DROP CONSTRAINT items_pkey, ADD PRIMARY KEY (v, n);
INSERT INTO items VALUES (1, 'uno', 1);
DELETE FROM items WHERE v = 'two';

-- case key-is-given-up
-- setup
ALTER TABLE items REPLICA IDENTITY FULL, DROP CONSTRAINT items_pkey;
INSERT INTO items SELECT * FROM items;
-- sync
DELETE FROM items WHERE ctid = '(0,1)';

-- case key-is-missing-for-a-while
-- setup
ALTER TABLE items REPLICA IDENTITY FULL;
-- sync
ALTER TABLE items DROP CONSTRAINT items_pkey;
INSERT INTO items VALUES (1, 'twin', 0);
DELETE FROM items WHERE v = 'one';
ALTER TABLE items ADD PRIMARY KEY (id);

-- case keyless-table-gains-a-column-then-a-key
CREATE TABLE visits (n int);
ALTER TABLE visits REPLICA IDENTITY FULL;
INSERT INTO visits VALUES (1), (1), (2);
-- sync
ALTER TABLE visits ADD place text DEFAULT 'here';
DELETE FROM visits WHERE ctid = '(0,1)';
-- sync
ALTER TABLE visits ADD PRIMARY KEY (n), REPLICA IDENTITY DEFAULT;
UPDATE visits SET place = 'there' WHERE n = 1;

-- case maintenance-copies-nothing
-- copies: none
-- setup
VACUUM FULL items;
UPDATE items SET n = 5 WHERE id = 1;
-- sync
CLUSTER items USING items_pkey;
CREATE INDEX ON items (v);
REINDEX TABLE items;
ANALYZE items;
COMMENT ON TABLE items IS 'stock';
GRANT SELECT ON items TO PUBLIC;
ALTER TABLE items ALTER n SET DEFAULT 3, ALTER v SET NOT NULL, ADD CHECK (n > 0), SET (fillfactor = 50);

-- case tables-appear
-- setup
CREATE TABLE filled AS SELECT * FROM items;
ALTER TABLE filled ADD PRIMARY KEY (id);
CREATE TABLE bare (id int PRIMARY KEY);
CREATE VIEW not_a_table AS SELECT 1 AS one;
UPDATE items SET n = 0;
-- sync
INSERT INTO bare VALUES (1);
DELETE FROM filled WHERE id = 1;

-- case table-lives-only-in-the-backlog
-- setup
CREATE TABLE brief (id int PRIMARY KEY);
INSERT INTO brief VALUES (1);
DROP TABLE brief;
UPDATE items SET n = 0;
