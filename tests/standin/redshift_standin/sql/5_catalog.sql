-- The catalog as Redshift shows it: the columns of PostgreSQL 8.0, Redshift's own, and long names.
CREATE FUNCTION standin.shown_type(oid, modifier int = -1) RETURNS oid STABLE LANGUAGE sql RETURN CASE
    WHEN $1 = 1186 THEN CASE WHEN $2 >> 16 = 6 THEN 1188 ELSE 1190 END::oid
    WHEN $1 < 16384 THEN $1 ELSE coalesce((SELECT shown FROM standin.types WHERE own = $1), $1) END;
CREATE FUNCTION standin.format_type(oid, int) RETURNS text STABLE LANGUAGE sql RETURN CASE
    WHEN $1 = 1188 THEN 'interval year to month' WHEN $1 = 1190 THEN 'interval day to second'
    ELSE coalesce((SELECT name || CASE WHEN $2 > 0 THEN '(' || $2 || ')' ELSE '' END
                   FROM standin.types WHERE $1 IN (own, shown)), pg_catalog.format_type($1, $2)) END;

CREATE FUNCTION standin.encodings() RETURNS text[] IMMUTABLE LANGUAGE sql
    RETURN '{none,az64,bytedict,delta,delta32k,lzo,mostly8,mostly16,mostly32,runlength,text255,text32k,zstd}'::text[];
CREATE FUNCTION standin.format_encoding(int) RETURNS text IMMUTABLE LANGUAGE sql RETURN (standin.encodings())[$1 + 1];

CREATE VIEW standin.pg_namespace AS
SELECT oid, standin.long_name(nspname) AS nspname, nspowner, nspacl
FROM pg_catalog.pg_namespace WHERE nspname <> 'standin';

CREATE VIEW standin.pg_class AS
SELECT oid, standin.long_name(relname) AS relname, relnamespace, reltype, relowner, relam, relfilenode,
       reltablespace, relpages, greatest(reltuples, 0) AS reltuples, relhasindex, relisshared, relkind,
       relnatts, 0::int2 AS relchecks, relhasrules, relhassubclass,
       (SELECT array_agg(regexp_replace(item, '^"(group .*)"=', '\1=')) FROM unnest(relacl::text[]) item
        WHERE item NOT LIKE '"role %') AS relacl,
       coalesce((SELECT style FROM standin.styles WHERE relid = oid), 9::int2) AS reldiststyle
FROM pg_catalog.pg_class WHERE relnamespace <> 'standin'::regnamespace AND relkind <> 'S';

CREATE VIEW standin.pg_attribute AS
SELECT attrelid, standin.long_name(attname) AS attname, standin.shown_type(atttypid, atttypmod) AS atttypid,
       attlen, attnum, attndims, atttypmod, attbyval, attstorage, attalign, attnotnull,
       atthasdef OR attidentity <> '' AS atthasdef, attisdropped, attislocal, attinhcount,
       coalesce(distkey, false) AS attisdistkey, coalesce(sortkey, 0) AS attsortkeyord,
       coalesce(array_position(standin.encodings(), encoding) - 1, 0)::int2 AS attencodingtype
FROM pg_catalog.pg_attribute LEFT JOIN standin.attributes ON relid = attrelid AND number = attnum;

CREATE VIEW standin.pg_attrdef AS
SELECT adrelid, adnum, source AS adbin, source AS adsrc FROM (
    SELECT adrelid, adnum, replace(pg_catalog.pg_get_expr(adbin, adrelid), 'standin.', '') AS source
    FROM pg_catalog.pg_attrdef
    UNION ALL SELECT relid, number, identity FROM standin.attributes WHERE identity IS NOT NULL) defaults;
CREATE FUNCTION standin.pg_get_expr(text, oid) RETURNS text IMMUTABLE LANGUAGE sql RETURN $1;

CREATE VIEW standin.pg_type AS
SELECT standin.shown_type(oid) AS oid, typname, typnamespace, typowner, typlen, typbyval, typtype,
       typisdefined, typdelim, typrelid, typelem, typnotnull, typbasetype, typtypmod, typndims
FROM pg_catalog.pg_type WHERE oid NOT IN (SELECT shown FROM standin.types);

CREATE VIEW standin.pg_constraint AS
SELECT id AS oid, name AS conname, relnamespace AS connamespace, kind AS contype, false AS condeferrable,
       false AS condeferred, relid AS conrelid, 0::oid AS confrelid, columns AS conkey
FROM standin.keys JOIN pg_catalog.pg_class c ON c.oid = relid;
CREATE VIEW standin.pg_index AS
SELECT oid AS indexrelid, conrelid AS indrelid, cardinality(conkey)::int2 AS indnatts, true AS indisunique,
       contype = 'p' AS indisprimary, array_to_string(conkey, ' ')::int2vector AS indkey
FROM standin.pg_constraint WHERE contype <> 'f';

CREATE VIEW standin.key_columns AS
SELECT id, relid, name, kind, standin.long_name(attname) AS column_name, place::int
FROM standin.keys, unnest(columns) WITH ORDINALITY listed (number, place), pg_catalog.pg_attribute
WHERE attrelid = relid AND attnum = number;
CREATE FUNCTION standin.key_title("char") RETURNS varchar IMMUTABLE LANGUAGE sql
    RETURN CASE $1 WHEN 'p' THEN 'PRIMARY KEY' WHEN 'u' THEN 'UNIQUE' ELSE 'FOREIGN KEY' END;
CREATE FUNCTION standin.pg_get_constraintdef(oid, bool = false) RETURNS text STABLE LANGUAGE sql RETURN (
    SELECT standin.key_title(kind) || ' (' || (SELECT string_agg(quote_ident(column_name), ', ' ORDER BY place)
        FROM standin.key_columns WHERE id = $1) || ')' || reference FROM standin.keys WHERE id = $1);
CREATE FUNCTION standin.pg_get_constraintdef(oid) RETURNS text STABLE LANGUAGE sql
    RETURN standin.pg_get_constraintdef($1, false);
ALTER FUNCTION standin.pg_get_constraintdef(oid, bool) RENAME TO key_definition;

CREATE VIEW standin.pg_database AS SELECT oid, datname, datdba, encoding, datistemplate, datallowconn, datacl FROM pg_catalog.pg_database;
CREATE VIEW standin.pg_user AS
SELECT usename, usesysid::int, usecreatedb, usesuper, false AS usecatupd, passwd, valuntil, useconfig FROM pg_catalog.pg_user;
CREATE VIEW standin.pg_settings AS
SELECT name, setting FROM pg_catalog.pg_settings WHERE name IN ('DateStyle', 'extra_float_digits', 'statement_timeout', 'TimeZone');

CREATE VIEW standin.relations AS
SELECT c.oid AS relid, current_database()::varchar AS database_name, nspname, relname, relkind, relowner, reldiststyle
FROM standin.pg_class c JOIN standin.pg_namespace n ON n.oid = relnamespace WHERE relkind IN ('r', 'v');
CREATE VIEW standin.permitted AS
SELECT * FROM standin.relations WHERE has_table_privilege(relid, 'SELECT, INSERT, UPDATE, DELETE');
CREATE VIEW standin.pg_tables AS
SELECT nspname AS schemaname, relname AS tablename, pg_get_userbyid(relowner) AS tableowner FROM standin.relations WHERE relkind = 'r';
CREATE VIEW standin.pg_views AS
SELECT nspname AS schemaname, relname AS viewname, pg_get_userbyid(relowner) AS viewowner, pg_get_viewdef(relid) AS definition
FROM standin.relations WHERE relkind = 'v';

CREATE VIEW standin.svv_relation_privileges AS
SELECT nspname AS namespace_name, r.relname AS relation_name, privilege_type::varchar, grantee::int AS identity_id,
       coalesce(regexp_replace(rolname, '^(role|group) ', ''), 'public')::varchar AS identity_name,
       CASE WHEN grantee = 0 THEN 'public' ELSE coalesce(substring(rolname, '^(role|group) '), 'user') END::varchar AS identity_type,
       is_grantable AS admin_option
FROM standin.relations r JOIN pg_catalog.pg_class c ON c.oid = relid, aclexplode(relacl) LEFT JOIN pg_roles g ON g.oid = grantee
WHERE grantee <> c.relowner;

CREATE VIEW standin.described AS
SELECT r.*, attname, attnum::int, attnotnull, attisdistkey, attsortkeyord,
       standin.format_encoding(attencodingtype) AS encoding,
       standin.format_type(atttypid, atttypmod) AS full_type, standin.format_type(atttypid, NULL) AS data_type,
       (SELECT adsrc FROM standin.pg_attrdef WHERE adrelid = attrelid AND adnum = attnum AND atthasdef) AS column_default,
       CASE WHEN attnotnull THEN 'NO' ELSE 'YES' END::varchar AS is_nullable,
       CASE WHEN atttypid = 6551 THEN atttypmod ELSE information_schema._pg_char_max_length(atttypid, atttypmod) END AS length,
       information_schema._pg_numeric_precision(atttypid, atttypmod) AS digits,
       information_schema._pg_numeric_scale(atttypid, atttypmod) AS scale,
       (SELECT CASE WHEN attcollation > 16383 THEN 'case_insensitive' WHEN attcollation > 0 THEN 'case_sensitive' END
        FROM pg_catalog.pg_attribute p WHERE p.attrelid = a.attrelid AND p.attnum = a.attnum) AS collation_name
FROM standin.permitted r JOIN standin.pg_attribute a ON attrelid = relid WHERE attnum > 0 AND NOT attisdropped;

CREATE VIEW standin.svv_columns AS
SELECT database_name AS table_catalog, nspname AS table_schema, relname AS table_name, attname AS column_name,
       attnum AS ordinal_position, column_default, is_nullable, data_type, length AS character_maximum_length,
       digits AS numeric_precision, scale AS numeric_scale, collation_name, col_description(relid, attnum) AS remarks
FROM standin.described;
CREATE VIEW standin.columns AS SELECT * FROM standin.svv_columns;
CREATE VIEW standin.svv_redshift_columns AS
SELECT database_name, nspname AS schema_name, relname AS table_name, attname AS column_name, attnum AS ordinal_position,
       full_type AS data_type, column_default, is_nullable, encoding, attisdistkey AS distkey, attsortkeyord AS sortkey
FROM standin.described;
CREATE VIEW standin.pg_table_def AS
SELECT nspname AS schemaname, relname AS tablename, attname AS "column", full_type AS type, encoding,
       attisdistkey AS distkey, attsortkeyord AS sortkey, attnotnull AS "notnull"
FROM standin.described WHERE pg_table_is_visible(relid);

CREATE VIEW standin.svv_tables AS
SELECT database_name AS table_catalog, nspname AS table_schema, relname AS table_name,
       CASE WHEN relkind = 'v' THEN 'VIEW' WHEN nspname LIKE 'pg\_temp%' THEN 'LOCAL TEMPORARY' ELSE 'BASE TABLE' END AS table_type
FROM standin.permitted;
CREATE VIEW standin.tables AS SELECT * FROM standin.svv_tables;
CREATE VIEW standin.table_constraints AS
SELECT nspname AS constraint_schema, name AS constraint_name, nspname AS table_schema, relname AS table_name,
       standin.key_title(kind) AS constraint_type
FROM standin.keys JOIN standin.relations USING (relid) WHERE pg_has_role(relowner, 'USAGE');
CREATE VIEW standin.key_column_usage AS
SELECT nspname AS constraint_schema, name AS constraint_name, nspname AS table_schema, relname AS table_name,
       column_name, place AS ordinal_position
FROM standin.key_columns JOIN standin.relations USING (relid) WHERE pg_has_role(relowner, 'USAGE');

CREATE FUNCTION standin.count_rows(rel regclass, OUT total bigint) AS $$
BEGIN
    IF pg_catalog.current_setting('is_superuser') = 'off' THEN
        RAISE insufficient_privilege USING MESSAGE = 'permission denied for relation svv_table_info';
    END IF;
    EXECUTE 'SELECT count(*) FROM ' || rel INTO total;
END $$ LANGUAGE plpgsql;
CREATE VIEW standin.svv_table_info AS
SELECT * FROM (
    SELECT database_name AS database, nspname AS schema, relid AS table_id, relname AS "table",
           (pg_table_size(relid) / 1048576 + 1) AS size, standin.count_rows(relid) AS tbl_rows
    FROM standin.relations WHERE relkind = 'r' AND nspname !~ '^(pg_|information_schema)') counted
WHERE tbl_rows > 0;

CREATE VIEW standin.stv_slices AS SELECT slice / 2 AS node, slice, slice % 2 AS localslice, 'D'::char AS type FROM generate_series(0, 3) slice;
CREATE VIEW standin.svv_redshift_databases AS
SELECT datname::varchar AS database_name, datdba::int AS database_owner, 'local'::varchar AS database_type,
       pg_catalog.current_setting('standin.isolation')::varchar AS database_isolation_level
FROM pg_catalog.pg_database WHERE NOT datistemplate;

CREATE FUNCTION standin.activity() RETURNS SETOF pg_stat_activity SECURITY DEFINER LANGUAGE sql
    AS 'SELECT pg_stat_clear_snapshot(); SELECT * FROM pg_catalog.pg_stat_activity';
CREATE VIEW standin.svv_transactions AS
SELECT usename::varchar AS txn_owner, datname::varchar AS txn_db,
       coalesce(backend_xid::text, backend_xmin::text, '0')::bigint AS xid, a.pid,
       xact_start AT TIME ZONE 'UTC' AS txn_start, mode::varchar AS lock_mode,
       CASE locktype WHEN 'relation' THEN 'relation' ELSE 'transactionid' END::varchar AS lockable_object_type,
       relation::int, granted
FROM standin.activity() a JOIN pg_locks l ON l.pid = a.pid
WHERE datname = current_database() AND backend_type = 'client backend' AND xact_start IS NOT NULL
  AND (usename = current_user OR pg_catalog.current_setting('is_superuser') = 'on');

CREATE VIEW standin.own_load_errors AS SELECT * FROM standin.load_errors
WHERE user_id = standin.current_user_id() OR pg_catalog.current_setting('is_superuser') = 'on';
CREATE VIEW standin.sys_load_error_detail AS
SELECT user_id, query_id + 500000 AS query_id, query_id AS transaction_id, session_id,
       current_database()::char(64) AS database_name, table_id, start_time, file_name::char(256), line_number,
       column_name::char(127), column_type::char(10), column_length::char(10), 0 AS position, error_code,
       error_message::char(512)
FROM standin.own_load_errors;
CREATE VIEW standin.stl_load_errors AS
SELECT user_id AS userid, 0 AS slice, table_id AS tbl, start_time AS starttime, session_id AS session,
       query_id AS query, file_name::char(256) AS filename, line_number, column_name::char(127) AS colname,
       column_type::char(10) AS type, column_length::char(10) AS col_length, 0 AS position,
       ''::char(1024) AS raw_line, raw_value::char(1024) AS raw_field_value, error_code AS err_code,
       error_message::char(100) AS err_reason
FROM standin.own_load_errors;

CREATE FUNCTION standin.show_columns(oid) RETURNS TABLE (
    database_name text, schema_name text, table_name text, column_name text, ordinal_position int,
    column_default text, is_nullable text, data_type text, character_maximum_length int, numeric_precision int,
    numeric_scale int, remarks text, sort_key_type text, sort_key int, dist_key int, encoding text, "collation" text) AS $$
    SELECT database_name, nspname, relname, attname, attnum, column_default, is_nullable, data_type, length, digits,
           scale, col_description(relid, attnum),
           CASE WHEN attsortkeyord = 0 THEN NULL WHEN min(attsortkeyord) OVER () < 0 THEN 'INTERLEAVED' ELSE 'COMPOUND' END,
           attsortkeyord, nullif(attisdistkey::int, 0), encoding, collation_name
    FROM standin.described WHERE relid = $1 AND nspname NOT LIKE 'pg\_temp%' ORDER BY attnum
$$ LANGUAGE sql;
CREATE FUNCTION standin.show_primary_key(oid) RETURNS TABLE (
    database_name text, schema_name text, table_name text, pk_name text, column_name text, key_seq int) AS $$
    SELECT database_name, nspname, relname, name, column_name, place
    FROM standin.key_columns JOIN standin.relations USING (relid) WHERE relid = $1 AND kind = 'p' ORDER BY place
$$ LANGUAGE sql;
CREATE FUNCTION standin.show_table(oid) RETURNS text AS $$
    SELECT format(E'CREATE TABLE %I.%I (\n    %s%s\n)\nDISTSTYLE %s%s%s;', nspname, relname,
        string_agg(concat_ws(' ', quote_ident(attname), full_type, CASE WHEN attnotnull THEN 'NOT NULL' END,
            CASE WHEN column_default ~ '^("|default_)identity' THEN pg_catalog.regexp_replace(column_default,
                     '^("|default_)identity.*''(.*)''.*', CASE WHEN column_default LIKE 'd%' THEN 'GENERATED BY DEFAULT AS ' ELSE '' END || 'identity(\2)')
                 ELSE 'DEFAULT ' || column_default END,
            'ENCODE', replace(encoding, 'none', 'raw')), E',\n    ' ORDER BY attnum),
        (SELECT string_agg(E',\n    ' || standin.key_definition(id), '') FROM standin.keys WHERE relid = $1),
        CASE reldiststyle WHEN 0 THEN 'EVEN' WHEN 1 THEN 'KEY' WHEN 8 THEN 'ALL' ELSE 'AUTO' END,
        E'\nDISTKEY (' || min(quote_ident(attname)) FILTER (WHERE attisdistkey) || ')',
        E'\n' || CASE WHEN min(attsortkeyord) < 0 THEN 'INTERLEAVED ' ELSE '' END || 'SORTKEY (' ||
            string_agg(quote_ident(attname), ', ' ORDER BY abs(attsortkeyord)) FILTER (WHERE attsortkeyord <> 0) || ')')
    FROM standin.described WHERE relid = $1 GROUP BY nspname, relname, reldiststyle
$$ LANGUAGE sql;
