-- The order and grouping of changes, large values that an update leaves out, and kinds of identity.

-- case empty-table
CREATE TABLE items (id int PRIMARY KEY);
-- sync

-- case one-key-many-times
CREATE TABLE items (id int PRIMARY KEY, v text);
INSERT INTO items VALUES (1, 'old'), (2, 'old'), (3, 'old');
-- sync
DELETE FROM items WHERE id = 1;
INSERT INTO items VALUES (1, 'back');
INSERT INTO items VALUES (4, 'brief');
DELETE FROM items WHERE id = 4;
UPDATE items SET v = 'doomed' WHERE id = 2;
DELETE FROM items WHERE id = 2;
DELETE FROM items WHERE id = 3; INSERT INTO items VALUES (3, 'again'); DELETE FROM items WHERE id = 3;

-- case compound-keys-keep-their-borders
CREATE TABLE pairs (v int, b text, a text, PRIMARY KEY (a, b));
INSERT INTO pairs VALUES (1, 'c', 'ab'), (2, 'bc', 'a'), (3, '', 'abc'), (4, 'abc', ''), (5, 'b', 'a,'), (6, ',b', 'a');
-- sync
UPDATE pairs SET v = -v;
DELETE FROM pairs WHERE v IN (-1, -5);

-- case keys-that-are-equal-but-print-differently
-- only: postgres
CREATE TABLE prices (id numeric PRIMARY KEY, v text);
INSERT INTO prices VALUES (1.0, 'a'), (2.0, 'b');
-- sync
UPDATE prices SET id = 1.00, v = 'c' WHERE id = 1;
DELETE FROM prices WHERE id = 2;
INSERT INTO prices VALUES (2.000, 'd');

-- case large-value-left-alone
CREATE TABLE pages (id int PRIMARY KEY, hits int, head text, body text);
ALTER TABLE pages ALTER head SET STORAGE EXTERNAL, ALTER body SET STORAGE EXTERNAL;
INSERT INTO pages SELECT n, 0, repeat('h' || n, 3000), repeat('b' || n, 3000) FROM generate_series(1, 4) n;
-- sync
UPDATE pages SET hits = 1;
UPDATE pages SET head = repeat('new', 3000) WHERE id = 1;
UPDATE pages SET body = NULL WHERE id = 2;
UPDATE pages SET body = '' WHERE id = 3;
INSERT INTO pages VALUES (5, 0, repeat('p', 7000), repeat('q', 7000));
UPDATE pages SET hits = 2;
-- export
UPDATE pages SET hits = 3;

-- case large-values-of-other-types-left-alone
CREATE TABLE pages (id int PRIMARY KEY, hits int, data bytea, doc jsonb, list int[]);
ALTER TABLE pages ALTER data SET STORAGE EXTERNAL, ALTER doc SET STORAGE EXTERNAL, ALTER list SET STORAGE EXTERNAL;
INSERT INTO pages VALUES (1, 0, repeat('z', 5000)::bytea, jsonb_build_object('k', repeat('j', 5000)), array_fill(7, '{2000}'));
-- sync
UPDATE pages SET hits = 1;
-- sync
UPDATE pages SET id = 2;

-- case large-value-follows-its-key
CREATE TABLE pages (id int PRIMARY KEY, body text);
ALTER TABLE pages ALTER body SET STORAGE EXTERNAL;
INSERT INTO pages VALUES (10, repeat('a', 6000));
-- sync
UPDATE pages SET id = 20;
UPDATE pages SET id = 30;
INSERT INTO pages VALUES (10, 'newcomer'), (20, repeat('n', 6000));
-- export
UPDATE pages SET id = 40 WHERE id = 30;
UPDATE pages SET id = 30 WHERE id = 20;

-- case large-values-swap-keys
CREATE TABLE pages (id int PRIMARY KEY, body text);
ALTER TABLE pages ALTER body SET STORAGE EXTERNAL;
INSERT INTO pages SELECT n, repeat(n::text, 6000) FROM generate_series(1, 4) n;
-- sync
UPDATE pages SET id = 0 WHERE id = 1; UPDATE pages SET id = 1 WHERE id = 2; UPDATE pages SET id = 2 WHERE id = 0;
DELETE FROM pages WHERE id = 3;
UPDATE pages SET id = 3 WHERE id = 4;
-- sync
UPDATE pages SET id = -id;
UPDATE pages SET id = -id;

-- case the-key-itself-is-large
CREATE TABLE pages (id text PRIMARY KEY, hits int);
ALTER TABLE pages ALTER id SET STORAGE EXTERNAL;
INSERT INTO pages VALUES (repeat('k', 2400), 0), (repeat('l', 2400), 0);
-- sync
UPDATE pages SET hits = 1;
DELETE FROM pages WHERE id LIKE 'l%';

-- case large-value-under-full-identity
CREATE TABLE pages (id int PRIMARY KEY, hits int, body text);
ALTER TABLE pages REPLICA IDENTITY FULL, ALTER body SET STORAGE EXTERNAL;
INSERT INTO pages VALUES (1, 0, repeat('f', 6000));
-- sync
UPDATE pages SET hits = 1;
UPDATE pages SET id = 2;

-- case truncate-inside-a-transaction
CREATE TABLE items (id int PRIMARY KEY, v text);
INSERT INTO items VALUES (1, 'old'), (2, 'old');
-- sync
BEGIN; INSERT INTO items VALUES (3, 'lost'); TRUNCATE items; INSERT INTO items VALUES (1, 'new'); COMMIT;
-- sync
TRUNCATE items;
INSERT INTO items VALUES (5, 'lost');
TRUNCATE items;

-- case truncate-reaches-several-tables
-- copies: none
CREATE TABLE parents (id serial PRIMARY KEY);
CREATE TABLE children (id int PRIMARY KEY, parent int REFERENCES parents ON DELETE CASCADE);
CREATE TABLE bystander (id int PRIMARY KEY);
INSERT INTO parents VALUES (1), (2); INSERT INTO children VALUES (1, 1), (2, 2); INSERT INTO bystander VALUES (1);
-- sync
DELETE FROM parents WHERE id = 1;
-- sync
TRUNCATE parents RESTART IDENTITY CASCADE;
INSERT INTO parents VALUES (DEFAULT);

-- case work-that-is-rolled-back
CREATE TABLE items (id int PRIMARY KEY);
INSERT INTO items VALUES (1);
-- sync
BEGIN; TRUNCATE items; INSERT INTO items VALUES (2); ROLLBACK;
BEGIN; INSERT INTO items VALUES (3); SAVEPOINT s; DELETE FROM items; ROLLBACK TO s; INSERT INTO items VALUES (4); COMMIT;

-- case commits-overtake-each-other
CREATE TABLE items (id int PRIMARY KEY, v text);
-- sync
BEGIN; INSERT INTO items VALUES (1, 'slow');
-- on b
BEGIN; INSERT INTO items VALUES (2, 'slower');
-- on c
INSERT INTO items VALUES (3, 'quick');
-- sync
-- sync
-- on a
UPDATE items SET v = 'changed by the slow one' WHERE id = 3;
COMMIT;
-- sync
-- on b
COMMIT;

-- case prepared-transactions
CREATE TABLE items (id int PRIMARY KEY);
-- sync
BEGIN; INSERT INTO items VALUES (1); PREPARE TRANSACTION 'kept';
BEGIN; INSERT INTO items VALUES (2); PREPARE TRANSACTION 'dropped';
INSERT INTO items VALUES (3);
-- export
COMMIT PREPARED 'kept';
ROLLBACK PREPARED 'dropped';

-- case messages-and-origins-in-the-log
CREATE TABLE items (id int PRIMARY KEY);
-- sync
SELECT pg_logical_emit_message(true, 'other', 'x'), pg_logical_emit_message(false, 'redferry', 'y');
SELECT pg_replication_origin_create(current_database());
SELECT pg_replication_origin_session_setup(current_database());
INSERT INTO items VALUES (1);
SELECT pg_replication_origin_session_reset();
SELECT pg_replication_origin_drop(current_database());

-- case commit-that-is-not-yet-flushed
CREATE TABLE items (id int PRIMARY KEY);
-- sync
SET synchronous_commit = off;
INSERT INTO items VALUES (1);

-- case keyless-equal-rows
CREATE TABLE visits (who text, n int);
ALTER TABLE visits REPLICA IDENTITY FULL;
INSERT INTO visits SELECT NULL, NULL FROM generate_series(1, 4);
INSERT INTO visits VALUES ('', NULL), ('', NULL), ('a', 1), ('a ', 1), ('b', 2);
-- sync
DELETE FROM visits WHERE ctid IN (SELECT ctid FROM visits WHERE who IS NULL LIMIT 2);
UPDATE visits SET who = '', n = NULL WHERE who = 'b';
DELETE FROM visits WHERE who = 'a';
-- sync
UPDATE visits SET n = n;
INSERT INTO visits SELECT * FROM visits;
DELETE FROM visits WHERE ctid = (SELECT max(ctid) FROM visits WHERE who = '');

-- case keyless-types-without-equality
CREATE TABLE shapes (doc json, at point, area box, markup xml, f float8, n numeric, b bytea, yes boolean);
ALTER TABLE shapes REPLICA IDENTITY FULL;
INSERT INTO shapes SELECT '{"a": 1}', '(1,1)', area::box, '<a/>', 0.1, n::numeric, '\x01', true
  FROM unnest(ARRAY['(2,2),(0,0)', '(4,1),(0,0)']) area, unnest(ARRAY['1.0', '1.00', '1.00']) n;
-- sync
DELETE FROM shapes WHERE ctid = (SELECT max(ctid) FROM shapes);
UPDATE shapes SET doc = '[2]' WHERE area::text LIKE '(2%' AND n::text = '1.0';

-- case keyless-large-values
CREATE TABLE visits (n int, body text);
ALTER TABLE visits REPLICA IDENTITY FULL, ALTER body SET STORAGE EXTERNAL;
INSERT INTO visits VALUES (1, repeat('a', 6000)), (1, repeat('a', 6000)), (1, repeat('a', 6001));
-- sync
UPDATE visits SET n = 2 WHERE ctid = '(0,1)';

-- case identity-is-another-index
CREATE TABLE people (id int PRIMARY KEY, email text NOT NULL, note text);
CREATE UNIQUE INDEX people_email ON people (email) INCLUDE (note);
ALTER TABLE people REPLICA IDENTITY USING INDEX people_email;
INSERT INTO people VALUES (1, 'a', NULL), (2, 'b', NULL), (3, 'c', NULL);
-- sync
UPDATE people SET id = 9 WHERE id = 1;
UPDATE people SET id = 1, email = 'z' WHERE id = 2;
DELETE FROM people WHERE id = 3;

-- case deferrable-key-is-briefly-shared
CREATE TABLE ranks (place int PRIMARY KEY DEFERRABLE INITIALLY DEFERRED, who text);
ALTER TABLE ranks REPLICA IDENTITY FULL;
INSERT INTO ranks SELECT n, 'runner ' || n FROM generate_series(1, 5) n;
-- sync
UPDATE ranks SET place = place + 1;
-- sync
UPDATE ranks SET place = 8 - place;
BEGIN; INSERT INTO ranks VALUES (2, 'twin'); DELETE FROM ranks WHERE place = 2 AND who <> 'twin'; COMMIT;

-- case generated-and-identity-columns
CREATE TABLE lines (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  total int GENERATED ALWAYS AS (price * 2) STORED, price int);
INSERT INTO lines (price) VALUES (1), (2);
-- sync
UPDATE lines SET price = 5 WHERE id = 1;
INSERT INTO lines (price) VALUES (7);

-- case inheritance
CREATE TABLE animals (id int PRIMARY KEY, name text);
CREATE TABLE birds (wings int, PRIMARY KEY (id)) INHERITS (animals);
INSERT INTO animals VALUES (1, 'cat');
INSERT INTO birds VALUES (1, 'owl', 2), (2, 'tit', 2);
-- sync
UPDATE animals SET name = upper(name);
DELETE FROM animals WHERE id = 2;
-- sync
TRUNCATE ONLY animals;

-- case full-mode
-- tables: ( { name = "public.*"; mode = "full"; } )
CREATE TABLE keyed (id int PRIMARY KEY, v text);
CREATE TABLE keyless (v text);
INSERT INTO keyed VALUES (1, ''), (2, NULL);
INSERT INTO keyless VALUES ('a'), ('a'), (NULL);
-- sync
UPDATE keyless SET v = 'b' WHERE v IS NULL;
DELETE FROM keyed WHERE id = 1;
ALTER TABLE keyed ADD w int DEFAULT 3;
-- export
DELETE FROM keyless;

-- case full-beside-cdc
-- tables: ( { name = "public.*"; }, { name = "public.keyless"; mode = "full"; } )
CREATE TABLE keyed (id int PRIMARY KEY);
CREATE TABLE keyless (v text);
INSERT INTO keyless VALUES ('a');
-- sync
UPDATE keyless SET v = 'b';
INSERT INTO keyed VALUES (1);
