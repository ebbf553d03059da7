-- Partitioned tables arrive as one.

-- setup
CREATE TABLE sales (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
CREATE TABLE sales_a PARTITION OF sales FOR VALUES FROM (0) TO (10);
CREATE TABLE sales_b PARTITION OF sales FOR VALUES FROM (10) TO (20);
INSERT INTO sales VALUES (1, 'a'), (11, 'b');
-- sync

-- case rows-move-between-partitions
-- copies: none
-- setup
ALTER TABLE sales ALTER v SET STORAGE EXTERNAL;
INSERT INTO sales_a VALUES (2, repeat('x', 6000));
UPDATE sales SET id = id + 12 WHERE id < 10;
DELETE FROM sales_b WHERE id = 11;

-- case new-empty-partition
-- copies: none
-- setup
CREATE TABLE sales_c PARTITION OF sales FOR VALUES FROM (20) TO (30);
-- sync
INSERT INTO sales VALUES (21, 'c');

-- case new-partition-filled-at-once
-- setup
CREATE TABLE sales_rest PARTITION OF sales DEFAULT; INSERT INTO sales VALUES (99, 'z');
CREATE TABLE later (id int PRIMARY KEY) PARTITION BY HASH (id);
CREATE TABLE later_all PARTITION OF later FOR VALUES WITH (MODULUS 1, REMAINDER 0);
INSERT INTO later VALUES (1);

-- case root-with-no-partitions
CREATE TABLE roots (id int PRIMARY KEY) PARTITION BY LIST (id);
-- sync
CREATE TABLE roots_1 PARTITION OF roots FOR VALUES IN (1);
INSERT INTO roots VALUES (1);

-- case leaves-order-their-columns-differently
CREATE TABLE roots (id int PRIMARY KEY, a text, b text) PARTITION BY LIST (id);
CREATE TABLE odd (b text, gone int, a text, id int NOT NULL);
ALTER TABLE odd DROP gone;
ALTER TABLE roots ATTACH PARTITION odd FOR VALUES IN (1, 3, 5);
CREATE TABLE even PARTITION OF roots FOR VALUES IN (2, 4) PARTITION BY LIST (id);
CREATE TABLE even_all PARTITION OF even DEFAULT;
INSERT INTO roots VALUES (1, 'a1', 'b1'), (2, 'a2', 'b2');
-- sync
INSERT INTO roots VALUES (3, 'a3', 'b3');
UPDATE roots SET id = 4 WHERE id = 1;
UPDATE roots SET a = 'changed';

-- case table-with-rows-is-attached
-- setup
CREATE SCHEMA loading;
CREATE TABLE loading.sales_c (v text, id int PRIMARY KEY);
INSERT INTO loading.sales_c VALUES ('before', 21);
ALTER TABLE sales ATTACH PARTITION loading.sales_c FOR VALUES FROM (20) TO (30);
INSERT INTO sales VALUES (22, 'after');
-- sync
UPDATE sales SET v = 'later' WHERE id = 21;

-- case partition-is-detached
-- setup
ALTER TABLE sales DETACH PARTITION sales_a;
INSERT INTO sales_a VALUES (2, 'on its own');

-- case partition-changes-while-detached
-- setup
ALTER TABLE sales DETACH PARTITION sales_a;
UPDATE sales_a SET v = 'unseen';
ALTER TABLE sales ATTACH PARTITION sales_a FOR VALUES FROM (0) TO (10);

-- case partition-is-dropped
-- setup
UPDATE sales SET v = 'last words';
DROP TABLE sales_a;

-- case partition-lives-only-in-the-backlog
-- setup
CREATE TABLE sales_c PARTITION OF sales FOR VALUES FROM (20) TO (30);
INSERT INTO sales VALUES (21, 'c');
DROP TABLE sales_c;

-- case one-leaf-is-truncated
-- setup
TRUNCATE sales_a;
INSERT INTO sales VALUES (2, 'after');

-- case the-root-is-truncated
-- setup
TRUNCATE sales;
INSERT INTO sales VALUES (12, 'after');

-- case the-root-gains-a-column
-- setup
ALTER TABLE sales ADD grade int DEFAULT 4;
INSERT INTO sales VALUES (2, 'after', 5);

-- case the-root-is-rewritten
-- setup
ALTER TABLE sales ALTER v TYPE text USING upper(v);

-- case keyless-partitions
CREATE TABLE roots (kind int, v text) PARTITION BY LIST (kind);
CREATE TABLE roots_1 PARTITION OF roots FOR VALUES IN (1);
CREATE TABLE roots_2 PARTITION OF roots FOR VALUES IN (2);
ALTER TABLE roots REPLICA IDENTITY FULL; ALTER TABLE roots_1 REPLICA IDENTITY FULL; ALTER TABLE roots_2 REPLICA IDENTITY FULL;
INSERT INTO roots VALUES (1, 'x'), (1, 'x'), (2, NULL);
-- sync
UPDATE roots SET kind = 2 WHERE kind = 1 AND ctid = '(0,1)';
DELETE FROM roots WHERE v IS NULL;

-- case full-identity-on-the-root-alone
-- setup
ALTER TABLE sales REPLICA IDENTITY FULL, ALTER v SET STORAGE EXTERNAL;
INSERT INTO sales VALUES (2, repeat('x', 6000));
-- sync
UPDATE sales SET id = 3 WHERE id = 2;
DELETE FROM sales WHERE id = 11;
