-- rule: an error spoils the transaction
CREATE TABLE t (a int);
BEGIN;
INSERT INTO t VALUES (1);
SET standard_conforming_strings = on;  -- error 42704
SELECT 1;  -- error 25P02
COMMIT;
SELECT * FROM t;  -- none

-- rule: statements sent together are one transaction
CREATE TABLE t (a int);
INSERT INTO t VALUES (1); SELECT 1 / 0;  -- error 22012
SELECT * FROM t;  -- none

-- rule: TRUNCATE commits, even of a temporary table
CREATE TABLE t (a int);
CREATE TEMP TABLE s (a int);
TRUNCATE t, s;  -- error 42601
TRUNCATE t CASCADE;  -- error 42601
BEGIN;
INSERT INTO t VALUES (1);
TRUNCATE s;
ROLLBACK;
SELECT * FROM t;  -- 1

-- rule: some commands refuse a transaction block
BEGIN;
VACUUM;  -- error 25001
ROLLBACK;
BEGIN;
CREATE DATABASE nope;  -- error 25001

-- rule: there are no savepoints or shared snapshots
SAVEPOINT a;  -- error 42601
ROLLBACK TO a;  -- error 42601
SET TRANSACTION SNAPSHOT '1';  -- error 42601

-- rule: LOCK has no mode, and blocks readers
CREATE TABLE t (a int);
CREATE TABLE u (a int);
LOCK t IN SHARE MODE;  -- error 42601
LOCK t NOWAIT;  -- error 42601
BEGIN;
LOCK TABLE t, u;
other: SET statement_timeout TO 20;
other: SELECT * FROM u;  -- error 57014

-- rule: there is no READ COMMITTED
CREATE TABLE t (a int);
BEGIN ISOLATION LEVEL READ COMMITTED;
SELECT * FROM t;  -- none
other: INSERT INTO t VALUES (1);
SELECT * FROM t;  -- none

-- rule: BEGIN, LOCK and a SELECT of no table take no snapshot
CREATE TABLE t (a int);
CREATE TABLE u (a int);
BEGIN;
SELECT 1;
LOCK u;
other: INSERT INTO t VALUES (1);
SELECT * FROM t;  -- 1

-- rule: making a temporary table takes the snapshot
CREATE TABLE t (a int);
BEGIN;
CREATE TEMP TABLE s (a int);
other: INSERT INTO t VALUES (1);
LOCK t;
SELECT * FROM t;  -- none

-- rule: a conflict is error 1023 under XX000
CREATE TABLE t AS SELECT 1 AS a;
BEGIN;
SELECT * FROM t;
other: DELETE FROM t;
DELETE FROM t;  -- error XX000 1023

-- rule: inserts share a table, and other writers wait
CREATE TABLE t (a int);
BEGIN;
INSERT INTO t VALUES (1);
other: INSERT INTO t VALUES (2);
other: SET statement_timeout TO 50;
other: DELETE FROM t WHERE a = 2;  -- error 57014

-- rule: a table newer than the snapshot is in the catalog, and is error 1018
CREATE TABLE t (a int);
BEGIN;
SELECT * FROM t;
other: CREATE TABLE newer (a int);
SELECT relname FROM pg_class WHERE relname = 'newer';  -- newer
SELECT * FROM newer;  -- error XX000 1018

-- rule: the catalog shows a transaction its own tables
BEGIN;
CREATE TABLE own (a int);
SELECT relname FROM pg_class WHERE relname = 'own';  -- own

-- rule: one cursor, inside a transaction
DECLARE c CURSOR FOR SELECT 1;  -- error 25P01
BEGIN;
DECLARE c CURSOR FOR SELECT 1 UNION ALL SELECT 2;
FETCH FORWARD 1 FROM c;  -- 1
FETCH ALL FROM c;  -- 2
CLOSE c;
DECLARE d CURSOR FOR SELECT 1;
DECLARE e CURSOR FOR SELECT 1;  -- error 42P03
