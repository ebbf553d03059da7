-- What the backend cannot hold in its own catalog, and the tables through which tests steer.
CREATE SCHEMA standin;
GRANT USAGE ON SCHEMA standin TO PUBLIC;
ALTER DEFAULT PRIVILEGES IN SCHEMA standin GRANT ALL ON TABLES TO PUBLIC;
SET LOCAL search_path = pg_catalog, standin;

CREATE TABLE standin.users (name text PRIMARY KEY, password text, failures int NOT NULL DEFAULT 0);
CREATE TABLE standin.parameters (name text PRIMARY KEY, value text NOT NULL);
CREATE TABLE standin.buckets (name text PRIMARY KEY, region text NOT NULL);
CREATE TABLE standin.faults (
    pattern text NOT NULL CHECK ('' ~* pattern IS NOT NULL),
    action text NOT NULL DEFAULT 'error'
        CHECK (action IN ('error', 'disconnect', 'lose_reply', 'delay')),
    sqlstate text NOT NULL DEFAULT 'XX000',
    message text NOT NULL DEFAULT '1023',
    detail text DEFAULT 'Serializable isolation violation on table - 100000',
    seconds float8 NOT NULL DEFAULT 0,
    skip int NOT NULL DEFAULT 0,
    times int NOT NULL DEFAULT 1
);

CREATE FUNCTION standin.take_fault(statement text)
RETURNS TABLE (action text, state text, message text, detail text, seconds float8) AS $$
BEGIN
    RETURN QUERY WITH met AS (
        UPDATE standin.faults f SET skip = greatest(f.skip - 1, -1), times = f.times - (f.skip <= 0)::int
        WHERE f.times > 0 AND statement ~* f.pattern RETURNING f.*)
    SELECT m.action, m.sqlstate, m.message, m.detail, m.seconds FROM met m WHERE m.skip < 0;
END $$ LANGUAGE plpgsql;

CREATE TABLE standin.load_errors (
    user_id int, query_id bigint, session_id int, table_id bigint, file_name text,
    line_number bigint, column_name text, column_type text, column_length text, error_code int,
    error_message text, raw_value text, start_time timestamp DEFAULT clock_timestamp()
);
CREATE TABLE standin.long_names (alias text, name text);
CREATE TABLE standin.styles (relid oid PRIMARY KEY, style int2);
CREATE TABLE standin.attributes (
    relid oid, number int2, encoding text, distkey bool, sortkey int, identity text,
    PRIMARY KEY (relid, number)
);
CREATE TABLE standin.keys (
    id oid DEFAULT (random() * 1e9)::int + 1000000000, relid oid, name text, kind "char",
    columns int2[], reference text
);
CREATE TABLE standin.writers (relid oid PRIMARY KEY);

CREATE FUNCTION standin.look_up_name(text) RETURNS text STABLE LANGUAGE sql
    RETURN coalesce((SELECT name FROM standin.long_names WHERE alias = $1 LIMIT 1), $1);
CREATE FUNCTION standin.long_name(name) RETURNS varchar STABLE LANGUAGE sql
    RETURN CASE WHEN strpos($1, '~') > 0 THEN standin.look_up_name($1) ELSE $1::text END;

CREATE FUNCTION standin.column_number(rel regclass, col text) RETURNS int2 STABLE AS $$
BEGIN
    RETURN (SELECT attnum FROM pg_catalog.pg_attribute WHERE attrelid = rel AND attname = col);
END $$ LANGUAGE plpgsql;

CREATE FUNCTION standin.save_column(rel regclass, col text, enc text, dist bool, sort int, ident text)
RETURNS int AS $$
DECLARE
    place int2 := standin.column_number(rel, col);
BEGIN
    INSERT INTO standin.attributes VALUES (rel, place, enc, dist, sort, format(ident, rel::oid, place - 1))
    ON CONFLICT (relid, number) DO UPDATE SET encoding = enc, distkey = dist, sortkey = sort;
    RETURN 1;
END $$ LANGUAGE plpgsql;

CREATE FUNCTION standin.save_style(regclass, int) RETURNS void AS $$
    INSERT INTO standin.styles VALUES ($1, $2) ON CONFLICT (relid) DO UPDATE SET style = $2
$$ LANGUAGE sql;

CREATE FUNCTION standin.save_key(rel regclass, given text, sort text, cols text[], refers text)
RETURNS void AS $$
BEGIN
    IF sort = 'p' AND EXISTS (SELECT FROM standin.keys WHERE relid = rel AND kind = 'p') THEN
        RAISE invalid_table_definition USING MESSAGE = 'multiple primary keys are not allowed';
    END IF;
    INSERT INTO standin.keys (relid, name, kind, columns, reference)
    SELECT rel, coalesce(given, relname || CASE sort WHEN 'p' THEN '_pkey'
               WHEN 'u' THEN '_' || cols[1] || '_key' ELSE '_' || cols[1] || '_fkey' END),
           sort::"char", ARRAY(SELECT standin.column_number(rel, col) FROM unnest(cols) col), refers
    FROM pg_catalog.pg_class WHERE oid = rel;
END $$ LANGUAGE plpgsql;

CREATE FUNCTION standin.drop_key(rel regclass, given text) RETURNS void AS $$
BEGIN
    DELETE FROM standin.keys WHERE relid = rel AND name = given;
    IF NOT FOUND THEN
        RAISE undefined_object USING MESSAGE = format('constraint "%s" does not exist', given);
    END IF;
END $$ LANGUAGE plpgsql;

CREATE FUNCTION standin.describe(rel regclass)
RETURNS TABLE (int_number int2, name name, type name, modifier int, not_null bool, dflt text,
               ident text, enc text, dist bool, sort int, coll text) STABLE AS $$
BEGIN
    RETURN QUERY SELECT attnum, attname, (SELECT typname FROM pg_catalog.pg_type WHERE oid = atttypid),
        atttypmod, attnotnull,
        (SELECT pg_get_expr(adbin, adrelid) FROM pg_catalog.pg_attrdef WHERE adrelid = rel AND adnum = attnum),
        identity, encoding, coalesce(distkey, false), coalesce(sortkey, 0),
        CASE WHEN attcollation > 16383 THEN 'standin.case_insensitive' ELSE '"C"' END
    FROM pg_catalog.pg_attribute LEFT JOIN standin.attributes ON relid = rel AND number = attnum
    WHERE attrelid = rel AND attnum > 0 AND NOT attisdropped ORDER BY attnum;
END $$ LANGUAGE plpgsql;

-- Name lookup sees the newest catalog, and a query sees the snapshot's.
CREATE FUNCTION standin.is_newer(rel text) RETURNS bool STABLE AS $$
BEGIN
    IF to_regclass(rel) IS NULL THEN
        EXECUTE format('SELECT FROM %s LIMIT 0', rel);  -- Taking a lock refreshes the lookup.
    END IF;
    RETURN NOT EXISTS (SELECT FROM pg_catalog.pg_class WHERE oid = rel::regclass);
END $$ LANGUAGE plpgsql;

CREATE FUNCTION standin.claim(rel regclass, only_adds bool) RETURNS void AS $$
BEGIN
    IF pg_catalog.current_setting('standin.isolation') = 'Serializable' THEN
        -- Every writer of a table updates one row, so that concurrent ones conflict.
        INSERT INTO standin.writers VALUES (rel) ON CONFLICT (relid) DO UPDATE SET relid = rel;
    ELSIF only_adds THEN
        PERFORM pg_advisory_xact_lock_shared(rel::oid::bigint);
    ELSE
        PERFORM pg_advisory_xact_lock(rel::oid::bigint);
    END IF;
END $$ LANGUAGE plpgsql;

-- The body of a late-binding view.
CREATE FUNCTION standin.run_query(text) RETURNS SETOF record STABLE SECURITY DEFINER AS $$
BEGIN
    RETURN QUERY EXECUTE $1;
END $$ LANGUAGE plpgsql;
