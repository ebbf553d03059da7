-- Functions that PostgreSQL lacks, or that answer differently there.
CREATE FUNCTION standin.version() RETURNS text LANGUAGE sql RETURN
    'PostgreSQL 8.0.2 on i686-pc-linux-gnu, compiled by GCC gcc (GCC) 3.4.2 20041017 (Red Hat 3.4.2-6.fc3), Redshift 1.0.436211';
CREATE FUNCTION standin.db_collation() RETURNS varchar STABLE LANGUAGE sql
    RETURN pg_catalog.current_setting('standin.collation_name');
CREATE FUNCTION standin.current_user_id() RETURNS int STABLE LANGUAGE sql
    RETURN (SELECT oid::int FROM pg_roles WHERE rolname = current_user);

-- The session knows these answers, and passes them in.
CREATE FUNCTION standin.pg_last_copy_count(bigint) RETURNS bigint IMMUTABLE LANGUAGE sql RETURN $1;
CREATE FUNCTION standin.pg_last_unload_count(bigint) RETURNS bigint IMMUTABLE LANGUAGE sql RETURN $1;
CREATE FUNCTION standin.pg_last_copy_id(int) RETURNS int IMMUTABLE LANGUAGE sql RETURN $1;
CREATE FUNCTION standin.pg_last_unload_id(int) RETURNS int IMMUTABLE LANGUAGE sql RETURN $1;
CREATE FUNCTION standin.pg_last_query_id(int) RETURNS int IMMUTABLE LANGUAGE sql RETURN $1;
CREATE FUNCTION standin.current_setting(text) RETURNS text IMMUTABLE LANGUAGE sql RETURN $1;

-- Strings and hashes
CREATE FUNCTION standin.len(text) RETURNS int IMMUTABLE LANGUAGE sql RETURN length($1);
CREATE FUNCTION standin.charindex(text, text) RETURNS int IMMUTABLE LANGUAGE sql RETURN strpos($2, $1);
CREATE FUNCTION standin.replicate(text, int) RETURNS text IMMUTABLE LANGUAGE sql RETURN repeat($1, $2);
CREATE FUNCTION standin.concat(anycompatible, anycompatible) RETURNS varchar STABLE LANGUAGE sql
    AS 'SELECT $1::varchar || $2::varchar';
CREATE FUNCTION standin.regexp_replace(text, text, text = '') RETURNS text IMMUTABLE LANGUAGE sql
    RETURN pg_catalog.regexp_replace($1, $2, $3, 'g');
CREATE FUNCTION standin.md5(int8) RETURNS text STABLE LANGUAGE sql RETURN md5($1::text);
CREATE FUNCTION standin.sha2(text, int) RETURNS varchar STABLE LANGUAGE sql
    RETURN encode(CASE $2 WHEN 224 THEN sha224(convert_to($1, 'UTF8')) WHEN 384 THEN sha384(convert_to($1, 'UTF8'))
                  WHEN 512 THEN sha512(convert_to($1, 'UTF8')) ELSE sha256(convert_to($1, 'UTF8')) END, 'hex');

CREATE FUNCTION standin.strtol(digits text, base int) RETURNS bigint AS $$
DECLARE
    total numeric := 0;
    digit int;
    body text := lower(ltrim(btrim(digits), '+-'));
BEGIN
    IF base = 16 AND digits ~ '^[0-9a-fA-F]+$' AND length(digits) < 16 THEN
        RETURN ('x' || lpad(digits, 16, '0'))::bit(64)::bigint;
    END IF;
    body := CASE WHEN base = 16 AND body LIKE '0x%' THEN substr(body, 3) ELSE body END;
    FOR place IN 1..length(body) LOOP
        digit := strpos(left('0123456789abcdefghijklmnopqrstuvwxyz', base), substr(body, place, 1));
        IF digit = 0 THEN
            RAISE invalid_parameter_value USING MESSAGE = format('The input %s is not valid to be converted to base %s', digits, base);
        END IF;
        total := total * base + digit - 1;
    END LOOP;
    RETURN CASE WHEN btrim(digits) LIKE '-%' THEN -total ELSE total END;
END $$ LANGUAGE plpgsql IMMUTABLE STRICT;

-- FNV-1a in two 32-bit halves, as the backend has no wrapping multiplication.
CREATE FUNCTION standin.fnv(bytes bytea, seed int8, backwards bool) RETURNS int8 AS $$
DECLARE
    high int8 := (seed >> 32) & 4294967295;
    low int8 := seed & 4294967295;
BEGIN
    FOR place IN 0..length(bytes) - 1 LOOP
        low := low # get_byte(bytes, CASE WHEN backwards THEN length(bytes) - 1 - place ELSE place END);
        high := (high * 435 + (low << 8) + ((low * 435) >> 32)) & 4294967295;
        low := (low * 435) & 4294967295;
    END LOOP;
    RETURN (high << 32) | low;
END $$ LANGUAGE plpgsql IMMUTABLE STRICT;
DO $$
DECLARE
    kind text;
BEGIN
    FOREACH kind IN ARRAY '{text,bool,int2,int4,int8,float4,float8,date_,timestamp_,timestamptz_,numeric_}'::text[] LOOP
        EXECUTE format('CREATE FUNCTION standin.fnv_hash(%s, int8 = -3750763034362895579) RETURNS int8 STABLE '
                       'LANGUAGE sql RETURN standin.fnv(%ssend($1), $2, %L)', rtrim(kind, '_'), kind, kind <> 'text');
    END LOOP;
END $$;

CREATE FUNCTION standin.append(text, text, text) RETURNS text IMMUTABLE LANGUAGE sql
    RETURN standin.limited(coalesce($1 || $3 || $2, $1, $2), 'The result of LISTAGG');
CREATE AGGREGATE standin.listagg(text, text) (SFUNC = standin.append, STYPE = text);

-- Numbers
CREATE AGGREGATE standin.sum(int8) (SFUNC = int8pl, STYPE = int8);
CREATE FUNCTION standin.whole_mean(int8[]) RETURNS int8 IMMUTABLE LANGUAGE sql RETURN $1[2] / nullif($1[1], 0);
CREATE AGGREGATE standin.avg(int4) (SFUNC = int4_avg_accum, STYPE = int8[], INITCOND = '{0,0}', FINALFUNC = standin.whole_mean);
CREATE FUNCTION standin.keep_first(anyelement, anyelement) RETURNS anyelement IMMUTABLE STRICT LANGUAGE sql AS 'SELECT $1';
CREATE AGGREGATE standin.any_value(anyelement) (SFUNC = standin.keep_first, STYPE = anyelement);
CREATE FUNCTION standin.round(float8, int) RETURNS float8 IMMUTABLE LANGUAGE sql RETURN round($1::numeric, $2);

-- Dates and times
CREATE FUNCTION standin.getdate() RETURNS timestamp STABLE LANGUAGE sql
    RETURN date_trunc('second', statement_timestamp()::timestamp);
CREATE FUNCTION standin.sysdate() RETURNS timestamp STABLE LANGUAGE sql RETURN now()::timestamp;
CREATE FUNCTION standin.trunc(timestamp) RETURNS date IMMUTABLE LANGUAGE sql RETURN $1::date;
CREATE FUNCTION standin.add_months(timestamp, int) RETURNS timestamp IMMUTABLE LANGUAGE sql RETURN $1 + $2 * interval '1 month';
CREATE FUNCTION standin.last_day(timestamp) RETURNS date IMMUTABLE LANGUAGE sql
    RETURN (date_trunc('month', $1) + interval '1 month -1 day')::date;
CREATE FUNCTION standin.convert_timezone(text, text, timestamp) RETURNS timestamp IMMUTABLE LANGUAGE sql
    RETURN $3 AT TIME ZONE $1 AT TIME ZONE $2;
CREATE FUNCTION standin.convert_timezone(text, timestamp) RETURNS timestamp IMMUTABLE LANGUAGE sql
    RETURN standin.convert_timezone('UTC', $1, $2);
CREATE FUNCTION standin.dateadd(text, int8, timestamp) RETURNS timestamp STABLE LANGUAGE sql
    RETURN $3 + CASE $1 WHEN 'quarter' THEN $2 * 3 || ' month' ELSE $2 || ' ' || $1 END::interval;
CREATE FUNCTION standin.boundaries(text, timestamp) RETURNS numeric IMMUTABLE LANGUAGE sql RETURN CASE $1
    WHEN 'year' THEN extract(year FROM $2)
    WHEN 'quarter' THEN extract(year FROM $2) * 4 + extract(quarter FROM $2)
    WHEN 'month' THEN extract(year FROM $2) * 12 + extract(month FROM $2)
    WHEN 'week' THEN floor(($2::date - date '1970-01-04') / 7.0)
    WHEN 'microsecond' THEN extract(epoch FROM $2) * 1000000
    ELSE floor(extract(epoch FROM $2)::numeric(40, 20) / CASE $1 WHEN 'day' THEN 86400 WHEN 'hour' THEN 3600
               WHEN 'minute' THEN 60 WHEN 'second' THEN 1 WHEN 'millisecond' THEN 0.001 ELSE 0 END) END;
CREATE FUNCTION standin.datediff(text, timestamp, timestamp) RETURNS int8 IMMUTABLE LANGUAGE sql
    RETURN standin.boundaries($1, $3) - standin.boundaries($1, $2);
CREATE FUNCTION standin.datediff(text, time, time) RETURNS int8 IMMUTABLE LANGUAGE sql
    RETURN standin.datediff($1, date '2000-01-01' + $2, date '2000-01-01' + $3);
CREATE FUNCTION standin.datediff(text, text, text) RETURNS int8 STABLE LANGUAGE sql
    RETURN standin.datediff($1, $2::timestamp, $3::timestamp);
CREATE FUNCTION standin.date_part(text, anyelement) RETURNS float8 STABLE LANGUAGE sql AS $$
    SELECT CASE WHEN $1 IN ('millisecond', 'microsecond')
        THEN floor(pg_catalog.date_part($1, $2))::int8 % CASE $1 WHEN 'millisecond' THEN 1000 ELSE 1000000 END
        WHEN $1 = 'second' THEN floor(pg_catalog.date_part($1, $2)) ELSE pg_catalog.date_part($1, $2) END $$;
CREATE FUNCTION standin.extract_part(text, anyelement) RETURNS int8 STABLE LANGUAGE sql
    AS 'SELECT floor(standin.date_part($1, $2))::int8';

-- VARBYTE
CREATE FUNCTION standin.to_hex(standin.varbyte) RETURNS varchar IMMUTABLE LANGUAGE sql
    RETURN encode($1::bytea, 'hex')::standin.result::varchar;
CREATE FUNCTION standin.to_hex(text) RETURNS varchar STABLE LANGUAGE sql RETURN encode(convert_to($1, 'UTF8'), 'hex');
CREATE FUNCTION standin.from_hex(text) RETURNS standin.varbyte IMMUTABLE LANGUAGE sql
    RETURN decode(repeat('0', length($1) % 2) || $1, 'hex')::standin.varbyte;
CREATE FUNCTION standin.to_varbyte(text, text) RETURNS standin.varbyte STABLE LANGUAGE sql
    RETURN CASE WHEN lower($2) IN ('utf8', 'utf-8') THEN standin.as_varbyte($1)
                WHEN lower($2) = 'hex' THEN standin.from_hex($1) ELSE decode($1, $2)::standin.varbyte END;
CREATE FUNCTION standin.from_varbyte(standin.varbyte, text) RETURNS varchar STABLE LANGUAGE sql
    RETURN standin.limited(CASE WHEN lower($2) IN ('utf8', 'utf-8') THEN standin.as_text($1)
                           ELSE replace(encode($1::bytea, $2), chr(10), '') END, 'The result of FROM_VARBYTE');
CALL standin.internal('octet_length(standin.varbyte)', 'int', 'byteaoctetlen');
CALL standin.internal('length(standin.varbyte)', 'int', 'byteaoctetlen');
CALL standin.internal('len(standin.varbyte)', 'int', 'byteaoctetlen');
CALL standin.internal('substring(standin.varbyte, int, int)', 'standin.varbyte', 'bytea_substr');

-- GEOMETRY is held as hexadecimal EWKB. Only points can be made from text.
CREATE FUNCTION standin.little_endian(float8) RETURNS text IMMUTABLE LANGUAGE sql RETURN (
    SELECT string_agg(encode(substr(float8send($1), place, 1), 'hex'), '') FROM generate_series(8, 1, -1) place);
CREATE FUNCTION standin.st_geomfromewkb(text) RETURNS standin.geometry IMMUTABLE LANGUAGE sql
    RETURN standin.to_geometry_raw(upper($1));
CREATE FUNCTION standin.st_geomfromewkb(standin.varbyte) RETURNS standin.geometry IMMUTABLE LANGUAGE sql
    RETURN standin.st_geomfromewkb(standin.to_hex($1)::text);
CREATE FUNCTION standin.st_asewkb(standin.geometry) RETURNS standin.varbyte IMMUTABLE LANGUAGE sql
    RETURN standin.from_hex(standin.raw($1));
CREATE FUNCTION standin.st_point(float8, float8) RETURNS standin.geometry IMMUTABLE LANGUAGE sql
    RETURN standin.st_geomfromewkb('0101000000' || standin.little_endian($1) || standin.little_endian($2));
CREATE FUNCTION standin.st_makepoint(float8, float8) RETURNS standin.geometry IMMUTABLE LANGUAGE sql
    RETURN standin.st_point($1, $2);
CREATE FUNCTION standin.st_geomfromtext(text) RETURNS standin.geometry IMMUTABLE LANGUAGE sql RETURN (
    SELECT standin.st_point(at[0], at[1])
    FROM CAST(replace(btrim(upper($1), 'POINT ()'), ' ', ',') AS point) at);

-- SUPER and JSON
CREATE FUNCTION standin.json_parse(text) RETURNS standin.super IMMUTABLE LANGUAGE sql
    RETURN standin.to_super_raw(chr(1) || pg_catalog.regexp_replace(
        standin.limited($1, 'The input of JSON_PARSE')::json::text, '("(?:[^"\\]|\\.)*")|\s+', '\1', 'g'));
CREATE FUNCTION standin.json_serialize(standin.super) RETURNS varchar STABLE LANGUAGE sql
    RETURN standin.limited(standin.json_text($1), 'The result of JSON_SERIALIZE');
CREATE FUNCTION standin.json_serialize_to_varbyte(standin.super) RETURNS standin.varbyte STABLE LANGUAGE sql
    RETURN standin.as_varbyte(standin.json_text($1));
CREATE FUNCTION standin.json_size(standin.super) RETURNS int STABLE LANGUAGE sql RETURN octet_length(standin.json_text($1));
CREATE FUNCTION standin.json_typeof(standin.super) RETURNS varchar STABLE LANGUAGE sql RETURN json_typeof(standin.json_text($1)::json);
CREATE FUNCTION standin.can_json_parse(text) RETURNS bool AS $$
BEGIN
    RETURN $1::json IS NOT NULL;
EXCEPTION WHEN data_exception THEN
    RETURN false;
END $$ LANGUAGE plpgsql IMMUTABLE STRICT;
CREATE FUNCTION standin.is_valid_json(text) RETURNS bool IMMUTABLE LANGUAGE sql
    RETURN standin.can_json_parse($1) AND $1 ~ '^\s*\{';
CREATE FUNCTION standin.is_valid_json_array(text) RETURNS bool IMMUTABLE LANGUAGE sql
    RETURN standin.can_json_parse($1) AND $1 ~ '^\s*\[';
CREATE FUNCTION standin.json_extract_path_text(text, VARIADIC text[]) RETURNS varchar IMMUTABLE LANGUAGE sql RETURN $1::json #>> $2;
CREATE FUNCTION standin.json_extract_array_element_text(text, int) RETURNS varchar IMMUTABLE LANGUAGE sql RETURN $1::json ->> $2;
CREATE FUNCTION standin.json_array_length(text) RETURNS int IMMUTABLE LANGUAGE sql RETURN json_array_length($1::json);
