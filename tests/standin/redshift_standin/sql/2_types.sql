-- Redshift's own types, and string comparison that ignores trailing blanks.
CREATE COLLATION standin.case_insensitive (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
CREATE TABLE standin.types (own oid, shown oid, name text);

CREATE PROCEDURE standin.internal(signature text, result text, source text) AS $$
BEGIN
    EXECUTE format('CREATE FUNCTION standin.%s RETURNS %s IMMUTABLE STRICT PARALLEL SAFE '
                   'LANGUAGE internal AS %L', signature, result, source);
END $$ LANGUAGE plpgsql;

-- Comparison operators for a pair of types, borrowed from the built-in type `model`.
CREATE PROCEDURE standin.compare(one text, other text, model text, class text) AS $$
DECLARE
    op text[];
BEGIN
    FOREACH op SLICE 1 IN ARRAY '{{lt,<,scalarlt},{le,<=,scalarle},{eq,=,eq},{ge,>=,scalarge},{gt,>,scalargt},{ne,<>,neq}}'::text[] LOOP
        CALL standin.internal(format('%s(%s, %s)', op[1], one, other), 'bool', model || op[1]);
        EXECUTE format('CREATE OPERATOR standin.%s (LEFTARG = %s, RIGHTARG = %s, FUNCTION = standin.%s, '
                       'RESTRICT = %5$ssel, JOIN = %5$sjoinsel %6$s)', op[2], one, other, op[1], op[3],
                       CASE WHEN op[1] = 'eq' AND one = other
                            THEN ', HASHES, MERGES, COMMUTATOR = OPERATOR(standin.=)' END);
    END LOOP;
    IF one = other THEN
        CALL standin.internal(format('cmp(%s, %1$s)', one), 'int', model || 'cmp');
        CALL standin.internal(format('hash(%s)', one), 'int',
                              CASE model WHEN 'bpchar' THEN 'hashbpchar' ELSE 'hashvarlena' END);
        EXECUTE format('CREATE OPERATOR CLASS standin.%I %s FOR TYPE %s USING btree AS '
            'OPERATOR 1 standin.<, OPERATOR 2 standin.<=, OPERATOR 3 standin.=, OPERATOR 4 standin.>=, '
            'OPERATOR 5 standin.>, FUNCTION 1 standin.cmp(%3$s, %3$s); '
            'CREATE OPERATOR CLASS standin.%1$I %2$s FOR TYPE %3$s USING hash AS '
            'OPERATOR 1 standin.=, FUNCTION 1 standin.hash(%3$s)', one, class, one);
    END IF;
END $$ LANGUAGE plpgsql;

CREATE PROCEDURE standin.new_type(name text, shown oid, model text, extra text DEFAULT '') AS $$
DECLARE
    own text := 'standin.' || name;
BEGIN
    EXECUTE 'CREATE TYPE ' || own;
    CALL standin.internal(name || '_in(cstring)', own, model || 'in');
    CALL standin.internal(format('%s_out(%s)', name, own), 'cstring', model || 'out');
    CALL standin.internal(format('%s_send(%s)', name, own), 'bytea', model || 'send');
    EXECUTE format('CREATE TYPE %s (INPUT = %1$s_in, OUTPUT = %1$s_out, SEND = %1$s_send, LIKE = text %s)', own, extra);
    CALL standin.internal(format('raw(%s)', own), model, 'byteasend');
    CALL standin.internal(format('to_%s_raw(%s)', name, model), own, 'byteasend');
    INSERT INTO standin.types VALUES (own::regtype, shown, replace(name, 'varbyte', 'binary varying'));
END $$ LANGUAGE plpgsql;

-- A SUPER is chr(1) and compact JSON, or else a bare string, which is what a literal becomes.
CALL standin.new_type('super', 4000, 'text');
CALL standin.new_type('varbyte', 6551, 'bytea', ', TYPMOD_IN = bittypmodin, TYPMOD_OUT = bittypmodout');
CALL standin.new_type('geometry', 3000, 'text');
CALL standin.new_type('geography', 3001, 'text');
CALL standin.new_type('hllsketch', 2935, 'text');
CREATE CAST (standin.varbyte AS bytea) WITHOUT FUNCTION;
CREATE CAST (bytea AS standin.varbyte) WITHOUT FUNCTION;

CALL standin.compare('varchar', 'varchar', 'bpchar', 'DEFAULT');
CALL standin.compare('text', 'text', 'bpchar', '');
CALL standin.compare('varchar', 'bpchar', 'bpchar', '');
CALL standin.compare('bpchar', 'varchar', 'bpchar', '');
CALL standin.compare('standin.varbyte', 'standin.varbyte', 'bytea', 'DEFAULT');
CALL standin.compare('standin.super', 'standin.super', 'bytea', 'DEFAULT');

-- Concatenation stays VARCHAR, so that grouping its result ignores trailing blanks too.
CREATE DOMAIN standin.result AS varchar CONSTRAINT result CHECK (octet_length(VALUE) <= 65535);
CREATE FUNCTION standin.concat(text, text) RETURNS varchar IMMUTABLE LANGUAGE sql
    RETURN textcat($1, $2)::standin.result::varchar;
CREATE OPERATOR standin.|| (LEFTARG = text, RIGHTARG = text, FUNCTION = standin.concat);
CALL standin.internal('join_bytes(standin.varbyte, standin.varbyte)', 'standin.varbyte', 'byteacat');
CREATE OPERATOR standin.|| (LEFTARG = standin.varbyte, RIGHTARG = standin.varbyte, FUNCTION = standin.join_bytes);

-- A number compared with a string column is compared as a string.
CREATE FUNCTION standin.eq(bigint, varchar) RETURNS bool IMMUTABLE LANGUAGE sql RETURN $1::text = $2::text;
CREATE FUNCTION standin.eq(varchar, bigint) RETURNS bool IMMUTABLE LANGUAGE sql RETURN $2::text = $1::text;
CREATE OPERATOR standin.= (LEFTARG = bigint, RIGHTARG = varchar, FUNCTION = standin.eq);
CREATE OPERATOR standin.= (LEFTARG = varchar, RIGHTARG = bigint, FUNCTION = standin.eq);

-- NaN equals nothing.
DO $$
DECLARE
    kind text;
BEGIN
    FOREACH kind IN ARRAY '{float4,float8}'::text[] LOOP
        EXECUTE format($sql$
            CREATE FUNCTION standin.eq(%1$s, %1$s) RETURNS bool IMMUTABLE LANGUAGE sql RETURN $1 = $2 AND $1 <> 'NaN';
            CREATE FUNCTION standin.ne(%1$s, %1$s) RETURNS bool IMMUTABLE LANGUAGE sql RETURN $1 <> $2 OR $1 = 'NaN';
            CREATE OPERATOR standin.= (LEFTARG = %1$s, RIGHTARG = %1$s, FUNCTION = standin.eq);
            CREATE OPERATOR standin.<> (LEFTARG = %1$s, RIGHTARG = %1$s, FUNCTION = standin.ne)$sql$, kind);
    END LOOP;
END $$;

CREATE FUNCTION standin.limited(text, what text) RETURNS varchar AS $$
BEGIN
    IF octet_length($1) > 65535 THEN
        RAISE internal_error USING MESSAGE = what || ' exceeds the limit of 65535 bytes';
    END IF;
    RETURN $1;
END $$ LANGUAGE plpgsql IMMUTABLE STRICT;

CREATE FUNCTION standin.json_text(standin.super) RETURNS text STABLE LANGUAGE sql
    RETURN CASE WHEN ascii(standin.raw($1)) = 1 THEN substr(standin.raw($1), 2)
                ELSE to_json(standin.raw($1))::text END;

-- Explicit casts. A pair of equal overloads marks a cast that Redshift refuses.
CREATE FUNCTION standin.as_text(anyelement) RETURNS varchar STABLE LANGUAGE sql AS 'SELECT $1::varchar';
CREATE FUNCTION standin.as_text(text) RETURNS varchar IMMUTABLE LANGUAGE sql RETURN $1;
CREATE FUNCTION standin.as_text(float8) RETURNS varchar STABLE LANGUAGE sql SET extra_float_digits = 0 RETURN $1::varchar;
CREATE FUNCTION standin.as_text(float4) RETURNS varchar STABLE LANGUAGE sql SET extra_float_digits = 0 RETURN $1::varchar;
CREATE FUNCTION standin.as_text(int2) RETURNS varchar STABLE LANGUAGE sql RETURN $1::varchar;
CREATE FUNCTION standin.as_text(int4) RETURNS varchar STABLE LANGUAGE sql RETURN $1::varchar;
CREATE FUNCTION standin.as_text(int8) RETURNS varchar STABLE LANGUAGE sql RETURN $1::varchar;
CREATE FUNCTION standin.as_text(numeric) RETURNS varchar STABLE LANGUAGE sql RETURN $1::varchar;
CREATE FUNCTION standin.as_text(bool) RETURNS varchar LANGUAGE sql RETURN NULL;
CREATE FUNCTION standin.as_text(bool, int = 0) RETURNS varchar LANGUAGE sql RETURN NULL;
CREATE FUNCTION standin.as_text(standin.varbyte) RETURNS varchar STABLE LANGUAGE sql
    RETURN convert_from($1::bytea, 'UTF8');
CREATE FUNCTION standin.as_text(standin.super) RETURNS varchar STABLE LANGUAGE sql
    RETURN CASE WHEN left(standin.json_text($1), 1) NOT IN ('{', '[') THEN standin.json_text($1)::json #>> '{}' END;

-- Nor does a BOOLEAN become a string by assignment or concatenation.
UPDATE pg_cast SET castcontext = 'e' WHERE castsource = 'bool'::regtype AND casttarget IN (1042, 1043);
SET LOCAL check_function_bodies = off;
CREATE FUNCTION standin.concat(bool, text) RETURNS varchar LANGUAGE sql AS 'SELECT standin.as_text($1)';
CREATE FUNCTION standin.concat(text, bool) RETURNS varchar LANGUAGE sql AS 'SELECT standin.as_text($2)';
CREATE OPERATOR standin.|| (LEFTARG = bool, RIGHTARG = text, FUNCTION = standin.concat);
CREATE OPERATOR standin.|| (LEFTARG = text, RIGHTARG = bool, FUNCTION = standin.concat);

CREATE FUNCTION standin.cut_bytes(value text, size int) RETURNS text AS $$
DECLARE
    bytes bytea := convert_to(value, 'UTF8');
BEGIN
    WHILE get_byte(bytes, size) & 192 = 128 LOOP
        size := size - 1;
    END LOOP;
    RETURN convert_from(substr(bytes, 1, size), 'UTF8');
END $$ LANGUAGE plpgsql IMMUTABLE STRICT;
CREATE FUNCTION standin.cut(text, int) RETURNS text IMMUTABLE LANGUAGE sql
    RETURN CASE WHEN octet_length($1) > $2 THEN standin.cut_bytes($1, $2) ELSE $1 END;

CREATE FUNCTION standin.as_bool(bool) RETURNS bool IMMUTABLE LANGUAGE sql RETURN $1;
CREATE FUNCTION standin.as_bool(int8) RETURNS bool IMMUTABLE LANGUAGE sql RETURN $1 <> 0;
CREATE FUNCTION standin.as_bool(standin.super) RETURNS bool STABLE LANGUAGE sql RETURN standin.as_text($1)::bool;
CREATE FUNCTION standin.as_bool(varchar) RETURNS bool LANGUAGE sql RETURN false;
CREATE FUNCTION standin.as_bool(varchar, int = 0) RETURNS bool LANGUAGE sql RETURN false;

CREATE FUNCTION standin.as_numeric(numeric, int) RETURNS numeric IMMUTABLE LANGUAGE sql RETURN trunc($1, $2);
CREATE FUNCTION standin.as_numeric(int8, int) RETURNS numeric IMMUTABLE LANGUAGE sql RETURN $1;
CREATE FUNCTION standin.as_numeric(int4, int) RETURNS numeric IMMUTABLE LANGUAGE sql RETURN $1;
CREATE FUNCTION standin.as_numeric(int2, int) RETURNS numeric IMMUTABLE LANGUAGE sql RETURN $1;
CREATE FUNCTION standin.as_numeric(float8, int) RETURNS numeric IMMUTABLE LANGUAGE sql RETURN $1::numeric;
CREATE FUNCTION standin.as_numeric(text, int) RETURNS numeric STABLE LANGUAGE sql RETURN trunc($1::numeric, $2);
CREATE FUNCTION standin.as_numeric(standin.super, int) RETURNS numeric STABLE LANGUAGE sql
    RETURN trunc(standin.as_text($1)::numeric, $2);

CREATE FUNCTION standin.as_varbyte(standin.varbyte) RETURNS standin.varbyte IMMUTABLE LANGUAGE sql RETURN $1;
CREATE FUNCTION standin.as_varbyte(text) RETURNS standin.varbyte STABLE LANGUAGE sql
    RETURN convert_to($1, 'UTF8')::standin.varbyte;
CREATE FUNCTION standin.as_varbyte(int4) RETURNS standin.varbyte IMMUTABLE LANGUAGE sql RETURN int4send($1)::standin.varbyte;
CREATE FUNCTION standin.as_varbyte(int8) RETURNS standin.varbyte IMMUTABLE LANGUAGE sql RETURN int8send($1)::standin.varbyte;

CREATE FUNCTION standin.as_super(standin.super) RETURNS standin.super IMMUTABLE LANGUAGE sql RETURN $1;
DO $$
DECLARE
    kind text;
BEGIN
    FOREACH kind IN ARRAY '{text,varchar,bool,int2,int4,int8,numeric,float8}'::text[] LOOP
        EXECUTE format('CREATE FUNCTION standin.as_super(%s) RETURNS standin.super STABLE LANGUAGE sql '
                       'RETURN standin.to_super_raw(chr(1) || to_json($1)::text); '
                       'CREATE CAST (%1$s AS standin.super) WITH FUNCTION standin.as_super(%1$s) AS ASSIGNMENT', kind);
    END LOOP;
    FOREACH kind IN ARRAY '{bool,int2,int4,int8,float8}'::text[] LOOP
        EXECUTE format('CREATE FUNCTION standin.super_to_%s(standin.super) RETURNS %1$s STABLE LANGUAGE sql '
                       'RETURN standin.as_text($1)::%1$s; '
                       'CREATE CAST (standin.super AS %1$s) WITH FUNCTION standin.super_to_%1$s', kind);
    END LOOP;
END $$;
CREATE CAST (standin.super AS varchar) WITH FUNCTION standin.as_text(standin.super) AS ASSIGNMENT;
CREATE CAST (standin.varbyte AS varchar) WITH FUNCTION standin.as_text(standin.varbyte);
