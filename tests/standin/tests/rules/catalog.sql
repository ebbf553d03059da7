-- rule: the catalog is that of PostgreSQL 8.0
SELECT attidentity FROM pg_attribute;  -- error 42703
SELECT attgenerated FROM pg_attribute;  -- error 42703
SELECT relpersistence FROM pg_class;  -- error 42703
SELECT relispartition FROM pg_catalog.pg_class;  -- error 42703
SELECT * FROM pg_roles;  -- error 42P01
SELECT unnest(conkey) FROM pg_constraint;  -- error 42883
SELECT array_position(conkey, 1) FROM pg_constraint;  -- error 42883

-- rule: the catalog shows layout, identity and keys
CREATE TABLE t (a int IDENTITY(3, 2), b varchar(5) NOT NULL ENCODE zstd, c super, PRIMARY KEY (b, a))
    DISTKEY (b) SORTKEY (a);
SELECT attname, attnotnull, attisdistkey, attsortkeyord, format_encoding(attencodingtype::integer)
    FROM pg_attribute a JOIN pg_class c ON c.oid = a.attrelid
    JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace WHERE nspname = 'public' AND relname = 't'
    AND attnum > 0 AND NOT attisdropped ORDER BY attnum;  -- a|t|f|1|none / b|t|t|0|zstd / c|f|f|0|zstd
SELECT reldiststyle FROM pg_class WHERE relname = 't';  -- 1
SELECT atttypid FROM pg_attribute WHERE attrelid = 't'::regclass AND attname = 'c';  -- 4000
SELECT adsrc LIKE '"identity"(%''3,2''::text)' FROM pg_attrdef WHERE adrelid = 't'::regclass;  -- t
SELECT conkey, conkey[1], pg_get_constraintdef(oid) FROM pg_constraint WHERE contype = 'p';  -- {2,1}|2|PRIMARY KEY (b, a)
SELECT attname FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid
    AND attnum = ANY (conkey) ORDER BY 1;  -- a / b
SELECT data_type, character_maximum_length, is_nullable FROM svv_columns
    WHERE table_schema = 'public' AND table_name = 't' AND column_name = 'b';  -- character varying|5|NO
SELECT data_type, distkey FROM svv_redshift_columns WHERE table_name = 't' AND ordinal_position = 2;  -- character varying(5)|t
SELECT table_type FROM information_schema.tables WHERE table_name = 't';  -- BASE TABLE
SHOW CONSTRAINTS PRIMARY KEYS FROM TABLE public.t;
SHOW COLUMNS FROM TABLE dev.public.t;
SHOW TABLE public.t;

-- rule: pg_table_def shows only the search path
CREATE SCHEMA other;
CREATE TABLE other.t (a int);
SELECT "column" FROM pg_table_def WHERE tablename = 't';  -- none
SET search_path TO other, public;
SELECT "column" FROM pg_table_def WHERE tablename = 't';  -- a

-- rule: svv_table_info omits empty tables
CREATE TABLE t (a int);
CREATE TABLE u AS SELECT 1 AS a;
SELECT "table", tbl_rows FROM svv_table_info;  -- u|1

-- rule: an ordinary user has only what is granted
CREATE USER plain PASSWORD DISABLE;
CREATE TABLE t AS SELECT 1 AS a;
plain: SELECT * FROM svv_table_info;  -- error 42501
plain: SELECT * FROM t;  -- error 42501
plain: CREATE SCHEMA mine;  -- error 42501
GRANT SELECT, INSERT ON t TO plain;
plain: SELECT current_user, a FROM t;  -- plain|1
plain: ALTER TABLE t ADD b int;  -- error 42501
plain: CREATE TEMP TABLE s (LIKE t);

-- rule: grants to roles are missing from relacl
CREATE ROLE analysts;
CREATE GROUP finance;
CREATE TABLE t (a int);
GRANT SELECT ON t TO ROLE analysts, GROUP finance;
SELECT relacl[2], relacl[3] FROM pg_class WHERE relname = 't';  -- group finance=r/postgres|NULL
SELECT identity_type, identity_name, privilege_type FROM svv_relation_privileges
    WHERE namespace_name = 'public' ORDER BY 1;  -- group|finance|SELECT / role|analysts|SELECT

-- rule: a provisioned cluster shows its slices and isolation
SELECT COUNT(*) FROM stv_slices;  -- 4
SELECT database_isolation_level FROM svv_redshift_databases
    WHERE database_name = current_database();  -- Snapshot Isolation
